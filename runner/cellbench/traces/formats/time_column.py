"""Which column of a table is its clock."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from cellbench.support.errors import BadInput
from cellbench.traces.formats.headings import Heading
from cellbench.traces.formats.table import Table
from cellbench.traces.formats.times import is_dated, is_stamp, read_stamps, read_times
from cellbench.traces.reading import Reading
from cellbench.traces.series import Floats

_EPOCH = re.compile(r"1\d{9}(\d{3})?(\.\d+)?")


@dataclass(frozen=True)
class Clock:
    """The time of each row, which is that of the end of its interval unless `starts`."""

    columns: tuple[int, ...]
    times_ms: Floats
    starts: bool = False
    ends_ms: Floats | None = None  # where the rows give both their starts and their ends
    notes: list[str] = field(default_factory=list)

    def of_rows(self, rows: list[int]) -> "Clock":
        ends_ms = None if self.ends_ms is None else self.ends_ms[rows]
        return replace(self, times_ms=self.times_ms[rows], ends_ms=ends_ms)


def find_clock(
    table: Table, headings: list[Heading], free: list[int], reading: Reading
) -> Clock | None:
    """Reads the times from the columns that are still free. Returns None if none holds any."""
    if reading.time_column:
        return _read(table, headings, (table.column(reading.time_column),), reading)
    if not (candidates := _candidates(table, headings, free)):
        return None
    first, *others = candidates
    clocks = [_read(table, headings, first, reading)]
    for columns in others:
        with suppress(BadInput):  # what cannot be read as times is no rival
            clocks.append(_read(table, headings, columns, replace(reading, own=frozenset())))
    clocks = [each for each in clocks if np.ptp(each.times_ms)] or clocks
    clock, *rivals = [each for each in clocks if _mostly_rises(each.times_ms)] or clocks
    for rival in rivals:
        if clock.starts and headings[rival.columns[0]].says("end"):
            return replace(clock, columns=clock.columns + rival.columns, ends_ms=rival.times_ms)
    for rival in rivals:
        _refuse_disagreement(table, clock, rival)
    # Rivals were read without refusing any option, so the one that is taken is read again.
    return clock if clock.columns == first else _read(table, headings, clock.columns, reading)


def _candidates(table: Table, headings: list[Heading], free: list[int]) -> list[tuple[int, ...]]:
    """The columns that are likeliest to be the clock. A date and a time of day go together."""
    first_row = table.rows[0]
    named = [n for n in free if headings[n].is_time]
    dates = [n for n in named if headings[n].says("date") and ":" not in first_row[n]]
    times_of_day = [n for n in named if is_stamp(first_row[n]) and not is_dated(first_row[n])]
    if dates and times_of_day:
        return [(dates[0], times_of_day[0])]
    times = [n for n in named if n not in dates and not headings[n].is_time_taken]
    stamped = [n for n in free if is_dated(first_row[n]) and first_row[n] != table.rows[-1][n]]
    understood = [n for n in times if not headings[n].has_unknown_time_unit]
    edges = [n for n in understood if headings[n].is_start or headings[n].says("end")]
    plain = sorted({*stamped, *edges, *(n for n in times if headings[n].is_plain_time)})
    if not (plain or times) and free[:1] == [0] and headings[0].is_other_time:
        times = [] if headings[0].is_time_taken or len(free) > 1 else [0]
    if understood:  # a name like "segment_time" must not outvote a column of epoch stamps
        understood += [n for n in free if n not in times and _EPOCH.fullmatch(first_row[n])]
    found = sorted(plain or understood or times or dates, key=lambda n: not headings[n].is_start)
    return [(column,) for column in found]


def _read(
    table: Table, headings: list[Heading], columns: tuple[int, ...], reading: Reading
) -> Clock:
    notes: list[str] = []
    if len(columns) == 1:
        times_ms = read_times(table, columns[0], reading, notes)
    else:
        notes += reading.unused(["time-unit"], "the rows have times of day")
        times_ms = read_stamps(table, [" ".join(row[n] for n in columns) for row in table.rows])
    return Clock(columns, times_ms, headings[columns[0]].is_start, notes=notes)


def _mostly_rises(times_ms: Floats) -> bool:
    steps_ms = np.diff(times_ms)
    return bool((steps_ms > 0).sum() > 4 * (steps_ms < 0).sum())


def _refuse_disagreement(table: Table, clock: Clock, rival: Clock) -> None:
    spans_ms = [float(np.ptp(each.times_ms)) for each in (clock, rival)]
    # A clock that counts whole seconds may be out by one.
    is_coarse = any(not (each.times_ms % 1000).any() for each in (clock, rival))
    if abs(spans_ms[0] - spans_ms[1]) > 0.02 * max(spans_ms) + 999 * is_coarse:
        names = [table.header[each.columns[0]] for each in (clock, rival)]
        raise table.source.error(
            f'it is not clear which column is the clock: "{names[0]}" spans '
            f'{spans_ms[0] / 1000:g} s and "{names[1]}" {spans_ms[1] / 1000:g} s. '
            "Add @time-column=NAME to the file's name."
        )
