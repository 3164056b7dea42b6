"""A Run: all that decides one measurement, as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cellbench.algorithms.model import Algorithm
from cellbench.traces.model import Steps, opportunities

# Mahimahi counts a packet as its IP length plus 4, so a full one, like an opportunity, is 1504.
PACKET_BYTES = 1504
MS_PER_CHUNK = 1 << 18


@dataclass(frozen=True)
class Buffer:
    """With neither limit, it is unlimited."""

    bytes: int | None = None
    packets: int | None = None

    @property
    def size_bytes(self) -> int | None:
        return self.packets * PACKET_BYTES if self.packets else self.bytes


@dataclass(frozen=True)
class Direction:
    rate_bps: Steps | None  # None: an uplink that is generated, and never the bottleneck
    delay_ms: Steps
    loss_pct: Steps
    buffer: Buffer

    def describe(self) -> str:
        series = (self.rate_bps, self.delay_ms, self.loss_pct)
        return f"{[steps and steps.checksum for steps in series]} {self.buffer}"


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
    flows: tuple[Algorithm, ...]  # each sends on the downlink from time 0
    down: Direction
    up: Direction
    duration_ms: int
    offset_ms: int = 0
    seed: int = 1
    reorders: bool = False  # may packets overtake when the delay falls?
    ce_threshold_ms: int | None = None
    autotunes: bool = False  # socket buffers grow as Linux sees fit, rather than never binding
    program: Program | None = None  # with one, the window ends early if its client does

    def describe(self) -> str:
        """The same text exactly when the same guest would measure the same."""
        flows = [(f.name, f.source and f.source.checksum, f.parameters) for f in self.flows]
        apart = ("engine", "flows", "down", "up")
        rest = {
            each.name: getattr(self, each.name) for each in fields(self) if each.name not in apart
        }
        return f"{self.engine} {flows} {self.down.describe()} {self.up.describe()} {rest}"

    def chunks(self) -> Iterator[tuple[int, int]]:
        """The window's times as (first, count), so that memory does not grow with duration."""
        for first_ms in range(0, self.duration_ms + 1, MS_PER_CHUNK):
            yield first_ms, min(MS_PER_CHUNK, self.duration_ms + 1 - first_ms)

    def opportunities(self, rate_bps: Steps, first_ms: int, count: int) -> NDArray[np.int64]:
        """Those at time 0 count as none: no packet can have arrived before them."""
        if first_ms:
            return opportunities(rate_bps, self.offset_ms + first_ms - 1, count)
        return np.concatenate([[0], opportunities(rate_bps, self.offset_ms, count - 1)])

    def downlink_opportunities(self) -> Iterator[tuple[int, NDArray[np.int64]]]:
        assert self.down.rate_bps is not None
        for first_ms, count in self.chunks():
            yield first_ms, self.opportunities(self.down.rate_bps, first_ms, count)

    @cached_property
    def capacity_bytes(self) -> int:
        return PACKET_BYTES * sum(int(each.sum()) for _, each in self.downlink_opportunities())


@dataclass(frozen=True)
class Watch:
    """What to record beyond the totals. None of it changes a result."""

    interval_ms: int | None = None
    pcap: bool = False
    link_log: bool = False
