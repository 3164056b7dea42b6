"""Counts whole numbers, in memory that does not grow with the largest of them."""

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int64]
# Smaller numbers have a bin each, which is quicker. Larger ones are listed as they occur.
BINS = 1 << 16


class Histogram:
    def __init__(self) -> None:
        self._bins = self._large = self._large_counts = np.zeros(0, np.int64)

    def add(self, numbers: Counts) -> None:
        if numbers.max(initial=0) >= BINS:
            self._add_large(numbers[numbers >= BINS])
            numbers = numbers[numbers < BINS]
        bins = np.bincount(numbers, minlength=len(self._bins))
        bins[: len(self._bins)] += self._bins
        self._bins = bins

    def _add_large(self, numbers: Counts) -> None:
        large = np.union1d(self._large, numbers)
        counts = np.bincount(large.searchsorted(numbers), minlength=len(large))
        counts[large.searchsorted(self._large)] += self._large_counts
        self._large, self._large_counts = large, counts

    def counted(self) -> tuple[Counts, Counts]:
        """The numbers that occurred, in rising order, and how often each did."""
        small = np.flatnonzero(self._bins)
        return np.append(small, self._large), np.append(self._bins[small], self._large_counts)

    def at(self, position: int) -> int:
        """The number at this position among them all, in rising order."""
        numbers, counts = self.counted()
        return int(numbers[counts.cumsum().searchsorted(position, "right")])
