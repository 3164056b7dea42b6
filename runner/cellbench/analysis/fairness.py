"""How the flows of a run shared its bottleneck."""

import math
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cellbench.analysis.columns import COMPARISON, swept_columns, with_flow_columns

# One run can stand in two cases, so its id alone does not tell its rows apart.
RUN = [*COMPARISON, "trace", "recording", "seed", "run", "tested"]

Amount = TypeVar("Amount", float, "pd.Series[float]")


def jain(rates: ArrayLike) -> float:
    """(Σx)² ÷ (n Σx²): 1 if all are equal, 1/n if one has all, and NaN if none has any."""
    values = np.asarray(rates, float)
    squares = float(values @ values)
    return float(values.sum() ** 2 / (len(values) * squares)) if squares else math.nan


def harm(alone: Amount, beside: Amount) -> Amount:
    """The part of its goodput alone that a flow loses beside others."""
    if isinstance(alone, pd.Series):
        return (alone - beside) / alone.where(alone > 0)
    return (alone - beside) / alone if alone > 0 else math.nan


def _flows(runs: pd.DataFrame) -> pd.DataFrame:
    """The flows of the completed runs that have several."""
    flows = with_flow_columns(runs[runs["status"] == "ok"])
    flows = flows[flows.groupby(RUN)["flow"].transform("size") > 1]
    # Goodput is over a flow's own lifetime, so those of flows that take turns do not add up.
    lifetime_s = flows["stop_s"] - np.maximum(flows["start_s"], flows["warm_up_s"])
    part = lifetime_s.clip(lower=0) / (flows["duration_s"] - flows["warm_up_s"])
    return flows.assign(run_goodput_mbps=flows["goodput_mbps"] * part)


def shares(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each `flow_name` of each run with several flows.

    `goodput_mbps` is of those flows together, over the whole run, and `share` is their part of
    all that went in their direction. `harm` is NaN without solo runs.
    """
    flows = _flows(runs)
    parties = flows.groupby([*RUN, "flow_name"], sort=False)
    table = parties.agg(
        **{name: (name, "first") for name in [*swept_columns(runs), "algorithm", "direction"]},
        flows=("flow", "size"),
        goodput_mbps=("run_goodput_mbps", "sum"),
    )
    total_mbps = table.groupby([*RUN, "direction"])["goodput_mbps"].transform("sum")
    return table.assign(
        share=table["goodput_mbps"] / total_mbps.where(total_mbps > 0),
        harm=harm(parties["goodput_alone_mbps"].mean(), parties["goodput_mbps"].mean()),
    ).reset_index()


def fairness(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each run with several flows, with `share_NAME` and `harm_NAME` for each name.

    `jain` (TCP flows only), `total_goodput_mbps` and `utilisation` are of the flows that go the
    way of flow 0, since the others are in another queue.
    """
    flows = _flows(runs)
    flows = flows[flows["direction"] == flows.groupby(RUN)["direction"].transform("first")]
    tcp_mbps = flows["goodput_mbps"].where(flows["kind"] != "udp")
    each = flows.assign(tcp_mbps=tcp_mbps, squared=tcp_mbps**2).groupby(RUN, sort=False)
    table = each.agg(
        **{name: (name, "first") for name in swept_columns(runs)},
        algorithm=("algorithm", "first"),
        tcp_flows=("tcp_mbps", "count"),
    )
    capacity_mbps, count = each["capacity_mbps"].first(), table["tcp_flows"]
    table["jain"] = each["tcp_mbps"].sum() ** 2 / (count.where(count > 1) * each["squared"].sum())
    table["total_goodput_mbps"] = each["run_goodput_mbps"].sum()
    table["utilisation"] = each["throughput_mbps"].sum() / capacity_mbps.where(capacity_mbps > 0)

    parties = shares(runs).set_index(RUN)
    columns = {
        f"{figure}_{name}": rows[figure].reindex(table.index)
        for figure in ("share", "harm")
        for name, rows in parties.groupby("flow_name", sort=False)
    }
    return pd.concat([table, pd.DataFrame(columns, table.index)], axis=1).reset_index()
