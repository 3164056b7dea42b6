"""The completion times of open-loop transfers, and how much the unfinished ones could add.

Each statistic is a lower bound, since an unfinished transfer counts with the time that it had
lasted. Its doubled twin is the same statistic if each of those takes as long again.
"""

from typing import Any

import pandas as pd

from cellbench.analysis.columns import run_numbers

ARRIVALS = "arrivals"  # the `kind` of such a flow
P50, P95, P99 = PERCENTILES = ["completion_p50_s", "completion_p95_s", "completion_p99_s"]
DOUBLED_OF = {
    "completion_mean_s": "completion_mean_doubled_s",
    "completion_at_least_s": "completion_mean_doubled_s",
    P50: "completion_p50_doubled_s",
    P95: "completion_p95_doubled_s",
    P99: "completion_p99_doubled_s",
}
# Nearly every run ends with a young transfer under way. A smaller gap to the twin is not marked.
MATERIAL_PCT = 5


def is_material(at_least_s: Any, doubled_s: Any, pct: float = MATERIAL_PCT) -> Any:
    """Whether unfinished transfers could add so much that a time must be called a lower bound."""
    return doubled_s > at_least_s * (1 + pct / 100)


def is_open_loop(runs: pd.DataFrame) -> "pd.Series[bool]":
    return runs.reindex(columns=["kind"])["kind"] == ARRIVALS


def has_no_arrivals(runs: pd.DataFrame) -> "pd.Series[bool]":
    """Whether each flow is open-loop, and no transfer arrived. Its run may have stored none."""
    return is_open_loop(runs) & (runs["transfers_done"] + runs["transfers_unfinished"] == 0)


def is_beside_open_loop(runs: pd.DataFrame) -> "pd.Series[bool]":
    """Whether each flow is in a run with open-loop transfers, and not one that the answer is about.

    Those are the open-loop flows of the first name. A mean over unlike flows would mean nothing.
    """
    names = runs["flow_name"].astype(object)
    first = names.where(is_open_loop(runs)).groupby(run_numbers(runs)).transform("first")
    return first.notna() & ~(is_open_loop(runs) & (names == first))


def is_open_loop_bound(
    runs: pd.DataFrame, column: str, pct: float = MATERIAL_PCT
) -> "pd.Series[bool]":
    """Whether each flow has open-loop transfers whose time in this column is a lower bound."""
    own = "completion_at_least_s" if column == "completion_mean_s" else column
    times_s = runs.reindex(columns=[own, DOUBLED_OF[column]]).astype(float)
    return pd.Series(is_material(times_s[own], times_s[DOUBLED_OF[column]], pct))
