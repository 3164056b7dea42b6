"""Reads the sizes that `size_file` lists: one on each line, under an optional heading."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from cellbench.declarations.values import LARGEST_TRANSFER_BYTES
from cellbench.model.sizes import ListedSizes
from cellbench.support.digest import digest
from cellbench.support.encoding import decoded
from cellbench.support.errors import BadInput, at
from cellbench.support.own_files import Folder
from cellbench.support.units import BYTES_PER, split_quantity

MAX_FILE_BYTES = 2_000_000
_UNITS = {name.lower(): size for name, size in BYTES_PER.items()}
_UNITS |= {"byte": 1, "bytes": 1, "kbytes": 10**3, "kilobytes": 10**3, "megabytes": 10**6}
# A heading with any other word may name a unit that is not ours, or something that is no size.
_PLAIN_WORDS = "size sizes length in of object file response content body transfer sent total"
_ONE_COLUMN = "Give one size on each line, like 6000 or 6KB, and no other column."


def _text_of(path: Path) -> str:
    if not path.is_file():
        raise BadInput(f"there is no file {path}. Name one that has a size on each line.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise BadInput(f"{path} is over 2 MB. Give a sample of it, as from `shuf -n 100000`.")
    try:
        return decoded(path.read_bytes())
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}.") from None


def _words_of(heading: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", heading.lower())) - set(_PLAIN_WORDS.split())


def _unit_of_heading(heading: str) -> int:
    if re.search(r"\w\"?[,;\t]\s*\"?\w", heading):
        raise BadInput(
            f'"{heading[:40]}" names several columns, and another may be a count or a share. '
            "Keep only that of the sizes, with a line for each transfer."
        )
    if len(words := _words_of(heading)) > 1 or words - _UNITS.keys():
        raise BadInput(
            f'"{heading[:40]}" is neither a size nor a heading that tells the unit, such as bytes '
            f"or size_kb. {_ONE_COLUMN}"
        )
    return _UNITS[words.pop()] if words else 1


def _cell_of(line: str) -> str:
    """A line without its comment, and without a spreadsheet's quotes and empty cells."""
    words = _words_of(line)
    is_heading = len(words) == 1 and words < _UNITS.keys()  # numpy writes it behind a #
    is_error = re.match(r"#(N/A|[A-Z/0]+[!?])", line)  # a spreadsheet's
    text = line if is_heading or is_error else line.partition("#")[0]
    return text.strip().rstrip(",;\t ").strip("\"' ")


def _size_bytes(cell: str, usual_bytes: int) -> int:
    number, unit = split_quantity(cell) or (None, "")
    if number is None or (unit and unit.lower() not in _UNITS):
        is_grouped = re.match(r"\d+,\d", cell)
        problem = "may be two columns, or one number" if is_grouped else "is not a size"
        raise BadInput(f'"{cell[:40]}" {problem}. {_ONE_COLUMN}')
    unit_bytes = _UNITS[unit.lower()] if unit else usual_bytes
    if unit_bytes == 1 and (number.denominator > 1 or re.match(r"\d{1,3}\.000(?![\deE])", cell)):
        raise BadInput(f'"{cell}" is not whole bytes. Add its unit, or remove the point.')
    if not 1 <= (size_bytes := round(number * unit_bytes)) <= LARGEST_TRANSFER_BYTES:
        raise BadInput(f'"{cell}" is out of range. Remove it, or give 1 byte to 10000GB.')
    return size_bytes


def short_name(name: str, swept: Sequence[str | None]) -> str:
    """What a setting calls the file: as the stored experiment will, without an absolute path."""
    alike = [each for each in swept if each and Path(each).name == Path(name).name]
    return Path(name).name if name.startswith("/") and len(alike) == 1 else name


def read_sizes(name: str, folder: Folder) -> ListedSizes:
    start = folder.start(name)
    path, cell_of, size_of = start.path(name), cache(_cell_of), cache(_size_bytes)
    start.mark_read(path)
    sizes_bytes: list[int] = []
    usual_bytes = 0  # until the first line has told
    for number, line in enumerate(_text_of(path).split("\n"), 1):
        if not (cell := cell_of(line)):
            continue
        with at(f"{path}, line {number}"):
            if not usual_bytes and not split_quantity(cell):
                usual_bytes = _unit_of_heading(cell)
                continue
            usual_bytes = usual_bytes or 1
            sizes_bytes.append(size_of(cell, usual_bytes))
    if not sizes_bytes:
        raise BadInput(f"{path} has no sizes. {_ONE_COLUMN}")
    values = np.sort(np.array(sizes_bytes, "<i8"))
    return ListedSizes(digest(values.tobytes()), values)
