"""A Job: all that a guest is to do, as typed data. job_files.py writes it out."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from cellbench.guest.abi import Streams
from cellbench.model.algorithm import Algorithm
from cellbench.model.flow import Flow
from cellbench.model.run import Program
from cellbench.model.sysctl import Sysctl


@dataclass(frozen=True)
class StageJob:
    name: str
    options: Mapping[str, int]
    series: Callable[[], Iterable[NDArray[Any]]] | None = None  # a number for each ms, in chunks
    more_series: Callable[[], Mapping[str, Iterable[NDArray[Any]]]] = dict  # by their files' names


# It passes packets on at once, and so is what a path measures if it has no bottleneck.
TAP = StageJob("tap", {})


@dataclass(frozen=True)
class PathJob:
    """One direction of a path. kernel/link/path.h explains the options."""

    name: str  # down and up join server and client; tap stands before mm-link
    stages: tuple[StageJob, ...]
    measured: int
    duration_ms: int
    is_uplink: bool = False
    is_smooth: bool = False
    stops_flows: bool = False
    logs_packets: bool = False
    captures: bool = False


@dataclass(frozen=True)
class Qdisc:
    """One of Linux's own qdiscs, on the device at which this side's packets enter the path."""

    side: str  # down or up
    handle: int
    parent: int
    kind: str
    options: bytes


@dataclass(frozen=True)
class Shells:
    """Mahimahi's nested shells, where they are the link."""

    command: tuple[str, ...]
    lead_in_ms: int  # of silence, at the start of mm-link's traces
    drain_ms: int  # to wait after the run, for the shells to empty


@dataclass(frozen=True)
class ProgramIO:
    """How a user's program is joined to the host."""

    streams: Streams
    environment: Mapping[str, str]
    has_terminal: bool = False  # the guest gives the client one of its own
    meanwhile: Callable[[], None] = lambda: None  # is called often while the guest runs


@dataclass(frozen=True)
class Job:
    """All that one guest is to do. Without flows, it only lists the algorithms' parameters."""

    seed: int
    memory_mb: int
    algorithms: tuple[Algorithm, ...]
    flows: tuple[Flow, ...] = ()
    # By flow, the times in ns and the sizes of open-loop transfers
    arrivals: Mapping[int, tuple[NDArray[Any], NDArray[Any]]] = field(default_factory=dict)
    paths: tuple[PathJob, ...] = ()
    qdiscs: tuple[Qdisc, ...] = ()
    duration_ms: int = 0
    warm_up_ms: int = 0
    checkpoints_ms: tuple[int, ...] = ()  # more times at which the flows' sockets are counted
    sample_interval_ms: int = 0  # 0: no samples
    ecn: bool = False
    receive_buffer_bytes: int = 0  # TCP's grow to these as Linux sees fit; 0: they never bind
    send_buffer_bytes: int = 0
    requested_buffer_bytes: int = 0  # the most that a program can ask for
    sysctls: tuple[Sysctl, ...] = ()  # they replace what init sets, and are read back
    initial_window: int = 0  # in packets; 0: Linux's own
    mtu_bytes: int = 0  # of both ends of the path; 0: 1500
    sends_smoothly: bool = False  # UDP is sent in steps of 0.1 ms, not 1 ms
    udp_schedule: tuple[tuple[int, int], ...] = ()  # times in ms and IP lengths, in place of a rate
    shells: Shells | None = None
    program: Program | None = None  # as flow 0
    program_io: ProgramIO | None = None
    # By name, the guest's end of the channel to each algorithm that runs on the host
    step_fds: Mapping[str, int] = field(default_factory=dict)
