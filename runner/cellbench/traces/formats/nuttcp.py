"""What nuttcp prints with -i: the size, the length and the rate of each interval, as received."""

import re

import numpy as np

from cellbench.traces.formats.iperf import GARBLED, ONE_TEST, goodput_trace
from cellbench.traces.model import Trace
from cellbench.traces.source import Source

_NUMBER = r"(\d{1,15}\.\d{1,15})"
# For a line whose blanks are single. The second is the layout of -fparse.
_ROWS = (
    re.compile(rf"\d MB / {_NUMBER} sec = {_NUMBER} Mbps"),
    re.compile(rf"\d real_sec(?:onds)?={_NUMBER} rate_Mbps={_NUMBER}"),
)
_TOTAL = re.compile("%TX|real.seconds")


def matches(source: Source) -> bool:
    head = " ".join(source.head.split())
    return any(row.search(head) for row in _ROWS)


def read(source: Source) -> Trace:
    intervals, has_ended = [], False
    for line, text in enumerate(source.text().split("\n"), 1):
        words = " ".join(text.split())
        row = _ROWS[0].search(words) or _ROWS[1].search(words)
        if _TOTAL.search(words):
            has_ended = True
        elif row and has_ended:
            raise source.error(f"another test of nuttcp starts here. {ONE_TEST}", line)
        elif row:
            intervals.append((float(row[1]) * 1000, float(row[2]) * 1e6))
        elif re.search(r"\d MB\b|megabytes=", words):
            raise source.error(GARBLED, line)
    if not intervals:
        raise source.error("the report has only totals. Run nuttcp with -i 1 or shorter.")
    lengths_ms, rates_bps = np.array(intervals).T
    return goodput_trace(source, "nuttcp", lengths_ms.round(3), rates_bps, [])
