"""Sums for each flow and interval. They are kept in a file, so memory does not grow with a run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cellbench.guest.abi import Records
from cellbench.support.arrays import starts_of_runs

ROWS_PER_CHUNK = 1 << 15


def read_rows(
    path: Path, row: np.dtype[Any], flow_count: int, flows: slice, span: slice
) -> Records:
    """The rows of these flows in these intervals, by flow. The file has them by interval."""
    whole = np.dtype((np.void, row.itemsize))  # quicker to copy than field by field
    at_once, parts = max(1, ROWS_PER_CHUNK // flow_count), []
    with path.open("rb") as file:
        file.seek(span.start * flow_count * row.itemsize)
        for first in range(span.start, span.stop, at_once):
            read = np.fromfile(file, whole, min(at_once, span.stop - first) * flow_count)
            parts.append(read.reshape(-1, flow_count)[:, flows].copy())
    return np.concatenate(parts).T.copy().view(row)


def _blocks(intervals: NDArray[np.int64], size: int) -> Iterator[NDArray[np.bool] | slice]:
    """Yields selections of the intervals, each of which spans at most `size`."""
    first = intervals.min()
    if intervals.max() - first < size:
        yield slice(None)
        return
    blocks = (intervals - first) // size
    yield from (blocks == block for block in np.unique(blocks))


class IntervalSums:
    """A file with a `row` of sums for each interval and flow. An interval includes its end."""

    def __init__(self, path: Path, row: np.dtype[Any], flow_count: int, interval_ms: int) -> None:
        self._path, self._row = path, row
        self._flow_count, self._interval_ms = flow_count, interval_ms

    def clear(self, duration_ms: int) -> None:
        interval_count = -(-duration_ms // self._interval_ms)
        with self._path.open("wb") as file:
            file.truncate(interval_count * self._flow_count * self._row.itemsize)

    def add(self, times_ms: NDArray[Any], flows: NDArray[Any], **amounts: NDArray[Any]) -> None:
        """Adds each amount to the sum of its name, in the row of its time and flow.

        The amounts are whole numbers, so the order of adding changes no digit.
        """
        intervals = ((np.maximum(times_ms, 1) - 1) // self._interval_ms).astype(np.int64)
        if self._flow_count == 1:  # neighbours mostly share a row, and are quicker summed first
            starts = starts_of_runs(intervals)
            intervals = intervals[starts]
            amounts = {name: np.add.reduceat(each, starts) for name, each in amounts.items()}
        with self._path.open("r+b") as file:
            for block in _blocks(intervals, max(1, ROWS_PER_CHUNK // self._flow_count)):
                cells = intervals[block]
                if self._flow_count > 1:
                    cells = cells * self._flow_count + flows[block]
                first = int(cells.min())
                cells = cells - first
                file.seek(first * self._row.itemsize)
                rows = np.fromfile(file, self._row, int(cells.max()) + 1)
                for name, each in amounts.items():
                    rows[name] += np.bincount(cells, each[block])
                file.seek(first * self._row.itemsize)
                file.write(rows.tobytes())

    def read(self, flows: slice, span: slice) -> Records:
        return read_rows(self._path, self._row, self._flow_count, flows, span)
