"""Sums up the packets that met a link, by Mahimahi's definitions. Both engines feed it."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cellbench.guest.abi import FATE_COUNT, Fate, Records
from cellbench.measure.percentile import p95_position
from cellbench.model.run import Run

Counts = NDArray[np.int64]
NO_PACKET = np.iinfo(np.int32).max
# Smooth service has delays below a millisecond. Its short ones are counted in fine steps.
FINE_STEP_US, FINE_UNTIL_US = 10, 100_000
WAIT_WRAPS_AFTER_MS = 4_000_000


def _p95_bin(histogram: Counts) -> int:
    totals = histogram.cumsum()
    return int(np.searchsorted(totals, p95_position(int(totals[-1])), "right"))


class Delays:
    """One flow's queuing delays. If nothing was delivered, the mean and the p95 are NaN, not 0."""

    def __init__(self, is_smooth: bool) -> None:
        self._fine_until_us = FINE_UNTIL_US if is_smooth else 0
        self._histogram = np.zeros(0, np.int64)
        self._sum_us = self._count = 0

    def add(self, waits_us: Counts) -> None:
        self._sum_us += int(waits_us.sum())
        self._count += len(waits_us)
        steps = np.maximum(waits_us - self._fine_until_us, 0) // 1000
        if self._fine_until_us:
            steps += np.minimum(waits_us, self._fine_until_us) // FINE_STEP_US
        counts = np.bincount(steps, minlength=len(self._histogram))
        counts[: len(self._histogram)] += self._histogram
        self._histogram = counts

    @property
    def mean_ms(self) -> float:
        return self._sum_us / self._count / 1000 if self._count else math.nan

    def mean_with_ms(self, more_waits_ms: int, more_packets: int) -> float:
        """The mean if further packets counted too, which waited so long in all."""
        count = self._count + more_packets
        return (self._sum_us / 1000 + more_waits_ms) / count if count else math.nan

    @property
    def p95_ms(self) -> float:
        if not self._count:
            return math.nan
        step = _p95_bin(self._histogram)
        fine_steps = min(step, self._fine_until_us // FINE_STEP_US)
        return fine_steps * FINE_STEP_US / 1000 + step - fine_steps


class PacketStatistics:
    """Sums up packets, given in chunks. For each flow it counts only its data's direction."""

    def __init__(self, run: Run, interval_ms: int | None = None) -> None:
        flows = len(run.flows)
        self._run, self._interval_ms = run, interval_ms or run.duration_ms
        self._is_upward = np.array([flow.is_upward for flow in run.flows])
        # The whole run: by direction, flow and fate for the checks, and by flow and interval.
        self.logged = np.zeros((2, flows, FATE_COUNT), np.int64)
        self._shape = (flows, math.ceil(run.duration_ms / self._interval_ms))
        self.accepted_bytes, self.departed_bytes = np.zeros(self._shape), np.zeros(self._shape)
        self.departed_packets, self.delay_sum_ms = np.zeros(self._shape), np.zeros(self._shape)
        # For the metrics, what ended after the warm-up.
        self.fates = np.zeros((flows, FATE_COUNT), np.int64)
        self.measured_bytes = np.zeros(flows)
        self.delays = [Delays(run.is_smooth) for _ in range(flows)]
        self.wait_at_end_ms = np.zeros(flows, np.int64)
        self.wait_sum_at_end_ms = np.zeros(flows, np.int64)
        # By checkpoint and flow, the packets and the bytes that had departed.
        self.departed_by = {at_ms: np.zeros((flows, 2)) for at_ms in run.checkpoints_ms}
        self._quickest_ms = {
            is_upward: np.full(run.duration_ms + 1, NO_PACKET, np.int32)
            for is_upward in run.data_directions
        }

    @property
    def delivered_bytes(self) -> list[int]:
        return [int(total) for total in self.departed_bytes.sum(axis=1)]

    def add(self, packets: Records, is_upward: bool = False) -> None:
        fates = self._count_fates(packets)
        self.logged[int(is_upward)] += fates
        if (self._is_upward != is_upward).any():
            packets = packets[self._is_upward[packets["flow"]] == is_upward]
            fates = self._count_fates(packets)
        if warm_up_ms := self._run.warm_up_ms:
            fates = self._count_fates(packets[packets["end_ms"] > warm_up_ms])
        self.fates += fates
        if len(dropped := packets.compress(packets["fate"] == Fate.DROPPED)):
            # One that is dropped from the head was in the queue until then.
            self.accepted_bytes += self._by_interval(dropped, "arrival_ms", dropped["size"])
            self.accepted_bytes -= self._by_interval(dropped, "end_ms", dropped["size"])
        if fates[:, Fate.QUEUED].any():
            queued = packets[packets["fate"] == Fate.QUEUED]
            self.accepted_bytes += self._by_interval(queued, "arrival_ms", queued["size"])
            waits_ms = queued["end_ms"] - queued["arrival_ms"]
            np.maximum.at(self.wait_at_end_ms, queued["flow"], waits_ms)
            np.add.at(self.wait_sum_at_end_ms, queued["flow"], waits_ms)
        if len(departed := packets.compress(packets["fate"] == Fate.DEPARTED)):
            self._add_departed(departed, is_upward)

    def _count_fates(self, packets: Records) -> Counts:
        cells = packets["flow"].astype(np.int64) * FATE_COUNT + packets["fate"]
        return np.bincount(cells, minlength=self.fates.size).reshape(self.fates.shape)

    def _by_interval(self, packets: Records, time: str, *weights: ArrayLike | None) -> Counts:
        """Sums each of the weights by flow and interval. An interval includes its end."""
        cells = ((np.maximum(packets[time], 1) - 1) // self._interval_ms).astype(np.int64)
        if self._shape[0] > 1:
            cells += packets["flow"].astype(np.int64) * self._shape[1]
        sums = [np.bincount(cells, each, math.prod(self._shape)) for each in weights]
        return np.reshape(sums, (-1, *self._shape) if len(sums) > 1 else self._shape)

    def _add_departed(self, departed: Records, is_upward: bool) -> None:
        sizes = departed["size"].astype(np.float64)
        whole_ms = (departed["end_ms"] - departed["arrival_ms"]).astype(np.int32)
        waits_us = whole_ms.astype(np.int64) * 1000
        if self._run.is_smooth:
            waits_us = np.where(whole_ms < WAIT_WRAPS_AFTER_MS, departed["wait_us"], waits_us)
        self.accepted_bytes += self._by_interval(departed, "arrival_ms", sizes)
        size_sums, counts, wait_sums = self._by_interval(departed, "end_ms", sizes, None, waits_us)
        self.departed_bytes += size_sums
        self.departed_packets += counts
        self.delay_sum_ms += wait_sums / 1000
        for at_ms, totals in self.departed_by.items():
            before = departed[departed["end_ms"] <= at_ms]
            for column, weights in enumerate((None, before["size"])):
                totals[:, column] += np.bincount(before["flow"], weights, len(totals))

        if self._run.warm_up_ms:
            kept = departed["end_ms"] > self._run.warm_up_ms
            departed, sizes = departed[kept], sizes[kept]
            whole_ms, waits_us = whole_ms[kept], waits_us[kept]
        np.minimum.at(
            self._quickest_ms[is_upward], departed["arrival_ms"].astype(np.intp), whole_ms
        )
        if len(self.delays) == 1:
            self.measured_bytes += sizes.sum()
            self.delays[0].add(waits_us)
            return
        flows = np.ascontiguousarray(departed["flow"])
        self.measured_bytes += np.bincount(flows, sizes, len(self.delays))
        ends = np.bincount(flows, minlength=len(self.delays)).cumsum()
        by_flow = np.split(waits_us[flows.argsort(kind="stable")], ends[:-1])
        for delays, own_waits_us in zip(self.delays, by_flow, strict=True):
            delays.add(own_waits_us)

    def signal_delay_p95_ms(self, is_upward: bool) -> float:
        """The p95 of the time from each ms until a packet that arrives from then on departs."""
        quickest_ms = self._quickest_ms[is_upward]
        arrivals_ms = np.flatnonzero(quickest_ms != NO_PACKET)
        if not len(arrivals_ms):
            return math.nan
        gaps_ms = np.diff(arrivals_ms, prepend=arrivals_ms[0] - 1)
        crossed_ms = np.repeat(arrivals_ms + quickest_ms[arrivals_ms], gaps_ms)
        delays_ms = crossed_ms - np.arange(arrivals_ms[0], arrivals_ms[-1] + 1)
        return float(_p95_bin(np.bincount(delays_ms)))
