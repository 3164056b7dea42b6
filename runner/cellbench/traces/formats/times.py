"""A table's column of times: plain numbers, epoch stamps, dates with times, or times of day."""

import re
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from cellbench.traces.formats.headings import Heading
from cellbench.traces.formats.table import Table
from cellbench.traces.reading import Reading

# Epoch stamps from 2001 to 2096 show their unit by their size.
_EPOCH_S = 1e9, 4e9
_EPOCH_UNITS_MS = {"s": 1e3, "ms": 1.0, "µs": 1e-3, "ns": 1e-6}
# Rows this far apart could as well be counted in ms.
_DOUBTFUL_STEP = 10
TAKEN_AS_SECONDS = "Times are taken as seconds; if they are not, add @time-unit=ms or another."
_CLOCK = r"(\d{1,2}):(\d\d):(\d\d(?:[.,]\d++)?)\s*+([AaPp][Mm])?"
# G-NetTrack's 2024.03.01_14.05.09, and 20240301140509.
_WITHOUT_COLONS = re.compile(
    r"(?=\d{4}\.\d\d\.|\d{8}[_T]|\d{14})((?:19|20)\d\d)\.?(0[1-9]|1[0-2])\.?([0-3]\d)"
    r"[_T]?([0-2]\d)\.?([0-5]\d)\.?([0-5]\d(?:\.\d++)?)"
)
_ZONE_NAME = re.compile(r"(.*[\dMm]) \(?([A-Z]{1,4}T)\)?")
_DATED = re.compile(rf"(\d{{1,4}})[-/.](\d{{1,2}})[-/.](\d{{1,4}})[ T_,]+{_CLOCK}")


def read_times(
    table: Table, column: int, reading: Reading, notes: list[str]
) -> NDArray[np.float64]:
    """The times in ms, from an arbitrary origin. Adds what it assumed to `notes`."""
    heading, first = Heading(table.header[column] if table.header else ""), table.rows[0][column]
    if is_stamp(first) and not (heading.unit_ms and first.isdigit()):
        notes += reading.unused(["time-unit"], "the rows have times of day", unit_ms=1000)
        return read_stamps(table, table.cells(column))
    times = table.numbers(column, signed=True)
    if unit_ms := heading.unit_ms:
        because = f'"{heading.text}" names another unit'
        notes += reading.unused(["time-unit"], because, unit_ms=unit_ms)
        return times * unit_ms
    if unit_ms := reading.unit_ms:
        notes.append(f"Times are taken in {reading.time_unit}, as given.")
        return times * unit_ms
    for name, unit_ms in _EPOCH_UNITS_MS.items():
        is_epoch = _EPOCH_S[0] <= times[0] * unit_ms / 1000 <= _EPOCH_S[1]
        if is_epoch and not (heading.bracketed and heading.has_unknown_time_unit):
            notes.append(f"Times are taken as {name} since 1970.")
            return times * unit_ms
    if heading.has_unknown_time_unit:
        raise table.error(
            f'the unit of "{heading.text[:40]}" is not understood. Write it like time_ms or '
            "time (µs), in a file with one encoding, or add @time-unit=ms or another to its name.",
            0,
        )
    step = float(np.median(np.abs(np.diff(times)))) if len(times) > 1 else 1
    # Spreadsheets count dates in days, which makes for tiny steps.
    if step >= _DOUBTFUL_STEP or 0 < step < 1e-4:
        raise table.error(
            f"the rows are {step:g} apart, in a unit that the file does not name. "
            "Add @time-unit=ms or @time-unit=s to its name, or give --time-unit.",
            0,
        )
    notes.append(TAKEN_AS_SECONDS)
    return times * 1000


def is_stamp(cell: str) -> bool:
    """Whether the cell is meant as a time of day, with or without a date."""
    return ":" in cell or bool(_WITHOUT_COLONS.fullmatch(cell))


def is_dated(cell: str) -> bool:
    """Whether the cell is a date and a time."""
    return bool(_DATED.match(cell) or _WITHOUT_COLONS.fullmatch(cell))


def read_stamps(table: Table, cells: list[str]) -> NDArray[np.float64]:
    stamps = [_stamp(cell) for cell in _without_zone_name(table, cells)]
    for row, (cell, stamp) in enumerate(zip(cells, stamps, strict=True)):
        if stamp is None:
            raise table.error(
                f'"{cell[:40]}" is not a time to the second. Write it like 2024-03-01 14:05:09.',
                row,
            )
    days = [stamp[0] for stamp in stamps if stamp]
    for row, day in enumerate(days):
        if day != days[0]:
            raise table.error(
                f'the day changes at "{cells[row]}", and its order of day and month is not '
                "certain. Write dates like 2024-03-01 14:05:09.",
                row,
            )
    return np.array([stamp[1] for stamp in stamps if stamp])


def _without_zone_name(table: Table, cells: list[str]) -> list[str]:
    """Leaves out a name like CDT. It may mean several zones, which matters only if it changes."""
    parts = [m.groups() if (m := _ZONE_NAME.fullmatch(cell)) else (cell, "") for cell in cells]
    for row, (_, zone) in enumerate(parts):
        if zone and parts[0][1] and zone != parts[0][1]:
            raise table.error(
                f"the time zone changes from {parts[0][1]} to {zone}. Write the times in one zone, "
                "or with offsets like 2024-03-01 14:05:09-05:00.",
                row,
            )
    return [time for time, _ in parts]


def _stamp(cell: str) -> tuple[str, float] | None:
    """Parses a time stamp into a day and a time in ms, or returns None.

    The day is kept as text where it is ambiguous; otherwise it is empty, and the time is from 1970.
    """
    if match := _WITHOUT_COLONS.fullmatch(cell):
        cell = "{}-{}-{} {}:{}:{}".format(*match.groups())
    if match := re.fullmatch(_CLOCK, cell):
        return "a time of day", _clock_ms(*match.groups())
    match = _DATED.fullmatch(cell)
    if match and len(match[1]) < 4:
        return "/".join(match.groups()[:3]), _clock_ms(*match.groups()[3:])
    try:
        if match:
            day = datetime(int(match[1]), int(match[2]), int(match[3]), tzinfo=UTC)
            return "", day.timestamp() * 1000 + _clock_ms(*match.groups()[3:])
        if not re.search(r"[ T]\d\d:\d\d:\d\d", cell):
            return None
        moment = datetime.fromisoformat(re.sub(r" ?UTC$", "Z", cell))
    except ValueError:
        return None
    return "", moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000


def _clock_ms(hours: str, minutes: str, seconds: str, half: str | None) -> float:
    hour = int(hours) % 12 + 12 * (half.lower() == "pm") if half else int(hours)
    return (hour * 3600 + int(minutes) * 60 + float(seconds.replace(",", "."))) * 1000


def refuse_going_back(table: Table, times_ms: NDArray[np.float64], sortable: bool = True) -> None:
    if (falls := np.flatnonzero(np.diff(times_ms) < 0)).size:
        row = falls[0] + 1
        command = f"cellbench trace convert --sort {table.source.name} sorted.json"
        fix = f"To sort the rows: {command}" if sortable else "Give one log, in its own order."
        fall_s = (times_ms[row - 1] - times_ms[row]) / 1000
        raise table.error(f"time goes back by {fall_s:g} s.\n{fix}", row)
