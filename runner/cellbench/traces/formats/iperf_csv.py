"""What iperf 2 prints with -y C: time, the two ends, stream, interval, bytes and bit/s."""

import re
from dataclasses import replace

from cellbench.traces.formats.iperf import GARBLED, SUM, Interval, Report, trace_of
from cellbench.traces.formats.lines import is_comment, numbered_lines
from cellbench.traces.model import Trace
from cellbench.traces.reading import Reading
from cellbench.traces.source import Source

_END = r"[\w.:%]{0,99},\d{1,5}"
_SECONDS = r"\d{1,9}\.\d{1,9}"
_ROW = re.compile(
    rf"[\d.:T+-]{{14,40}},(?P<local>{_END}),(?P<remote>{_END}),(?P<id>-?\d{{1,9}}),"
    rf"(?P<start>{_SECONDS})[-,](?P<end>{_SECONDS}),(?P<size>\d{{1,19}}),(?P<rate>\d{{1,19}})"
    r"(?:,(?P<jitter>[^,]*+).*)?"
)
_AS_PRINTED = str.maketrans(";\t", ",,", '" ')  # undoes what a spreadsheet changes
_NO_END = "The file does not say which end made it. Only the receiver's report follows the link."


def matches(source: Source) -> bool:
    return any(_row(line) for line in source.head.split("\n")[:50])


def _row(line: str) -> re.Match[str] | None:
    return _ROW.fullmatch(line.translate(_AS_PRINTED))


def read(source: Source, reading: Reading) -> Trace:
    intervals: list[Interval] = []
    ends, jitters = {}, []
    for line, text in numbered_lines(source.text()):
        if not (row := _row(text)):
            is_title = not intervals and sum(map(str.isdigit, text)) < len("20240301140509")
            if is_title or is_comment(text):
                continue
            raise source.error(GARBLED, line)
        stream = SUM if row["id"].startswith("-") else row["id"]
        numbers = (float(row[name]) for name in ("start", "end", "rate", "size"))
        start_s, end_s, rate_bps, size_bytes = numbers
        intervals.append(Interval(start_s, end_s, rate_bps, size_bytes, stream, line=line))
        ends[stream] = row["local"], row["remote"]
        jitters.append(row["jitter"] or "")
    # Only a UDP test has a jitter, and its sender knows none until the server's total comes.
    is_udp = any("." in jitter for jitter in jitters)
    if is_udp and not any(
        j.strip("0.") for j, i in zip(jitters, intervals, strict=True) if i.start_s
    ):
        intervals = [replace(interval, is_offered=True) for interval in intervals]
    return trace_of(source, Report("iperf2-csv", intervals, ends, (_NO_END,)), reading)
