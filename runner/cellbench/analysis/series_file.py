"""Reads a stored time series coarsely, in memory that does not grow with its rows."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cellbench.analysis.intervals import Values
from cellbench.analysis.over_time import coarsen, join_intervals

ROWS_PER_CHUNK = 1 << 15
STATES = ("mode", "phase", "tcp_state")


def read_coarsely(path: Path, most_points: int) -> pd.DataFrame:
    """What `coarsen` makes of the whole file, whose rows are in order of flow and then of time."""
    with pq.ParquetFile(path) as file:
        if file.metadata.num_rows <= ROWS_PER_CHUNK:
            return coarsen(file.read().to_pandas(), most_points)
        times = file.iter_batches(ROWS_PER_CHUNK, columns=["flow", "time_s"], use_threads=False)
        ends_s = np.concatenate(
            [each["time_s"].to_numpy()[each["flow"].to_numpy() == 0] for each in times]
        )
        if len(ends_s) <= most_points:
            return coarsen(file.read().to_pandas(), most_points)
        size, parts, left = math.ceil(len(ends_s) / most_points), [], None
        for batch in file.iter_batches(ROWS_PER_CHUNK, use_threads=False):
            rows = pd.concat([left, batch.to_pandas(use_threads=False)], ignore_index=True)
            # The rows of a joined interval that is not complete wait for the next batch.
            read = int(ends_s.searchsorted(rows["time_s"].iloc[-1])) + 1
            whole = len(rows) - (read % size if read < len(ends_s) else 0)
            rows, left = rows[:whole], rows[whole:]
            if whole:
                parts.append(join_intervals(rows, ends_s, size))
    return pd.concat(parts, ignore_index=True)


def states_seen(path: Path, ends_s: Values) -> dict[str, NDArray[np.bool]]:
    """For each mode, phase and TCP state of flow 0, the steps in which any sample has it.

    The steps end at `ends_s`. Joined intervals alone would keep only the last state of each.
    """
    seen: dict[str, NDArray[np.bool]] = {}
    with pq.ParquetFile(path) as file:
        columns = ["flow", "time_s", *STATES]
        for batch in file.iter_batches(ROWS_PER_CHUNK, columns=columns, use_threads=False):
            if not (is_own := batch["flow"].to_numpy() == 0).any():
                break
            steps = ends_s.searchsorted(batch["time_s"].to_numpy()[is_own])
            for column in STATES:
                states = batch[column].cast("string").dictionary_encode()
                codes = states.indices.fill_null(-1).to_numpy()[is_own]
                for code, state in enumerate(states.dictionary.to_pylist()):
                    if len(at := steps[codes == code]):
                        seen.setdefault(state, np.zeros(len(ends_s), bool))[at] = True
    return seen
