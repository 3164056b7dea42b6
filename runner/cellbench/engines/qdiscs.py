"""Linux's own qdiscs, as children of the path. The numbers are those of linux/pkt_sched.h."""

import struct
from collections.abc import Iterator, Mapping

from cellbench.guest.abi import CLASS_PACER, CLASS_QUEUE, PATH_HANDLE
from cellbench.guest.job import Qdisc
from cellbench.link.bottleneck import LINUX_QUEUES, Bottleneck
from cellbench.link.sizes import PACKET_BYTES
from cellbench.model.run import Run

QUEUE_HANDLE, PACER_HANDLE = 0x20000, 0x30000
NO_LIMIT = 2**31 - 1

FQ_LIMIT, FQ_FLOW_LIMIT = 1, 2
FQ_CODEL_TARGET, FQ_CODEL_LIMIT, FQ_CODEL_INTERVAL, FQ_CODEL_ECN = 1, 2, 3, 4
FQ_CODEL_QUANTUM, FQ_CODEL_MEMORY = 6, 9
CAKE_DIFFSERV, CAKE_FLOW_MODE, CAKE_RTT, CAKE_TARGET, CAKE_MEMORY = 3, 5, 7, 8, 10
CAKE_BEST_EFFORT, CAKE_BY_FLOW = 3, 4


def attributes(values: Mapping[int, int]) -> bytes:
    return b"".join(struct.pack("=HHI", 8, kind, value) for kind, value in values.items())


def _queue_options(bottleneck: Bottleneck, ecn: bool) -> dict[int, int]:
    buffer, queue = bottleneck.buffer, bottleneck.queue
    if queue.kind == "cake":
        return {
            CAKE_DIFFSERV: CAKE_BEST_EFFORT,
            CAKE_FLOW_MODE: CAKE_BY_FLOW,
            CAKE_RTT: queue.interval_ms * 1000,
            CAKE_TARGET: queue.target_ms * 1000,
            CAKE_MEMORY: buffer.size_bytes or NO_LIMIT,
        }
    if queue.kind == "fq_codel":
        return {
            FQ_CODEL_TARGET: queue.target_ms * 1000,
            FQ_CODEL_INTERVAL: queue.interval_ms * 1000,
            FQ_CODEL_LIMIT: buffer.packets or NO_LIMIT,
            FQ_CODEL_MEMORY: buffer.bytes or NO_LIMIT,
            FQ_CODEL_QUANTUM: PACKET_BYTES,
            FQ_CODEL_ECN: ecn,
        }
    raise NotImplementedError(f"the queue {queue.kind} needs its options in {__name__}")


def child_qdiscs(run: Run) -> Iterator[Qdisc]:
    for side, is_upward in (("down", False), ("up", True)):
        bottleneck = run.direction(is_upward).bottleneck
        if (kind := bottleneck.queue.kind) in LINUX_QUEUES:
            options = attributes(_queue_options(bottleneck, run.ecn))
            yield Qdisc(side, QUEUE_HANDLE, PATH_HANDLE | CLASS_QUEUE, kind, options)
        if run.paces_by_fq and any(flow.is_upward == is_upward for flow in run.flows):
            options = attributes({FQ_LIMIT: NO_LIMIT, FQ_FLOW_LIMIT: NO_LIMIT})
            yield Qdisc(side, PACER_HANDLE, PATH_HANDLE | CLASS_PACER, "fq", options)
