"""A run's figures, one set for each flow. docs/results.md defines them."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from cellbench.engines.books import Books
from cellbench.engines.run import Run
from cellbench.engines.tally import Tally, mean_of, p95_of
from cellbench.guest.records import Fate

Figures = dict[str, float]


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


def _longest_outage_ms(run: Run) -> int:
    """The most milliseconds in a row without an opportunity."""
    longest_ms = last_ms = 0
    for first_ms, counts in run.downlink_opportunities():
        times_ms = np.append(last_ms, first_ms + np.flatnonzero(counts))
        longest_ms, last_ms = np.diff(times_ms).max(initial=longest_ms + 1) - 1, times_ms[-1]
    return int(max(longest_ms, run.duration_ms - last_ms))


def measure(run: Run, books: Books, tally: Tally) -> list[Figures]:
    def mbps(size_bytes: float) -> float:
        return size_bytes * 8 / run.duration_ms / 1000

    outage_ms = _longest_outage_ms(run)
    figures = []
    for index, counted in enumerate(books.flows):
        # Nothing is known of a program's sockets.
        flow: Mapping[str, float] = counted or defaultdict(lambda: math.nan)
        packets = {fate: int(counts[index]) for fate, counts in tally.packets.items()}
        figures.append(
            {
                "capacity_mbps": mbps(run.capacity_bytes),
                "throughput_mbps": mbps(tally.delivered_bytes[index]),
                "goodput_mbps": mbps(flow["received_bytes"]),
                "queue_delay_mean_ms": mean_of(tally.delay_histograms[index]),
                "queue_delay_p95_ms": p95_of(tally.delay_histograms[index]),
                "signal_delay_p95_ms": p95_of(tally.signal_delay_histogram),
                "queue_wait_at_end_ms": tally.wait_at_end_ms[index],
                "rtt_mean_ms": _ratio(flow["srtt_sum_us"] / 1000, flow["srtt_count"]),
                "retransmit_pct": _ratio(100 * flow["retransmitted_bytes"], flow["sent_bytes"]),
                "packets_sent": sum(packets.values()),
                "drops": packets[Fate.DROPPED] + packets[Fate.LOST],
                "queue_drops": packets[Fate.DROPPED],
                "random_drops": packets[Fate.LOST],
                "ce_marks": flow["ce_marks"],
                "receiver_limited_ms": flow["receiver_limited_ms"],
                "sender_limited_ms": flow["sender_limited_ms"],
                "longest_outage_ms": outage_ms,
                "window_s": run.duration_ms / 1000,
            }
        )
    return figures
