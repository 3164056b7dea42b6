"""The base delay, from probes that are known to have found no data in the queue."""

from dataclasses import dataclass

import numpy as np

from cellbench.traces.model import Steps
from cellbench.traces.saturation.log import Floats, Log, least_by_group
from cellbench.traces.series import merged

_SAMPLE_MS = 1000
_STALL_MS = 60  # probes go every 25 ms, so a longer gap is the link's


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

    def _changes_ms(self) -> Floats:
        return (self.times_ms[1:] + self.times_ms[:-1]) / 2


def base_delay(log: Log) -> BaseDelay:
    """The least delay of each spell of probes. Without probes, the least of the whole log."""
    quickest = int(log.transit_ms.argmin())
    due_ms = log.sent_ms + log.transit_ms[quickest]
    data_gone_ms = np.maximum.accumulate(np.where(log.is_data, log.arrival_ms, -np.inf))
    # A probe that sat out a stall measures the stall, which the rate already holds.
    stall_over_ms = np.maximum.accumulate(
        np.where(log.gaps_ms > _STALL_MS, log.arrival_ms, -np.inf)
    )
    is_clear = ~log.is_data & (due_ms >= data_gone_ms) & (due_ms >= stall_over_ms)
    if not is_clear.any():
        return BaseDelay(log.arrival_ms[[quickest]], log.transit_ms[[quickest]])
    times_ms = log.arrival_ms[is_clear]
    starts_spell = np.diff(times_ms, prepend=-np.inf) > _SAMPLE_MS / 2
    into_spell_ms = times_ms - np.maximum.accumulate(np.where(starts_spell, times_ms, -np.inf))
    starts_sample = starts_spell | (np.diff(into_spell_ms // _SAMPLE_MS, prepend=0) != 0)
    starts, delays_ms = least_by_group(starts_sample.cumsum(), log.transit_ms[is_clear])
    return BaseDelay(times_ms[starts], delays_ms)
