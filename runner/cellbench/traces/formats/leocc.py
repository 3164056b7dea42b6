"""LeoCC's delay files: one line for each 10 ms, giving the one-way delay in ms."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cellbench.support.errors import BadInput
from cellbench.traces.checks import noted
from cellbench.traces.edits import with_delay
from cellbench.traces.formats.table import read_table
from cellbench.traces.model import Steps, Trace
from cellbench.traces.series import merged
from cellbench.traces.source import Source

STEP_MS = 10
NOTE = "Each line is taken as the one-way delay in ms for 10 ms, in both directions."
_PLAUSIBLE_MS = 2000


class DelayOnly(BadInput):
    """The file looks like delays, which are not a trace without a capacity."""

    def __init__(self, source: Source) -> None:
        super().__init__(
            f"{source.name}: its numbers rise and fall, so it is not a Mahimahi trace. If they "
            f"are LeoCC delays, attach them to a capacity: TRACE@delay={source.name}. If they are "
            "rates, add their unit and the length of a row: @rate-unit=Mbit/s@time-unit=1s."
        )
        self.source = source


def matches(source: Source) -> bool:
    """Whether the file holds many small numbers that often fall.

    A Mahimahi trace with an error in it falls only rarely.
    """
    values = [float(each) for each in re.findall(r"(?m)^\s*(\d{1,9})(?:\.0+)?\s*$", source.head)]
    falls = sum(later < earlier for earlier, later in pairwise(values))
    wanders = len(values) / 20 < falls < len(values) * 0.6 and 2 * len(set(values)) < len(values)
    return len(values) >= 100 and max(values) <= _PLAUSIBLE_MS and wanders


def read_delays(source: Source) -> Steps:
    table = read_table(source)
    if table.width != 1:
        raise table.error("a delay file holds one number on each line: the delay in ms.", 0)
    delays_ms = table.numbers(0)
    if len(set(delays_ms)) > 100 and (np.diff(delays_ms) >= 0).all():
        raise table.error("these numbers only rise, like times. Give the file of delays.", 0)
    return merged(Steps.of(STEP_MS * np.arange(1, len(delays_ms) + 1), delays_ms))


def attach(trace: Trace, source: Source) -> Trace:
    delay_ms = read_delays(source)
    notes = [f"Delays are from {source.name.rpartition('/')[2]}. {NOTE}"]
    if delay_ms.period_ms != trace.duration_ms and not trace.rate_bps.is_constant:
        notes.append(
            f"The delays last {delay_ms.period_ms / 1000:g} s and the rates "
            f"{trace.duration_ms / 1000:g} s; each loops on its own."
        )
    trace = replace(trace, files=(*trace.files, source.path))
    return noted(with_delay(trace, delay_ms), *notes)
