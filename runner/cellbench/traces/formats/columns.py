"""Rate logs in columns: time and rate with no names, or any columns with names and units."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from cellbench.support.errors import suggest
from cellbench.support.units import bps_per
from cellbench.traces.formats.headings import Heading
from cellbench.traces.formats.table import Table
from cellbench.traces.formats.times import read_stamps, read_times, refuse_going_back
from cellbench.traces.model import Channel, Steps, Trace
from cellbench.traces.reading import Reading
from cellbench.traces.series import Floats, from_lengths, resolution_of

# Nameless rates with a mean above this are as likely to be kbit/s as Mbit/s.
_DOUBTFUL_MEAN = 200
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
    return _Log(table, reading).trace()


class _Log:
    def __init__(self, table: Table, reading: Reading) -> None:
        self.table, self.reading = table, reading
        self.headings = [Heading(name) for name in table.header or _usual_names(table, reading)]
        self.unused = list(range(table.width))
        self.notes: list[str] = []

    def trace(self) -> Trace:
        rates_bps = self._rates_bps(self._rate_column())
        timing = self._timing()
        rate_bps = timing.steps(rates_bps)
        if not rate_bps.values.any():
            raise self.table.error("the rate is 0 from here on, so nothing is ever delivered.", 0)
        down, up = Channel(rate_bps), Channel()
        if (column := self._take(lambda h: h.is_uplink and bool(h.unit_bps))) is not None:
            up = Channel(timing.steps(self._rates_bps(column)))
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

    def _rate_column(self) -> int:
        table, chosen = self.table, self.reading.column
        if chosen and not table.header:
            raise table.error(f'there is no header in which to find "{chosen}".', 0)
        if chosen:
            if (column := table.named(chosen)) is None:
                raise table.source.error(
                    f'has no column "{chosen}". {suggest(chosen, table.header)}'
                )
            self.unused.remove(column)
            return column
        for wanted in (
            lambda h: h.is_rate and h.is_downlink,
            lambda h: h.is_rate and not h.is_uplink,
            lambda h: h.is_rate,
        ):
            if (column := self._take(wanted)) is not None:
                return column
        names = [self.headings[n].text for n in self._find(lambda h: h.is_rate) or self.unused]
        raise table.source.error(
            f"it is not clear which column holds the rate: {', '.join(filter(None, names))}. "
            "Add @column=NAME to the file's name."
        )

    def _rates_bps(self, column: int) -> Floats:
        table, heading = self.table, self.headings[column]
        rates = table.numbers(column)
        if heading.unit_bps:
            self.notes.append(f'Rates are read from "{heading.text}", in the unit that it names.')
            return rates * heading.unit_bps
        if (unit_column := self._take(lambda h: h.says("unit units"))) is not None:
            return rates * units_bps(table, unit_column)
        if unit_bps := self.reading.unit_bps:
            self.notes.append(f"Rates are taken in {self.reading.rate_unit}, as given.")
            return rates * unit_bps
        if rates.any() and (table.header or rates.mean() > _DOUBTFUL_MEAN):
            raise table.error(
                f"the rates, {rates.mean():.4g} on average, are in a unit that the file does not "
                "name. Add @rate-unit=Mbit/s, kbit/s or another to its name, or give --rate-unit.",
                0,
            )
        self.notes.append("Rates are taken as Mbit/s; if they are not, add @rate-unit=kbit/s.")
        return rates * 1e6

    def _timing(self) -> _Timing:
        table = self.table
        start = self._take(lambda h: h.is_time and h.says("start begin"))
        end = self._take(lambda h: h.is_time and h.says("end"))
        if start is not None and end is not None:
            return self._between(self._times_ms(start), self._times_ms(end))
        if start is not None or end is not None:
            return self._at(self._times_ms(start or end or 0), starts=end is None)
        if (times_ms := self._stamps_ms()) is not None:
            return self._at(times_ms, starts=False)
        if (column := self._take(lambda h: h.says("duration"))) is not None:
            if unit_ms := self.headings[column].unit_ms or self.reading.unit_ms:
                return _Timing.row_by_row(table.numbers(column) * unit_ms)
            raise table.error("the durations name no unit. Add @time-unit=ms or s to the name.", 0)
        if unit_ms := self.reading.unit_ms:
            self.notes.append(f"Each row is taken to last {unit_ms:g} ms, as given.")
            return _Timing.row_by_row(np.full(len(table.rows), unit_ms))
        raise table.error(
            "no column holds times. Name one like time_s, or say how long each row lasts by "
            "adding @time-unit=1s to the file's name.",
            0,
        )

    def _stamps_ms(self) -> Floats | None:
        """Reads the first column of times, or a date and a time of day side by side, in ms."""
        found = self._find(lambda h: h.is_time)
        if not found and self.unused == [0] and self.headings[0].is_other_time:
            found = [0]
        if not found:
            return None
        first = self.table.rows[0]
        clocks = [column for column in found if ":" in first[column]]
        dates = [n for n in found if self.headings[n].says("date") and n not in clocks]
        if dates and clocks and len(first[clocks[0]]) < len("2000-01-01 00:00"):
            self.unused = [column for column in self.unused if column not in (dates[0], clocks[0])]
            cells = [f"{row[dates[0]]} {row[clocks[0]]}" for row in self.table.rows]
            return read_stamps(self.table, cells)
        column = next((column for column in found if column not in dates), found[0])
        self.unused.remove(column)
        return self._times_ms(column)

    def _times_ms(self, column: int) -> Floats:
        return read_times(self.table, column, self.reading, self.notes)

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


def units_bps(table: Table, column: int) -> Floats:
    sizes = [bps_per(cell, whole=True) for cell in table.cells(column)]
    if None in sizes:
        row = sizes.index(None)
        cell = table.rows[row][column]
        raise table.error(f'"{cell[:40]}" is not a unit of rate. Write it like Mbits/sec.', row)
    return np.array(sizes, float)


def _usual_names(table: Table, reading: Reading) -> list[str]:
    """Returns the names that are assumed for columns without a header."""
    rows, numbered = len(table.rows), table.is_numbered
    if table.width == 2 and numbered and rows > 10 and not reading.rate_unit:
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
    if ":" in table.rows[0][1]:
        return True
    steps = np.diff(table.numbers(1))
    return bool((steps >= 0).all() and 2 * (steps > 0).sum() > len(steps))
