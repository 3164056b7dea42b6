"""The metrics of a flow. Each function is a column of runs.csv, and its docstring defines it.

Opening results reads these declarations too, so nothing here may import the guest at run time.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from cellbench.declarations.column import Column, Scope

if TYPE_CHECKING:
    from cellbench.measure.observed import Observed

Metric = Callable[["Observed"], float]
METRICS: dict[Column, Metric] = {}


def metric(label: str, unit: str, scope: Scope = Scope.FLOW) -> Callable[[Metric], Metric]:
    """Declares the function as a metric, under its own name."""

    def declare(function: Metric) -> Metric:
        meaning = " ".join((function.__doc__ or "").split())
        METRICS[Column(function.__name__, scope, label, unit, meaning)] = function
        return function

    return declare


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole > 0 else math.nan


def _mbps(size_bytes: float, time_ms: float) -> float:
    return _ratio(size_bytes * 8 / 1000, time_ms)


@metric("Capacity", "Mbit/s", Scope.LINK)
def capacity_mbps(seen: Observed) -> float:
    """What the bottleneck offered, over the run."""
    return _mbps(seen.run.offered_bytes(seen.flow.is_upward, seen.run.warm_up_ms), seen.window_ms)


@metric("Throughput", "Mbit/s")
def throughput_mbps(seen: Observed) -> float:
    """What left the bottleneck, with headers and retransmissions, over the run."""
    return _mbps(seen.departed_bytes, seen.window_ms)


@metric("Goodput", "Mbit/s")
def goodput_mbps(seen: Observed) -> float:
    """Payload delivered in order, from the flow's start to its stop or its last transfer's end."""
    from_ms, until_ms = seen.lifetime_ms
    return _mbps(seen.payload_bytes, until_ms - from_ms)


@metric("Mean queuing delay", "ms")
def queue_delay_mean_ms(seen: Observed) -> float:
    """The mean time that a delivered packet spent at the bottleneck, without the base RTT."""
    return seen.delays.mean_ms


@metric("p95 queuing delay", "ms")
def queue_delay_p95_ms(seen: Observed) -> float:
    """The 95th percentile of the queuing delays: element ⌊0.95 n⌋ of the sorted values."""
    return seen.delays.p95_ms


@metric("Mean RTT", "ms")
def rtt_mean_ms(seen: Observed) -> float:
    """The sender's smoothed RTT, averaged over the milliseconds with data outstanding."""
    return _ratio(seen.sockets("srtt_sum_us") / 1000, seen.sockets("srtt_count"))


@metric("Retransmitted", "% of bytes")
def retransmit_pct(seen: Observed) -> float:
    """Retransmitted bytes, as a share of all that were sent."""
    return _ratio(100 * seen.sockets("retransmitted_bytes"), seen.sockets("sent_bytes"))


@metric("Drops", "packets")
def drops(seen: Observed) -> float:
    """The packets that the path dropped, at any stage, in the direction of the flow's data."""
    return seen.queue_drops + seen.random_drops + sum(seen.stage_drops.values())


@metric("Queue drops", "packets")
def queue_drops(seen: Observed) -> float:
    """Those of `drops` that the bottleneck's queue made."""
    return seen.queue_drops


@metric("Random drops", "packets")
def random_drops(seen: Observed) -> float:
    """Those of `drops` that random loss or an `outage` made."""
    return seen.random_drops


@metric("Packets sent", "packets")
def packets_sent(seen: Observed) -> float:
    """The packets that entered the path in the direction of the flow's data, including those
    still on it when the warm-up ended.
    """
    return seen.packets_sent


@metric("CE marks", "packets")
def ce_marks(seen: Observed) -> float:
    """Delivered packets that the receiver reported as marked by ECN."""
    return seen.sockets("ce_marks")


@metric("Signal delay p95", "ms", Scope.LINK)
def signal_delay_p95_ms(seen: Observed) -> float:
    """Mahimahi's signal delay: the time from each millisecond until the first packet that reaches
    the bottleneck from then on is delivered. It also grows in outages, and is the same for all
    flows of a direction.
    """
    return seen.packets.signal_delay_p95_ms(seen.flow.is_upward)


@metric("Queue wait at end", "ms")
def queue_wait_at_end_ms(seen: Observed) -> float:
    """The longest wait among packets still queued at the end, which the delays leave out."""
    return int(seen.packets.wait_at_end_ms[seen.index])


@metric("Delay with queued", "ms")
def queue_delay_with_queued_ms(seen: Observed) -> float:
    """The mean queuing delay if the packets still queued at the end count too, each with its wait
    so far. See [understated delays](results.md#understated-delays).
    """
    waits_ms = int(seen.packets.wait_sum_at_end_ms[seen.index])
    return seen.delays.mean_with_ms(waits_ms, seen.still_queued)


@metric("p99 queuing delay", "ms")
def queue_delay_p99_ms(seen: Observed) -> float:
    """The 99th percentile of the queuing delays. Empty with fewer than 200 delivered packets."""
    return seen.delays.p99_ms


@metric("Longest outage", "ms", Scope.LINK)
def longest_outage_ms(seen: Observed) -> float:
    """The longest time without capacity, in the whole run with its warm-up."""
    return seen.longest_outage_ms


@metric("Receiver limited", "ms")
def receiver_limited_ms(seen: Observed) -> float:
    """The time for which the receiver's socket buffer held the flow back."""
    return seen.sockets("receiver_limited_ms")


@metric("Sender limited", "ms")
def sender_limited_ms(seen: Observed) -> float:
    """The time for which the sender's socket buffer held the flow back."""
    return seen.sockets("sender_limited_ms")


@metric("Idle", "% of the time")
def idle_pct(seen: Observed) -> float:
    """For a workload, the share of the time in which its program had
    [nothing to send](answer.md#workloads) on the downlink.
    """
    if seen.index or not (pauses := seen.packets.pauses):
        return math.nan
    return _ratio(100 * pauses.total_ms(seen.window_ms, drops(seen) > 0), seen.window_ms)


@metric("Window", "s", Scope.LINK)
def window_s(seen: Observed) -> float:
    """The time that the metrics of the link cover."""
    return seen.window_ms / 1000


@metric("Throughput in competition", "Mbit/s")
def competing_throughput_mbps(seen: Observed) -> float:
    """The throughput while all flows run. Empty unless they start or stop at different times."""
    return seen.rates_mbps(seen.run.competing_ms)[0]


@metric("Goodput in competition", "Mbit/s")
def competing_goodput_mbps(seen: Observed) -> float:
    """The goodput in that same time."""
    return seen.rates_mbps(seen.run.competing_ms)[1]


@metric("Goodput in competition with TCP", "Mbit/s")
def tcp_competing_goodput_mbps(seen: Observed) -> float:
    """The goodput while all TCP flows that go the way of flow 0 run. Empty unless they start or
    stop at different times.
    """
    return seen.rates_mbps(seen.run.tcp_competing_ms)[1]


@metric("Mean completion time", "s", Scope.TRANSFERS)
def completion_mean_s(seen: Observed) -> float:
    """The mean time of a [transfer](flows.md#transfers) to its last byte, from the client's SYN,
    or from its [arrival](flows.md#arrivals). Empty if none finished, or not all of a set number.
    """
    return seen.completions.times.mean_s if seen.completions.done else math.nan


@metric("Median completion time", "s", Scope.TRANSFERS)
def completion_p50_s(seen: Observed) -> float:
    """The median of the completion times: element ⌊0.5 n⌋ of the sorted values."""
    return seen.completions.times.p50_s


@metric("p95 completion time", "s", Scope.TRANSFERS)
def completion_p95_s(seen: Observed) -> float:
    """The 95th percentile of the completion times: element ⌊0.95 n⌋ of the sorted values."""
    return seen.completions.times.p95_s


@metric("p99 completion time", "s", Scope.TRANSFERS)
def completion_p99_s(seen: Observed) -> float:
    """Their 99th percentile. Empty with fewer than 200 transfers."""
    return seen.completions.times.p99_s


@metric("Transfers done", "count", Scope.TRANSFERS)
def transfers_done(seen: Observed) -> float:
    """The transfers that began, or arrived, after the warm-up and finished."""
    return seen.completions.done


@metric("Unfinished", "count", Scope.TRANSFERS)
def transfers_unfinished(seen: Observed) -> float:
    """The transfers that were cut off, or that were due and never began."""
    return seen.completions.unfinished


@metric("Mean completion time, at least", "s", Scope.TRANSFERS)
def completion_at_least_s(seen: Observed) -> float:
    """`completion_mean_s`, and where that is empty, a lower bound on the mean of those begun."""
    return seen.completions.mean_at_least_s


@metric("Cut off after", "s", Scope.TRANSFERS)
def transfer_cut_off_s(seen: Observed) -> float:
    """The longest that a transfer had lasted when the flow's stop cut it off, or 0."""
    return seen.completions.cut_off_s


@metric("Overdue", "count", Scope.TRANSFERS)
def transfers_overdue(seen: Observed) -> float:
    """The cut-off transfers that had lasted over twice as long as any that finished."""
    return seen.completions.overdue


@metric("Offered load", "Mbit/s", Scope.TRANSFERS)
def offered_mbps(seen: Observed) -> float:
    """With `arrivals`, the payload that arrived to be sent, over the flow's lifetime."""
    from_ms, until_ms = seen.lifetime_ms
    return _mbps(seen.offered_bytes, until_ms - from_ms)


@metric("Mean completion time if doubled", "s", Scope.TRANSFERS)
def completion_mean_doubled_s(seen: Observed) -> float:
    """With `arrivals`, the mean if each unfinished transfer takes as long again."""
    return seen.completions.doubled.mean_s


@metric("Median completion time if doubled", "s", Scope.TRANSFERS)
def completion_p50_doubled_s(seen: Observed) -> float:
    """The median on that same assumption."""
    return seen.completions.doubled.p50_s


@metric("p95 completion time if doubled", "s", Scope.TRANSFERS)
def completion_p95_doubled_s(seen: Observed) -> float:
    """The 95th percentile on that same assumption."""
    return seen.completions.doubled.p95_s


@metric("p99 completion time if doubled", "s", Scope.TRANSFERS)
def completion_p99_doubled_s(seen: Observed) -> float:
    """The 99th percentile on that same assumption."""
    return seen.completions.doubled.p99_s


@metric("Video quality", "mean rung", Scope.VIDEO)
def video_quality(seen: Observed) -> float:
    """The mean rung of the ladder, counted from 0, over the segments fetched."""
    return seen.playback.quality


@metric("Video bitrate", "Mbit/s", Scope.VIDEO)
def video_mbps(seen: Observed) -> float:
    """The mean rate of the segments fetched."""
    return seen.playback.mbps


@metric("Switches", "count", Scope.VIDEO)
def video_switches(seen: Observed) -> float:
    """How often the rung changed."""
    return seen.playback.switches


@metric("Stalls", "count", Scope.VIDEO)
def video_stalls(seen: Observed) -> float:
    """How often the player ran dry after its first segment."""
    return seen.playback.stalls


@metric("Time stalled", "s", Scope.VIDEO)
def video_stall_s(seen: Observed) -> float:
    """The length of all those stalls."""
    return seen.playback.stall_s


@metric("Start-up", "s", Scope.VIDEO)
def video_startup_s(seen: Observed) -> float:
    """The wait for the first segment."""
    return seen.playback.startup_s


@metric("p95 frame delay", "ms", Scope.CALL)
def frame_delay_p95_ms(seen: Observed) -> float:
    """The 95th percentile of the time from the making of a [call's](flows.md#calls) frame until its
    last byte arrives, with the base delay. Lost frames have none.
    """
    return seen.frames.p95_ms


@metric("Mean frame delay", "ms", Scope.CALL)
def frame_delay_mean_ms(seen: Observed) -> float:
    """The mean of those times."""
    return seen.frames.mean_ms


@metric("Late or lost frames", "% of frames", Scope.CALL)
def frames_late_pct(seen: Observed) -> float:
    """The frames that were not whole at the receiver within 400 ms, whether late or lost."""
    return seen.frames.late_pct


@metric("Lost frames", "% of frames", Scope.CALL)
def frames_lost_pct(seen: Observed) -> float:
    """The part of `frames_late_pct` of which the path dropped a packet."""
    return seen.frames.lost_pct


@metric("Stuck frames", "% of frames", Scope.CALL)
def frames_stuck_pct(seen: Observed) -> float:
    """The part of `frames_late_pct` that was still on its way at the end. In the delays, such a
    frame counts with its wait so far.
    """
    return seen.frames.stuck_pct


@metric("Frames", "count", Scope.CALL)
def frames_counted(seen: Observed) -> float:
    """The frames that these metrics cover: those made after the warm-up, and over 400 ms before the
    end of the run.
    """
    return seen.frames.count


@metric("Call set-up", "ms", Scope.CALL)
def call_setup_ms(seen: Observed) -> float:
    """On the `mahimahi` engine, the time from the call's start until the client's greeting reached
    the server. Frames of that time are neither sent nor counted. It is 0 on the `fast` engine.
    """
    return seen.frames.setup_ms
