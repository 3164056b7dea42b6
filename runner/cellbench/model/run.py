"""A Run: all that decides one measurement, as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cellbench.link.bottleneck import lapsed
from cellbench.link.direction import Direction
from cellbench.link.interruptions import Interruptions
from cellbench.link.stage import Stage
from cellbench.model.algorithm import Algorithm, PythonAlgorithm
from cellbench.model.flow import Arrivals, Datagrams, Flow, Span
from cellbench.model.run_files import LINK_LOG, PCAP, SERIES
from cellbench.model.socket_limits import SocketLimits
from cellbench.model.sysctl import Sysctl

# Small enough that malloc reuses the arrays' memory. Fresh pages cost more than the arithmetic.
MS_PER_CHUNK = 1 << 14
LINUX_INITIAL_WINDOW = 10


@dataclass(frozen=True)
class Program:
    """A user's commands, as flow 0. That flow's algorithm is the default of their TCP sockets."""

    client: tuple[str, ...]
    server: str | None  # for sh -c
    folder: Path
    compute_limit_ms: int  # of processor time, for each second of virtual time
    as_root: bool = False
    real_time: bool = False
    selectable: tuple[Algorithm, ...] = ()  # what its sockets can choose instead


@dataclass(frozen=True)
class Run:
    """One measurement. Its window is the times 0 to duration_ms, from offset_ms on in a trace."""

    engine: str
    flows: tuple[Flow, ...]
    down: Direction
    up: Direction
    duration_ms: int
    offset_ms: int = 0
    seed: int = 1
    warm_up_ms: int = 0  # the metrics leave it out
    ecn: bool = False
    paces_by_fq: bool = False
    initial_window: int | None = None
    socket_limits: SocketLimits | None = None  # None: the buffers never bind
    program: Program | None = None  # with one, the window ends early if its client does
    # Where flows are staggered: when all of them run, and when those of Jain's index do.
    competing_ms: Span | None = None  # a solo run has that of the run with its rivals
    tcp_competing_ms: Span | None = None
    sysctls: tuple[Sysctl, ...] = ()  # of the end that sends flow 0's data

    @property
    def checkpoints_ms(self) -> tuple[int, ...]:
        """The times at which each flow's bytes are counted, in rising order."""
        return tuple(sorted({*(self.competing_ms or ()), *(self.tcp_competing_ms or ())} - {0}))

    @property
    def algorithms(self) -> list[Algorithm]:
        """All that the guest loads, beginning with that of flow 0."""
        of_flows = [flow.algorithm for flow in self.flows if flow.algorithm]
        return list(dict.fromkeys([*of_flows, *(self.program.selectable if self.program else ())]))

    @property
    def has_python(self) -> bool:
        return any(isinstance(each, PythonAlgorithm) for each in self.algorithms)

    @property
    def data_directions(self) -> set[bool]:
        """For each direction that carries data, whether it is upward."""
        return {flow.is_upward for flow in self.flows}

    @property
    def has_upward_flows(self) -> bool:
        return any(flow.is_upward for flow in self.flows)

    @property
    def udp_bps(self) -> int:
        """The rate of all UDP flows together."""
        return sum(flow.load.rate_bps for flow in self.flows if isinstance(flow.load, Datagrams))

    @property
    def open_loop_flows(self) -> list[int]:
        """The numbers of the flows that have arrivals."""
        return [index for index, flow in enumerate(self.flows) if isinstance(flow.load, Arrivals)]

    def expected_arrivals(self, flow: Flow) -> float:
        """How many open-loop transfers arrive for a flow, on average."""
        time_s = ((flow.stop_ms or self.duration_ms) - flow.start_ms) / 1000
        return flow.load.rate_per_s * time_s if isinstance(flow.load, Arrivals) else 0

    @property
    def is_smooth(self) -> bool:
        return self.down.bottleneck.is_smooth

    def sysctl(self, name: str) -> tuple[int, ...] | None:
        """The numbers to which the run sets this sysctl, if it does."""
        return next((each.numbers for each in self.sysctls if each.name == name), None)

    def direction(self, is_upward: bool) -> Direction:
        return self.up if is_upward else self.down

    def stages_of(self, flow: Flow) -> list[Stage]:
        """The stages that fill their columns for this flow."""
        of_acks = self.direction(not flow.is_upward).stages
        return [*self.direction(flow.is_upward).stages, *(s for s in of_acks if s.measures_acks)]

    @property
    def interruptions(self) -> Interruptions | None:
        handover = self.down.handover
        return handover.interruptions(self.seed, self.duration_ms) if handover else None

    def rtt_ms(self, flow: Flow) -> float:
        """The mean base round trip."""
        return self.down.base_delay_ms.mean + self.up.base_delay_ms.mean + flow.own_rtt_ms

    def loss_pct(self, flow: Flow) -> float:
        """The mean random loss of its data."""
        return self.direction(flow.is_upward).loss.loss_pct.mean

    def chunks(self) -> Iterator[tuple[int, int]]:
        """The window's times as (first, count), so that memory does not grow with duration."""
        for first_ms in range(0, self.duration_ms + 1, MS_PER_CHUNK):
            yield first_ms, min(MS_PER_CHUNK, self.duration_ms + 1 - first_ms)

    def all_budgets(self, is_upward: bool = False) -> Iterator[tuple[int, NDArray[np.int64]]]:
        """Yields each chunk's first time, and the bytes that the bottleneck offers in each ms."""
        bottleneck = self.direction(is_upward).bottleneck
        for first_ms, count in self.chunks():
            budgets = bottleneck.budgets(self.offset_ms, first_ms, count)
            yield first_ms, lapsed(budgets, first_ms, self.interruptions)

    def offered_bytes(self, is_upward: bool, from_ms: int = 0) -> int:
        """The bytes that the bottleneck offers from this time to the end of the window."""
        if self.down.handover:
            chunks = self.all_budgets(is_upward)
            return sum(int(each[max(0, from_ms + 1 - first) :].sum()) for first, each in chunks)
        bottleneck = self.direction(is_upward).bottleneck
        return bottleneck.offered_bytes(self.offset_ms + from_ms, self.offset_ms + self.duration_ms)

    @cached_property
    def capacity_bytes(self) -> int:
        """The bytes offered in the directions that carry data."""
        return sum(map(self.offered_bytes, self.data_directions))


@dataclass(frozen=True)
class RecordingOptions:
    """What to record beyond the totals. None of it changes a result."""

    interval_ms: int | None = None
    pcap: bool = False
    link_log: bool = False

    @property
    def file_names(self) -> list[str]:
        """The files that these options add to a run's folder."""
        wanted = {LINK_LOG: self.link_log, PCAP: self.pcap, SERIES: self.interval_ms}
        return [name for name, is_wanted in wanted.items() if is_wanted]
