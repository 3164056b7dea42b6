"""Sums up the downlink's packets, by Mahimahi's definitions. Both engines feed it."""

import math

import numpy as np
from numpy.typing import NDArray

from cellbench.engines.run import Run
from cellbench.guest.records import Fate, Records

Counts = NDArray[np.int64]


def _add(total: Counts, more: Counts) -> Counts:
    if len(more) > len(total):
        total, more = more, total
    total[: len(more)] += more
    return total


def mean_of(histogram: Counts) -> float:
    """NaN when it is empty: no delivery is not the same as no delay."""
    count = histogram.sum()
    return float(histogram @ np.arange(len(histogram)) / count) if count else math.nan


def p95_of(histogram: Counts) -> float:
    """Element floor(0.95 n) of the sorted values, without interpolation."""
    count = int(histogram.sum())
    position = int(0.95 * count)
    return float(np.searchsorted(histogram.cumsum(), position, side="right")) if count else math.nan


class Tally:
    """Takes packets in chunks; departures must come in order."""

    def __init__(self, run: Run, interval_ms: int | None = None) -> None:
        flows = len(run.flows)
        self.interval_ms = interval_ms or run.duration_ms
        self._shape = (flows, math.ceil(run.duration_ms / self.interval_ms))
        self.packets = {fate: np.zeros(flows, np.int64) for fate in Fate}
        self.delay_histograms = [np.zeros(0, np.int64) for _ in range(flows)]
        self.wait_at_end_ms = [0] * flows
        # By flow and interval
        self.accepted_bytes, self.departed_bytes = np.zeros(self._shape), np.zeros(self._shape)
        self.departed_packets, self.delay_sum_ms = np.zeros(self._shape), np.zeros(self._shape)
        self._signal_steps = np.zeros(0, np.int64)
        self._last_arrival_ms: int | None = None

    @property
    def delivered_bytes(self) -> list[int]:
        return [int(total) for total in self.departed_bytes.sum(axis=1)]

    @property
    def signal_delay_histogram(self) -> Counts:
        return self._signal_steps.cumsum()

    def add(self, packets: Records) -> None:
        by_fate = {fate: packets[packets["fate"] == fate] for fate in Fate}
        for fate, some in by_fate.items():
            self.packets[fate] += np.bincount(some["flow"], minlength=self._shape[0])
        departed, queued = by_fate[Fate.DEPARTED], by_fate[Fate.QUEUED]
        delays_ms = departed["end_ms"].astype(np.int64) - departed["arrival_ms"]
        for flow, histogram in enumerate(self.delay_histograms):
            own_delays_ms = delays_ms[departed["flow"] == flow]
            self.delay_histograms[flow] = _add(histogram, np.bincount(own_delays_ms))
            waits_ms = (queued["end_ms"] - queued["arrival_ms"])[queued["flow"] == flow]
            self.wait_at_end_ms[flow] = int(waits_ms.max(initial=self.wait_at_end_ms[flow]))

        for accepted in (departed, queued):
            self.accepted_bytes += self._by_interval(accepted, "arrival_ms", accepted["size"])
        self.departed_bytes += self._by_interval(departed, "end_ms", departed["size"])
        self.departed_packets += self._by_interval(departed, "end_ms", None)
        self.delay_sum_ms += self._by_interval(departed, "end_ms", delays_ms)
        if len(departed):
            self._add_signal_delays(departed["arrival_ms"].astype(np.int64), delays_ms)

    def _by_interval(self, packets: Records, time: str, weights: Counts | None) -> Counts:
        """An interval includes its end."""
        interval = (np.maximum(packets[time], 1) - 1) // self.interval_ms
        cell = packets["flow"].astype(np.int64) * self._shape[1] + interval
        return np.bincount(cell, weights, math.prod(self._shape)).reshape(self._shape)

    def _add_signal_delays(self, arrivals_ms: Counts, delays_ms: Counts) -> None:
        """News made in any millisecond crosses with the next packet that arrives and departs.

        So the first packet after a gap of g ms stands for the delays d to d + g - 1.
        """
        before_ms = arrivals_ms[0] - 1 if self._last_arrival_ms is None else self._last_arrival_ms
        gaps_ms = np.diff(arrivals_ms, prepend=before_ms)
        self._signal_steps = _add(self._signal_steps, np.bincount(delays_ms))
        self._signal_steps = _add(self._signal_steps, -np.bincount(delays_ms + gaps_ms))
        self._last_arrival_ms = int(arrivals_ms[-1])
