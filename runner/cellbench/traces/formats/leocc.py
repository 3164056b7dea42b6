"""LeoCC's delay files: one line for each 10 ms, giving the one-way delay in ms."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np

from cellbench.support.errors import BadInput
from cellbench.support.units import MS_PER, parse_ms
from cellbench.traces.checks import noted
from cellbench.traces.edits import with_delay
from cellbench.traces.formats.headings import Heading
from cellbench.traces.formats.table import Table, read_table
from cellbench.traces.model import Steps, Trace
from cellbench.traces.reading import Reading
from cellbench.traces.series import merged
from cellbench.traces.source import Source

STEP_MS = 10
_PLAUSIBLE_MS = 2000
_DELAY_WORDS = "delay delays owd one way oneway rtt ping latency round trip time"
_WHOLE_NUMBER = re.compile(r"(?m)^[ \t]*+(\d{1,9})(?:\.0++)?[ \t]*+$")


class DelayOnly(BadInput):
    """The file looks like delays, which are not a trace without a capacity."""

    def __init__(self, source: Source, reading: Reading) -> None:
        super().__init__(
            f"{source.name}: its numbers rise and fall, so it is not a Mahimahi trace. If they "
            f"are LeoCC delays, attach them to a capacity: TRACE@delay={source.name}. If they are "
            "rates, add their unit and the length of a row: @rate-unit=Mbit/s@time-unit=1s."
        )
        self.source, self.reading = source, reading


def matches(source: Source) -> bool:
    """Whether the file holds many small numbers that often fall.

    A Mahimahi trace with an error in it falls only rarely.
    """
    values = [float(each) for each in _WHOLE_NUMBER.findall(source.head)]
    falls = sum(later < earlier for earlier, later in pairwise(values))
    wanders = len(values) / 20 < falls < len(values) * 0.6 and 2 * len(set(values)) < len(values)
    return len(values) >= 100 and max(values) <= _PLAUSIBLE_MS and wanders


def line_ms(time_unit: str | None) -> int:
    """How long each line lasts, given the user's time unit."""
    if time_unit is None:
        return STEP_MS
    if time_unit in MS_PER or not parse_ms(time_unit):
        raise BadInput(
            f'"{time_unit}" could be the unit of the delays or the length of a line. Give the '
            "length like @time-unit=1ms, and the unit in a heading like delay_us."
        )
    return parse_ms(time_unit)


def note(step_ms: int) -> str:
    return (
        f"Each line is taken to last {step_ms} ms, and to be the one-way delay in ms of both "
        "directions, unless a heading says otherwise."
    )


def read_delays(source: Source, step_ms: int = STEP_MS) -> Steps:
    table = read_table(source)
    if table.width != 1:
        raise table.error("a delay file holds one number on each line: the delay in ms.", 0)
    delays_ms = table.numbers(0) * _one_way_ms_per_unit(table)
    if len(set(delays_ms)) > 100 and (np.diff(delays_ms) >= 0).all():
        raise table.error("these numbers only rise, like times. Give the file of delays.", 0)
    return merged(Steps.of(step_ms * np.arange(1, len(delays_ms) + 1), delays_ms))


def _one_way_ms_per_unit(table: Table) -> float:
    """1, unless a heading names another unit than ms, or a round trip."""
    titles = table.source.head.split("\n")[: table.lines[0] - 1]
    for line, title in reversed(list(enumerate(titles, 1))):
        heading = Heading(title.strip(" #%/"))
        is_delay = heading.is_one_way or heading.is_round_trip
        if not (is_delay or (heading.unit_ms and len(heading.words) <= 2)):
            continue
        # A sentence in a comment may have other words than units. A heading has none.
        is_sentence = len(heading.words) > 3 and not heading.bracketed
        units = {MS_PER[word] for word in heading.words if word in MS_PER}
        is_ms = heading.says_only(_DELAY_WORDS) or (is_sentence and units <= {1})
        if not (heading.unit_ms or is_ms):
            raise table.source.error(
                f'the unit of "{heading.text[:40]}" is not understood. Write it like delay_ms.',
                line,
            )
        is_round_trip = heading.says("rtt srtt ping round") and not heading.is_one_way
        return (heading.unit_ms or 1) / (2 if is_round_trip else 1)
    return 1


def attach(trace: Trace, source: Source, step_ms: int = STEP_MS) -> Trace:
    delay_ms = read_delays(source, step_ms)
    notes = [f"Delays are from {source.name.rpartition('/')[2]}. {note(step_ms)}"]
    if delay_ms.period_ms != trace.duration_ms and not trace.rate_bps.is_constant:
        notes.append(
            f"The delays last {delay_ms.period_ms / 1000:g} s and the rates "
            f"{trace.duration_ms / 1000:g} s; each loops on its own."
        )
    trace = replace(trace, files=(*trace.files, source.path))
    return noted(with_delay(trace, delay_ms), *notes)
