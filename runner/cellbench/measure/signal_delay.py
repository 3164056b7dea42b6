"""Mahimahi's signal delay, from packets that are given in chunks as they depart.

Each millisecond has one: the wait for the next millisecond with an arrival that was delivered, plus
the least delay of those arrivals. So the milliseconds from one such arrival back to the one before
have a range of delays that rise by 1, and it is enough to count where the ranges begin and end.
"""

from bisect import bisect_right

import numpy as np

from cellbench.measure.histogram import Counts, Histogram
from cellbench.support.arrays import starts_of_runs
from cellbench.support.errors import RunFailed


class SignalDelays:
    def __init__(self, overtaking_ms: int) -> None:
        """No packet may depart after one that arrived more than `overtaking_ms` later."""
        self._overtaking_ms = overtaking_ms
        # The times of arrival that a packet may yet come before, and the least delay of each.
        self._open_ms = self._least_ms = np.zeros(0, np.int64)
        self._last_closed_ms: int | None = None
        self._begins, self._ends = Histogram(), Histogram()

    def add(self, arrivals_ms: Counts, delays_ms: Counts) -> None:
        if not len(arrivals_ms):
            return
        arrivals_ms = np.append(self._open_ms, arrivals_ms)
        order = arrivals_ms.argsort(kind="stable")
        arrivals_ms, delays_ms = arrivals_ms[order], np.append(self._least_ms, delays_ms)[order]
        if self._last_closed_ms is not None and arrivals_ms[0] <= self._last_closed_ms:
            raise RunFailed("a packet was overtaken for longer than the link's longest wait")
        firsts = starts_of_runs(arrivals_ms)
        self._open_ms, self._least_ms = arrivals_ms[firsts], np.minimum.reduceat(delays_ms, firsts)
        self._close(int(self._open_ms.searchsorted(self._open_ms[-1] - self._overtaking_ms)))

    def _close(self, count: int) -> None:
        """Counts the ranges of the first open times."""
        if not count:
            return
        closed_ms, self._open_ms = np.split(self._open_ms, [count])
        least_ms, self._least_ms = np.split(self._least_ms, [count])
        before_ms = closed_ms[0] - 1 if self._last_closed_ms is None else self._last_closed_ms
        self._begins.add(least_ms)
        self._ends.add(least_ms + np.diff(closed_ms, prepend=before_ms))
        self._last_closed_ms = int(closed_ms[-1])

    def count(self) -> int:
        """How many milliseconds have a delay. No packet can be added after this."""
        self._close(len(self._open_ms))
        return int(np.dot(*self._ends.counted()) - np.dot(*self._begins.counted()))

    def at(self, position: int) -> int:
        """The delay at this position among those that `count` counted, in rising order."""
        (begins, begin_counts), (ends, end_counts) = self._begins.counted(), self._ends.counted()

        def count_up_to(delay_ms: int) -> int:
            begun = np.maximum(delay_ms + 1 - begins, 0) @ begin_counts
            return int(begun - np.maximum(delay_ms + 1 - ends, 0) @ end_counts)

        return bisect_right(range(ends[-1]), position, key=count_up_to)
