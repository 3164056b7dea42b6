"""The capacity in each millisecond, and whether the log proves it.

What arrived is the capacity only while data was waiting. A packet was waiting from the time at
which it would have arrived through an empty queue until it did arrive.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cellbench.traces.model import OPPORTUNITY_BPS, Steps
from cellbench.traces.saturation.delay import BaseDelay
from cellbench.traces.saturation.log import Log, Mask
from cellbench.traces.series import Floats, merged

OPPORTUNITY_BYTES = OPPORTUNITY_BPS // 8000
# A link that serves in bursts keeps packets waiting even when it has room to spare, but its queue
# then runs empty at every burst. Only a longer busy period shows that it was full.
_SHORTEST_BUSY_MS = 200
_JITTER_MS = 2, 50  # the least and the most of a delay that is not put down to the queue
_NEARBY_MS = 100
_DEAD_MS = 1000  # of lost probes, after which the link is dead although the server then fell silent
_MOVE_MS = 2000  # the most that a change of address is taken to cost
_NEIGHBOURS_MS = 250


@dataclass(frozen=True)
class Capacity:
    """The measured capacity. Each array has an item for each millisecond from `start_ms`."""

    start_ms: int
    arrived_bytes: Floats
    is_proved: Mask
    data_span_ms: tuple[int, int]  # from the first data to the last
    follows_outage: Mask  # for each packet: what was lost before it is not random loss
    inferred_outage_ms: float

    @cached_property
    def proved_span_ms(self) -> tuple[int, int]:
        proved_ms = np.flatnonzero(self.is_proved) + self.start_ms
        return (int(proved_ms[0]), int(proved_ms[-1]) + 1) if len(proved_ms) else (0, 0)

    def part(self, start_ms: int, length_ms: int) -> slice:
        return slice(start_ms - self.start_ms, start_ms - self.start_ms + length_ms)

    def rate_bps(self, start_ms: int, length_ms: int) -> Steps:
        """Returns the rate in whole opportunities of 1500 bytes, whatever size the packets had."""
        total_bytes = self._filled_bytes()[self.part(start_ms, length_ms)].cumsum()
        opportunities = np.diff(np.rint(total_bytes / OPPORTUNITY_BYTES), prepend=0)
        return merged(Steps.of(np.arange(1, length_ms + 1), opportunities * OPPORTUNITY_BPS))

    def _filled_bytes(self) -> Floats:
        """Returns the bytes in each ms, with each unproved stretch raised to the rate around it."""
        starts, ends = spans(~self.is_proved)
        proved_bytes = np.r_[0, self.arrived_bytes[self.is_proved].cumsum()]
        positions = np.r_[0, self.is_proved.cumsum()][starts]
        before = (positions - _NEIGHBOURS_MS).clip(0)
        after = (positions + _NEIGHBOURS_MS).clip(max=len(proved_bytes) - 1)
        around = (proved_bytes[after] - proved_bytes[before]) / (after - before)
        all_bytes = np.r_[0, self.arrived_bytes.cumsum()]
        within = (all_bytes[ends] - all_bytes[starts]) / (ends - starts)
        filled = self.arrived_bytes.copy()
        filled[~self.is_proved] += np.repeat((around - within).clip(0), ends - starts)
        return filled


def spans(mask: Mask) -> tuple[np.ndarray, np.ndarray]:
    """The start and the end of each run of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def measure_capacity(log: Log, base: BaseDelay) -> Capacity:
    start_ms = int(np.floor(log.arrival_ms[0]))
    into_ms = (log.arrival_ms - start_ms).astype(np.int64)
    arrived_bytes = np.bincount(into_ms, log.size_bytes).astype(float)

    def covered(starts_ms: Floats, ends_ms: Floats) -> Mask:
        count = len(arrived_bytes)
        opened, closed = (
            np.bincount((times_ms - start_ms).clip(0, count).astype(np.int64), minlength=count + 1)
            for times_ms in (starts_ms, ends_ms)
        )
        return (opened - closed).cumsum()[:count] > 0

    is_dead, inferred_ms = _dead_gaps(log)
    doubted_ms = _doubted_ms(log)
    is_doubted = doubted_ms > 0
    is_proved = covered(*_busy_periods(log, base))
    is_proved |= covered((log.arrival_ms - log.gaps_ms)[is_dead], log.arrival_ms[is_dead])
    is_proved &= ~covered((log.arrival_ms - doubted_ms)[is_doubted], log.arrival_ms[is_doubted] + 1)
    # A stalled program loses nothing, since the kernel stamps for it. A sleeping machine does.
    is_long = log.gaps_ms >= _SHORTEST_BUSY_MS / 2
    is_silent = covered((log.arrival_ms - log.gaps_ms)[is_long], log.arrival_ms[is_long] + 1)
    is_proved &= ~(is_silent & covered(*log.stalls_ms.reshape(-1, 2).T))
    first, last = into_ms[log.is_data][[0, -1]].tolist()
    is_proved[:first] = is_proved[last:] = False
    data_span_ms = start_ms + first, start_ms + last
    return Capacity(
        start_ms, arrived_bytes, is_proved, data_span_ms, is_dead | is_doubted, inferred_ms
    )


def _nearby_least_ms(log: Log) -> Floats:
    """For each packet, the least delay of those sent about then, which bounds the base delay."""
    bins = ((log.sent_ms - log.sent_ms.min()) // _NEARBY_MS).astype(np.int64) + 1
    least_ms = np.full(bins.max() + 1, np.inf)
    np.minimum.at(least_ms, bins, log.transit_ms)
    return np.asarray(np.minimum(least_ms[bins], least_ms[bins - 1]))


def _busy_periods(log: Log, base: BaseDelay) -> tuple[Floats, Floats]:
    arrival_ms, least_ms = log.arrival_ms[log.is_data], log.transit_ms.min()
    jitter_ms = np.clip((np.median(log.transit_ms[log.is_data]) - least_ms) / 4, *_JITTER_MS)
    base_ms = np.maximum(least_ms + jitter_ms, base.at_most(arrival_ms) + _JITTER_MS[0])
    base_ms = np.minimum(base_ms, _nearby_least_ms(log)[log.is_data] + _JITTER_MS[0])
    # From the end backwards, since a packet that was overtaken was waiting all the while.
    due_ms = np.minimum.accumulate((log.sent_ms[log.is_data] + base_ms)[::-1])[::-1]
    firsts = np.flatnonzero(np.r_[True, due_ms[1:] > arrival_ms[:-1]])
    starts_ms, ends_ms = due_ms[firsts], arrival_ms[np.r_[firsts[1:] - 1, -1]]
    is_long = ends_ms - starts_ms >= _SHORTEST_BUSY_MS
    return starts_ms[is_long], ends_ms[is_long]


def _dead_gaps(log: Log) -> tuple[Mask, float]:
    """Gaps in which not even probes arrived: outages, whether the link kept or dropped its queue.

    Also returns how much of that time passed after the sender had given up.
    """
    if log.paused_ms is None:
        return np.zeros(len(log.gaps_ms), bool), 0
    gave_up = (log.lost_before > 0) & (log.gaps_ms - log.paused_ms >= _DEAD_MS)
    is_dead = (log.gaps_ms >= _SHORTEST_BUSY_MS) & ((log.paused_ms == 0) | gave_up)
    return is_dead, float(log.paused_ms[is_dead].sum())


def _doubted_ms(log: Log) -> Floats:
    """For each packet, how much of the gap before it may be our fault and not the link's."""
    doubted_ms = np.zeros(len(log.gaps_ms))
    for move_ms in log.moves_ms:
        near = slice(*np.searchsorted(log.arrival_ms, [move_ms - _MOVE_MS, move_ms + _MOVE_MS]))
        doubted_ms[near] = log.gaps_ms[near].clip(max=_MOVE_MS) * (log.lost_before[near] > 0)
    after = np.searchsorted(log.arrival_ms, log.overflows_ms).clip(max=len(doubted_ms) - 1)
    doubted_ms[after] = log.gaps_ms[after].clip(1)
    return doubted_ms
