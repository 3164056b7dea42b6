"""iperf3's reports, as JSON and as text: the throughput of one test in each interval."""

import re
from collections.abc import Sequence

from pydantic import BaseModel

from cellbench.traces.formats.documents import Amount, validated
from cellbench.traces.model import Channel, Trace
from cellbench.traces.series import from_lengths, resolution_of
from cellbench.traces.source import Source

_ROW_START = r"\[\s*(?P<id>\d+|SUM)\s*\](?P<role>\[[\w-]+\])?\s+(?=\d)"
_ROW = re.compile(
    _ROW_START + r"(?P<start>\d+\.\d+)\s*-\s*(?P<end>\d+\.\d+)\s+sec\s+[\d.]+\s+\w?Bytes\s+"
    r"(?P<rate>\d+\.?\d*)\s+(?P<prefix>[KMGT]?)(?P<amount>bits|Bytes)/sec(?P<rest>.*)"
)
_ONE_WAY = "this is a test in both directions at once. Record one direction, without --bidir."
_UDP_SENDER = (
    "this is the sender's report of a UDP test, which shows what was offered and not what "
    "arrived. Give the receiver's report."
)


class _Sum(BaseModel):
    seconds: Amount
    bits_per_second: Amount
    omitted: bool = False
    sender: bool | None = None
    retransmits: int | None = None  # only a TCP sender counts them
    packets: int | None = None  # only UDP counts them
    jitter_ms: float | None = None  # and only its receiver measures this


class _Interval(BaseModel):
    sum: _Sum
    sum_bidir_reverse: _Sum | None = None


class _Report(BaseModel):
    intervals: list[_Interval]
    error: str | None = None


def is_json(document: object) -> bool:
    return isinstance(document, dict) and "intervals" in document


def read_json(source: Source, document: object) -> Trace:
    report = validated(source, _Report, document)
    sums = [interval.sum for interval in report.intervals if not interval.sum.omitted]
    if not sums:
        raise source.error(f"the test has no intervals. {report.error or ''}".strip())
    if report.intervals[0].sum_bidir_reverse:
        raise source.error(_ONE_WAY)
    if sums[0].packets is not None and sums[0].jitter_ms is None:
        raise source.error(_UDP_SENDER)
    return _trace(
        source,
        "iperf3-json",
        [each.seconds * 1000 for each in sums],
        [each.bits_per_second for each in sums],
        bool(sums[0].sender) or sums[0].retransmits is not None,
        [f"Warning: the test ended with an error: {report.error}"] if report.error else [],
    )


def is_text(source: Source) -> bool:
    return not source.head.lstrip().startswith("{") and bool(_ROW.search(source.head))


def read_text(source: Source) -> Trace:
    rows = []
    for line, text in enumerate(source.text().split("\n"), 1):
        text = " ".join(text.split())
        if row := _ROW.search(text):
            if not re.search("sender|receiver|omitted", row["rest"]):
                rows.append((line, row))
        elif re.search(_ROW_START, text) and "datagrams" not in text:
            raise source.error("this interval is cut short or garbled. Fix or remove it.", line)
    if any(row["id"] == "SUM" for _, row in rows):
        rows = [(line, row) for line, row in rows if row["id"] == "SUM"]
    if not rows:
        raise source.error("the report has only totals. Run iperf3 with -i 1 or shorter.")
    lengths_ms, rates_bps = [], []
    latest_s = float(rows[0][1]["start"])
    for line, row in rows:
        start_s, end_s = float(row["start"]), float(row["end"])
        if row["role"]:
            raise source.error(_ONE_WAY, line)
        if abs(start_s - latest_s) > 0.011 or end_s < start_s:
            raise source.error(
                f"this interval starts at {start_s:g} s, but the one before ended at "
                f"{latest_s:g} s. Give one whole test in each file.",
                line,
            )
        # iperf3 counts bits in thousands, and bytes in 1024s.
        base, bits = (1000, 1) if row["amount"] == "bits" else (1024, 8)
        rates_bps.append(float(row["rate"]) * bits * base ** " KMGT".index(row["prefix"] or " "))
        lengths_ms.append(round((end_s - latest_s) * 1000, 3))
        latest_s = end_s
    line, first = rows[0]
    if "Total Datagrams" in source.head and " ms" not in first["rest"]:
        raise source.error(_UDP_SENDER, line)
    return _trace(source, "iperf3-text", lengths_ms, rates_bps, "Bytes" in first["rest"], [])


def _trace(
    source: Source,
    format_name: str,
    lengths_ms: Sequence[float],
    rates_bps: Sequence[float],
    at_sender: bool,
    warnings: list[str],
) -> Trace:
    notes = ["One test's goodput is taken as the capacity, its slow start included.", *warnings]
    if at_sender:
        notes.append(
            "Warning: this is the sender's report, which counts what entered its socket. The "
            "receiver's report follows the link more closely."
        )
    down = Channel(from_lengths(lengths_ms, rates_bps))
    resolution = resolution_of(lengths_ms)
    return Trace(source.name, down, format=format_name, resolution=resolution, notes=tuple(notes))
