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
    """The mean time of a [transfer](flows.md#transfers), from the client's SYN to the last byte.
    Empty if none finished, or not all of a set number.
    """
    return seen.completions.mean_s


@metric("p95 completion time", "s", Scope.TRANSFERS)
def completion_p95_s(seen: Observed) -> float:
    """The 95th percentile of the completion times: element ⌊0.95 n⌋ of the sorted values."""
    return seen.completions.p95_s


@metric("Transfers done", "count", Scope.TRANSFERS)
def transfers_done(seen: Observed) -> float:
    """The transfers that began after the warm-up and finished."""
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
    """How long the transfer that the flow's stop cut off had lasted, or 0."""
    return seen.completions.cut_off_s


@metric("Overdue", "count", Scope.TRANSFERS)
def transfers_overdue(seen: Observed) -> float:
    """1 if that transfer had lasted over twice as long as any that finished, and otherwise 0."""
    return int(seen.completions.is_overdue)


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
