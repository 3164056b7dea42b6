"""Rate logs in columns: time and rate with no names, or any columns with names and units."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cellbench.support.errors import BadInput
from cellbench.traces.checks import noted
from cellbench.traces.formats import rows
from cellbench.traces.formats.headings import Heading
from cellbench.traces.formats.rate_column import rate_column, read_rates
from cellbench.traces.formats.table import Table
from cellbench.traces.formats.time_column import Clock, find_clock
from cellbench.traces.formats.times import is_stamp, refuse_going_back
from cellbench.traces.model import Channel, Steps, Trace
from cellbench.traces.reading import Reading
from cellbench.traces.series import Floats, from_lengths, resolution_of

_GAP_FACTOR = 10


@dataclass(frozen=True)
class _Timing:
    """The intervals, and which of them each row belongs to; -1 for none."""

    lengths_ms: Floats
    interval_of_row: NDArray[np.intp]

    @classmethod
    def row_by_row(cls, lengths_ms: Floats) -> "_Timing":
        return cls(lengths_ms, np.arange(len(lengths_ms)))

    def steps(self, values: Floats) -> Steps:
        used = self.interval_of_row >= 0
        intervals = self.interval_of_row[used]
        means = np.bincount(intervals, values[used]) / np.bincount(intervals)
        return from_lengths(self.lengths_ms, means)


def read(table: Table, reading: Reading) -> Trace:
    log = _Log(table, reading)
    if not (split := rows.by_direction(table, log.labels())):
        return log.trace()
    column, down, up = split
    trace = _Log(down, reading, column).trace()
    name = table.header[column]
    note = f'The trace is the rows whose "{name}" is "{down.rows[0][column]}".'
    try:
        uplink = _Log(up, reading, column).trace().down
    except BadInput as error:  # as if there is only one, or the uplink is idle
        return noted(trace, note, f"The other rows are not used: {error}")
    up_channel = replace(trace.up, rate_bps=uplink.rate_bps, loss_pct=uplink.loss_pct)
    if trace.down.delay_ms and any(heading.is_one_way for heading in log.headings):
        up_channel = replace(up_channel, delay_ms=uplink.delay_ms)
    return noted(replace(trace, up=up_channel), f"{note} The others are its recorded uplink.")


class _Log:
    def __init__(self, table: Table, reading: Reading, direction_column: int | None = None) -> None:
        self.table, self.reading = table, reading
        self.headings = [Heading(name) for name in table.header or _usual_names(table, reading)]
        self.rate_column = rate_column(table, self.headings, reading)
        selecting = [table.column(name) for name, _ in reading.conditions]
        self.settled = {direction_column, *selecting}
        self.unused = [
            n for n in range(table.width) if n not in (self.rate_column, direction_column)
        ]
        self.notes: list[str] = []

    def labels(self) -> list[int]:
        """The named columns that may say what each row belongs to."""
        found = self._find(lambda h: not h.says("unit units")) if self.table.header else []
        return [column for column in found if column not in self.settled]

    def trace(self) -> Trace:
        timing = self._timing()
        heading = self.headings[self.rate_column]
        unit_column = None if heading.unit_bps else self._take(lambda h: h.says("unit units"))
        rate_bps = timing.steps(
            read_rates(self.table, self.rate_column, unit_column, self.reading, self.notes)
        )
        if not rate_bps.values.any():
            raise self.table.error("the rate is 0 from here on, so nothing is ever delivered.", 0)
        down, up = Channel(rate_bps), Channel()
        if (column := self._take(lambda h: h.is_uplink and bool(h.unit_bps))) is not None:
            up = Channel(timing.steps(read_rates(self.table, column, None, Reading(), [])))
            self.notes.append(f'"{self.headings[column].text}" is taken as the recorded uplink.')
        down, up = self._with_delays(down, up, timing)
        down, up = self._with_losses(down, up, timing)
        if names := [self.headings[n].text for n in self.unused if self.headings[n].text]:
            self.notes.append(f"Columns not used: {', '.join(names)}.")
        return Trace(
            self.table.source.name,
            down,
            up,
            "csv" if self.table.header else "time-rate",
            resolution=resolution_of(timing.lengths_ms),
            notes=tuple(self.notes),
        )

    def _find(self, wanted: Callable[[Heading], bool]) -> list[int]:
        return [column for column in self.unused if wanted(self.headings[column])]

    def _take(self, wanted: Callable[[Heading], bool]) -> int | None:
        """Takes the only unused column of this kind. Returns None if there are none or several."""
        if len(found := self._find(wanted)) != 1:
            return None
        self.unused.remove(found[0])
        return found[0]

    def _timing(self) -> _Timing:
        """Finds when each row holds, and leaves out the rows that are events between samples."""
        clock = find_clock(self.table, self.headings, self.unused, self.reading)
        if clock is None:
            rows.refuse_several_series(self.table, self.labels(), None)
            return _Timing.row_by_row(self._lengths_ms())
        self.unused = [column for column in self.unused if column not in clock.columns]
        self.notes += clock.notes
        if self.table.header:
            clock = self._without_events(clock)
        rows.refuse_several_series(self.table, self.labels(), clock.times_ms)
        if all(value != rows.ANY for _, value in self.reading.conditions):
            rows.refuse_unlabelled_pairs(self.table, self.rate_column, clock.times_ms)
        if clock.ends_ms is not None:
            return self._between(clock.times_ms, clock.ends_ms)
        return self._at(clock.times_ms, clock.starts)

    def _without_events(self, clock: Clock) -> Clock:
        kept = rows.samples(self.table, self.rate_column, self.unused, clock.times_ms)
        if not (events := len(self.table.rows) - len(kept)):
            return clock
        self.notes.append(f"Rows with no rate are left out as events between samples: {events}.")
        self.table = self.table.of_rows(kept)
        return clock.of_rows(kept)

    def _lengths_ms(self) -> Floats:
        """How long each row lasts, in a table that has no clock."""
        table, reading = self.table, self.reading
        if (column := self._take(lambda h: h.says("duration"))) is not None:
            heading = self.headings[column]
            if not (unit_ms := heading.unit_ms or reading.unit_ms):
                raise table.error(
                    f'"{heading.text[:40]}" names no unit of time that is understood. '
                    "Add @time-unit=ms or s to the file's name.",
                    0,
                )
            because = f'"{heading.text}" names another unit'
            self.notes += reading.unused(["time-unit"], because, unit_ms=unit_ms)
            return table.numbers(column) * unit_ms
        if unit_ms := reading.unit_ms:
            self.notes.append(f"Each row is taken to last {unit_ms:g} ms, as given.")
            return np.full(len(table.rows), unit_ms)
        taken = self._find(lambda h: h.is_time)
        problem = (
            f'"{self.headings[taken[0]].text}" may be how long each row took, or a clock. Rename '
            "it like duration_s, or add @time-column=NAME to the file's name."
            if taken
            else "no column holds times. Name one with @time-column=NAME, or say how long each "
            "row lasts by adding @time-unit=1s to the file's name."
        )
        raise table.error(problem, 0)

    def _between(self, starts_ms: Floats, ends_ms: Floats) -> _Timing:
        broken = (ends_ms < starts_ms) | np.r_[False, np.abs(starts_ms[1:] - ends_ms[:-1]) > 1]
        if broken.any():
            raise self.table.error(
                "this interval does not run on from the one before. Give one row for each "
                "interval, in order and without gaps.",
                broken.argmax(),
            )
        return _Timing.row_by_row(np.diff(ends_ms, prepend=starts_ms[0]).round(3))

    def _at(self, times_ms: Floats, starts: bool) -> _Timing:
        if not self.reading.sort:
            refuse_going_back(self.table, times_ms)
        distinct_ms, inverse = np.unique(times_ms, return_inverse=True)
        if len(distinct_ms) < 2:
            raise self.table.error("there is only one time, so the trace has no length.", 0)
        if repeats := len(times_ms) - len(distinct_ms):
            self.notes.append(f"Warning: {repeats} rows repeat a time, and are averaged with it.")
        lengths_ms = np.diff(distinct_ms).round(3)
        usual_ms = np.median(lengths_ms)
        if lengths_ms.max() > _GAP_FACTOR * usual_ms:
            line = self.table.lines[np.argmax(inverse == lengths_ms.argmax() + 1)]
            self.notes.append(
                f"Warning: there is no row for {lengths_ms.max() / 1000:g} s before line {line}; "
                "one rate is held for all that time."
            )
        if starts:
            self.notes.append("Each rate starts at its row; the last lasts as long as most do.")
            return _Timing(np.r_[lengths_ms, usual_ms], inverse)
        self.notes.append("Each rate covers the interval that ends at its row.")
        return _Timing(lengths_ms, inverse - 1)

    def _by_direction(self, wanted: Callable[[Heading], bool]) -> tuple[int | None, int | None]:
        up = self._take(lambda h: wanted(h) and h.is_uplink)
        return self._take(wanted), up

    def _with_delays(self, down: Channel, up: Channel, timing: _Timing) -> tuple[Channel, Channel]:
        def delay_ms(column: int, share: float, meaning: str) -> Steps:
            heading = self.headings[column]
            self.notes.append(
                f'"{heading.text}" is replayed as {meaning}; any queuing in it adds to the run\'s.'
            )
            return timing.steps(self.table.numbers(column) * (heading.unit_ms or 0) * share)

        down_column, up_column = self._by_direction(lambda h: h.is_one_way and bool(h.unit_ms))
        if down_column is not None and up_column is not None:
            down_ms = delay_ms(down_column, 1, "the downlink's delay")
            up_ms = delay_ms(up_column, 1, "the uplink's delay")
        elif down_column is not None or up_column is not None:
            down_ms = up_ms = delay_ms(down_column or up_column or 0, 1, "the delay each way")
        elif (column := self._take(lambda h: h.is_round_trip and bool(h.unit_ms))) is not None:
            down_ms = up_ms = delay_ms(column, 0.5, "the base round trip")
        else:
            return down, up
        return replace(down, delay_ms=down_ms), replace(up, delay_ms=up_ms)

    def _with_losses(self, down: Channel, up: Channel, timing: _Timing) -> tuple[Channel, Channel]:
        def lossy(channel: Channel, column: int | None, direction: str) -> Channel:
            if column is None:
                return channel
            self.notes.append(f'"{self.headings[column].text}" is random loss on the {direction}.')
            return replace(channel, loss_pct=timing.steps(self.table.numbers(column)))

        columns = self._by_direction(lambda h: h.says("loss") and h.says("pct percent %"))
        return lossy(down, columns[0], "downlink"), lossy(up, columns[1], "uplink")


def _usual_names(table: Table, reading: Reading) -> list[str]:
    """Returns the names that are assumed for columns without a header."""
    numbered = table.is_numbered
    if table.width == 2 and numbered and len(table.rows) > 10 and not reading.rate_unit:
        values = table.numbers(1)
        if (np.diff(values) >= 0).all() and (values % 1 == 0).all() and len(set(values)) > 3:
            raise table.error(
                "this could be a Mahimahi trace with its rows numbered, or a rate that only "
                "rises. Remove the first column, or add @rate-unit=Mbit/s to the file's name.",
                0,
            )
    if table.width <= 2 or (table.width == 3 and numbered and _second_is_time(table)):
        return ["", "time", "rate"][-table.width :]
    raise table.error(
        f"there are {table.width} columns, and no names that tell what they hold. "
        "Put a header like time_s,rate_mbps above them.",
        0,
    )


def _second_is_time(table: Table) -> bool:
    """Whether the second column holds times.

    If it does not, the first column counts seconds, and what the others hold is unknown.
    """
    if is_stamp(table.rows[0][1]):
        return True
    steps = np.diff(table.numbers(1))
    return bool((steps >= 0).all() and 2 * (steps > 0).sum() > len(steps))
