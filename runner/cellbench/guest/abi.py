"""The records, counters and constants that the runner shares with the guest.

kernel/link/abi.h is the guest's side. A test compiles it and compares the two.
"""

from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cache
from typing import BinaryIO, TypeVar

import numpy as np
from numpy.typing import NDArray

SERVER_ADDRESS = "10.9.0.1"
MAX_STAGES = 16
HEARTBEAT_MS = 20
LOG_LIMIT_BYTES = 32_000_000
MAX_PROBES, PROBE_NAME_BYTES = 32, 32
TCP_STATES = ("open", "disorder", "cwr", "recovery", "loss")  # as Linux numbers them
PATH_HANDLE, CLASS_QUEUE, CLASS_PACER = 0x10000, 1, 2

Records = NDArray[np.void]
Struct = TypeVar("Struct")


def _fields(kind: str, *names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names]


FLOW_PLAN = np.dtype(_fields("<u4", "is_upward", "stop_ms", "own_down_delay_ms", "own_up_delay_ms"))
ARRIVAL = np.dtype(_fields("<u8", "time_ns", "bytes"))
COMPLETION = np.dtype(_fields("<u8", "time_ns", "number"))
SERIES_BLOCK = np.dtype(_fields("<u4", "step_count", "repeat_bytes", "value_bytes", "unit"))
PACKET = np.dtype(
    _fields("<u4", "order", "arrival_ms", "end_ms")
    + _fields("<u2", "size")
    + _fields("u1", "flow", "fate")
    + _fields("<u4", "wait_us")
)
SAMPLE = np.dtype(
    _fields("<u8", "received_bytes", "pacing_bytes_per_s")
    + _fields("<u4", "time_ms", "flow", "srtt_us", "cwnd", "ssthresh", "in_flight")
    + _fields("<u4", "retransmitted", "receiver_limited_ms")
    + _fields("<u2", "tcp_state", "timeouts")
    + _fields("<u4", "bbr_bytes")
    + _fields("<u8", "bw")
    + _fields("<u4", "min_rtt_us", "pacing_gain", "cwnd_gain")
    + _fields("<u8", "max_bw", "bw_lo")
    + _fields("u1", "mode", "phase", "variant_detail", "version")
    + _fields("<u4", "inflight_lo", "inflight_hi", "extra_acked")
)
PROBE_VALUES = np.dtype([("values", "<u8", MAX_PROBES), ("kinds", "u1", MAX_PROBES)])
STEP_PROBE = np.dtype([("name", f"S{PROBE_NAME_BYTES}"), ("bits", "<f8")])


class ProbeKind(IntEnum):
    UNSET = 0
    UNSIGNED = 1
    SIGNED = 2
    DOUBLE = 3


class Fate(IntEnum):
    DEPARTED = 0  # from the bottleneck
    DROPPED = 1  # by the bottleneck's queue
    LOST = 2  # at random
    QUEUED = 3  # at the bottleneck when the run ended
    DELAYED = 4  # in an earlier stage when the run ended
    DROPPED_BY_STAGE = 5  # by any other stage, whose position in the path is added


FATE_COUNT = Fate.DROPPED_BY_STAGE + MAX_STAGES


class Moment(IntEnum):
    WARMED = 0
    STOPPED = 1
    ENDED = 2
    CHECKPOINT = 3


@dataclass(frozen=True)
class Streams:
    """The host's open files behind a program's devices, in the order of enum stream_index."""

    input: int
    output: int
    errors: int
    server_log: int
    signals: int  # each byte is a signal for the client


@dataclass
class PathCounters:
    duration_ms: int
    stage_count: int
    left: int
    left_bytes: int
    strays: int
    longest_wait_ms: int
    busiest_ms_bytes: int


@dataclass
class StageCounters:
    entered: int
    left: int
    dropped: int
    held: int
    offered_bytes: int
    light_offered_bytes: int
    light_bytes: int


@dataclass
class EntryCounters:
    entered: int
    entered_with_data: int
    withheld: int


@dataclass
class GroCounters:
    received: int
    data_segments: int
    data_packets: int


@dataclass
class SocketCounters:
    moment: int
    time_ms: int
    flow: int
    has_sockets: int
    socket_closed: int
    received_bytes: int
    data_segments: int
    sent_bytes: int
    retransmitted_bytes: int
    ce_marks: int
    srtt_sum_us: int
    srtt_count: int
    receiver_limited_ms: int
    sender_limited_ms: int
    algorithm: bytes


@dataclass
class StepReport:
    connection: int
    flow: int
    is_last: int
    time_us: int
    cwnd: int
    pacing_bytes_per_s: int
    in_flight: int
    mss_bytes: int
    tcp_state: int
    is_app_limited: int
    srtt_us: int
    min_rtt_us: int
    latest_rtt_us: int
    sample_packets: int
    sample_us: int
    rtt_sum_us: int
    rtt_count: int
    sent: int
    delivered: int
    lost: int
    retransmitted: int
    ce_marks: int
    timeouts: int


@dataclass
class StepAction:
    cwnd: int
    pacing_bytes_per_s: int
    interval_ms: int
    probe_count: int


@cache
def layout_of(struct: type) -> np.dtype[np.void]:
    """The layout of a struct of counters: 64 bits for each number, and 16 bytes for a name."""
    return np.dtype([(each.name, "<u8" if each.type is int else "S16") for each in fields(struct)])


def read_structs(file: BinaryIO, struct: type[Struct], count: int = -1) -> list[Struct]:
    """Reads so many structs of counters, or all that are left."""
    kind: type = struct
    return [struct(*values) for values in np.fromfile(file, layout_of(kind), count).tolist()]
