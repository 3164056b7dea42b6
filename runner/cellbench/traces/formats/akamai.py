"""The profiles of Akamai's cell-emulation-util, from its script's text or from a table of one.

A profile is four lists of 200 numbers. Step s, of 70 ms, has the round trip and the rate of row
s mod 200. Loss comes in single steps: the gap in the row of one lossy step leads to the next, and
the k-th drops with the probability in row (k - 1) mod 199. So the loss does not repeat with the
rates, and is laid out for the whole of the script's run.
"""

import re
from dataclasses import replace

import numpy as np

from cellbench.support.errors import BadInput
from cellbench.traces.checks import noted
from cellbench.traces.formats.table import Table
from cellbench.traces.model import Channel, Steps, Trace
from cellbench.traces.series import Floats, merged
from cellbench.traces.source import Source

STEP_MS = 70
ROWS = 200
PASSES = 5150
BUCKET_BYTES = 65_536

_COLUMN_OF_LIST = {
    "lat_array": "rtt_ms",
    "thru_array": "rate_kbit_s",
    "gap_array": "loss_gap_s",
    "loss_array": "burst_loss_pct",
}
_NOMINAL = (
    "Akamai's nominal rates, with the same rate, delay and loss each way. The script itself lets "
    "more through; add @as-scripted for that."
)
_AS_SCRIPTED = (
    "Akamai's rates as scripted: each step opens with 64 KiB of extra capacity, for 1 ms only. "
    "The script's bucket keeps what is not used at once, so it can pass more still."
)
_IN_ORDER = (
    "Unless `reorder` is given, packets stay in order when the delay falls, as on a radio bearer. "
    "Akamai's script reorders them, and so does @as-scripted."
)
_REORDERED = "Unless `reorder` is given, a fall in delay reorders packets, as in Akamai's script."


def matches(table: Table) -> bool:
    return all(table.named(column) is not None for column in _COLUMN_OF_LIST.values())


def read(table: Table) -> Trace:
    if len(table.rows) != ROWS:
        raise table.source.error(f"has {len(table.rows)} rows; an Akamai profile has {ROWS}.")
    columns = [table.named(name) for name in _COLUMN_OF_LIST.values()]
    return _profile(table.source.name, *(table.numbers(n) for n in columns if n is not None))


def read_script(source: Source, profile: str) -> Trace:
    """Reads the lists of a profile such as `loss_based-good`. The script is never run."""
    lists: dict[tuple[str, str, str], list[str]] = {}
    family = condition = ""
    for line in source.text().split("\n"):
        if opened := re.search(r'"\$1"\s*==\s*"(\w+)"', line):
            family, condition = opened[1], ""
        if opened := re.search(r'"\$2"\s*==\s*"(\w+)"', line):
            condition = opened[1]
        if given := re.match(r"\s*(\w+)=\(([\d\s.eE+-]+)\)", line):
            lists[family, condition, given[1]] = given[2].split()
    family, _, condition = profile.partition("-")
    columns = []
    for name in _COLUMN_OF_LIST:
        numbers = lists.get((family, condition, name)) or lists.get((family, "", name), [])
        if len(numbers) < ROWS:
            raise source.error(f"{name} of {profile} has {len(numbers)} numbers, not {ROWS}.")
        columns.append(np.array(numbers[:ROWS], float))
    return _profile(source.name, *columns)


def _profile(
    name: str, rtts_ms: Floats, rates_kbps: Floats, gaps_s: Floats, losses_pct: Floats
) -> Trace:
    ends_ms = STEP_MS * np.arange(1, ROWS + 1)
    each_way = Channel(
        Steps.of(ends_ms, rates_kbps * 1000),
        Steps.of(ends_ms, rtts_ms / 2),
        _loss_schedule(gaps_s, losses_pct),
    )
    return Trace(
        name,
        each_way,
        each_way,
        "akamai",
        resolution=f"{STEP_MS}ms",
        shapes_uplink=True,
        notes=(_NOMINAL, _IN_ORDER),
    )


def _loss_schedule(gaps_s: Floats, losses_pct: Floats) -> Steps:
    # In whole ns, so that a gap of exactly three steps is not rounded up to four.
    gaps = [max(1, -(-round(gap_s * 1e9) // (STEP_MS * 10**6))) for gap_s in gaps_s.tolist()]
    lossy, step = [], gaps[0]
    while step < ROWS * PASSES:
        lossy.append(step)
        step += gaps[step % ROWS]
    loss_pct = np.zeros(ROWS * PASSES)
    loss_pct[lossy] = np.resize(losses_pct[: ROWS - 1], len(lossy))
    return merged(Steps.of(STEP_MS * np.arange(1, len(loss_pct) + 1), loss_pct))


def as_scripted(trace: Trace) -> Trace:
    """Adds the bucket that Linux refills each time the script sets a rate, and the reordering."""
    rate = trace.rate_bps
    if not trace.shapes_uplink or (rate.lengths_ms != STEP_MS).any():
        raise BadInput("@as-scripted is for Akamai's profiles, once, and ahead of any @window.")
    ends_ms = np.stack([rate.ends_ms - STEP_MS + 1, rate.ends_ms], axis=1).ravel()
    rates_bps = np.stack([rate.values + BUCKET_BYTES * 8000, rate.values], axis=1).ravel()
    scripted = Steps.of(ends_ms, rates_bps)
    down, up = (replace(channel, rate_bps=scripted) for channel in (trace.down, trace.up))
    notes = tuple(note for note in trace.notes if note not in (_NOMINAL, _IN_ORDER))
    scripted_trace = replace(trace, down=down, up=up, reorders=True, notes=notes)
    return noted(scripted_trace, _AS_SCRIPTED, _REORDERED)
