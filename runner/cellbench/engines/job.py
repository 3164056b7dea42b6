"""What both engines put in a guest's folder: modules, flows, and the stages of our own link."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellbench.cache import digest
from cellbench.engines.run import PACKET_BYTES, Run, Watch
from cellbench.guest.modules import LINK_MODULE, link_module
from cellbench.guest.records import SLOT
from cellbench.traces.model import OPPORTUNITY_BPS

LARGEST_ACK_BYTES = 84  # with every TCP option, as the link counts it
LARGEST_WINDOW_BYTES = 900_000_000
NO_LIMIT_BYTES = 2**32 - 1
PROGRAM_UPLINK_BPS = 1_200_000_000  # a program sends more than ACKs, and in bursts


@dataclass(frozen=True)
class Stages:
    """Which stages our module provides."""

    link: bool
    delay: bool
    loss: bool


def generated_uplink_opportunities(run: Run) -> int:
    """Each millisecond, enough for twice the ACKs of the downlink's busiest one."""
    assert run.down.rate_bps is not None
    packets = float(run.down.rate_bps.values.max()) / OPPORTUNITY_BPS + 1 + len(run.flows)
    least = PROGRAM_UPLINK_BPS // OPPORTUNITY_BPS if run.program else 0
    return max(least, math.ceil(2 * packets * LARGEST_ACK_BYTES / PACKET_BYTES))


def memory_mb(run: Run) -> int:
    """Four times what can be in flight, since recovery holds several windows, plus the kernel."""
    assert run.down.rate_bps is not None
    rtt_ms = run.down.delay_ms.values.max() + run.up.delay_ms.values.max()
    bdp_bytes = min(run.down.rate_bps.values.max() / 8000 * rtt_ms, run.capacity_bytes)
    # A window grows by at most a packet for each that is delivered.
    queue_bytes = min(run.down.buffer.size_bytes or NO_LIMIT_BYTES, 2 * run.capacity_bytes)
    in_flight_bytes = min(bdp_bytes + queue_bytes, LARGEST_WINDOW_BYTES * len(run.flows))
    return 160 + 4 * len(run.flows) + math.ceil(4 * in_flight_bytes / 2**20)


def _write_slots(run: Run, stages: Stages, root: Path) -> None:
    with (root / "down.slots").open("wb") as down_file, (root / "up.slots").open("wb") as up_file:
        for first_ms, downlink in run.downlink_opportunities():
            count, trace_ms = len(downlink), run.offset_ms + first_ms
            down, up = np.zeros(count, SLOT), np.zeros(count, SLOT)
            down["opportunities"] = downlink
            if run.up.rate_bps:
                up["opportunities"] = run.opportunities(run.up.rate_bps, first_ms, count)
            else:
                up["opportunities"] = generated_uplink_opportunities(run)
            if stages.delay:
                # Rounded so that the round trip, too, is the nearest whole millisecond.
                down_ms = run.down.delay_ms.each_ms(trace_ms, count)
                rtt_ms = down_ms + run.up.delay_ms.each_ms(trace_ms, count)
                down["delay_ms"] = np.rint(down_ms)
                up["delay_ms"] = np.rint(rtt_ms) - down["delay_ms"]
            if stages.loss:
                down["loss_ppb"] = np.rint(run.down.loss_pct.each_ms(trace_ms, count) * 1e7)
                up["loss_ppb"] = np.rint(run.up.loss_pct.each_ms(trace_ms, count) * 1e7)
            down.tofile(down_file)
            up.tofile(up_file)


def path_line(name: str, **options: int | None) -> str:
    """A line of the job; kernel/link/options.h explains the options."""
    items = [f"{key}={int(value)}" for key, value in options.items() if value]
    return " ".join([name, name, *items])


def common_job(run: Run, watch: Watch, stages: Stages, root: Path) -> list[str]:
    job = [f"duration_ms {run.duration_ms}", f"sample_interval_ms {watch.interval_ms or 0}"]
    job += [f"ecn {int(run.ce_threshold_ms is not None)}", f"autotunes {int(run.autotunes)}"]
    job.append(f"module {LINK_MODULE}")
    shutil.copy(link_module(), root)
    for algorithm in dict.fromkeys(run.flows):
        if module := algorithm.module():
            shutil.copy(module, root)
            settings = [f"{name}={value}" for name, value in algorithm.parameters]
            job.append(" ".join(["module", algorithm.name, *settings]))
    job += [f"flow tcp {algorithm.name}" for algorithm in run.flows]

    _write_slots(run, stages, root)
    for name, direction in (("down", run.down), ("up", run.up)):
        line = path_line(
            name,
            duration_ms=run.duration_ms,
            is_uplink=name == "up",
            has_slots=True,
            has_link=stages.link,
            limit_bytes=direction.buffer.bytes or NO_LIMIT_BYTES,
            limit_packets=direction.buffer.packets,
            ce_threshold_ms=run.ce_threshold_ms if name == "down" else None,
            max_delay_ms=math.ceil(direction.delay_ms.values.max()) + 1,
            reorders=run.reorders,
            seed=int(digest(str(run.seed), name)[:8], 16),
            logs_packets=name == "down",
            captures=watch.pcap,
        )
        job.append(line)
    return job
