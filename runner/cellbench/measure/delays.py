"""Sums up how long packets waited, in memory that does not grow with their number."""

import math
from collections.abc import Sequence

import numpy as np

from cellbench.guest.abi import Records
from cellbench.measure.histogram import Counts, Histogram
from cellbench.measure.percentile import LEAST_FOR_P99, position_of

# Smooth service has delays below a millisecond. Its short ones are counted in fine steps.
FINE_STEP_US, FINE_UNTIL_US = 10, 100_000
WAIT_WRAPS_AFTER_MS = 4_000_000


class Delays:
    """One flow's waits in one stage. If nothing left it, each statistic is NaN, not 0."""

    def __init__(self, is_smooth: bool) -> None:
        self._fine_until_us = FINE_UNTIL_US if is_smooth else 0
        self._histogram = Histogram()
        self._sum_us = self._count = 0

    def add(self, waits_us: Counts) -> None:
        self._sum_us += int(waits_us.sum())
        self._count += len(waits_us)
        steps = np.maximum(waits_us - self._fine_until_us, 0) // 1000
        if self._fine_until_us:
            steps += np.minimum(waits_us, self._fine_until_us) // FINE_STEP_US
        self._histogram.add(steps)

    @property
    def mean_ms(self) -> float:
        return self._sum_us / self._count / 1000 if self._count else math.nan

    def mean_with_ms(self, more_waits_ms: int, more_packets: int) -> float:
        """The mean if further packets counted too, which waited so long in all."""
        count = self._count + more_packets
        return (self._sum_us / 1000 + more_waits_ms) / count if count else math.nan

    @property
    def p95_ms(self) -> float:
        return self._ms_at(position_of(95, self._count))

    @property
    def p99_ms(self) -> float:
        is_known = self._count >= LEAST_FOR_P99
        return self._ms_at(position_of(99, self._count)) if is_known else math.nan

    @property
    def longest_ms(self) -> float:
        return self._ms_at(self._count - 1)

    @property
    def delayed_pct(self) -> float:
        """The share of the packets that waited at all."""
        steps, counts = self._histogram.counted()
        return 100 * int(counts[steps > 0].sum()) / self._count if self._count else math.nan

    def _ms_at(self, position: int) -> float:
        if not self._count:
            return math.nan
        step = self._histogram.at(position)
        fine_steps = min(step, self._fine_until_us // FINE_STEP_US)
        return fine_steps * FINE_STEP_US / 1000 + step - fine_steps


def waits_us_of(packets: Records, whole_ms: Counts, is_smooth: bool) -> Counts:
    """Each packet's wait, given that in whole milliseconds."""
    if not is_smooth:
        return whole_ms * 1000
    return np.where(whole_ms < WAIT_WRAPS_AFTER_MS, packets["wait_us"], whole_ms * 1000)


def add_by_flow(delays: Sequence[Delays], packets: Records, waits_us: Counts) -> None:
    """Adds each packet's wait to the delays of its flow."""
    if len(delays) == 1:
        delays[0].add(waits_us)
        return
    flows = np.ascontiguousarray(packets["flow"])
    ends = np.bincount(flows, minlength=len(delays)).cumsum()
    by_flow = np.split(waits_us[flows.argsort(kind="stable")], ends[:-1])
    for own, own_waits_us in zip(delays, by_flow, strict=True):
        own.add(own_waits_us)
