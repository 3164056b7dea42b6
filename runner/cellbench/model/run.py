"""A Run: all that decides one measurement, as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cellbench.link.direction import PACKET_BYTES, Direction
from cellbench.model.algorithm import Algorithm
from cellbench.model.flow import Flow
from cellbench.traces.model import opportunities, opportunities_before

MS_PER_CHUNK = 1 << 18
SMOOTH_PARTS = 32  # smooth service is laid out in these parts of an opportunity, of 47 bytes
AUTOTUNED_BYTES = 2_000_000_000


@dataclass(frozen=True)
class Program:
    """A user's commands, as flow 0. That flow's algorithm is the default of their TCP sockets."""

    client: tuple[str, ...]
    server: str | None  # for sh -c
    folder: Path
    compute_limit_ms: int  # of processor time, for each second of virtual time
    as_root: bool = False
    real_time: bool = False


@dataclass(frozen=True)
class Run:
    """Its window is the times 0 to duration_ms, which are offset_ms and on in each trace."""

    engine: str
    flows: tuple[Flow, ...]
    down: Direction
    up: Direction
    duration_ms: int
    offset_ms: int = 0
    seed: int = 1
    warm_up_ms: int = 0  # the figures leave it out
    reorders: bool = False  # may packets overtake when the delay falls?
    ecn: bool = False
    ce_threshold_us: int | None = None
    is_smooth: bool = False  # rather than served in slots of a millisecond
    burst_bytes: int = 0
    paces_by_fq: bool = False
    initial_window: int | None = None
    socket_bytes: int | None = None  # buffers grow to this as Linux sees fit; None: they never bind
    program: Program | None = None  # with one, the window ends early if its client does

    @property
    def algorithms(self) -> list[Algorithm]:
        return list(dict.fromkeys(flow.algorithm for flow in self.flows if flow.algorithm))

    @property
    def data_ways(self) -> set[bool]:
        """For each direction that carries data, whether it is upward."""
        return {flow.is_upward for flow in self.flows}

    @property
    def has_upward_flows(self) -> bool:
        return any(flow.is_upward for flow in self.flows)

    def direction(self, is_upward: bool) -> Direction:
        return self.up if is_upward else self.down

    def rtt_ms(self, flow: Flow) -> float:
        """The mean base round trip."""
        return self.down.delay_ms.mean + self.up.delay_ms.mean + flow.own_rtt_ms

    def loss_pct(self, flow: Flow) -> float:
        """The mean random loss of its data."""
        return self.direction(flow.is_upward).loss_pct.mean

    def describe(self) -> str:
        """The same text exactly when the same guest would measure the same."""
        flows = [flow.describe() for flow in self.flows]
        apart = ("engine", "flows", "down", "up")
        rest = {
            each.name: getattr(self, each.name) for each in fields(self) if each.name not in apart
        }
        return f"{self.engine} {flows} {self.down.describe()} {self.up.describe()} {rest}"

    def chunks(self) -> Iterator[tuple[int, int]]:
        """The window's times as (first, count), so that memory does not grow with duration."""
        for first_ms in range(0, self.duration_ms + 1, MS_PER_CHUNK):
            yield first_ms, min(MS_PER_CHUNK, self.duration_ms + 1 - first_ms)

    def budgets(self, is_upward: bool, first_ms: int, count: int) -> NDArray[np.int64]:
        """The bytes that the link offers in the millisecond that ends at each of these times.

        Those at time 0 count as none: no packet can have arrived before them.
        """
        rate_bps, parts = self.direction(is_upward).rate_bps, SMOOTH_PARTS if self.is_smooth else 1
        assert rate_bps is not None
        counts = opportunities(rate_bps, self.offset_ms + first_ms - 1, count, parts)
        if not first_ms:
            counts[0] = 0
        return counts * (PACKET_BYTES // parts)

    def all_budgets(self, is_upward: bool = False) -> Iterator[tuple[int, NDArray[np.int64]]]:
        for first_ms, count in self.chunks():
            yield first_ms, self.budgets(is_upward, first_ms, count)

    def offered_bytes(self, is_upward: bool, from_ms: int = 0) -> int:
        rate_bps, parts = self.direction(is_upward).rate_bps, SMOOTH_PARTS if self.is_smooth else 1
        assert rate_bps is not None
        before, by_end = (
            opportunities_before(rate_bps, self.offset_ms + time_ms, parts)
            for time_ms in (from_ms, self.duration_ms)
        )
        return (by_end - before) * (PACKET_BYTES // parts)

    @cached_property
    def capacity_bytes(self) -> int:
        """Of the directions that carry data."""
        return sum(map(self.offered_bytes, self.data_ways))


@dataclass(frozen=True)
class RecordingOptions:
    """What to record beyond the totals. None of it changes a result."""

    interval_ms: int | None = None
    pcap: bool = False
    link_log: bool = False
