"""Each metric as an answer takes it, which is not always as runs.csv holds it."""

from collections.abc import Iterator, Sequence

import pandas as pd

from cellbench.analysis.columns import COMPARISON, OF_TRANSFERS, OF_VIDEO
from cellbench.analysis.lower_bounds import (
    COMPLETION_TIMES,
    DELAYS,
    MEAN_COMPLETION,
    with_completion_bounds,
)
from cellbench.analysis.measured import Measured
from cellbench.analysis.normalised import NORMALISED
from cellbench.analysis.paired import Evidence, Flow, evidence

Key = tuple[str, ...]  # a case, a setting and a group
WIRED_DELAY = "wired_queue_delay_mean_ms"
MEAN_DELAYS = ("queue_delay_mean_ms", "queue_delay_mean_norm")
LINK_USE = "link_use"  # all flows' throughput ÷ the rate of the narrowest bottleneck
COMPLETION_DOUBLED = "completion_doubled_s"


def _in_both_queues(results: Measured) -> Measured:
    """Adds the wired queuing delay to the cell's, which alone would flatter what fills the wire."""
    runs = results.runs
    if runs[WIRED_DELAY].isna().all():
        return results
    both_ms = runs["queue_delay_mean_ms"] + runs[WIRED_DELAY].fillna(0)
    return results.with_runs(runs.assign(queue_delay_mean_ms=both_ms))


def _with_link_use(runs: pd.DataFrame) -> pd.DataFrame:
    run_number = (runs["flow"] == 0).cumsum()
    total_mbps = runs.groupby([run_number, "direction"])["throughput_mbps"].transform("sum")
    narrowest_mbps = runs[["capacity_mbps", "wired_mbps", "policer_mbps"]].min(axis=1)
    return runs.assign(**{LINK_USE: (total_mbps / narrowest_mbps).where(runs["status"] == "ok")})


def measured_for_answer(results: Measured, column: str) -> tuple[pd.DataFrame, Flow]:
    """Returns the table of single runs that holds the column, and the flows that count.

    Understated delays are left out, a mean queuing delay covers the wired queue too, and an
    unfinished transfer counts towards the mean with the time that it had lasted.
    """
    if column == LINK_USE:
        return _with_link_use(results.runs), 0
    if column in (*MEAN_COMPLETION, COMPLETION_DOUBLED):
        runs = with_completion_bounds(results.runs)
        return runs.assign(completion_mean_s=runs["completion_at_least_s"]), None
    if column in DELAYS or column in COMPLETION_TIMES:
        results = results.for_verdicts
    if column in MEAN_DELAYS:
        results = _in_both_queues(results)
    flow = None if column in OF_TRANSFERS + OF_VIDEO else 0
    return results.table_with(column, flow), flow


def evidence_for_answer(
    results: Measured, column: str, by: Sequence[str] = ()
) -> Iterator[tuple[Key, Evidence]]:
    """The evidence on a column in each comparison, split further by these columns."""
    is_derived = column in (*NORMALISED, LINK_USE, COMPLETION_DOUBLED)
    if not (is_derived or column in results.runs or column in results.fairness):
        return  # such as the share of a flow whose runs all failed
    table, flow = measured_for_answer(results, column)
    for each in evidence(table, column, by, flow):
        yield tuple(each.about[name] for name in COMPARISON), each


class AnswerMetrics:
    """The evidence on any column in any comparison. Each column is gathered once."""

    def __init__(self, results: Measured) -> None:
        self._results = results
        self._gathered: dict[str, dict[Key, Evidence]] = {}

    def of(self, comparison: Key, *columns: str) -> dict[str, Evidence]:
        """The evidence on those of the columns that have any."""
        for column in set(columns) - self._gathered.keys():
            self._gathered[column] = dict(evidence_for_answer(self._results, column))
        found = {column: self._gathered[column].get(comparison) for column in columns}
        return {column: each for column, each in found.items() if each}
