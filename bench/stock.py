"""The same guest and senders, with Linux's own netem and tbf in place of our link."""

import struct
from dataclasses import replace
from pathlib import Path

from cellbench.engines.execute import ENGINES
from cellbench.engines.qdiscs import NO_LIMIT, attributes
from cellbench.experiment.plan import Plan
from cellbench.guest.interface import guest_root
from cellbench.guest.job import Qdisc
from cellbench.link.bottleneck import Bottleneck
from cellbench.link.direction import Direction
from cellbench.link.sizes import PACKET_BYTES
from cellbench.measure.counters import read_counters
from cellbench.model.run import RecordingOptions
from measuring import GUEST

ROOT, NETEM_HANDLE, TBF_HANDLE = 0xFFFFFFFF, 0x10000, 0x20000
NS_PER_TICK, ETHERNET = 64, 1
TBF_PARAMETERS, TBF_BURST = 1, 6


def _netem(side: str, direction: Direction) -> Qdisc:
    ticks = round(direction.delay.delay_ms.mean * 1e6 / NS_PER_TICK)
    loss = round(direction.loss.loss_pct.mean / 100 * (2**32 - 1))
    options = struct.pack("=6I", ticks, NO_LIMIT, loss, 0, 0, 0)  # struct tc_netem_qopt
    return Qdisc(side, NETEM_HANDLE, ROOT, "netem", options)


def _tbf(bottleneck: Bottleneck) -> Qdisc:
    """A token bucket filter whose bucket holds a millisecond, as one of our slots does."""
    assert bottleneck.rate_bps is not None and bottleneck.buffer.size_bytes
    bytes_per_s = round(bottleneck.rate_bps.mean / 8)
    rate = struct.pack("=BBHhHI", 0, ETHERNET, 0, 0, 0, bytes_per_s)
    parameters = rate + bytes(len(rate)) + struct.pack("=3I", bottleneck.buffer.size_bytes, 0, 0)
    options = struct.pack("=HH", 4 + len(parameters), TBF_PARAMETERS) + parameters
    options += attributes({TBF_BURST: max(2 * PACKET_BYTES, bytes_per_s // 1000)})
    return Qdisc("down", TBF_HANDLE, NETEM_HANDLE + 1, "tbf", options)


def with_netem_and_tbf(plan: Plan, folder: Path, jobs: int) -> float:
    """Does the runs on these qdiscs. They keep no log, so they have less to do than an engine."""
    packets = 0
    for run in (planned.run for planned in plan.runs):
        with guest_root() as root:
            job = ENGINES["fast"].prepare(run, RecordingOptions(), root)
            stock = _netem("down", run.down), _tbf(run.down.bottleneck), _netem("up", run.up)
            job = replace(job, paths=(), qdiscs=stock)
            GUEST.run(job, root)
            packets += sum(flow.data_segments for flow in read_counters(job, root).ended)
    return packets
