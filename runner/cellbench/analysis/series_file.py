"""Reads a stored time series coarsely, in memory that does not grow with its rows."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from cellbench.analysis.over_time import coarsen, join_intervals

ROWS_PER_CHUNK = 1 << 15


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
