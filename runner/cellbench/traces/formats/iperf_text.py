"""What iperf 2 and iperf3 print: a line for each interval of each stream."""

import re
from dataclasses import replace

from cellbench.traces.formats.iperf import GARBLED, ONE_TEST, SUM, Interval, Report, trace_of
from cellbench.traces.model import Trace
from cellbench.traces.reading import Reading
from cellbench.traces.source import Source

# The patterns are for lines whose blanks are single.
_STREAM = r"\[ ?(?P<id>\*? ?\d{1,9}|SUM(?:-\d{1,9})?) ?\]"
_ROW_START = _STREAM + r"(?:\[(?P<role>[RT]X)-[CS]\])? (?=\d)"
_NUMBER = r"\d{1,15}(?:\.\d{1,15})?"
_ROW = re.compile(
    rf"{_ROW_START}(?P<start>{_NUMBER}) ?- ?(?P<end>{_NUMBER}) sec "
    rf"(?P<size>{_NUMBER}) (?P<size_prefix>[KMGT]?)Bytes "
    rf"(?P<rate>{_NUMBER}) (?P<prefix>[KMGT]?)(?P<amount>bits|Bytes)/sec(?P<rest>.*)"
)
_CONNECTION = re.compile(
    _STREAM + r" local (?P<local>\S{1,99} port \d{1,5}) connected (?:with|to) "
    r"(?P<remote>\S{1,99} port \d{1,5})"
)
_DIRECTIONS = {None: "", "RX": "received", "TX": "sent"}
_SERVER_OUTPUT = "Server output:"
FROM_THE_SERVER = "The server's output, which is in the file too, is read: the server received."


def matches(source: Source) -> bool:
    return bool(_ROW.search(" ".join(source.head.split())))


def read(source: Source, reading: Reading) -> Trace:
    own, _, servers = source.text().partition(_SERVER_OUTPUT)
    report = parse(source, own)
    if servers and all(each.at_sender for each in report.intervals):
        at_server = parse(source, "\n" * own.count("\n") + servers)
        if at_server.intervals:
            report = replace(at_server, notes=(FROM_THE_SERVER,))
    return trace_of(source, report, reading)


def parse(source: Source, text: str) -> Report:
    is_iperf2 = bool(re.search("connected with|Client connecting to|listening on (TCP|UDP)", text))
    is_udp = bool(re.search("Total Datagrams|UDP port", text))
    iperf2_sends = is_iperf2 and ("Client connecting to" in text) != ("(reverse)" in text)
    intervals, ends = [], {}
    for line, spaced in enumerate(text.split("\n"), 1):
        words = " ".join(spaced.split())
        if row := _ROW.search(words):
            if not re.search("sender|receiver|omitted", row["rest"]):
                is_offered = is_udp and " ms" not in row["rest"]
                if is_iperf2:  # a star marks what a client receives
                    sends = iperf2_sends and "*" not in row["id"]
                else:  # only the sender counts retransmissions
                    sends = bool(re.match(r" \d+( |$)", row["rest"]))
                at_sender = is_offered if is_udp else sends
                intervals.append(_interval(row, line, at_sender, is_offered))
        elif connection := _CONNECTION.search(words):
            if _stream(connection) in ends and intervals:
                raise source.error(f"another test starts here. {ONE_TEST}", line)
            ends[_stream(connection)] = connection["local"], connection["remote"]
        elif re.search(_ROW_START, words) and not re.search("datagrams|PDF", words):
            raise source.error(GARBLED, line)
    return Report("iperf2-text" if is_iperf2 else "iperf3-text", intervals, ends)


def _stream(match: re.Match[str]) -> str:
    return SUM if match["id"].startswith(SUM) else match["id"].replace(" ", "")


def _interval(row: re.Match[str], line: int, at_sender: bool, is_offered: bool) -> Interval:
    # iperf counts bits in thousands, and bytes in 1024s.
    base, bits = (1000, 1) if row["amount"] == "bits" else (1024, 8)
    return Interval(
        float(row["start"]),
        float(row["end"]),
        float(row["rate"]) * bits * base ** " KMGT".index(row["prefix"] or " "),
        float(row["size"]) * 1024 ** " KMGT".index(row["size_prefix"] or " "),
        _stream(row),
        _DIRECTIONS[row["role"]],
        at_sender,
        is_offered,
        line,
    )
