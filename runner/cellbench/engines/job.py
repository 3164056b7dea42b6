"""What both engines put in a guest's folder: modules, flows, and the stages of our own link."""

import math
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellbench.engines.qdiscs import child_lines
from cellbench.engines.slots import PPB_PER_PCT, write_slots
from cellbench.guest.modules import LINK_MODULE, link_module
from cellbench.link.direction import MAHIMAHI_QUEUES
from cellbench.model.flow import Datagrams, Flow, Transfers, Video
from cellbench.model.run import RecordingOptions, Run
from cellbench.support.digest import digest

LARGEST_WINDOW_BYTES = 900_000_000
NO_LIMIT = 2**32 - 1
CONNECTION_BYTES = 16_000  # of the guest's memory, for both ends of one that is over


@dataclass(frozen=True)
class Stages:
    """Which stages our module provides."""

    link: bool
    delay: bool
    loss: bool


def _in_flight_bytes(run: Run, is_upward: bool) -> float:
    direction, offered_bytes = run.direction(is_upward), run.offered_bytes(is_upward)
    assert direction.rate_bps is not None
    rtt_ms = run.down.longest_delay_ms + run.up.longest_delay_ms
    rtt_ms += max(flow.own_rtt_ms for flow in run.flows)
    udp_bps = sum(flow.load.rate_bps for flow in run.flows if isinstance(flow.load, Datagrams))
    bdp_bytes = min(direction.rate_bps.values.max() / 8000 * rtt_ms, offered_bytes)
    # A window grows by at most a packet for each that is delivered.
    most_sent_bytes = 2 * offered_bytes + udp_bps / 8000 * run.duration_ms
    queue_bytes = min(direction.buffer.size_bytes or NO_LIMIT, most_sent_bytes)
    in_flight_bytes = min(bdp_bytes + queue_bytes, LARGEST_WINDOW_BYTES * len(run.flows))
    return float(in_flight_bytes + udp_bps / 8000 * rtt_ms)


def _connections(run: Run, flow: Flow) -> float:
    if not isinstance(flow.load, Transfers):
        return 1
    rtt_ms = run.down.delay_ms.values.min() + run.up.delay_ms.values.min() + flow.own_rtt_ms
    most = run.duration_ms / (2 * rtt_ms + flow.load.pause_ms + 1)
    return float(min(flow.load.count or most, most, run.capacity_bytes / flow.load.size_bytes) + 1)


def memory_mb(run: Run) -> int:
    """Four times what can be in flight, since recovery holds several windows, plus the kernel."""
    directions = run.data_ways
    packet_bytes = 4 * sum(_in_flight_bytes(run, is_upward) for is_upward in directions)
    socket_bytes = CONNECTION_BYTES * sum(_connections(run, flow) for flow in run.flows)
    base_mb = 48 if run.engine == "fast" else 160
    return base_mb + 2 * len(run.flows) + math.ceil((packet_bytes + socket_bytes) / 2**20)


def _items(**options: object) -> str:
    numbers = {key: int(each) if isinstance(each, bool) else each for key, each in options.items()}
    return " ".join(f"{key}={value}" for key, value in numbers.items() if value)


def path_line(name: str, **options: object) -> str:
    """A line of the job; kernel/link/options.h explains the options."""
    return f"{name} {name} {_items(**options)}"


def _flow_line(run: Run, flow: Flow) -> str:
    """shells/flow.h explains the items."""
    load: dict[str, object] = {}
    match flow.load:
        case Transfers(size_bytes, count, pause_ms):
            load = {"bytes": size_bytes, "transfers": count or NO_LIMIT, "pause_ms": pause_ms}
        case Video(ladder_bps, segment_ms, buffer_ms):
            ladder = ":".join(str(rate_bps * segment_ms // 8000) for rate_bps in ladder_bps)
            load = {"ladder": ladder, "segment_ms": segment_ms, "most_buffered_ms": buffer_ms}
        case Datagrams(rate_bps):
            load = {"udp_bps": rate_bps, "is_smooth": run.is_smooth}
    return "flow " + _items(
        algorithm=flow.algorithm and flow.algorithm.name,
        is_upward=flow.is_upward,
        start_ms=flow.start_ms,
        stop_ms=flow.stop_ms or run.duration_ms,
        cap_bytes_per_s=flow.cap_bps and flow.cap_bps // 8,
        **load,
    )


def _write_flow_plans(run: Run, root: Path) -> None:
    """As kernel/link/records.h reads them."""
    numbers = [len(run.flows)]
    for flow in run.flows:
        numbers += [flow.is_upward, flow.stop_ms or NO_LIMIT, *flow.own_delays_ms]
    (root / "flows.plans").write_bytes(np.array(numbers, "<u4").data)


def _our_path_line(run: Run, is_upward: bool, watch: RecordingOptions, stages: Stages) -> str:
    name, direction = "up" if is_upward else "down", run.direction(is_upward)
    queue, jitter, bursts = direction.queue, direction.jitter, direction.bursts
    has_data = not is_upward or run.has_upward_flows
    own_delay_ms = max(flow.own_delays_ms[is_upward] for flow in run.flows)
    return path_line(
        name,
        duration_ms=run.duration_ms,
        is_uplink=is_upward,
        has_slots=True,
        # Only in slots, as in mm-link, does a generated uplink hold an ACK up at all.
        has_link=stages.link and not (run.is_smooth and direction.rate_bps is None),
        is_smooth=run.is_smooth,
        burst_bytes=run.burst_bytes,
        queue=MAHIMAHI_QUEUES.index(queue.kind) if queue.kind in MAHIMAHI_QUEUES else None,
        target_ms=queue.target_ms,
        interval_ms=queue.interval_ms,
        limit_bytes=direction.buffer.bytes or NO_LIMIT,
        limit_packets=direction.buffer.packets,
        ce_threshold_us=run.ce_threshold_us if has_data else None,
        max_delay_ms=math.ceil(direction.longest_delay_ms) + own_delay_ms + 1,
        jitter_us=jitter and jitter.mean_us,
        jitter_spread_us=jitter and jitter.spread_us,
        reorders=run.reorders,
        loses_first=has_data,
        burst_end_ppb=bursts and round(100 * PPB_PER_PCT / bursts.mean_packets),
        burst_loss_ppb=bursts and round(bursts.loss_pct * PPB_PER_PCT),
        seed=int(digest(str(run.seed), name)[:8], 16),
        logs_packets=has_data,
        captures=watch.pcap,
    )


def common_job(run: Run, watch: RecordingOptions, stages: Stages, root: Path) -> list[str]:
    job = [f"duration_ms {run.duration_ms}", f"warm_up_ms {run.warm_up_ms}"]
    job += [f"sample_interval_ms {watch.interval_ms or 0}", f"ecn {int(run.ecn)}"]
    job += [f"socket_bytes {run.socket_bytes or 0}", f"initial_window {run.initial_window or 0}"]
    job.append(f"module {LINK_MODULE}")
    shutil.copy(link_module(), root)
    for algorithm in run.algorithms:
        if module := algorithm.module():
            shutil.copy(module, root)
            settings = [f"{name}={value}" for name, value in algorithm.parameters]
            job.append(" ".join(["module", algorithm.name, *settings]))
    job += [_flow_line(run, flow) for flow in run.flows]
    job += [_our_path_line(run, is_upward, watch, stages) for is_upward in (False, True)]
    _write_flow_plans(run, root)
    write_slots(run, stages.delay, stages.loss, root)
    (root / "transfers").touch()
    return [*job, *child_lines(run)]
