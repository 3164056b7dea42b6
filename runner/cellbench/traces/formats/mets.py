"""NYU-METS: one row for each second, with a rate and its unit, which changes from row to row."""

import numpy as np

from cellbench.support.units import bps_per
from cellbench.traces.formats.columns import units_bps
from cellbench.traces.formats.table import Table
from cellbench.traces.model import Channel, Trace
from cellbench.traces.series import from_lengths


def matches(table: Table) -> bool:
    # A header with more columns may name times, which are then to be believed.
    numbered = table.width == 3 and table.header[:1] in ([], [""]) and table.is_numbered
    return (table.width == 2 or numbered) and bool(bps_per(table.rows[0][-1], whole=True))


def read(table: Table) -> Trace:
    rates_bps = table.numbers(table.width - 2) * units_bps(table, table.width - 1)
    return Trace(
        table.source.name,
        Channel(from_lengths(np.full(len(rates_bps), 1000), rates_bps)),
        format="nyu-mets",
        resolution="1s",
        notes=("Each row is one second of a flow's throughput, in the unit that it names.",),
    )
