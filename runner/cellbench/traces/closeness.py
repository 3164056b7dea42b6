"""How alike two groups of traces are, judged by their rates in each second."""

from collections.abc import Sequence
from typing import SupportsFloat

import numpy as np
from numpy.typing import NDArray

from cellbench.traces.model import Trace
from cellbench.traces.outages import outages
from cellbench.traces.series import autocorrelation, bin_means

LAGS_S = (1, 5)


def _seconds_mbps(trace: Trace) -> NDArray[np.float64]:
    return bin_means(trace.rate_bps, 1000).round() / 1e6


def statistics(traces: Sequence[Trace]) -> dict[str, float]:
    """Returns summary statistics of a group.

    Every trace has the same weight, however long it is.
    """
    seconds = [_seconds_mbps(trace) for trace in traces]
    found: dict[str, SupportsFloat] = {"traces": len(traces)}
    found["mean_mbps"] = np.mean([trace.mean_mbps for trace in traces])
    pooled, weights = _pooled(traces)
    for percent in (5, 50, 95):
        found[f"p{percent}_mbps"] = np.percentile(
            pooled, percent, weights=weights, method="inverted_cdf"
        )
    for lag_s in LAGS_S:
        found[f"autocorrelation_{lag_s}s"] = np.mean([autocorrelation(s, lag_s) for s in seconds])
    gaps_s = [[(end - start) / 1000 for start, end in outages(trace.rate_bps)] for trace in traces]
    durations_s = np.array([trace.duration_ms / 1000 for trace in traces])
    found["outages_per_min"] = 60 * np.mean(list(map(len, gaps_s)) / durations_s)
    found["outage_pct"] = 100 * np.mean(list(map(sum, gaps_s)) / durations_s)
    found["longest_outage_s"] = max(max(each, default=0) for each in gaps_s)
    if delays := [trace.down.delay_ms.mean for trace in traces if trace.down.delay_ms]:
        found["mean_delay_ms"] = np.mean(delays)
    if any(trace.down.loss_pct for trace in traces):
        found["mean_loss_pct"] = np.mean(
            [t.down.loss_pct.mean if t.down.loss_pct else 0 for t in traces]
        )
    return {name: float(value) for name, value in found.items()}


def distribution_distance(first: Sequence[Trace], second: Sequence[Trace]) -> float:
    """The Kolmogorov-Smirnov distance between the two distributions of rates, from 0 to 1."""
    (first_mbps, first_weights), (second_mbps, second_weights) = _pooled(first), _pooled(second)
    _, inverse = np.unique(np.r_[first_mbps, second_mbps], return_inverse=True)
    return float(np.abs(np.bincount(inverse, np.r_[first_weights, -second_weights]).cumsum()).max())


def _pooled(traces: Sequence[Trace]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Every second's rate, and weights that add up to 1."""
    seconds = [_seconds_mbps(trace) for trace in traces]
    weights = [np.full(len(each), 1 / len(each) / len(seconds)) for each in seconds]
    return np.concatenate(seconds), np.concatenate(weights)
