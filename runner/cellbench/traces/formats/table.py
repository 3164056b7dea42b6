"""Rows and columns of text, as programs, people and spreadsheets save them."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cellbench.support.errors import BadInput, suggest
from cellbench.support.units import MS_PER, bps_per
from cellbench.traces.formats.headings import Heading
from cellbench.traces.formats.lines import MISSING, delimiter_of, is_comment, numbered_lines, split
from cellbench.traces.source import Source

MAX_ROWS = 1_000_000

_SAMPLE_ROWS = 200
_NUMERIC = re.compile(r"[+\-−]?[.,]?\d")
_NUMBER_OR_TIME = re.compile(r"[+-]?[.,]?\d[\d.,:/_TZeE+\- ]*")
_PLAIN = re.compile(r"[+-]?(\d++\.?\d*+|\.\d++)([eE][+-]?\d+)?", re.ASCII)
_SPACED = re.compile(r"[+-]?\d{1,3}([\s'\u2019]\d{3})+([.,]\d+)?")
# Could be thousands with a separator, or a number with three decimals.
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_DECIMAL = {
    mark: re.compile(rf"[+-]?(\d*|\d{{1,3}}(\{other}\d{{3}})+)\{mark}\d+([eE][+-]?\d+)?")
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Table:
    source: Source
    header: list[str]  # empty if there is none
    rows: list[list[str]]
    lines: list[int]  # where each row is in the file
    notes: tuple[str, ...]
    delimiter: str | None

    @property
    def width(self) -> int:
        return len(self.rows[0])

    @property
    def is_numbered(self) -> bool:
        """Whether the first column only counts the rows."""
        rows = range(len(self.rows))
        return any(self.cells(0) == [str(row + first) for row in rows] for first in (0, 1))

    def error(self, problem: str, row: int | np.integer) -> BadInput:
        return self.source.error(problem, self.lines[row])

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def of_rows(self, rows: list[int]) -> "Table":
        return replace(self, rows=[self.rows[n] for n in rows], lines=[self.lines[n] for n in rows])

    def column(self, name: str) -> int:
        """The column that the user has named."""
        if not self.header:
            raise self.error(f'there is no header in which to find "{name}".', 0)
        if (column := self.named(name)) is None:
            raise self.source.error(f'has no column "{name}". {suggest(name, self.header)}')
        return column

    def named(self, name: str) -> int | None:
        if name in self.header:  # "Mbps" and "MBps" may stand side by side
            return self.header.index(name)
        names = [re.sub(r"[\W_]", "", each.lower()) for each in (name, *self.header)]
        return names.index(names[0], 1) - 1 if names[0] in names[1:] else None

    def numbers(self, column: int, signed: bool = False) -> NDArray[np.float64]:
        """Parses a column of numbers. Each must be present, and 0 or more unless `signed`."""
        return np.array([self._number(row, column, signed) for row in range(len(self.rows))])

    def _number(self, row: int, column: int, signed: bool) -> float:
        cell = self.rows[row][column]
        location = f'column "{self.header[column]}"' if self.header else f"column {column + 1}"
        text = self._with_decimal_point(cell, row)
        if not _PLAIN.fullmatch(text) or not np.isfinite(number := float(text)):
            found = (
                f'"{cell[:40]}" in {location} is not a number' if cell else f"{location} is empty"
            )
            raise self.error(f"{found}. Give a plain number, or remove the row.", row)
        if number < 0 and not signed:
            raise self.error(f"{cell} in {location} is negative. Fix it, or remove the row.", row)
        return number

    def _with_decimal_point(self, cell: str, row: int) -> str:
        text = re.sub(r"[\s'\u2019]", "", cell) if _SPACED.fullmatch(cell) else cell
        for mark, other in (".,", ",."):
            if _GROUPED[mark].fullmatch(text):
                # Semicolons separate the cells where the comma is the decimal mark.
                usual = "," if self.delimiter == ";" else "."
                if (self._decimal_marks or {usual}) == {mark}:
                    return text.replace(",", ".") if text.count(mark) == 1 else text
                raise self.error(
                    f'"{cell}" could be {text.replace(mark, "")} or {text.replace(mark, ".")}. '
                    "Save the file with one decimal mark and no separators of thousands.",
                    row,
                )
            if _DECIMAL[mark].fullmatch(text):
                return text.replace(other, "").replace(mark, ".")
        return text

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that some cell shows beyond doubt to be decimal."""
        return {
            mark
            for mark in ".,"
            if any(
                _DECIMAL[mark].fullmatch(cell) and not _GROUPED[mark].fullmatch(cell)
                for row in self.rows
                for cell in row
                if mark in cell
            )
        }


def read_table(source: Source, most_columns: int | None = None) -> Table:
    """Reads the file's one table. Cells after the first `most_columns` of a row are left out."""
    text = source.text()
    if text.count("\n") > MAX_ROWS:
        raise source.error(f"holds more than {MAX_ROWS} rows. Give a part of it.")
    lines = numbered_lines(text)
    content = [(number, line) for number, line in lines if not is_comment(line)]
    sample = [line for _, line in content[-_SAMPLE_ROWS:] if re.search(r"\d", line)]
    delimiter = delimiter_of(sample)
    rows = [(n, split(source, n, line, delimiter)[:most_columns]) for n, line in content]
    widths = Counter(len(cells) for _, cells in rows if any(map(_NUMERIC.match, cells)))
    width = max(widths, key=widths.__getitem__, default=0)
    last_row = next((c for _, c in reversed(rows) if any(map(_NUMERIC.match, c))), None)
    start = next(
        (n for n, (_, cells) in enumerate(rows) if last_row and _is_data(cells, width, last_row)),
        None,
    )
    if start is None:
        raise source.error(
            "there are no rows of numbers here. docs/trace-formats.md lists the formats.",
            lines[0][0] if lines else 1,
        )
    titles = {number for number, _ in rows[:start]}
    # numpy writes the header as a comment.
    above = [
        (n, split(source, n, line if n in titles else line.lstrip("#%/ ").rstrip("# "), delimiter))
        for n, line in lines
        if n in titles or (n < rows[start][0] and _has_words(line))
    ]
    for candidates in ([each for each in above if each[0] in titles], above):
        header, header_lines = _header(candidates, width, may_be_wider=delimiter is not None)
        if header:
            break
    width = len(header) or width
    body = [(number, cells) for number, cells in rows[start:] if cells != header]
    for number, cells in body:
        if len(cells) > width or (len(cells) < width and not header):
            raise source.error(
                f"this row has {len(cells)} values, and the others {width}. Fix or remove it.",
                number,
            )
    skipped = [(number, cells) for number, cells in above if number not in header_lines]
    if not header:
        _refuse_unplaced_units(source, skipped)
    return Table(
        source,
        header,
        [cells + [""] * (width - len(cells)) for _, cells in body],
        [number for number, _ in body],
        tuple(f"Line {n} is skipped as a title." for n, _ in skipped if n in titles),
        delimiter,
    )


def _has_words(comment: str) -> bool:
    return any(map(str.isalpha, comment)) and not comment.lstrip().startswith(("```", "~~~"))


def _is_data(cells: list[str], width: int, last_row: list[str]) -> bool:
    """Whether a row is data and not a title.

    It errs towards data, so that a damaged first row is refused and not skipped.
    """
    if not cells or cells == ["", *map(str, range(len(cells) - 1))]:  # pandas' nameless columns
        return False
    numbers = [bool(_NUMBER_OR_TIME.fullmatch(cell) or MISSING.fullmatch(cell)) for cell in cells]
    shapes = {re.sub(r"\d", "0", row[0]) for row in (cells, last_row)}
    if len(shapes) == 1 and shapes.pop().count("0") >= len("HHMMSS"):  # a time stamp like theirs
        return True
    if len(cells) != width:
        return all(numbers[:2])
    like_the_rest = any(
        cell and cell == other for cell, other in zip(cells, last_row, strict=False)
    )
    like_the_rest |= width > 1 and _is_unit(cells[-1]) and _is_unit(last_row[-1])
    is_label = cells[0].endswith(":")  # as in "Date: 2024-03-01"
    return (any(numbers) or like_the_rest) and not is_label


def _header(
    above: list[tuple[int, list[str]]], width: int, may_be_wider: bool
) -> tuple[list[str], list[int]]:
    """The names of the columns, joined to a row of units below them, and the lines of both."""
    if not above:
        return [], []
    number, cells = above[-1]
    if len(above) > 1:
        names_number, names = above[-2]
        has_names = len(names) >= max(width, len(cells)) and any(Heading(n).is_known for n in names)
        # A row below the names that fits them holds units, whether they are understood or not.
        is_below = len(cells) == len(names) > 1 and not any(Heading(c).is_known for c in cells)
        is_below &= any(Heading(name).is_plain_time for name in names)
        if has_names and (is_below or any(map(_is_unit, cells))):
            units = cells + [""] * (len(names) - len(cells))
            joined = [f"{name} {unit}".strip() for name, unit in zip(names, units, strict=True)]
            return joined, [names_number, number]
    if len(cells) == width - 1 > 1:  # R names no column of row numbers
        cells = ["", *cells]
    fits = len(cells) == width or (len(cells) > width and may_be_wider)
    headings = [Heading(cell) for cell in cells]
    # Names in another language are a header too, if they give units.
    in_brackets = [bool(heading.bracketed) for heading in headings]
    give_units = all(in_brackets) or (may_be_wider and any(in_brackets[:1]))
    give_units |= any(heading.has_rate_in_brackets for heading in headings)
    give_units |= any(heading.unit_ms not in (None, 1e3) for heading in headings[:1])
    is_header = any(h.is_known or (h.is_bare_direction and may_be_wider) for h in headings)
    is_header |= give_units and len(cells) == width
    return (cells, [number]) if fits and is_header else ([], [])


def _is_unit(cell: str) -> bool:
    unit = cell.strip("()[]")
    return unit in MS_PER or unit in ("%", "-") or bool(bps_per(unit, whole=True))


def _refuse_unplaced_units(source: Source, titles: list[tuple[int, list[str]]]) -> None:
    """Refuses a title that contradicts the s and Mbit/s assumed for columns without a header."""
    for number, cells in titles:
        for cell in cells:
            heading = Heading(cell)
            other_time = heading.is_time and heading.unit_ms not in (None, 1e3)
            other_rate = heading.unit_bps != 1e6 and bool(
                heading.unit_bps or (heading.is_rate and heading.has_rate_in_brackets)
            )
            is_other = other_time or other_rate or heading.is_clock_in_unknown_unit
            if is_other and not heading.has_number:
                raise source.error(
                    f'"{cell[:40]}" names a unit, but not in a header with one name for each '
                    "column. Write a header like time_ms,rate_kbps, or remove the line.",
                    number,
                )
