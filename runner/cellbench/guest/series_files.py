"""Packs a stage's number for each millisecond, as kernel/link/series.h reads it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cellbench.guest.abi import SERIES_BLOCK
from cellbench.support.arrays import starts_of_runs


def _narrowed(numbers: NDArray[Any]) -> NDArray[np.uint8]:
    """A row of bytes for each number, as few as the largest one needs, with the lowest first."""
    width = (int(numbers.max()).bit_length() + 7) // 8
    return numbers.astype("<u4").view(np.uint8).reshape(-1, 4)[:, :width]


def packed(series: NDArray[Any]) -> bytes:
    """One block. Equal neighbours become one step, unless that would take more room."""
    if series.min() == series.max():  # as most are
        header = np.array((1, 4, 1, int(series[0])), SERIES_BLOCK)
        return header.tobytes() + (len(series) - 1).to_bytes(4, "little") + b"\x01"
    numbers = series.astype(np.uint32)
    starts = starts_of_runs(numbers)
    unit = int(np.gcd.reduce(numbers[starts])) or 1
    values = _narrowed(numbers[starts] // unit)
    repeats = _narrowed(np.diff(starts, append=len(numbers)) - 1)
    if values.size + repeats.size > len(numbers) * values.shape[1]:
        values, repeats = _narrowed(numbers // unit), np.empty((len(numbers), 0), np.uint8)
    header = np.array((len(values), repeats.shape[1], values.shape[1], unit), SERIES_BLOCK)
    return header.tobytes() + np.hstack([repeats, values]).tobytes()
