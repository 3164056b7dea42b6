"""Tables of means with a row for each group, setting and algorithm, beyond the summary."""

import pandas as pd

from cellbench.analysis.columns import COMPARISON
from cellbench.analysis.paired import Flow
from cellbench.results.load import Results

ROW = [*COMPARISON, "algorithm"]
MOST_FLOW_NAMES = 4  # beyond these, the shares are in fairness.csv only


def means_of(results: Results, columns: list[str], flow: Flow = 0) -> pd.DataFrame:
    table = results.summary[ROW]
    for column in columns:
        means = results.means(column, flow=flow).rename(columns={"mean": column})
        if len(means):
            table = table.merge(means[[*ROW, column]], how="left")
    return table[table.drop(columns=ROW).notna().any(axis=1)]


def fairness_means(results: Results) -> pd.DataFrame:
    names = results.shares["flow_name"].unique()[:MOST_FLOW_NAMES]
    of_flows = [f"{figure}_{name}" for figure in ("share", "harm") for name in names]
    return means_of(results, ["jain", "total_goodput_mbps", "utilisation", *of_flows])
