"""An algorithm's C source as one text, so that a run holds all that it is built from."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from cellbench.model.algorithm import Source
from cellbench.support.digest import digest
from cellbench.support.encoding import decoded
from cellbench.support.errors import BadInput

MAX_SOURCE_BYTES = 10_000_000
_LOCAL_INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')


def is_source_file(name: str) -> bool:
    """Whether the name is that of a user's algorithm, in C or in Python."""
    return name.endswith((".c", ".py"))


def source_of_file(path: Path, is_ours: bool = False) -> Source:
    marked = "".join(_lines(path.resolve(), marks_lines=True))
    return Source(digest(self_contained_code(path)), marked, is_ours)


def source_in_kernel(name: str) -> Source:
    """The source of a file in the kernel's net/ipv4, compiled as it stands."""
    code = f"#include <{name}>\n"
    return Source(digest(code), code)


def self_contained_code(path: Path) -> str:
    """The file, with the local headers that it includes written out in place."""
    return "".join(_lines(path.resolve(), marks_lines=False))


def source_files(path: Path) -> dict[Path, Path | None]:
    """The file and its local headers, each with the place that the `#include`s spell for it.

    A header that is included by an absolute path, or under two paths, has no one place.
    """
    places: dict[Path, Path | None] = {}

    def add(file: Path, place: Path | None) -> None:
        if file in places:
            places[file] = place if places[file] == place else None
            return
        places[file] = place
        for line in read_source(file).split("\n"):
            if found := _header(file, line):
                name, header = found
                has_place = place and not Path(name).is_absolute()
                add(header, Path(os.path.normpath(f"{place}/../{name}")) if has_place else None)

    add(path.resolve(), path)
    return places


def _header(includer: Path, line: str) -> tuple[str, Path] | None:
    """The name and the file of the local header that this line includes, if any."""
    if include := _LOCAL_INCLUDE.match(line):
        header = (includer.parent / include[1]).resolve()
        return (include[1], header) if header.is_file() else None
    return None


def read_source(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise BadInput(f"{path} is over 10 MB. Name the source of an algorithm.")
        return decoded(path.read_bytes())
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None


def _lines(path: Path, marks_lines: bool, includers: tuple[Path, ...] = ()) -> Iterator[str]:
    """Yields the file's lines, with its local headers written out in place.

    With `marks_lines`, the compiler's errors name the user's own files and lines.
    """

    def mark(line_number: int) -> str:
        quoted = json.dumps(str(path), ensure_ascii=False)
        return f"#line {line_number} {quoted}\n" if marks_lines else ""

    yield mark(1)
    for number, line in enumerate(read_source(path).rstrip("\n").split("\n"), 1):
        if not (found := _header(path, line)):
            yield line + "\n"
            continue
        if (header := found[1]) not in (path, *includers):
            yield from _lines(header, marks_lines, (path, *includers))
        yield mark(number + 1)
