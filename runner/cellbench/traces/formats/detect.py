"""Which format a file is in, told from its content and never from its name."""

import json
import re

from cellbench.support.errors import BadInput
from cellbench.traces.checks import checked, noted
from cellbench.traces.formats import (
    akamai,
    columns,
    iperf3,
    leocc,
    mahimahi,
    mets,
    native,
    norway,
    pcap,
    sabre,
    saturatr,
    saturatr_original,
    ucc,
)
from cellbench.traces.formats.table import read_table
from cellbench.traces.model import Trace
from cellbench.traces.reading import Reading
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


def read_trace(source: Source, reading: Reading) -> Trace:
    try:
        return checked(_read(source, reading))
    except BadInput as error:
        if str(error).startswith((f"{source.name}:", f"{source.name}, line")):
            raise
        raise source.error(str(error)) from None


def _read(source: Source, reading: Reading) -> Trace:
    if pcap.matches(source):
        return pcap.read(source)
    if saturatr.matches(source):
        return saturatr.read(source)
    if saturatr_original.matches(source):
        return saturatr_original.read(source, reading)
    _refuse_non_traces(source)
    if iperf3.is_text(source):
        return iperf3.read_text(source)
    if re.match(r'\s*((//|#).*\s*)*(\{|\[\s*[\[\]{"\d])', source.head):
        return _read_json(source)
    if mahimahi.matches(source):
        try:
            return _read_one_column(source, reading)
        except BadInput:
            # With a unit it is a list of rates, unless it is a Mahimahi trace with an error in it.
            if not reading.rate_unit or mahimahi.mostly_rises(source):
                raise
    table = read_table(source)
    if ucc.matches(table):
        return noted(ucc.read(table, reading), *table.notes)
    for module in (akamai, mets, norway):
        if module.matches(table):
            trace: Trace = module.read(table)
            return noted(trace, *table.notes)
    return noted(columns.read(table, reading), *table.notes)


def _read_one_column(source: Source, reading: Reading) -> Trace:
    if leocc.matches(source) and not reading.sort:
        raise leocc.DelayOnly(source)
    return mahimahi.read(source, reading)


def _refuse_non_traces(source: Source) -> None:
    if not source.head.strip() and not source.text().strip():
        raise source.error("the file is empty.", 1)
    if source.head_bytes.startswith(b"PK\x03\x04"):
        raise source.error("this is an archive inside an archive. Unpack the outer one.")
    if source.head_bytes[257:262] == b"ustar":
        raise source.error("this is a tar archive. Unpack it, and name the folder.")
    if re.search("[\x00-\x08]", source.head.rstrip("\x00")) or not source.head.strip("\x00"):
        raise source.error("this is a binary file, but not a capture. Save the trace as text.")
    for pattern, problem in _NOT_TRACES.items():
        if match := re.match(pattern, source.head, re.IGNORECASE):
            raise source.error(problem, match[0].count("\n") + 1)


def _read_json(source: Source) -> Trace:
    text = re.sub(r"(?m)^[ \t]*(//|#).*", "", source.text())
    try:
        document = json.loads(text, parse_int=float)
    except json.JSONDecodeError as error:
        raise source.error(f"the JSON is broken or cut short: {error.msg}.", error.lineno) from None
    for module in (native, iperf3, sabre):
        if module.is_json(document):
            trace: Trace = module.read_json(source, document)
            return trace
    raise source.error(
        "this JSON is not cellbench's, iperf3's or Sabre's. Save its times and rates as CSV."
    )
