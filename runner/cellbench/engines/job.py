"""Turns a Run into the parts of a Job that both engines need."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from cellbench.engines.memory import memory_mb
from cellbench.engines.qdiscs import child_qdiscs
from cellbench.guest.job import TAP, Job, PathJob, StageJob
from cellbench.link.sizes import CELLREPLAY_MTU_BYTES, PACKET_BYTES
from cellbench.link.stage import Replay, Stage, VaryingStage
from cellbench.model.arrivals import REQUEST_BYTES, draw_arrivals
from cellbench.model.run import RecordingOptions, Run
from cellbench.traces.model import OPPORTUNITY_BPS

LARGEST_ACK_BYTES = 84  # with every TCP option, as the link counts it
BARE_PACKET_BYTES = 56  # with timestamps and no data
REQUESTS_UPLINK_BPS = 1_200_000_000  # programs and arrivals send more than ACKs, and in bursts
LARGEST_BUDGET_BYTES = 2**31  # a series has 32 bits


def generated_uplink_opportunities(run: Run) -> int:
    """The opportunities in each millisecond: enough for twice the ACKs of the busiest one."""
    rate_bps = run.down.bottleneck.rate_bps
    assert rate_bps is not None
    packets = float(rate_bps.values.max()) / OPPORTUNITY_BPS + 1 + len(run.flows)
    # The cell's stages and the receiver can release many milliseconds' packets at once.
    stages = (*run.down.stages, *run.up.stages)
    packets *= 1 + sum(s.longest_delay_ms for s in stages if s.is_in_cell or s.is_at_receiver)
    least = REQUESTS_UPLINK_BPS // OPPORTUNITY_BPS if run.program or run.open_loop_flows else 0
    needed = math.ceil(2 * packets * LARGEST_ACK_BYTES / PACKET_BYTES)
    if run.open_loop_flows:  # all may be SYN-ACKs, each answered by an ACK and a request
        needed = math.ceil(packets * (2 * LARGEST_ACK_BYTES + REQUEST_BYTES) / BARE_PACKET_BYTES)
    return min(max(least, needed), LARGEST_BUDGET_BYTES // PACKET_BYTES)


def replay_of(run: Run, is_upward: bool) -> Replay:
    return Replay(
        is_upward=is_upward,
        run_seed=run.seed,
        offset_ms=run.offset_ms,
        duration_ms=run.duration_ms,
        warm_up_ms=run.warm_up_ms,
        downlink_delay_ms=run.down.delay.delay_ms,
        longest_own_delay_ms=max(flow.own_delays_ms[is_upward] for flow in run.flows),
        generated_budget_bytes=generated_uplink_opportunities(run) * PACKET_BYTES,
        interruptions=run.interruptions,
    )


def _stage_job(stage: Stage, run: Run, replay: Replay) -> StageJob:
    if not isinstance(stage, VaryingStage):
        return StageJob(stage.name, stage.options(replay))

    def series() -> Iterator[NDArray[Any]]:
        return (stage.series(replay, first_ms, count) for first_ms, count in run.chunks())

    def more_series() -> Mapping[str, Iterable[NDArray[Any]]]:
        return stage.more_series(replay, list(run.chunks()))

    return StageJob(stage.name, stage.options(replay), series, more_series)


def path_job(
    run: Run,
    is_upward: bool,
    options: RecordingOptions,
    stages: Sequence[Stage],
    has_bottleneck: bool,
) -> PathJob:
    """One direction, with these of its stages. Without its bottleneck, a tap stands there."""
    replay = replay_of(run, is_upward)
    jobs = [_stage_job(stage, run, replay) for stage in stages]
    measured = stages.index(run.direction(is_upward).bottleneck)
    if not has_bottleneck:
        jobs[measured] = TAP
    return PathJob(
        name="up" if is_upward else "down",
        stages=tuple(jobs),
        measured=measured,
        duration_ms=run.duration_ms,
        is_uplink=is_upward,
        is_smooth=run.is_smooth,
        stops_flows=True,
        logs_packets=not is_upward or run.has_upward_flows,
        captures=options.pcap,
    )


def job_of(run: Run, options: RecordingOptions, paths: tuple[PathJob, ...]) -> Job:
    limits = run.socket_limits
    return Job(
        seed=run.seed,
        memory_mb=memory_mb(run),
        algorithms=tuple(run.algorithms),
        flows=run.flows,
        arrivals={index: draw_arrivals(run, index) for index in run.open_loop_flows},
        paths=paths,
        qdiscs=tuple(child_qdiscs(run)),
        duration_ms=run.duration_ms,
        warm_up_ms=run.warm_up_ms,
        checkpoints_ms=run.checkpoints_ms,
        sample_interval_ms=options.interval_ms or 0,
        ecn=run.ecn,
        receive_buffer_bytes=limits.receive_bytes if limits else 0,
        send_buffer_bytes=limits.send_bytes if limits else 0,
        requested_buffer_bytes=limits.requested_bytes if limits else 0,
        sysctls=(*(limits.sysctls if limits else ()), *run.sysctls),
        initial_window=run.initial_window or 0,
        mtu_bytes=CELLREPLAY_MTU_BYTES if run.down.cellreplay else 0,
        sends_smoothly=run.is_smooth,
        program=run.program,
    )
