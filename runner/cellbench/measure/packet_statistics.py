"""Sums up the packets that met a link, by Mahimahi's definitions. Both engines feed it."""

import math

import numpy as np
from numpy.typing import NDArray

from cellbench.guest.abi import FATE_COUNT, Fate, Records
from cellbench.measure.delays import Delays, add_by_flow, waits_us_of
from cellbench.measure.histogram import Counts
from cellbench.measure.interval_sums import IntervalSums
from cellbench.measure.pauses import Pauses
from cellbench.measure.percentile import position_of
from cellbench.measure.signal_delay import SignalDelays
from cellbench.model.run import Run

# What the time series needs of one flow's packets in one interval.
_SUMMED = ("accepted_bytes", "departed_bytes", "departed_packets", "wait_us", "drops")
PACKET_SUMS = np.dtype([(name, "f8") for name in _SUMMED])


class PacketStatistics:
    """Sums up packets, given in chunks. For each flow it counts only its data's direction."""

    def __init__(
        self, run: Run, by_interval: IntervalSums | None = None, overtaking_ms: int | None = None
    ) -> None:
        """`by_interval` is filled with PACKET_SUMS.

        `overtaking_ms` is as in SignalDelays. Without it, memory grows with the run.
        """
        flows = len(run.flows)
        self._run, self._by_interval = run, by_interval
        self._is_upward = np.array([flow.is_upward for flow in run.flows])
        # The whole run, for the checks: packets by direction, flow and fate, and bytes by flow.
        self.logged = np.zeros((2, flows, FATE_COUNT), np.int64)
        self.departed_bytes = np.zeros(flows)
        # For the metrics, what ended after the warm-up.
        self.fates = np.zeros((flows, FATE_COUNT), np.int64)
        self.measured_bytes = np.zeros(flows)
        self.delays = [Delays(run.is_smooth) for _ in range(flows)]
        self.wait_at_end_ms = np.zeros(flows, np.int64)
        self.wait_sum_at_end_ms = np.zeros(flows, np.int64)
        # By checkpoint and flow, the packets and the bytes that had departed.
        self.departed_by = {at_ms: np.zeros((flows, 2)) for at_ms in run.checkpoints_ms}
        overtaking_ms = run.duration_ms if overtaking_ms is None else overtaking_ms
        self._signals = {way: SignalDelays(overtaking_ms) for way in run.data_directions}
        self.pauses = Pauses(run.rtt_ms(run.flows[0])) if run.program else None

    @property
    def delivered_bytes(self) -> list[int]:
        return [int(total) for total in self.departed_bytes]

    def add(self, packets: Records, is_upward: bool = False) -> None:
        fates = self._count_fates(packets)
        self.logged[int(is_upward)] += fates
        if (self._is_upward != is_upward).any():
            packets = packets[self._is_upward[packets["flow"]] == is_upward]
            fates = self._count_fates(packets)
        is_all_departed = fates[:, Fate.DEPARTED].sum() == len(packets)
        if warm_up_ms := self._run.warm_up_ms:
            fates = self._count_fates(packets[packets["end_ms"] > warm_up_ms])
        self.fates += fates
        if self.pauses and not is_upward:
            self.pauses.add(packets)
        if not is_all_departed:
            self._add_undelivered(packets)
            packets = packets.compress(packets["fate"] == Fate.DEPARTED)
        if len(packets):
            self._add_departed(packets, is_upward)

    def _add_undelivered(self, packets: Records) -> None:
        packets = packets.compress(packets["fate"] != Fate.DEPARTED)
        self._add_drops(packets)
        if len(dropped := packets.compress(packets["fate"] == Fate.DROPPED)):
            # One that is dropped from the head was in the queue until then.
            self._accept(dropped, "arrival_ms")
            self._accept(dropped, "end_ms", sign=-1)
        if len(queued := packets.compress(packets["fate"] == Fate.QUEUED)):
            self._accept(queued, "arrival_ms")
            waits_ms = queued["end_ms"] - queued["arrival_ms"]
            np.maximum.at(self.wait_at_end_ms, queued["flow"], waits_ms)
            np.add.at(self.wait_sum_at_end_ms, queued["flow"], waits_ms)

    def _count_fates(self, packets: Records) -> Counts:
        cells = packets["flow"].astype(np.int64) * FATE_COUNT + packets["fate"]
        return np.bincount(cells, minlength=self.fates.size).reshape(self.fates.shape)

    def _by_flow(
        self, packets: Records, sizes: NDArray[np.float64]
    ) -> NDArray[np.intp] | np.float64:
        flows = len(self.delays)
        return np.bincount(packets["flow"], sizes, flows) if flows > 1 else sizes.sum()

    def _accept(self, packets: Records, time: str, sign: int = 1) -> None:
        if self._by_interval:
            sizes = packets["size"] * float(sign)
            self._by_interval.add(packets[time], packets["flow"], accepted_bytes=sizes)

    def _add_drops(self, packets: Records) -> None:
        if not self._by_interval:
            return
        fates = packets["fate"]
        is_drop = (fates == Fate.DROPPED) | (fates == Fate.LOST) | (fates >= Fate.DROPPED_BY_STAGE)
        if len(drops := packets.compress(is_drop)):
            self._by_interval.add(drops["end_ms"], drops["flow"], drops=np.ones(len(drops)))

    def _add_departed(self, departed: Records, is_upward: bool) -> None:
        sizes = departed["size"].astype(np.float64)
        whole_ms = (departed["end_ms"] - departed["arrival_ms"]).astype(np.int64)
        waits_us = waits_us_of(departed, whole_ms, self._run.is_smooth)
        self.departed_bytes += self._by_flow(departed, sizes)
        if self._by_interval:
            self._by_interval.add(departed["arrival_ms"], departed["flow"], accepted_bytes=sizes)
            self._by_interval.add(
                departed["end_ms"],
                departed["flow"],
                departed_bytes=sizes,
                departed_packets=np.ones(len(departed)),
                wait_us=waits_us,
            )
        for at_ms, totals in self.departed_by.items():
            before = departed[departed["end_ms"] <= at_ms]
            for column, weights in enumerate((None, before["size"])):
                totals[:, column] += np.bincount(before["flow"], weights, len(totals))

        if self._run.warm_up_ms:
            kept = departed["end_ms"] > self._run.warm_up_ms
            departed, sizes = departed[kept], sizes[kept]
            whole_ms, waits_us = whole_ms[kept], waits_us[kept]
        self._signals[is_upward].add(departed["arrival_ms"].astype(np.int64), whole_ms)
        self.measured_bytes += self._by_flow(departed, sizes)
        add_by_flow(self.delays, departed, waits_us)

    def signal_delay_p95_ms(self, is_upward: bool) -> float:
        """The p95 of the time from each ms until a packet that arrives from then on departs."""
        signals = self._signals[is_upward]
        count = signals.count()
        return float(signals.at(position_of(95, count))) if count else math.nan
