"""The same guest and senders, with Linux's own netem and tbf in place of our link."""

import struct
from pathlib import Path

from cellbench.engines.execute import ENGINES
from cellbench.engines.job import memory_mb
from cellbench.engines.qdiscs import NO_LIMIT, attributes, qdisc_line
from cellbench.experiment.plan import Plan
from cellbench.guest.boot import boot, guest_root
from cellbench.link.direction import PACKET_BYTES, Direction
from cellbench.measure.conservation import read_counters_of_run
from cellbench.model.run import RecordingOptions

ROOT, NETEM_HANDLE, TBF_HANDLE = 0xFFFFFFFF, 0x10000, 0x20000
NS_PER_TICK, ETHERNET = 64, 1
TBF_PARAMETERS, TBF_BURST = 1, 6


def _netem(side: str, direction: Direction) -> str:
    ticks = round(direction.delay_ms.mean * 1e6 / NS_PER_TICK)
    loss = round(direction.loss_pct.mean / 100 * (2**32 - 1))
    options = struct.pack("=6I", ticks, NO_LIMIT, loss, 0, 0, 0)  # struct tc_netem_qopt
    return qdisc_line(side, NETEM_HANDLE, ROOT, "netem", options)


def _tbf(direction: Direction) -> str:
    """Its bucket holds a millisecond, as one of our slots does."""
    assert direction.rate_bps is not None and direction.buffer.size_bytes
    bytes_per_s = round(direction.rate_bps.mean / 8)
    rate = struct.pack("=BBHhHI", 0, ETHERNET, 0, 0, 0, bytes_per_s)
    parameters = rate + bytes(len(rate)) + struct.pack("=3I", direction.buffer.size_bytes, 0, 0)
    options = struct.pack("=HH", 4 + len(parameters), TBF_PARAMETERS) + parameters
    options += attributes({TBF_BURST: max(2 * PACKET_BYTES, bytes_per_s // 1000)})
    return qdisc_line("down", TBF_HANDLE, NETEM_HANDLE + 1, "tbf", options)


def with_netem_and_tbf(plan: Plan, folder: Path, jobs: int) -> float:
    """It keeps no log of packets, so it has less to do than an engine."""
    packets = 0
    for run in (planned.run for planned in plan.runs):
        with guest_root() as root:
            job = ENGINES["fast"].prepare(run, RecordingOptions(), root)
            job = [line for line in job if not line.startswith(("down ", "up "))]
            job += [_netem("down", run.down), _tbf(run.down), _netem("up", run.up)]
            boot(root, job, run.seed, memory_mb(run))
            packets += sum(flow["data_segments"] for flow in read_counters_of_run(root).flows)
    return packets
