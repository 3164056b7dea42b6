"""Functions of a run's time series, whose rows each cover the interval that ends at `time_s`."""

import math

import numpy as np
import pandas as pd

from cellbench.analysis.columns import with_flow_columns
from cellbench.analysis.intervals import Values

RATES = ("capacity_mbps", "throughput_mbps", "goodput_mbps")
COUNTS = ["retransmissions", "receiver_limited_ms", "drops", "timeouts"]


def _starts_s(series: pd.DataFrame, ends_s: Values) -> "pd.Series[float]":
    """Returns the start of each row's interval.

    The first is taken to be as long as the second, since the series may have been cut.
    """
    first_s = max(0, 2 * ends_s[0] - ends_s[1]) if len(ends_s) > 1 else 0
    at = np.searchsorted(ends_s, series["time_s"])
    return pd.Series(np.where(at, ends_s[at - 1], first_s), series.index)


def without_warm_up(series: pd.DataFrame, warm_up_s: float) -> pd.DataFrame:
    """The intervals that lie wholly after the warm-up."""
    return series[_starts_s(series, np.unique(series["time_s"])).round(6) >= warm_up_s]


def coarsen(series: pd.DataFrame, most_points: int) -> pd.DataFrame:
    """Joins neighbouring intervals until no flow has more than `most_points`.

    Rates are averaged over time and queuing delay over the bytes delivered, and counts are summed.
    The sender's state is that at the end of the joined interval.
    """
    ends_s = np.unique(series["time_s"])
    if len(ends_s) <= most_points:
        return series
    return join_intervals(series, ends_s, math.ceil(len(ends_s) / most_points))


def join_intervals(series: pd.DataFrame, ends_s: Values, size: int) -> pd.DataFrame:
    """Joins each `size` intervals of a series that has these ends, or of a part of it."""
    step = np.searchsorted(ends_s, series["time_s"]) // size
    _, bins = np.unique(series["flow"].to_numpy() * len(ends_s) + step, return_inverse=True)
    lasts = np.zeros(bins.max() + 1, int)
    np.maximum.at(lasts, bins, np.arange(len(bins)))

    def mean(values: "pd.Series[float]", weights: "pd.Series[float]") -> Values:
        with np.errstate(invalid="ignore"):
            return np.bincount(bins, values * weights) / np.bincount(bins, weights)

    lengths_s = series["time_s"] - _starts_s(series, ends_s)
    joined = series.take(lasts.tolist()).reset_index(drop=True)
    for name in RATES:
        joined[name] = mean(series[name], lengths_s)
    megabits = lengths_s * series["throughput_mbps"]
    joined["queue_delay_ms"] = mean(series["queue_delay_ms"].fillna(0), megabits)
    for name in series.columns.intersection(COUNTS):
        joined[name] = np.bincount(bins, series[name])
    return joined


def shares_over_time(series: pd.DataFrame, flows: pd.DataFrame) -> pd.DataFrame:
    """Each `flow_name`'s throughput and `share` in each interval, in flow 0's direction.

    `flows` holds the run's rows of Results.runs.
    """
    flows = with_flow_columns(flows).drop_duplicates("flow")
    flows = flows[flows["direction"] == flows["direction"].iloc[0]]
    named = flows[["flow", "flow_name", "algorithm"]].merge(series, on="flow")
    by_name = named.groupby(["flow_name", "algorithm", "time_s"], sort=False, dropna=False)
    table: pd.DataFrame = by_name[["throughput_mbps"]].sum().reset_index()
    total_mbps = table.groupby("time_s")["throughput_mbps"].transform("sum")
    table["share"] = table["throughput_mbps"] / total_mbps.where(total_mbps > 0)
    return table
