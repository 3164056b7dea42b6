"""Lines of a job that attach Linux's own qdiscs. The numbers are those of linux/pkt_sched.h."""

import struct
from collections.abc import Iterator, Mapping

from cellbench.link.direction import LINUX_QUEUES, PACKET_BYTES, Direction
from cellbench.model.run import Run

QUEUE_CLASS, PACER_CLASS = 0x10001, 0x10002  # as in kernel/link/interface.h
QUEUE_HANDLE, PACER_HANDLE = 0x20000, 0x30000
NO_LIMIT = 2**31 - 1

FQ_LIMIT, FQ_FLOW_LIMIT = 1, 2
FQ_CODEL_TARGET, FQ_CODEL_LIMIT, FQ_CODEL_INTERVAL, FQ_CODEL_ECN = 1, 2, 3, 4
FQ_CODEL_QUANTUM, FQ_CODEL_MEMORY = 6, 9
CAKE_DIFFSERV, CAKE_FLOW_MODE, CAKE_RTT, CAKE_TARGET, CAKE_MEMORY = 3, 5, 7, 8, 10
CAKE_BEST_EFFORT, CAKE_BY_FLOW = 3, 4


def attributes(values: Mapping[int, int]) -> bytes:
    return b"".join(struct.pack("=HHI", 8, kind, value) for kind, value in values.items())


def qdisc_line(side: str, handle: int, parent: int, kind: str, options: bytes) -> str:
    return f"qdisc {side} {handle:x} {parent:x} {kind} {options.hex()}"


def _queue_options(direction: Direction, ecn: bool) -> dict[int, int]:
    buffer, queue = direction.buffer, direction.queue
    if queue.kind == "cake":
        return {
            CAKE_DIFFSERV: CAKE_BEST_EFFORT,
            CAKE_FLOW_MODE: CAKE_BY_FLOW,
            CAKE_RTT: queue.interval_ms * 1000,
            CAKE_TARGET: queue.target_ms * 1000,
            CAKE_MEMORY: buffer.size_bytes or NO_LIMIT,
        }
    return {
        FQ_CODEL_TARGET: queue.target_ms * 1000,
        FQ_CODEL_INTERVAL: queue.interval_ms * 1000,
        FQ_CODEL_LIMIT: buffer.packets or NO_LIMIT,
        FQ_CODEL_MEMORY: buffer.bytes or NO_LIMIT,
        FQ_CODEL_QUANTUM: PACKET_BYTES,
        FQ_CODEL_ECN: ecn,
    }


def child_lines(run: Run) -> Iterator[str]:
    for side, is_upward in (("down", False), ("up", True)):
        direction = run.direction(is_upward)
        if (kind := direction.queue.kind) in LINUX_QUEUES:
            options = attributes(_queue_options(direction, run.ecn))
            yield qdisc_line(side, QUEUE_HANDLE, QUEUE_CLASS, kind, options)
        if run.paces_by_fq and any(flow.is_upward == is_upward for flow in run.flows):
            options = attributes({FQ_LIMIT: NO_LIMIT, FQ_FLOW_LIMIT: NO_LIMIT})
            yield qdisc_line(side, PACER_HANDLE, PACER_CLASS, "fq", options)
