"""Getting the catalog's files: from the cache, a mirror, their authors or Debian."""

import os
from pathlib import Path
from urllib.parse import urljoin

from cellbench.support.debian import is_cached, unpacked_package
from cellbench.support.digest import sha256_of
from cellbench.support.downloads import cached, copy_to_cache, download, verified
from cellbench.support.errors import BadInput, Unavailable, suggest
from cellbench.traces import catalog
from cellbench.traces.catalog import File, TraceSet
from cellbench.traces.options import split_options
from cellbench.traces.source import Source

MIRROR_SETTING = "CELLBENCH_MIRROR"
INSTALLED_ROOT = Path("/")
_AUTHORS_HOST = "https://raw.githubusercontent.com"


def locate(trace_set: TraceSet, file: File, keep: bool = False) -> Source:
    """Finds or downloads a file of the catalog.

    A folder mirror is read in place, unless `keep` asks for a copy in the cache.
    """
    name, mirror, causes = file.member or file.path, os.environ.get(MIRROR_SETTING), []
    if path := _in_local_package(trace_set, file):
        return Source(name, path)
    if (package := trace_set.package) and not _is_local(trace_set, file):
        try:  # one small download has the whole set
            return Source(name, _in_package(package, file))
        except Unavailable as error:
            causes.append(str(error))
    try:
        if script := trace_set.script:
            return _profile(trace_set, script, file, mirror, keep)
        in_repository = f"{trace_set.repository}/{file.path}"
        path = _get(mirror or _AUTHORS_HOST, in_repository, file.sha256, keep)
        return Source(name, path, file.member)
    except Unavailable as error:
        fix = (
            f'To get the real set, run "cellbench trace fetch {trace_set.name}" with a network, '
            f"or name a folder or URL that holds it in {MIRROR_SETTING}."
        )
        raise Unavailable("\n".join([*causes, str(error), fix])) from None


def _in_package(package: File, file: File) -> Path:
    return unpacked_package(package.path, package.sha256) / f"{package.member}/{file.path}"


def _in_local_package(trace_set: TraceSet, file: File) -> Path | None:
    """The file in the set's package, if that is in the cache or is installed."""
    if not (package := trace_set.package):
        return None
    if is_cached(package.sha256):
        return _in_package(package, file)
    installed = INSTALLED_ROOT / f"{package.member}/{file.path}"
    return installed if sha256_of(installed) == file.sha256 else None


def _is_local(trace_set: TraceSet, file: File) -> bool:
    """Whether the authors' file is in the cache or in a folder mirror."""
    mirror = _folder(os.environ.get(MIRROR_SETTING) or _AUTHORS_HOST)
    is_mirrored = mirror and (mirror / trace_set.repository / file.path).is_file()
    return bool(is_mirrored or cached(file.sha256))


def is_on_this_machine(name: str) -> bool:
    """Whether a recording of the catalog can be read without a download."""
    trace_set, recording = catalog.recordings()[name]
    return all(
        _in_local_package(trace_set, file) or _is_local(trace_set, file) for file in recording.files
    )


def fetch(name: str) -> int:
    """Puts a set, a group or a recording in the cache, and gives the number of recordings."""
    known = catalog.recordings()
    members = list(known) if name == "all" else catalog.members(name) or [name]
    names = dict.fromkeys(split_options(member)[0] for member in members)
    if not names.keys() <= known.keys():
        choices = {"all", *catalog.sets(), *catalog.group_names()}
        raise BadInput(f'"{name}" is not in the library. {suggest(name, choices)}')
    for trace_set, recording in map(known.__getitem__, names):
        for file in recording.files:
            locate(trace_set, file, keep=True)
    return len(names)


def _profile(
    trace_set: TraceSet, script: File, table: File, mirror: str | None, keep: bool
) -> Source:
    """The script that holds every profile, or else this one's table from beside the mirror."""
    if path := cached(table.sha256):
        return Source(table.path, path)
    try:
        in_repository = f"{trace_set.repository}/{script.path}"
        return Source(
            script.path, _get(mirror or _AUTHORS_HOST, in_repository, script.sha256, keep)
        )
    except Unavailable:
        if not mirror:
            raise
        return Source(table.path, _get(mirror, table.path, table.sha256, keep))


def _folder(base: str) -> Path | None:
    """The folder that a mirror names, or None if it is a server."""
    is_server = base.startswith(("http://", "https://"))
    return None if is_server else Path(base.removeprefix("file://")).expanduser()


def _get(base: str, path: str, sha256: str, keep: bool) -> Path:
    if not (folder := _folder(base)):
        return download(urljoin(f"{base.rstrip('/')}/", path), sha256)
    file = folder / path
    if file.is_file():
        verified(file, sha256, f"Replace it, or name another mirror in {MIRROR_SETTING}.")
        return copy_to_cache(file, sha256) if keep else file
    if in_cache := cached(sha256):
        return in_cache
    missing = next((part for part in reversed(file.parents) if not part.is_dir()), file)
    raise Unavailable(f"The file is not in the mirror: there is no {missing}.")
