"""The Norway HSDPA and Ghent 4G logs: stamp, ms, latitude, longitude, bytes, and their ms."""

import numpy as np

from cellbench.traces.formats.table import Table
from cellbench.traces.formats.times import refuse_going_back
from cellbench.traces.model import Channel, Trace
from cellbench.traces.series import from_lengths, resolution_of

_CLOCK, _BYTES, _ELAPSED = 1, 4, 5


def matches(table: Table) -> bool:
    first = table.rows[0]
    if table.header or table.width != 6 or not first[0].isdigit() or len(first[0]) < 10:
        return False
    # Other logs have six columns too; in these, the clock advances by the last one.
    errors_ms = np.diff(table.numbers(_CLOCK)) - table.numbers(_ELAPSED)[1:]
    return len(errors_ms) > 0 and bool(np.median(np.abs(errors_ms)) <= 10)


def read(table: Table) -> Trace:
    clock_ms, sizes, lengths_ms = (table.numbers(n) for n in (_CLOCK, _BYTES, _ELAPSED))
    refuse_going_back(table, clock_ms, sortable=False)
    if (instant := (lengths_ms == 0) & (sizes > 0)).any():
        raise table.error("bytes arrive in no time. Fix or remove the row.", instant.argmax())
    notes = ["The last two columns are taken as bytes and the ms in which they came."]
    unlogged_ms = clock_ms[-1] - clock_ms[0] - lengths_ms[1:].sum()
    if abs(unlogged_ms) > 0.01 * lengths_ms.sum():
        notes.append(f"Warning: the rows and the log's clock differ by {unlogged_ms / 1000:g} s.")
    rate_bps = from_lengths(lengths_ms, sizes * 8000 / np.where(lengths_ms, lengths_ms, 1))
    return Trace(
        table.source.name,
        Channel(rate_bps),
        format="norway-ghent",
        resolution=resolution_of(lengths_ms),
        notes=tuple(notes),
    )
