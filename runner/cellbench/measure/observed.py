"""All that is known about one flow of a finished run. Its metrics are computed from this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cellbench.guest.abi import Fate
from cellbench.measure.call import FrameStatistics
from cellbench.measure.completions import Completions, back_to_back, open_loop
from cellbench.measure.counters import Counters
from cellbench.measure.delays import Delays
from cellbench.measure.packet_statistics import PacketStatistics
from cellbench.measure.transfers import Playback, Transfer, finished, playback
from cellbench.model.flow import Arrivals, Datagrams, Flow, Span, Transfers, Video
from cellbench.model.run import Run

UDP_OVERHEAD_BYTES = 32  # of a datagram, as the link counts it


@dataclass(frozen=True)
class Observed:
    """What was observed of one flow. Each member leaves out the warm-up, unless it says so."""

    run: Run
    index: int
    counters: Counters
    packets: PacketStatistics
    transfers: Sequence[Transfer]  # this flow's own, with those of the warm-up
    frames: FrameStatistics  # of a call

    @property
    def flow(self) -> Flow:
        return self.run.flows[self.index]

    @property
    def window_ms(self) -> int:
        return self.run.duration_ms - self.run.warm_up_ms

    @property
    def delays(self) -> Delays:
        return self.packets.delays[self.index]

    @property
    def departed_bytes(self) -> float:
        return float(self.packets.measured_bytes[self.index])

    @property
    def packets_sent(self) -> int:
        return int(self.packets.fates[self.index].sum())

    @property
    def queue_drops(self) -> int:
        return int(self.packets.fates[self.index, Fate.DROPPED])

    @property
    def still_queued(self) -> int:
        return int(self.packets.fates[self.index, Fate.QUEUED])

    @property
    def random_drops(self) -> int:
        return int(self.packets.fates[self.index, Fate.LOST])

    @cached_property
    def stage_drops(self) -> dict[str, int]:
        """The packets that each stage dropped, by name, beside the queue's and the random ones."""
        stages = self.counters.path(self.flow.is_upward).job.stages
        counts = self.packets.fates[self.index, Fate.DROPPED_BY_STAGE :].tolist()
        return {stage.name: counts[position] for position, stage in enumerate(stages)}

    def sockets(self, counter: str) -> float:
        """How much a field of SocketCounters grew until the flow's stop. NaN unless it is TCP."""
        until = self.counters.stopped.get(self.index) or self.counters.ended[self.index]
        count: int = getattr(until, counter)
        if before := self.counters.warmed.get(self.index):
            count -= getattr(before, counter)
        return count if until.has_sockets else math.nan

    @property
    def payload_bytes(self) -> float:
        if not isinstance(self.flow.load, Datagrams):
            return self.sockets("received_bytes")
        datagrams = int(self.packets.fates[self.index, Fate.DEPARTED])
        return self.departed_bytes - UDP_OVERHEAD_BYTES * datagrams

    def _bytes_by(self, time_ms: int) -> tuple[float, float]:
        """The bytes that had departed, and the payload that had arrived, at a checkpoint."""
        if not time_ms:
            return 0, 0
        datagrams, departed_bytes = self.packets.departed_by[time_ms][self.index]
        if isinstance(self.flow.load, Datagrams):
            return departed_bytes, departed_bytes - UDP_OVERHEAD_BYTES * datagrams
        sockets = self.counters.checkpoints.get((time_ms, self.index))
        sockets = sockets or self.counters.ended[self.index]  # a program can end the run early
        return departed_bytes, sockets.received_bytes if sockets.has_sockets else math.nan

    def rates_mbps(self, span_ms: Span | None) -> tuple[float, float]:
        """Its throughput and its goodput between two of the run's checkpoints."""
        if not span_ms or (length_ms := min(span_ms[1], self.run.duration_ms) - span_ms[0]) <= 0:
            return math.nan, math.nan
        first, last = map(self._bytes_by, span_ms)
        throughput_mbps, goodput_mbps = np.subtract(last, first) * 8 / 1000 / length_ms
        return float(throughput_mbps), float(goodput_mbps)

    @property
    def lifetime_ms(self) -> tuple[float, float]:
        """From its start to its stop, or to the end of the last of a set number of transfers."""
        load, until_ms = self.flow.load, float(self.flow.stop_ms or self.run.duration_ms)
        if isinstance(load, Transfers) and len(finished(self.transfers)) == load.count:
            until_ms = self.transfers[-1].end_s * 1000
        return max(self.flow.start_ms, self.run.warm_up_ms), until_ms

    @property
    def longest_outage_ms(self) -> int:
        """The most milliseconds in a row without an opportunity, in the whole run."""
        longest_ms = last_ms = 0
        for first_ms, budgets in self.run.all_budgets(self.flow.is_upward):
            times_ms = np.append(last_ms, first_ms + np.flatnonzero(budgets))
            longest_ms, last_ms = np.diff(times_ms).max(initial=longest_ms + 1) - 1, times_ms[-1]
        return int(max(longest_ms, self.run.duration_ms - last_ms))

    @cached_property
    def completions(self) -> Completions:
        from_s, until_s = self.run.warm_up_ms / 1000, self.lifetime_ms[1] / 1000
        if isinstance(self.flow.load, Transfers):
            return back_to_back(self.transfers, self.flow.load.count, from_s, until_s)
        return open_loop(self.transfers, from_s, min(until_s, self.run.duration_ms / 1000))

    @property
    def offered_bytes(self) -> float:
        """The payload of the transfers that arrived. NaN unless they are open-loop."""
        if not isinstance(self.flow.load, Arrivals):
            return math.nan
        from_s = self.run.warm_up_ms / 1000
        return sum(each.bytes for each in self.transfers if each.start_s >= from_s)

    @cached_property
    def playback(self) -> Playback:
        assert isinstance(self.flow.load, Video)
        times_s = (time_ms / 1000 for time_ms in (self.flow.start_ms, *self.lifetime_ms))
        return playback(self.transfers, self.flow.load, *times_s)
