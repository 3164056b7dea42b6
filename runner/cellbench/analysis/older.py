"""Corrects the runs that version 0.1.0 stored, as far as their files allow.

Only the table changes, and never the folder.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from cellbench.analysis.fairness import RUN, competition
from cellbench.measure.completions import back_to_back
from cellbench.measure.transfers import Transfer
from cellbench.model.run_files import SERIES, TRANSFERS
from cellbench.support.errors import BadInput

Reader = Callable[[str, str], pd.DataFrame]  # by a run's id and a file's name


def _count_cut_off_transfers(flows: pd.DataFrame, read: Reader) -> pd.DataFrame:
    transfers, corrected = read(flows["run"].iloc[0], TRANSFERS), {}
    for row, flow in flows[flows["kind"] == "transfer"].to_dict("index").items():
        own = transfers[transfers["flow"] == flow["flow"]].itertuples(index=False)
        summed = back_to_back(
            [Transfer(*each) for each in own], None, flow["warm_up_s"], flow["stop_s"]
        )
        has_times = pd.notna(flow["completion_mean_s"])
        corrected[row] = {
            "completion_mean_s": summed.times.mean_s if has_times else np.nan,
            "completion_p95_s": summed.times.p95_s if has_times else np.nan,
            "completion_at_least_s": summed.mean_at_least_s,
            "transfer_cut_off_s": summed.cut_off_s,
            "transfers_overdue": float(summed.overdue),
        }
    return pd.DataFrame.from_dict(corrected, orient="index")


def _rates_in_competition(flows: pd.DataFrame, prefix: str, read: Reader) -> pd.DataFrame:
    """Takes the rates from the time series, if the competition begins and ends on its steps."""
    from_s, until_s, by_lifetime = competition(flows).iloc[0]
    if by_lifetime:
        return pd.DataFrame()
    series = read(flows["run"].iloc[0], SERIES)
    ends_s = np.unique(np.append(0, series["time_s"]))
    if not np.isin([from_s, until_s], ends_s).all():
        return pd.DataFrame()
    series = series[(series["time_s"] > from_s) & (series["time_s"] <= until_s)]
    lengths_s = series["time_s"] - ends_s[np.searchsorted(ends_s, series["time_s"]) - 1]
    megabits = series[["throughput_mbps", "goodput_mbps"]].mul(lengths_s, axis=0)
    rates_mbps = megabits.groupby(series["flow"]).sum(min_count=1) / (until_s - from_s)
    return pd.DataFrame(rates_mbps.loc[flows["flow"]]).set_axis(flows.index).add_prefix(prefix)


def corrected(runs: pd.DataFrame, read: Reader) -> pd.DataFrame:
    """The table of runs, with the metrics that those of version 0.1.0 lack or had wrong."""
    is_older = runs["trace_varies"].isna()
    varies = np.where(is_older, runs["group"] != "constant", runs["trace_varies"])
    runs = runs.assign(trace_varies=varies.astype(bool))
    # Traces with the same content have the same runs, whatever they are called.
    first_name = runs[is_older].groupby("run")["recording"].transform("first")
    names = first_name.groupby(runs["recording"]).first()
    runs["recording"] = runs["recording"].replace(names.to_dict())

    older = runs[is_older & (runs["status"] == "ok")]
    by_run = older.groupby(RUN)
    is_staggered = (by_run[["start_s", "stop_s"]].transform("nunique") > 1).any(axis=1)
    for _, flows in older[is_staggered].groupby(RUN):
        tcp = flows[(flows["kind"] != "udp") & (flows["direction"] == flows["direction"].iloc[0])]
        with suppress(BadInput):  # without a time series they stay empty
            runs.update(_rates_in_competition(flows, "competing_", read))
            if len(tcp):
                runs.update(_rates_in_competition(tcp, "tcp_competing_", read))
    for _, flows in older[older["kind"] == "transfer"].groupby(RUN):
        with suppress(BadInput):
            runs.update(_count_cut_off_transfers(flows, read))
    return runs
