"""iperf3's reports as JSON: one document, or with --json-stream a line for each event."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel

from cellbench.traces.formats import iperf_text
from cellbench.traces.formats.documents import Amount, validated
from cellbench.traces.formats.iperf import ONE_TEST, Interval, Report, trace_of
from cellbench.traces.model import Trace
from cellbench.traces.reading import Reading
from cellbench.traces.source import Source


class _Sum(BaseModel):
    seconds: Amount
    bits_per_second: Amount
    start: Amount | None = None
    end: Amount | None = None
    omitted: bool = False
    sender: bool | None = None
    retransmits: int | None = None  # only a TCP sender counts them
    packets: int | None = None  # only UDP counts them
    jitter_ms: float | None = None  # and only its receiver measures this


class _Stream(BaseModel):
    sender: bool | None = None


class _Interval(BaseModel):
    sum: _Sum
    sum_bidir_reverse: _Sum | None = None
    streams: list[_Stream] = []


class _Test(BaseModel):
    intervals: list[_Interval]
    error: str | None = None
    server_output_json: "_Test | None" = None
    server_output_text: str = ""


class _Event(BaseModel):
    event: Literal["start", "interval", "end", "error", "server_output_json", "server_output_text"]
    data: Any


def matches(documents: list[object]) -> bool:
    return any(
        isinstance(each, dict) and ("intervals" in each or {"event", "data"} <= each.keys())
        for each in documents
    )


def read(source: Source, documents: list[object], reading: Reading) -> Trace:
    test = _only_test(source, documents)
    report = _report(source, test)
    if not report.intervals:
        raise source.error(f"the test has no intervals. {test.error or ''}".strip())
    if all(each.at_sender for each in report.intervals):
        at_server = (
            _report(source, test.server_output_json)
            if test.server_output_json
            else iperf_text.parse(source, test.server_output_text)
        )
        if at_server.intervals:
            notes = (iperf_text.FROM_THE_SERVER, *report.notes)
            report = replace(at_server, format=report.format, notes=notes)
    return trace_of(source, report, reading)


def _only_test(source: Source, documents: list[object]) -> _Test:
    events = [each for each in documents if isinstance(each, dict) and "event" in each]
    tests = [validated(source, _Test, each) for each in _from_events(source, events) or documents]
    # A server that is stopped adds an empty test, and Ctrl-C can print the same one twice.
    first, *others = [test for test in tests if test.intervals] or tests[:1]
    if any(test.intervals[: len(first.intervals)] != first.intervals for test in others):
        raise source.error(f"it holds {len(others) + 1} tests. {ONE_TEST}")
    return first


def _from_events(source: Source, events: list[dict[str, Any]]) -> list[object]:
    """The documents that --json would have written."""
    tests: list[Any] = []
    for event in validated(source, list[_Event], events):
        if event.event == "start" or not tests:
            tests.append({"intervals": []})
        if event.event == "interval":
            tests[-1]["intervals"].append(event.data)
        elif event.event in ("error", "server_output_json", "server_output_text"):
            tests[-1][event.event] = event.data
    return tests


def _report(source: Source, test: _Test) -> Report:
    intervals, latest_s = [], 0.0
    for each in test.intervals:
        if each.sum.omitted:
            continue
        if each.sum_bidir_reverse:
            sent = each.sum.sender
            sums = [(each.sum, sent), (each.sum_bidir_reverse, not sent)]
            intervals += [_interval(s, latest_s, "sent" if x else "received") for s, x in sums]
        elif len({stream.sender for stream in each.streams}) > 1:
            raise source.error(
                "this is a test in both directions at once, with no sum for each. Record one "
                "direction, without --bidir."
            )
        else:
            intervals.append(_interval(each.sum, latest_s, ""))
        latest_s = intervals[-1].end_s
    notes = (f"Warning: the test ended with an error: {test.error}",) if test.error else ()
    return Report("iperf3-json", intervals, notes=notes)


def _interval(total: _Sum, latest_s: float, direction: str) -> Interval:
    start_s = latest_s if total.start is None else total.start
    is_offered = total.packets is not None and total.jitter_ms is None
    return Interval(
        start_s,
        start_s + total.seconds if total.end is None else total.end,
        total.bits_per_second,
        total.bits_per_second * total.seconds / 8,
        direction=direction,
        at_sender=bool(total.sender) or total.retransmits is not None or is_offered,
        is_offered=is_offered,
    )
