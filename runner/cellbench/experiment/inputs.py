"""Gathers the user's files that a plan was made from, and gives each its place in inputs/."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cellbench.algorithms.choose import from_file
from cellbench.algorithms.python_file import read_script
from cellbench.algorithms.source import is_source_file, self_contained_code, source_files
from cellbench.experiment.file_names import file_names
from cellbench.experiment.read import Experiment
from cellbench.support.digest import sha256_of
from cellbench.support.errors import BadInput
from cellbench.support.own_files import Start, stamp_of

INPUTS = "inputs"
ALGORITHMS, TRACES = "algorithms", "traces"  # its folders, one for each folder of the user's
MAX_TRACE_BYTES = 100_000_000  # of all copies together


@dataclass
class InputFile:
    original: Path
    is_code: bool
    names: list[str] = field(default_factory=list)  # under which the experiment reads it
    content: bytes | None = None  # None if it is too large to copy
    sha256: str = ""
    size_bytes: int = 0


@dataclass
class Inputs:
    files: dict[str, InputFile] = field(default_factory=dict)  # by path in the result folder
    names: dict[str, list[str]] = field(default_factory=dict)  # by where they start in it


def _code(path: Path) -> dict[Path, InputFile]:
    """A C file and its headers, by the paths at which the `#include`s look for them.

    If links or absolute paths lead to the headers, copies would not find each other. Then the one
    file has its headers written out in place.
    """
    places = source_files(path)
    if all(place and place.resolve() == file for file, place in places.items()):
        return {place: InputFile(place, True) for place in places.values() if place}
    content = self_contained_code(path).encode() if len(places) > 1 else None
    return {path: InputFile(path, True, content=content)}


def _files_of(name: str, start: Start) -> dict[Path, InputFile]:
    """The files that were read under the name, by their paths from its resolved start."""
    base = start.folder.resolve()
    if name.endswith(".c"):
        return _code(base / start.tail(name))
    if name.endswith(".py"):  # they were read by their real folder, to which a link may lead
        written = Path(os.path.normpath(base / start.tail(name))).parent
        real = written.resolve()
        return {
            written / path.relative_to(real): InputFile(path, path.suffix == ".py")
            for path in start.files_read
        }
    return {
        Path(os.path.normpath(base / os.path.relpath(path, start.folder))): InputFile(path, False)
        for path in start.files_read
    }


def _read(files: list[InputFile]) -> None:
    """Fills in the checksums, and the contents of the code and of the smallest traces."""
    room_bytes = MAX_TRACE_BYTES
    for file in sorted(files, key=lambda file: file.original.stat().st_size):
        file.size_bytes = file.original.stat().st_size
        room_bytes -= 0 if file.is_code else file.size_bytes
        if file.is_code or room_bytes >= 0:
            file.content = file.content or file.original.read_bytes()
            file.sha256 = hashlib.sha256(file.content).hexdigest()
            file.size_bytes = len(file.content)
        else:
            file.sha256 = sha256_of(file.original)


def refuse_changed(starts: Iterable[Start]) -> None:
    for start in starts:
        for path, stamp in start.files_read.items():
            if stamp_of(path) != stamp:
                raise BadInput(
                    f"{path} changed while the experiment was being read. Run the command again "
                    "once nothing writes to it."
                )


def gather_inputs(experiment: Experiment) -> Inputs:
    """Reads the files of an experiment that was just planned, so that later edits do not count."""
    names = file_names(experiment)
    for name, folder in names:
        if is_source_file(name) and not folder.start(name).files_read:
            with suppress(BadInput):  # the source of a variant that no run uses
                if name.endswith(".c"):
                    from_file(name, folder)
                else:
                    read_script(name, folder.start(name))
    # In this order, a result folder that is run into itself keeps its layout.
    names.sort(key=lambda each: each[0])
    starts = [(name, folder.start(name)) for name, folder in names]
    inputs, counts = Inputs(), Counter[str]()
    copied_roots: dict[tuple[str, str], Path] = {}
    try:
        for name, start in (each for each in starts if each[1].files_read):
            files, base = _files_of(name, start), start.folder.resolve()
            root = os.path.commonpath([base, *(path.parent for path in files)])
            kind = ALGORITHMS if is_source_file(name) else TRACES
            if (kind, root) not in copied_roots:
                counts[kind] += 1
                copied_roots[kind, root] = Path(
                    INPUTS, kind + f"-{counts[kind]}" * (counts[kind] > 1)
                )
            copy = copied_roots[kind, root]
            inputs.names.setdefault(str(copy / base.relative_to(root)), []).append(name)
            for path, file in files.items():
                place = str(copy / path.relative_to(root))
                inputs.files.setdefault(place, file).names.append(name)
        _read(list(inputs.files.values()))
    finally:
        refuse_changed(start for _, start in starts)
    return inputs
