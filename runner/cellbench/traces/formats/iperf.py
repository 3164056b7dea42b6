"""What the reports of iperf 2 and iperf3 share: the intervals of streams, which make one test."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from statistics import median_high

import numpy as np

from cellbench.traces.model import Channel, Trace
from cellbench.traces.reading import Reading
from cellbench.traces.series import Floats, from_lengths, resolution_of
from cellbench.traces.source import Source

SUM = "SUM"
ONE_TEST = "Give one whole test in each file."
GARBLED = "this interval is cut short or garbled. Fix or remove it."
_ROUNDING_S = 0.011
_UDP_SENDER = (
    "this is the sender's report of a UDP test, which shows what was offered and not what "
    "arrived. Give the receiver's report."
)


@dataclass(frozen=True)
class Interval:
    start_s: float
    end_s: float
    rate_bps: float
    size_bytes: float
    stream: str = SUM
    direction: str = ""  # in a test of both at once, "received" or "sent"
    at_sender: bool = False
    is_offered: bool = False  # a UDP sender's, which says nothing about the link
    line: int | None = None


@dataclass(frozen=True)
class Report:
    format: str
    intervals: list[Interval]  # in the order of the file, without omitted ones
    ends: dict[str, tuple[str, str]] = field(default_factory=dict)  # each stream's local and remote
    notes: tuple[str, ...] = ()


def trace_of(source: Source, report: Report, reading: Reading) -> Trace:
    intervals = _selected(source, report.intervals, reading)
    by_stream: dict[str, list[Interval]] = defaultdict(list)
    for interval in intervals:
        by_stream[interval.stream].append(interval)
    sums = by_stream.pop(SUM, [])
    _refuse_separate_tests(source, report, intervals, list(by_stream), has_sums=bool(sums))
    # iperf 2 leaves out sums when its streams end at different times, so they are added up here.
    has_whole_sums = sums and (len(by_stream) < 2 or report.format.startswith("iperf3"))
    streams = [
        _in_order(source, each) for each in ([sums] if has_whole_sums else by_stream.values())
    ]
    first = streams[0][0]
    if first.is_offered:
        raise source.error(_UDP_SENDER, first.line)
    notes = list(report.notes)
    if len(streams[0]) == 1:
        notes.append("Warning: the report has one interval. Record with -i 1 or shorter.")
    if first.at_sender:
        notes.append(
            "Warning: this is the sender's report, which counts what entered its socket. The "
            "receiver's report follows the link more closely."
        )
    return goodput_trace(source, report.format, *_added_up(streams), notes)


def goodput_trace(
    source: Source, format_name: str, lengths_ms: Floats, rates_bps: Floats, notes: list[str]
) -> Trace:
    """The trace that a test of throughput gives, whichever tool made it."""
    return Trace(
        source.name,
        Channel(from_lengths(lengths_ms, rates_bps)),
        format=format_name,
        resolution=resolution_of(lengths_ms),
        notes=("One test's goodput is taken as the capacity, its slow start included.", *notes),
    )


def _selected(source: Source, intervals: list[Interval], reading: Reading) -> list[Interval]:
    if not intervals:
        raise source.error("the report has only totals. Run iperf with -i 1 or shorter.")
    for name, value in reading.conditions:
        if name not in ("direction", "stream"):
            raise source.error(f'iperf\'s rows are chosen by direction or stream, not by "{name}".')
        known = sorted({getattr(each, name) for each in intervals} - {""})
        if value not in known:
            found = f"Choose from: {', '.join(known)}." if known else "It has only one."
            raise source.error(f'the test has no {name} "{value}". {found}')
        intervals = [each for each in intervals if getattr(each, name) == value]
    if len({each.direction for each in intervals}) > 1:
        raise source.error(
            "this is a test in both directions at once, as with --bidir. Add "
            "@where=direction=received or @where=direction=sent to the file's name.",
            intervals[0].line,
        )
    return intervals


def _refuse_separate_tests(
    source: Source, report: Report, intervals: list[Interval], streams: list[str], has_sums: bool
) -> None:
    """Refuses streams that did not start together, or did not all go to or from one server."""
    if len(streams) < 2:
        return
    rows = [each.stream for each in intervals if each.stream != SUM]
    before_the_last_starts = rows[: rows.index(streams[-1])]
    start_together = len(before_the_last_starts) <= 2 * len(set(before_the_last_starts))
    ends = [report.ends[stream] for stream in streams if stream in report.ends]
    share_an_end = any(len({each[side] for each in ends}) <= 1 for side in (0, 1))
    share_an_end &= not any("*" in stream for stream in streams) or all("*" in s for s in streams)
    if not (start_together and share_an_end and (has_sums or report.format == "iperf2-csv")):
        raise source.error(
            f"the streams {', '.join(streams[:8])} belong to different tests or directions. "
            f"{ONE_TEST} Or choose a stream by adding @where=stream={streams[0]} to its name.",
            next(each.line for each in intervals if each.stream == streams[-1]),
        )


def _in_order(source: Source, intervals: list[Interval]) -> list[Interval]:
    """A stream's intervals, each of which runs on from the one before, without its totals."""
    intervals = list(intervals)
    while len(intervals) > 1 and _adds_nothing(*intervals[-2:]):
        intervals.pop()
    first, *others = intervals
    usual_s = median_high([each.end_s - each.start_s for each in others] or [first.start_s])
    ordered = [_after_omitting(first, usual_s)]
    for each in others:
        latest_s = ordered[-1].end_s
        gap_s = each.start_s - latest_s
        # iperf3 does not print an empty interval that is under a tenth of the usual length.
        if not -_ROUNDING_S <= gap_s <= _ROUNDING_S + usual_s / 10 or each.end_s < each.start_s:
            raise source.error(
                f"an interval starts at {each.start_s:g} s, but the one before ended at "
                f"{latest_s:g} s. {ONE_TEST}",
                each.line,
            )
        if gap_s > _ROUNDING_S:
            ordered.append(replace(each, start_s=latest_s, end_s=each.start_s, rate_bps=0))
        ordered.append(each)
    return ordered


def _after_omitting(first: Interval, usual_s: float) -> Interval:
    """Corrects the first interval after -O, as in "1.00-1.00 sec".

    iperf3 may count its start and its length from before it restarted its clock. Its bytes and its
    end are right.
    """
    bits = 8 * first.size_bytes
    # A rate that is counted over more than the time since 0 gives it away, unless it is 0.
    is_mislabelled = first.rate_bps * first.end_s < bits if bits else first.end_s < 1.5 * usual_s
    if first.start_s > _ROUNDING_S and first.end_s > 0 and is_mislabelled:
        return replace(first, start_s=0, rate_bps=bits / first.end_s)
    return first


def _adds_nothing(before: Interval, last: Interval) -> bool:
    """Whether the last row is a total, or the repeat that a server prints at a client's Ctrl-C."""
    is_repeat = (last.start_s, last.end_s) == (before.start_s, before.end_s)
    return is_repeat or (last.start_s == 0 and last.end_s > max(before.start_s, before.end_s - 1))


def _added_up(streams: list[list[Interval]]) -> tuple[Floats, Floats]:
    """The lengths in ms of the longest stream's intervals, and the rate of all streams in each."""
    edges_s = [np.array([each[0].start_s, *(i.end_s for i in each)]) for each in streams]
    longest = max(range(len(streams)), key=lambda n: edges_s[n][-1])
    lengths_s = np.diff(edges_s[longest])
    rates_bps = np.array([interval.rate_bps for interval in streams[longest]])
    for number, (stream, own_edges_s) in enumerate(zip(streams, edges_s, strict=True)):
        if number != longest:
            bits = np.r_[0, np.cumsum(np.diff(own_edges_s) * [each.rate_bps for each in stream])]
            in_each = np.diff(np.interp(edges_s[longest], own_edges_s, bits))
            rates_bps += in_each / np.where(lengths_s > 0, lengths_s, 1)
    return (lengths_s * 1000).round(3), rates_bps
