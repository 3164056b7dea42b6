"""How the flows of a run shared its bottleneck."""

import math
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.typing import DataFrameGroupBy

from cellbench.analysis.columns import COMPARISON, swept_columns, with_flow_columns

# One run can belong to two cases, so its id alone does not tell its rows apart.
RUN = [*COMPARISON, "trace", "recording", "seed", "run", "tested"]

Amount = TypeVar("Amount", float, "pd.Series[float]")


def jain(rates: ArrayLike) -> float:
    """Jain's index, (Σx)² ÷ (n Σx²).

    It is 1 if all rates are equal, 1/n if one flow has everything, and NaN if all are 0.
    """
    values = np.asarray(rates, float)
    squares = float(values @ values)
    return float(values.sum() ** 2 / (len(values) * squares)) if squares else math.nan


def harm(alone: Amount, beside: Amount) -> Amount:
    """The fraction of its solo goodput that a flow loses when it competes with others."""
    if isinstance(alone, pd.Series):
        return (alone - beside) / alone.where(alone > 0)
    return (alone - beside) / alone if alone > 0 else math.nan


def _flows(runs: pd.DataFrame) -> pd.DataFrame:
    """The flows of the completed runs that have several."""
    flows = with_flow_columns(runs[runs["status"] == "ok"])
    flows = flows[flows.groupby(RUN)["flow"].transform("size") > 1]
    # Goodput is over a flow's own lifetime, so it is scaled to the whole run before it is summed.
    lifetime_s = flows["stop_s"] - np.maximum(flows["start_s"], flows["warm_up_s"])
    part = lifetime_s.clip(lower=0) / (flows["duration_s"] - flows["warm_up_s"])
    if "transfers_unfinished" in flows:  # a finished flow ended early, at an unknown time
        part = part.mask(flows["transfers_unfinished"] == 0)
    return flows.assign(run_goodput_mbps=flows["goodput_mbps"] * part)


def _total(groups: "DataFrameGroupBy[Any, Any]", column: str) -> "pd.Series[float]":
    """Sums a column in each group. The sum is NaN if any value is, since unknown is not 0."""
    return groups[column].sum().where(groups[column].count() == groups.size())


def shares(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each `flow_name` of each run with several flows.

    Rates are of those flows together, over the whole run, and `share` is their part of the
    throughput in their direction. `harm` is NaN without solo runs.
    """
    flows = _flows(runs)
    by_name = flows.groupby([*RUN, "flow_name"], sort=False)
    table = by_name.agg(
        **{name: (name, "first") for name in [*swept_columns(runs), "algorithm", "direction"]},
        flows=("flow", "size"),
        throughput_mbps=("throughput_mbps", "sum"),
    )
    total_mbps = table.groupby([*RUN, "direction"])["throughput_mbps"].transform("sum")
    return table.assign(
        goodput_mbps=_total(by_name, "run_goodput_mbps"),
        share=table["throughput_mbps"] / total_mbps.where(total_mbps > 0),
        harm=harm(_total(by_name, "goodput_alone_mbps"), _total(by_name, "goodput_mbps")),
    ).reset_index()


def fairness(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each run with several flows, with `share_NAME` and `harm_NAME` for each name.

    `jain` (TCP flows only), `total_goodput_mbps` and `utilisation` are of the flows that go the
    way of flow 0, since the others are in another queue.
    """
    flows = _flows(runs)
    flows = flows[flows["direction"] == flows.groupby(RUN)["direction"].transform("first")]
    each = flows.groupby(RUN, sort=False)
    table = each[[*swept_columns(runs), "algorithm"]].first()
    tcp = flows[flows["kind"] != "udp"].groupby(RUN)["goodput_mbps"]
    table["tcp_flows"] = tcp.size().reindex(table.index, fill_value=0)
    table["jain"] = tcp.agg(jain).reindex(table.index).where(table["tcp_flows"] > 1)
    table["total_goodput_mbps"] = _total(each, "run_goodput_mbps")
    capacity_mbps = each["capacity_mbps"].first()
    table["utilisation"] = each["throughput_mbps"].sum() / capacity_mbps.where(capacity_mbps > 0)

    by_name = shares(runs).set_index(RUN)
    columns = {
        f"{metric}_{name}": rows[metric].reindex(table.index)
        for metric in ("share", "harm")
        for name, rows in by_name.groupby("flow_name", sort=False)
    }
    return pd.concat([table, pd.DataFrame(columns, table.index)], axis=1).reset_index()
