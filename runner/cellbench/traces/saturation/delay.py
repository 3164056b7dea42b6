"""The base delay, from probes that are known to have found no data in the queue."""

from dataclasses import dataclass

import numpy as np

from cellbench.traces.model import Steps
from cellbench.traces.saturation.log import Log
from cellbench.traces.series import Floats, merged

_SAMPLE_MS = 1000
_AGREE_MS = 4


@dataclass(frozen=True)
class BaseDelay:
    times_ms: Floats
    delays_ms: Floats

    def at(self, times_ms: Floats) -> Floats:
        """The nearest sample."""
        return self.delays_ms[np.searchsorted(self._changes_ms(), times_ms)]

    def at_most(self, times_ms: Floats) -> Floats:
        """The higher of the samples on either side."""
        padded = np.r_[self.delays_ms[0], self.delays_ms, self.delays_ms[-1]]
        higher = np.maximum(padded[:-1], padded[1:])
        return np.asarray(higher[np.searchsorted(self.times_ms, times_ms)])

    def steps(self, start_ms: int, length_ms: int) -> Steps:
        changes_ms = np.rint(self._changes_ms() - start_ms)
        inside = (changes_ms > 0) & (changes_ms < length_ms)
        ends_ms = np.unique(np.r_[changes_ms[inside], length_ms])
        return merged(Steps.of(ends_ms, np.rint(self.at(start_ms + ends_ms - 0.75)).clip(0)))

    def longest_gap_ms(self, start_ms: int, length_ms: int) -> float:
        edges_ms = np.r_[0, (self.times_ms - start_ms).clip(0, length_ms), length_ms]
        return float(np.diff(edges_ms).max())

    def _changes_ms(self) -> Floats:
        return (self.times_ms[1:] + self.times_ms[:-1]) / 2


def base_delay(log: Log) -> BaseDelay:
    """The least delay of each burst of probes. Without probes, the least of the whole log."""
    quickest = int(log.transit_ms.argmin())
    due_ms = log.sent_ms + log.transit_ms[quickest]
    data_gone_ms = np.maximum.accumulate(np.where(log.is_data, log.arrival_ms, -np.inf))
    is_clear = ~log.is_data & (due_ms >= data_gone_ms)
    is_clear[quickest] = True
    times_ms, sent_ms = log.arrival_ms[is_clear], log.sent_ms[is_clear]
    transit_ms = log.transit_ms[is_clear]
    starts_burst = np.diff(times_ms, prepend=-np.inf) > _SAMPLE_MS / 2
    into_burst_ms = times_ms - np.maximum.accumulate(np.where(starts_burst, times_ms, -np.inf))
    starts_sample = starts_burst | (np.diff(into_burst_ms // _SAMPLE_MS, prepend=0) != 0)
    starts = np.flatnonzero(starts_sample)
    delays_ms = np.minimum.reduceat(transit_ms, starts)
    # Probes that wait for the link arrive together, so their delays differ as their send times do.
    # That wait is in the rate already. A higher base delay shows in probes sent well apart.
    agrees = transit_ms <= delays_ms[starts_sample.cumsum() - 1] + _AGREE_MS
    first_ms = np.minimum.reduceat(np.where(agrees, sent_ms, np.inf), starts)
    last_ms = np.maximum.reduceat(np.where(agrees, sent_ms, -np.inf), starts)
    holds = (last_ms - first_ms >= 3 * _AGREE_MS) | (delays_ms <= delays_ms.min() + _AGREE_MS)
    return BaseDelay(times_ms[starts][holds], delays_ms[holds])
