"""Which format a file is in, told from its content. Only CellReplay's files go by their names."""

import re

import numpy as np

from cellbench.support.errors import BadInput
from cellbench.traces.checks import checked, noted
from cellbench.traces.formats import (
    akamai,
    cellreplay,
    columns,
    documents,
    flent,
    iperf_csv,
    iperf_json,
    iperf_text,
    leocc,
    mahimahi,
    mets,
    native,
    norway,
    nuttcp,
    opennetlab,
    pcap,
    rows,
    sabre,
    saturatr,
    saturatr_original,
    ucc,
)
from cellbench.traces.formats.table import read_table
from cellbench.traces.model import Trace
from cellbench.traces.reading import READING_OPTIONS, Reading
from cellbench.traces.source import Source

_NOT_TRACES = {
    r"\s*version https://git-lfs": (
        'this is a Git LFS pointer, not the file itself. Run "git lfs pull" where it came from.'
    ),
    r"\s*<(!doctype html|!--|html|head|body|meta|div)": (
        "this is an HTML page, not a trace. Download the raw file, not the page that shows it."
    ),
    r"\s*<": "this is HTML or XML, not a trace. Download the raw file, or save it as CSV.",
    r"\s*40\d: ": "this is a server's error message, not a trace. Download the file again.",
    r"# mahimahi mm-link": "this is a log of mm-link. Give the trace that it replayed.",
}
_PING = re.compile(
    r"\d bytes from \S.{0,300} icmp_[sr]eq=|Reply from \S{1,60} (bytes=\d+ )?time[=<]"
)

# The options that each format's reader looks at. Any other is refused, or said to be unused.
_TABLE_OPTIONS = "rate-unit time-unit column time-column where"
_OPTIONS = {
    "csv": _TABLE_OPTIONS,
    "time-rate": _TABLE_OPTIONS,
    "ucc": "rate-unit column where",
    "nyu-mets": "rate-unit time-unit",
    "flent": "rate-unit column where",
    "iperf3-json": "where",
    "iperf3-text": "where",
    "iperf2-text": "where",
    "iperf2-csv": "where",
    "saturatr-original": "session",
    "pcap": "interface sender receiver",
}
# The bit/s and the ms of the units that a format fixes. It does no harm to give these.
_UNITS = {
    "mahimahi": (None, 1),
    "cellreplay-heavy": (None, 1),
    "ucc": (None, 1000),
    "norway-ghent": (None, 1),
    "sabre-json": (1000, 1),
    "opennetlab-json": (1000, 1),
    "flent": (None, 1000),
    "iperf3-json": (1, 1000),
    "iperf3-text": (None, 1000),
    "iperf2-text": (None, 1000),
    "iperf2-csv": (1, 1000),
    "nuttcp": (10**6, 1000),
    "cellbench": (1, 1),
}


def read_trace(source: Source, reading: Reading) -> Trace:
    try:
        trace = _read(source, reading)
        unused = [
            key for key in READING_OPTIONS if key not in _OPTIONS.get(trace.format, "").split()
        ]
        because = f"the file's format, {trace.format}, has no use for it"
        notes = reading.unused(unused, because, *_UNITS.get(trace.format, ()))
        return checked(noted(trace, *notes))
    except BadInput as error:
        if str(error).startswith((f"{source.name}:", f"{source.name}, line")):
            raise
        raise source.error(str(error)) from None


def _read(source: Source, reading: Reading) -> Trace:
    if pcap.matches(source):
        return pcap.read(source, reading)
    if saturatr.matches(source):
        return saturatr.read(source)
    _refuse_archives(source)
    if saturatr_original.matches(source):
        return saturatr_original.read(source, reading)
    refuse_non_traces(source)
    if documents.matches(source):
        return _read_json(source, reading)
    if cellreplay.matches(source.file_name):
        return cellreplay.read_alone(source, reading)
    for module in (iperf_text, iperf_csv):
        if module.matches(source):
            trace: Trace = module.read(source, reading)
            return trace
    if nuttcp.matches(source):
        return nuttcp.read(source)
    if ping := _PING.search(source.head):
        raise source.error(
            "this is the output of ping, which has round trips and no rates, so it is not a trace. "
            "Save the round trips alone, one on each line under the heading rtt_ms, and attach "
            "them to a capacity: TRACE@delay=FILE@time-unit=1s.",
            source.head.count("\n", 0, ping.start()) + 1,
        )
    if mahimahi.matches(source) and not _lists_rates(source, reading):
        return _read_one_column(source, reading)
    return _read_table(source, reading)


def _read_table(source: Source, reading: Reading) -> Trace:
    table = rows.selected(read_table(source, ucc.named_columns(source)), reading)
    if ucc.matches(table):
        trace = ucc.read(table, reading)
    elif akamai.matches(table):
        trace = akamai.read(table)
    elif mets.matches(table):
        trace = mets.read(table, reading)
    elif norway.matches(table):
        trace = norway.read(table)
    else:
        trace = columns.read(table, reading)
    return noted(trace, *table.notes)


def _lists_rates(source: Source, reading: Reading) -> bool:
    """Whether one column of numbers is to be read as rates, and not as Mahimahi's times.

    Units that are given for many files may be meant for others, so then the numbers decide.
    """
    if not reading.rate_unit or "rate-unit" in reading.own:
        return bool(reading.rate_unit)
    numbers = np.array(mahimahi.first_numbers(source))
    changes = np.diff(numbers)
    if (changes > 0).sum() > 10 * max(1, (changes < 0).sum()):
        return False
    if (changes < 0).any() or (numbers % 1).any():
        return True
    if reading.time_unit and changes.size and not changes.any():
        raise source.error(
            "this could be a Mahimahi trace or a constant rate. Write the units on the names of "
            f"the files that need them: FILE@rate-unit={reading.rate_unit}"
            f"@time-unit={reading.time_unit}."
        )
    return bool(reading.time_unit and changes.size)


def _read_one_column(source: Source, reading: Reading) -> Trace:
    if leocc.matches(source) and not reading.sort:
        raise leocc.DelayOnly(source, reading)
    if "time-unit" in reading.own and reading.unit_ms != 1:
        raise source.error(
            f"@time-unit={reading.time_unit} does not fit a Mahimahi trace, which counts ms. If "
            "these numbers are rates, add their unit too, like @rate-unit=Mbit/s."
        )
    return mahimahi.read(source, reading)


def _refuse_archives(source: Source) -> None:
    if source.head_bytes.startswith(b"PK\x03\x04"):
        raise source.error("this is an archive inside an archive. Unpack the outer one.")
    if source.head_bytes[257:262] == b"ustar":
        raise source.error("this is a tar archive. Unpack it, and name the folder.")


def refuse_non_traces(source: Source) -> None:
    if not source.head.strip() and not source.text().strip():
        raise source.error("the file is empty.", 1)
    if re.search("[\x00-\x08]", source.head.rstrip("\x00")) or not source.head.strip("\x00"):
        raise source.error("this is a binary file, but not a capture. Save the trace as text.")
    for pattern, problem in _NOT_TRACES.items():
        if match := re.match(pattern, source.head, re.IGNORECASE):
            raise source.error(problem, match[0].count("\n") + 1)


def _read_json(source: Source, reading: Reading) -> Trace:
    found = documents.read_all(source)
    if iperf_json.matches(found):
        return iperf_json.read(source, found, reading)
    if len(found) == 1:
        if flent.is_json(found[0]):
            return flent.read_json(source, found[0], reading)
        for module in (native, sabre, opennetlab):
            if module.is_json(found[0]):
                trace: Trace = module.read_json(source, found[0])
                return trace
    raise source.error(
        "this JSON is not one trace of cellbench, iperf3, Flent, OpenNetLab or Sabre. "
        "Save its times and rates as CSV."
    )
