"""An algorithm's C source as one text, so that a run holds all that it is built from."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from cellbench.model.algorithm import Source
from cellbench.support.digest import digest
from cellbench.support.encoding import decoded
from cellbench.support.errors import BadInput

MAX_SOURCE_BYTES = 10_000_000
_LOCAL_INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')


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


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_SOURCE_BYTES:
            raise BadInput(f"{path} is over 10 MB. Name the C source of a kernel module.")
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
    for number, line in enumerate(_read(path).rstrip("\n").split("\n"), 1):
        include = _LOCAL_INCLUDE.match(line)
        header = (path.parent / include[1]).resolve() if include else None
        if header is None or not header.is_file():
            yield line + "\n"
            continue
        if header not in (path, *includers):
            yield from _lines(header, marks_lines, (path, *includers))
        yield mark(number + 1)
