"""How the flows of a run shared its bottleneck."""

import math
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.typing import DataFrameGroupBy

from cellbench.analysis.columns import COMPARISON, UDP_KINDS, swept_columns, with_flow_columns

# One run can belong to two cases, so its id alone does not tell its rows apart.
RUN = [*COMPARISON, "trace", "recording", "seed", "run", "tested"]
OF_START = ["repeat", "offset_s", "trace_varies"]  # intervals need to know where runs start
SHARE_SPAN = ["competing_from_s", "competing_until_s"]
JAIN_SPAN = ["tcp_competing_from_s", "tcp_competing_until_s"]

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


def has_finished(flows: pd.DataFrame) -> "pd.Series[bool]":
    """Whether each flow ended by finishing a set number of transfers."""
    return (flows["transfers_unfinished"] == 0) & ~flows["endless"]


def _flows(runs: pd.DataFrame) -> pd.DataFrame:
    """The flows of the completed runs that have several."""
    flows = with_flow_columns(runs[runs["status"] == "ok"])
    flows = flows[flows.groupby(RUN)["flow"].transform("size") > 1]
    # Goodput is over a flow's own lifetime, so it is scaled to the whole run before it is summed.
    lifetime_s = flows["stop_s"] - np.maximum(flows["start_s"], flows["warm_up_s"])
    part = lifetime_s.clip(lower=0) / (flows["duration_s"] - flows["warm_up_s"])
    part = part.mask(has_finished(flows))  # it ended early, at an unknown time
    return flows.assign(run_goodput_mbps=flows["goodput_mbps"] * part)


def _total(groups: "DataFrameGroupBy[Any, Any]", column: str) -> "pd.Series[float]":
    """Sums a column in each group. The sum is NaN if any value is, since unknown is not 0."""
    return groups[column].sum().where(groups[column].count() == groups.size())


def competition(flows: pd.DataFrame) -> pd.DataFrame:
    """For each of these flows, the time in which all of them in its run compete.

    `by_lifetime` says that the flows' own lifetimes stand for that time: they start and stop
    together, or some ended by finishing their transfers. The times are NaN in the second case, and
    where there is no such time.
    """
    end_s = np.fmin(flows["stop_s"], flows["warm_up_s"] + flows["window_s"])  # a program ends early
    each = flows.assign(
        from_s=np.maximum(flows["start_s"], flows["warm_up_s"]),
        until_s=end_s,
        has_finished=has_finished(flows),
    ).groupby(RUN)
    from_s, until_s = each["from_s"].transform("max"), each["until_s"].transform("min")
    some_finished = each["has_finished"].transform("any")
    are_together = (each[["from_s", "stop_s"]].transform("nunique") == 1).all(axis=1)
    times = pd.DataFrame({"from_s": from_s, "until_s": until_s})
    return times.where((from_s < until_s) & ~some_finished).assign(
        by_lifetime=are_together | some_finished
    )


def _in_competition(flows: pd.DataFrame, prefix: str, *columns: str) -> pd.DataFrame:
    """The flows, with each of the columns and its time span under the prefix as well."""
    time = competition(flows)
    spans = {prefix + name: time[name] for name in ("from_s", "until_s")}
    rates = {
        prefix + name: flows[name].where(time["by_lifetime"], flows[prefix + name])
        for name in columns
    }
    return flows.assign(**spans, **rates)


def shares(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each `flow_name` of each run with several flows.

    Rates are of those flows together, over the whole run. `share`, their part of the throughput in
    their direction, and `harm` cover the time in which all flows run. `harm` needs solo runs.
    """
    rates = "throughput_mbps", "goodput_mbps", "goodput_alone_mbps"
    flows = _in_competition(_flows(runs), "competing_", *rates)
    by_name = flows.groupby([*RUN, "flow_name"], sort=False)
    table = by_name.agg(
        **{name: (name, "first") for name in [*swept_columns(runs), "algorithm", "direction"]},
        flows=("flow", "size"),
        throughput_mbps=("throughput_mbps", "sum"),
    )

    def share_by(prefix: str) -> "pd.Series[float]":
        own = table.assign(mbps=_total(by_name, f"{prefix}throughput_mbps"))
        total_mbps = own.groupby([*RUN, "direction"])["mbps"].transform("sum")
        return own["mbps"] / total_mbps.where(total_mbps > 0)

    def harm_by(prefix: str) -> "pd.Series[float]":
        alone_mbps = _total(by_name, f"{prefix}goodput_alone_mbps")
        return harm(alone_mbps, _total(by_name, f"{prefix}goodput_mbps"))

    return (
        table.assign(
            goodput_mbps=_total(by_name, "run_goodput_mbps"),
            share=share_by("competing_"),
            harm=harm_by("competing_"),
            share_lifetime=share_by(""),
            harm_lifetime=harm_by(""),
        )
        .join(by_name[[*SHARE_SPAN, *flows.columns.intersection(OF_START)]].first())
        .reset_index()
    )


def fairness(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each run with several flows, with `share_NAME` and `harm_NAME` for each name.

    `jain` (TCP flows only), `total_goodput_mbps` and `utilisation` are of the flows that go the
    way of flow 0, since the others are in another queue. `jain`, shares and harm cover the time in
    which their flows compete, and the columns that end in `_lifetime` each flow's own time.
    """
    flows = _flows(runs)
    flows = flows[flows["direction"] == flows.groupby(RUN)["direction"].transform("first")]
    each = flows.groupby(RUN, sort=False)
    table = each[[*swept_columns(runs), "algorithm"]].first()
    starts = each[list(flows.columns.intersection(OF_START))].first()
    tcp_flows = flows[~flows["kind"].isin(UDP_KINDS)]
    tcp = _in_competition(tcp_flows, "tcp_competing_", "goodput_mbps").groupby(RUN)
    table["tcp_flows"] = tcp.size().reindex(table.index, fill_value=0)

    def jain_of(column: str) -> "pd.Series[float]":
        return tcp[column].agg(jain).reindex(table.index).where(table["tcp_flows"] > 1)

    table["jain"] = jain_of("tcp_competing_goodput_mbps")
    table["total_goodput_mbps"] = _total(each, "run_goodput_mbps")
    capacity_mbps = each["capacity_mbps"].first()
    table["utilisation"] = each["throughput_mbps"].sum() / capacity_mbps.where(capacity_mbps > 0)

    by_name = shares(runs).set_index(RUN)

    def of_names(ending: str) -> pd.DataFrame:
        columns = {
            f"{metric}_{name}{ending}": rows[metric + ending].reindex(table.index)
            for metric in ("share", "harm")
            for name, rows in by_name.groupby("flow_name", sort=False)
        }
        return pd.DataFrame(columns, table.index)

    parts = [table, of_names(""), jain_of("goodput_mbps").rename("jain_lifetime")]
    parts += [of_names("_lifetime"), starts]
    parts += [by_name.groupby(RUN)[SHARE_SPAN].first().reindex(table.index)]
    table = pd.concat([*parts, tcp[JAIN_SPAN].first().reindex(table.index)], axis=1)
    # The share of a flow named a_lifetime keeps its column, beside a flow named a.
    return table.loc[:, ~table.columns.duplicated()].reset_index()
