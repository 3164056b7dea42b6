"""Tables of means with a row for each group, setting and algorithm, beyond the summary."""

import pandas as pd

from cellbench.analysis.calls import is_call
from cellbench.analysis.columns import COMPARISON, has_several_flows
from cellbench.analysis.fairness import RUN
from cellbench.analysis.measured import Measured
from cellbench.analysis.paired import Flow

ROW = [*COMPARISON, "algorithm"]
MOST_FLOW_NAMES = 4  # beyond these, the shares are in fairness.csv only


def means_of(results: Measured, columns: list[str], flow: Flow = 0) -> pd.DataFrame:
    table = results.summary[ROW]
    for column in columns:
        means = results.means(column, flow=flow).rename(columns={"mean": column})
        if len(means):
            table = table.merge(means[[*ROW, column]], how="left")
    return table[table.drop(columns=ROW).notna().any(axis=1)]


def with_cautions(results: Measured) -> pd.DataFrame:
    """A row for each run with a caution: that of its first flow which has one."""
    runs = results.runs[results.runs["caution"] != ""].drop_duplicates(RUN)
    return runs.assign(algorithm=runs["tested"])


def rival_names(results: Measured) -> list[str]:
    """The names of flows that share a run with flows of another name."""
    if not has_several_flows(results.runs):
        return []
    shares = results.shares
    return list(shares["flow_name"][shares.duplicated(RUN, keep=False)].unique())


def harm_columns(results: Measured, names: list[str]) -> list[str]:
    """Leaves out calls: one can keep all its goodput, and still have most of its frames late."""
    calls = set(results.runs["flow_name"][is_call(results.runs)])
    return [f"harm_{name}" for name in names if name not in calls]


def fairness_means(results: Measured) -> pd.DataFrame:
    if not has_several_flows(results.runs):
        return results.summary[ROW][:0]
    names = rival_names(results)[:MOST_FLOW_NAMES]
    shares = results.shares  # of a direction, so a flow that has its own has all
    sharing = set(shares["flow_name"][shares.duplicated([*RUN, "direction"], keep=False)])
    of_flows = [f"share_{name}" for name in names if name in sharing] + harm_columns(results, names)
    return means_of(results, ["jain", "total_goodput_mbps", "utilisation", *of_flows])


def means_by_flow_name(results: Measured, kind: str, columns: list[str]) -> pd.DataFrame:
    """Returns the means for the flows of one kind, with a row for each flow name."""
    names = results.runs["flow_name"][results.runs["kind"] == kind].unique()
    parts = [means_of(results, columns, name).assign(flow_name=name) for name in names]
    if not parts:
        return pd.DataFrame()
    table = pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
    return table.reindex(columns=[*ROW, *["flow_name"] * (len(names) > 1), *columns])
