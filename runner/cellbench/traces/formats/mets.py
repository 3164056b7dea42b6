"""NYU-METS: one row for each second, with a rate and its unit, which changes from row to row."""

import numpy as np

from cellbench.support.units import bps_per
from cellbench.traces.formats.rate_column import units_bps
from cellbench.traces.formats.table import Table
from cellbench.traces.model import Channel, Trace
from cellbench.traces.reading import Reading
from cellbench.traces.series import from_lengths, resolution_of


def matches(table: Table) -> bool:
    # A header with more columns may name times, which are then to be believed.
    numbered = table.width == 3 and table.header[:1] in ([], [""]) and table.is_numbered
    return (table.width == 2 or numbered) and bool(bps_per(table.rows[0][-1], whole=True))


def read(table: Table, reading: Reading) -> Trace:
    row_ms = reading.unit_ms if reading.unit_ms and "time-unit" in reading.own else 1000
    notes = [f"Each row is {row_ms / 1000:g} s of a flow's throughput, in the unit that it names."]
    notes += reading.unused(["time-unit"], "each row lasts a second", unit_ms=row_ms)
    rates_bps = table.numbers(table.width - 2) * units_bps(table, table.width - 1, reading, notes)
    return Trace(
        table.source.name,
        Channel(from_lengths(np.full(len(rates_bps), row_ms), rates_bps)),
        format="nyu-mets",
        resolution=resolution_of([row_ms]),
        notes=tuple(notes),
    )
