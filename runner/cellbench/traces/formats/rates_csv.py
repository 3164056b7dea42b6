"""Writes a trace as CSV, with names and units by which `columns.py` reads it back."""

from typing import IO

import numpy as np

from cellbench.support.errors import BadInput
from cellbench.traces.formats.table import MAX_ROWS
from cellbench.traces.model import Steps, Trace


def write(trace: Trace, file: IO[bytes]) -> set[str]:
    """Writes a row for each step, and returns the names of the columns of series.

    All columns of a table loop together, so a series with a period of its own is left out.
    """

    def fits(steps: Steps | None) -> bool:
        return steps is not None and (steps.is_constant or steps.period_ms == trace.duration_ms)

    series = {"rate_bps": trace.rate_bps, "up_rate_bps": trace.up.rate_bps}
    if fits(trace.down.delay_ms) and fits(trace.up.delay_ms):  # one alone is read as both
        series |= {"delay_ms": trace.down.delay_ms, "up_delay_ms": trace.up.delay_ms}
    series |= {"loss_pct": trace.down.loss_pct, "up_loss_pct": trace.up.loss_pct}
    kept = {name: steps for name, steps in series.items() if steps and fits(steps)}
    changes_ms = [steps.ends_ms for steps in kept.values() if not steps.is_constant]
    ends_ms = np.unique(np.concatenate([trace.rate_bps.ends_ms, *changes_ms]))
    if len(ends_ms) >= MAX_ROWS:
        raise BadInput(
            f"{trace.name} has {len(ends_ms)} steps, and a CSV of over {MAX_ROWS} rows cannot be "
            "read back. Add @step=100ms to its name, or save a --window of it."
        )
    starts_ms = np.r_[0, ends_ms[:-1]]
    columns = [starts_ms / 1000, ends_ms / 1000]
    for steps in kept.values():
        columns.append(
            steps.values[np.searchsorted(steps.ends_ms, starts_ms % steps.period_ms, "right")]
        )
    file.write(f"start_time_s,end_time_s,{','.join(kept)}\n".encode())
    for row in np.column_stack(columns).tolist():
        file.write(f"{','.join(repr(each).removesuffix('.0') for each in row)}\n".encode())
    return set(kept)
