"""A user's files: one, a member of a zip, or all that a folder, a zip or a glob holds."""

import glob
import posixpath
import re
import zipfile
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from cellbench.support.errors import BadInput
from cellbench.support.own_files import Start
from cellbench.traces.cellreplay_folder import marks_folder
from cellbench.traces.checks import noted
from cellbench.traces.identity import as_recording
from cellbench.traces.model import Trace
from cellbench.traces.reading import Reading
from cellbench.traces.source import Source

MAX_GROUP_FILES = 10_000
_COMPANIONS = re.compile(
    r"\..*|(readme|licen[sc]e|copying|thumbs\.db|desktop\.ini).*|.*\.(md|pdf|png|jpe?g|svg|py|sh)",
    re.IGNORECASE,
)
_DOWNLINK = re.compile(r"\.down(?=(\.gz|\.bz2|\.xz)?$)")


def _inside_zip(path: Path) -> tuple[Path, str, list[str]] | None:
    """The zip that the path leads into, the rest of the path, and the zip's files."""
    archive = next((part for part in (path, *path.parents) if part.is_file()), None)
    if archive is None:
        return None
    try:
        with archive.open("rb") as file:
            if file.read(2) != b"PK":
                return None
            names = zipfile.ZipFile(file).namelist()
    except (OSError, zipfile.BadZipFile) as error:
        cause = getattr(error, "strerror", None) or f"the archive is damaged ({error})"
        raise BadInput(f"{archive} cannot be read: {cause}.") from None
    if "xl/workbook.xml" in names or "content.xml" in names:
        raise BadInput(f"{archive} is a spreadsheet. Save it as CSV.")
    files = [name for name in names if not name.endswith("/")]
    return archive, "/".join(path.relative_to(archive).parts), files


def find_file(text: str, start: Start) -> Source | None:
    """The one file that the text names. A zip of one file stands for that file."""
    path = start.path(text)
    if inside := _inside_zip(path):
        archive, member, names = inside
        if not member and len(only := [name for name in names if not _is_companion(name)]) == 1:
            member = only[0]
        return Source(text, archive, member) if member in names else None
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise BadInput(f"{text} is a pipe or a device. Save the trace to a file first.")
    return Source(text, path) if path.is_file() else None


def find_cellreplay(text: str, start: Start) -> list[Source]:
    """The files of the CellReplay folder that the text names, which may be in a zip, or none."""
    path, prefix = start.path(text), text.rstrip("/")
    if path.is_dir():
        files = filter(Path.is_file, sorted(path.iterdir()))
        sources = [Source(f"{prefix}/{file.name}", file) for file in files]
    elif inside := _inside_zip(path):
        archive, member, names = inside
        parts = ((name, *name.rpartition("/")[::2]) for name in sorted(names))
        sources = [
            Source(f"{prefix}/{last}", archive, name)
            for name, parent, last in parts
            if parent == member
        ]
    else:
        return []
    sources = [each for each in sources if not _is_companion(each.file_name)]
    return sources if any(marks_folder(each.file_name) for each in sources) else []


def _is_cellreplay_folder(path: Path) -> bool:
    return path.is_dir() and any(marks_folder(file.name) for file in path.glob("*"))


def _as_cellreplay_folders(names: list[str]) -> list[str]:
    """Puts each CellReplay folder in the place of the files that are in it."""
    parents = {name: posixpath.dirname(name) or "." for name in names}
    folders = {parents[name] for name in names if marks_folder(posixpath.basename(name))}
    return [parents[name] if parents[name] in folders else name for name in names]


def find_files(text: str, start: Start) -> list[str] | None:
    """The sorted names of the traces in a folder, zip or glob; None if the text names none."""
    path, prefix = start.path(text), text.rstrip("/")
    if path.is_dir():
        inner = [str(file.relative_to(path)) for file in path.rglob("*") if file.is_file()]
        names = [f"{prefix}/{name}" for name in inner if not _is_companion(name)]
    elif inside := _inside_zip(path):
        _, member, members = inside
        inner = [name for name in members if not member or name.startswith(f"{member}/")]
        inner = inner or [name for name in members if member and fnmatchcase(name, member)]
        if not inner:
            return None
        prefix = prefix.removesuffix(member).rstrip("/")
        names = [f"{prefix}/{name}" for name in inner if not _is_companion(name)]
    elif glob.has_magic(text):
        pattern = start.tail(text)
        found = glob.glob(pattern, root_dir=start.folder, recursive=True)  # noqa: PTH207
        names = [
            text.removesuffix(pattern) + name.rstrip("/")
            for name in found
            if not _is_companion(Path(name).name)
            and (
                start.folder.joinpath(name).is_file() or _is_cellreplay_folder(start.folder / name)
            )
        ]
    else:
        return None
    uplinks = {_DOWNLINK.sub(".up", name) for name in names if _DOWNLINK.search(name)}
    names = sorted(set(_as_cellreplay_folders(names)) - uplinks)
    if not 0 < len(names) <= MAX_GROUP_FILES:
        raise BadInput(f"{text} holds {len(names)} files; a group has 1 to {MAX_GROUP_FILES}.")
    return names


def _is_companion(name: str) -> bool:
    """Whether the file is hidden, or one that is kept beside traces, like a README or a script."""
    *folders, last = name.split("/")
    hidden = any(part.startswith((".", "__MACOSX")) for part in folders)
    return hidden or bool(_COMPANIONS.fullmatch(last))


def neighbours(text: str, start: Start) -> list[str]:
    """Lists the files beside one that was not found, with the same path prefix, as suggestions."""
    path = start.path(text)
    if inside := _inside_zip(path):
        return [text.removesuffix(inside[1]) + name for name in inside[2]]
    return [text.removesuffix(path.name) + file.name for file in path.parent.glob("*")]


def read_file(source: Source, start: Start, reading: Reading) -> Trace:
    """The trace in a file. For `X.down`, a sibling `X.up` is the recorded uplink."""
    from cellbench.traces.formats.detect import read_trace  # slow to load

    start.mark_read(source.path)
    trace = read_trace(source, reading)
    if not trace.recording:
        trace = as_recording(trace, str(PurePosixPath(source.name)))
    trace = replace(trace, files=(source.path, *trace.files))
    sibling = _DOWNLINK.sub(".up", source.name)
    if sibling == source.name or not (uplink := find_file(sibling, start)):
        return trace
    start.mark_read(uplink.path)
    recorded = read_trace(uplink, reading)
    up = replace(trace.up, rate_bps=recorded.rate_bps)
    return noted(
        replace(trace, up=up, files=(*trace.files, uplink.path)),
        f"{sibling} is taken as its recorded uplink.",
        *(f"{sibling}: {note}" for note in recorded.notes if note not in trace.notes),
    )
