"""Mahimahi's format: one line for each delivery opportunity, giving its time in ms.

The last time is the period, so a time of 0 coincides with the end of the previous period.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import count, takewhile
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from cellbench.support.errors import BadInput
from cellbench.traces.formats.headings import Heading
from cellbench.traces.formats.lines import MISSING, is_comment
from cellbench.traces.model import (
    MAX_PERIOD_MS,
    OPPORTUNITY_BPS,
    Channel,
    Steps,
    Trace,
    opportunities,
)
from cellbench.traces.reading import Reading
from cellbench.traces.series import Integers, from_impulses
from cellbench.traces.source import Source

MAX_BUSY_MS = 10_000_000  # distinct times; they, not the lines, take memory
_SUSPECT_BELOW_BPS = 40_000
_EXPORT_BLOCK_MS = 2**16
_LINE = re.compile(
    r'\s*"?([+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d+)?)"?[\s,;]*(?:#.*)?', re.ASCII
)
_STARTS_AS_NUMBER = re.compile(r'\s*"?[+-]?\.?\d')


@dataclass(frozen=True)
class Form:
    """A kind of file that lists times in this way, and the advice in its errors."""

    called: str
    opportunity_bps: int  # the rate of one line each millisecond
    to_sort: str  # {} stands for the file's name
    if_fractions: str

    @property
    def inside(self) -> str:
        """What it is called inside a sentence."""
        return self.called[0].lower() + self.called[1:]


_MAHIMAHI = Form(
    "A Mahimahi trace",
    OPPORTUNITY_BPS,
    to_sort="cellbench trace convert --sort {} sorted.down",
    if_fractions="If these are rates, add their unit and the length of a row: "
    "@rate-unit=Mbit/s@time-unit=1s.",
)


def _titles(source: Source) -> list[str]:
    """The lines above the first number."""
    lines = source.head.split("\n")
    return list(takewhile(lambda x: not (_STARTS_AS_NUMBER.match(x) or MISSING.match(x)), lines))


def matches(source: Source) -> bool:
    """Whether the file has one number on each line, and no heading that calls it a rate."""
    lines = [line for line in source.head.split("\n")[:200] if _STARTS_AS_NUMBER.match(line)]
    headings = [Heading(title) for title in _titles(source) if not re.search(r"\d", title)]
    return (
        bool(lines)
        and 2 * sum(bool(_LINE.fullmatch(line)) for line in lines) >= len(lines)
        and not any(h.unit_bps or (h.is_rate and len(h.words) == 1) for h in headings)
    )


def first_numbers(source: Source) -> list[float]:
    return [float(match[1]) for match in map(_LINE.fullmatch, source.head.split("\n")) if match]


def read(source: Source, reading: Reading) -> Trace:
    rate_bps, notes = read_rate(source, reading.sort, _MAHIMAHI)
    return Trace(source.name, Channel(rate_bps), format="mahimahi", notes=tuple(notes))


def read_rate(source: Source, sort: bool, form: Form) -> tuple[Steps, list[str]]:
    """Returns the rate, and notes on what was assumed."""
    titles = _titles(source)
    notes = []
    for line, title in enumerate(titles, 1):
        heading = Heading(title)
        is_other_unit = heading.unit_ms not in (None, 1) or heading.is_clock_in_unknown_unit
        if heading.is_time and not heading.has_number and is_other_unit:
            raise source.error(
                f'the unit of "{title.strip()[:40]}" is not ms, which {form.inside} counts. '
                "Convert the times to whole ms.",
                line,
            )
        if title.strip() and not is_comment(title):
            notes.append(f"Line {line} is skipped as a title.")
    times_ms, packets = _count_times(source, len(titles), sort, form)
    if times_ms[-1] == 0:
        raise source.error(
            "every time is 0, so the trace has no length. The last line gives its period in ms.",
            len(titles) + 1,
        )
    if times_ms[0] == 0:
        packets[-1] += packets[0]
        times_ms, packets = times_ms[1:], packets[1:]
    rate_bps = from_impulses(times_ms, packets * form.opportunity_bps)
    notes += _warnings(times_ms, int(packets.sum()), rate_bps.mean)
    return rate_bps, notes


def _warnings(times_ms: Integers, packets: int, mean_bps: float) -> Iterator[str]:
    if mean_bps < _SUSPECT_BELOW_BPS:
        amount = "one packet" if packets == 1 else f"{packets} packets"
        yield (
            f"Warning: read as Mahimahi would, this is {amount} in {times_ms[-1] / 1000:g} s. "
            "Each line is a time in ms, not a rate. For a constant rate, write one in place of "
            'the file, like "500kbit/s".'
        )
    elif times_ms[0] > max(1000, times_ms[-1] / 2):
        yield (
            f"Warning: the first {times_ms[0] / 1000:g} s are silent, and count in the mean. "
            f"To leave them out, add @window={times_ms[0] - 1}ms.. to the name."
        )


def _count_times(
    source: Source, title_lines: int, sort: bool, form: Form
) -> tuple[Integers, Integers]:
    """The distinct times and how often each occurs, with one block in memory at once."""
    times, counts = [], []
    first_line, latest_ms, held = 1, 0, 0
    for block in source.blocks():
        if first_line == 1:
            block = "\n" * title_lines + block.split("\n", title_lines)[-1]
        runs = _plain_runs(block)
        if runs and _in_order(runs[0], latest_ms):
            block_ms, repeats = runs
            first_line += int(repeats.sum())
        else:
            by_line_ms = _times_by_line(source, block, first_line, latest_ms, sort, form)
            block_ms, repeats = np.unique(by_line_ms, return_counts=True)
            first_line += block.count("\n")
        if len(block_ms):
            times.append(block_ms)
            counts.append(repeats)
            latest_ms, held = int(block_ms[-1]), held + len(block_ms)
        if held > MAX_BUSY_MS:
            raise source.error(f"holds over {MAX_BUSY_MS} distinct times. Give a part of it.")
    if not times:
        raise source.error(f"it has no times. {form.called} holds one in ms on each line.", 1)
    distinct_ms, inverse = np.unique(np.concatenate(times), return_inverse=True)
    return distinct_ms, np.bincount(inverse, np.concatenate(counts)).astype(np.int64)


def _plain_runs(block: str) -> tuple[Integers, Integers] | None:
    """Parses a block of bare integers quickly into each run of equal times and its length.

    Returns None if the block holds anything else.
    """
    data = np.frombuffer(block.encode(), np.uint8)
    width = block.find("\n") + 1
    if width and len(data) % width == 0 and (data[width - 1 :: width] == ord("\n")).all():
        # A fast link repeats each line many times. Only the first of them needs to be parsed.
        firsts = np.unique(np.r_[0, np.flatnonzero(data[width:] != data[:-width]) // width + 1])
        times_ms = _integers(data.reshape(-1, width)[firsts].tobytes())
        if times_ms is not None and len(times_ms) == len(firsts):
            return times_ms, np.diff(firsts, append=len(data) // width)
    if (times_ms := _integers(data.tobytes())) is None:
        return None
    lasts = np.flatnonzero(np.r_[times_ms[1:] != times_ms[:-1], True])
    return times_ms[lasts], np.diff(lasts, prepend=-1)


def _integers(lines: bytes) -> Integers | None:
    if b"x" in lines or b"X" in lines:  # Arrow would read hexadecimal
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(lines),
            pyarrow.csv.ReadOptions(column_names=["ms"], use_threads=False),
            pyarrow.csv.ParseOptions(ignore_empty_lines=False, quote_char=False),
            pyarrow.csv.ConvertOptions(column_types={"ms": pa.int64()}, null_values=[]),
        )
    except pa.ArrowInvalid:
        return None
    return np.concatenate([np.from_dlpack(chunk) for chunk in table["ms"].chunks])


def _in_order(times_ms: Integers, earliest_ms: int) -> bool:
    in_range = times_ms[0] >= earliest_ms and times_ms[-1] <= MAX_PERIOD_MS
    return bool(in_range and (times_ms[1:] >= times_ms[:-1]).all())


def _times_by_line(
    source: Source, block: str, first_line: int, latest_ms: int, sort: bool, form: Form
) -> Integers:
    """Parses a block line by line, which allows comments and lets an error name its line."""
    times_ms = []
    for line, text in enumerate(block.split("\n"), first_line):
        if not text.strip(' \t,;"\x1a') or is_comment(text):
            continue
        if not (match := _LINE.fullmatch(text)):
            raise source.error(
                f'"{text.strip()[:40]}" is not a time. '
                f"{form.called} holds one whole number of ms on each line.",
                line,
            )
        time_ms = float(match[1])
        if not 0 <= time_ms <= MAX_PERIOD_MS:
            raise source.error(
                f"{match[1]} ms is not within 24 hours after the start. "
                f"{form.called} counts ms from 0; subtract the first time from each.",
                line,
            )
        if not time_ms.is_integer() or re.fullmatch(r"[1-9]\d{0,2}\.\d00", match[1]):
            raise source.error(
                f"{match[1]} is not written as a whole number of ms, as {form.inside} is. "
                + form.if_fractions,
                line,
            )
        if time_ms < latest_ms and not sort:
            raise source.error(
                f"time goes back from {latest_ms} to {time_ms:.0f} ms.\n{form.called} is in "
                f"rising order. To sort it: {form.to_sort.format(source.name)}",
                line,
            )
        latest_ms = int(time_ms)
        times_ms.append(latest_ms)
    return np.array(times_ms, np.int64)


def write(rate_bps: Steps, file: IO[bytes]) -> list[str]:
    """Writes the rate, keeping its mean and its period, and returns notes on any adjustments."""
    periods, packets = _whole_packets(rate_bps)
    period_ms = periods * rate_bps.period_ms
    notes = []
    if periods > 1 and rate_bps.period_ms > 1:
        notes.append(f"The file holds {periods} periods, so that whole packets give the mean rate.")
    # The last line sets the period, so the end needs a packet: the one that rounding adds, or
    # else the first, which in a loop is then just before where it was.
    at_end = round(packets) - int(packets)
    moved = int(not at_end and not opportunities(rate_bps, period_ms - 1, 1)[0])
    if at_end or moved:
        notes.append(f"One packet is put at {period_ms} ms, since the last line sets the period.")
    to_skip = moved
    for start_ms in range(0, period_ms, _EXPORT_BLOCK_MS):
        counts = opportunities(rate_bps, start_ms, min(_EXPORT_BLOCK_MS, period_ms - start_ms))
        for index in np.flatnonzero(counts).tolist():
            file.write(b"%d\n" % (start_ms + index + 1) * (int(counts[index]) - to_skip))
            to_skip = 0
    file.write(b"%d\n" % period_ms * (at_end + moved))
    return notes


def _whole_packets(rate_bps: Steps) -> tuple[int, Fraction]:
    """Returns the fewest periods in which whole packets match the mean, and their packet count."""
    rates = np.rint(rate_bps.values).astype(np.int64)
    per_period = Fraction(int(rates @ rate_bps.lengths_ms), OPPORTUNITY_BPS)
    tolerance = Fraction(1, 100_000 if rate_bps.period_ms == 1 else 1000)
    for whole in (
        count(1) if per_period < 1 else (round(per_period * periods) for periods in count(1))
    ):
        periods = round(whole / per_period)
        if periods * rate_bps.period_ms > MAX_PERIOD_MS:
            break
        if abs(whole - periods * per_period) <= tolerance * whole:
            return periods, periods * per_period
    raise BadInput("the rate is too low for whole packets to give it within 24 hours.")
