"""A run's figures, one set for each flow. docs/results.md defines them."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from cellbench.guest.abi import Fate
from cellbench.measure.conservation import Counters
from cellbench.measure.packet_statistics import PacketStatistics
from cellbench.measure.transfers import Transfer, completion_figures, finished, video_figures
from cellbench.model.flow import Datagrams, Transfers, Video
from cellbench.model.run import Run

Figures = dict[str, float]
UDP_OVERHEAD_BYTES = 32  # of a datagram, as the link counts it


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole > 0 else math.nan


def _mbps(size_bytes: float, time_ms: float) -> float:
    return _ratio(size_bytes * 8 / 1000, time_ms)


def _longest_outage_ms(run: Run, is_upward: bool) -> int:
    """The most milliseconds in a row without an opportunity."""
    longest_ms = last_ms = 0
    for first_ms, budgets in run.all_budgets(is_upward):
        times_ms = np.append(last_ms, first_ms + np.flatnonzero(budgets))
        longest_ms, last_ms = np.diff(times_ms).max(initial=longest_ms + 1) - 1, times_ms[-1]
    return int(max(longest_ms, run.duration_ms - last_ms))


def _link_figures(run: Run, tally: PacketStatistics, is_upward: bool) -> Figures:
    window_ms = run.duration_ms - run.warm_up_ms
    return {
        "capacity_mbps": _mbps(run.offered_bytes(is_upward, run.warm_up_ms), window_ms),
        "signal_delay_p95_ms": tally.signal_delay_p95_ms(is_upward),
        "longest_outage_ms": _longest_outage_ms(run, is_upward),
        "window_s": window_ms / 1000,
    }


def _packet_figures(run: Run, tally: PacketStatistics, index: int) -> Figures:
    packets = tally.fates[index].tolist()
    return {
        "throughput_mbps": _mbps(tally.measured_bytes[index], run.duration_ms - run.warm_up_ms),
        "queue_delay_mean_ms": tally.delays[index].mean_ms,
        "queue_delay_p95_ms": tally.delays[index].p95_ms,
        "queue_wait_at_end_ms": int(tally.wait_at_end_ms[index]),
        "packets_sent": sum(packets),
        "drops": packets[Fate.DROPPED] + packets[Fate.LOST],
        "queue_drops": packets[Fate.DROPPED],
        "random_drops": packets[Fate.LOST],
    }


def _counted(books: Counters, index: int) -> Mapping[str, float]:
    """What a flow's sockets counted between the warm-up and its stop. Only TCP flows have any."""
    until, before = books.stopped.get(index) or books.flows[index], books.warmed.get(index, {})
    counts = {name: count - before.get(name, 0) for name, count in until.items()}
    return counts or defaultdict(lambda: math.nan)


def _flow_figures(
    run: Run, books: Counters, tally: PacketStatistics, own: Sequence[Transfer], index: int
) -> Figures:
    flow, counted = run.flows[index], _counted(books, index)
    from_ms = max(flow.start_ms, run.warm_up_ms)
    until_ms: float = flow.stop_ms or run.duration_ms
    payload_bytes, figures = counted["received_bytes"], {}
    match flow.load:
        case Datagrams():
            headers_bytes = UDP_OVERHEAD_BYTES * tally.fates[index, Fate.DEPARTED]
            payload_bytes = tally.measured_bytes[index] - headers_bytes
        case Transfers() as load:
            figures = completion_figures(own, load, run.warm_up_ms / 1000)
            if len(finished(own)) == load.count:
                until_ms = own[-1].end_s * 1000
        case Video() as video:
            times_s = (flow.start_ms / 1000, from_ms / 1000, until_ms / 1000)
            figures = video_figures(own, video, *times_s)
    return figures | {
        "goodput_mbps": _mbps(payload_bytes, until_ms - from_ms),
        "rtt_mean_ms": _ratio(counted["srtt_sum_us"] / 1000, counted["srtt_count"]),
        "retransmit_pct": _ratio(100 * counted["retransmitted_bytes"], counted["sent_bytes"]),
        **{key: counted[key] for key in ("ce_marks", "receiver_limited_ms", "sender_limited_ms")},
    }


def measure(
    run: Run, books: Counters, tally: PacketStatistics, transfers: Sequence[Transfer] = ()
) -> list[Figures]:
    links = {way: _link_figures(run, tally, way) for way in run.data_ways}
    return [
        links[flow.is_upward]
        | _packet_figures(run, tally, index)
        | _flow_figures(run, books, tally, [own for own in transfers if own.flow == index], index)
        for index, flow in enumerate(run.flows)
    ]
