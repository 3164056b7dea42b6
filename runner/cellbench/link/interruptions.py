"""The times of a run in which handovers interrupt the cell."""

import os
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cellbench.support.digest import digest

LENGTH_SIGMA = 0.3  # of the logarithm
DRAWN_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Interruptions:
    """Each lasts from its start up to its end. At least 1 ms lies between two."""

    starts_ms: NDArray[np.int64]
    ends_ms: NDArray[np.int64]
    has_failed: NDArray[np.bool_]

    @property
    def failed(self) -> "Interruptions":
        kept = self.has_failed
        return Interruptions(self.starts_ms[kept], self.ends_ms[kept], kept[kept])

    @property
    def longest_ms(self) -> int:
        return int((self.ends_ms - self.starts_ms).max(initial=0))

    def begun_between(self, from_ms: int, until_ms: int) -> int:
        return int(((self.starts_ms >= from_ms) & (self.starts_ms < until_ms)).sum())

    def cover(self, first_ms: int, count: int) -> NDArray[np.bool_]:
        """Whether the millisecond that begins at each of these times is interrupted."""
        times_ms = first_ms + np.arange(count)
        begun = self.starts_ms.searchsorted(times_ms, "right")
        return np.asarray(begun > self.ends_ms.searchsorted(times_ms, "right"))


@lru_cache(os.cpu_count() or 1)  # each run that is being set up asks again for each of its chunks
def draw_interruptions(
    median_ms: int, gap_ms: int, failure_pct: float, failure_ms: int, seed: int, duration_ms: int
) -> Interruptions:
    """Draws those that begin within the run. A shorter run has the first of a longer one's."""
    # Unlike Generator, RandomState draws the same in every version of numpy.
    random = np.random.RandomState(int(digest(str(seed), "handover")[:8], 16))
    batches, until_ms = [], 0
    while until_ms <= duration_ms:
        gaps_ms = np.ceil(random.exponential(gap_ms, DRAWN_AT_ONCE))
        lengths_ms = np.rint(median_ms * random.lognormal(0, LENGTH_SIGMA, DRAWN_AT_ONCE)).clip(1)
        has_failed = random.uniform(0, 100, DRAWN_AT_ONCE) < failure_pct
        lengths_ms[has_failed] = failure_ms
        ends_ms = until_ms + (gaps_ms + lengths_ms).cumsum()
        batches.append(np.array([ends_ms - lengths_ms, ends_ms, has_failed], np.int64))
        until_ms = int(ends_ms[-1])
    drawn = np.hstack(batches)
    starts_ms, ends_ms, failures = drawn[:, drawn[0] <= duration_ms]
    return Interruptions(starts_ms, ends_ms, failures.astype(bool))
