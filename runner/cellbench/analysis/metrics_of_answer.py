"""Each metric as an answer takes it, which is not always as runs.csv holds it."""

from collections.abc import Iterator, Sequence

import pandas as pd

from cellbench.analysis.columns import (
    COMPARISON,
    OF_TRANSFERS,
    OF_VIDEO,
    has_several_flows,
    run_numbers,
)
from cellbench.analysis.doubling import bounded_in
from cellbench.analysis.flows_beside import BOUND_FLAGS, OF_FLOWS_BESIDE, flows_beside
from cellbench.analysis.lower_bounds import (
    DELAYS,
    MEAN_COMPLETION,
    is_overdue,
    with_completion_bounds,
)
from cellbench.analysis.measured import Measured
from cellbench.analysis.normalised import NORMALISED
from cellbench.analysis.open_loop_load import narrowest_mbps
from cellbench.analysis.paired import Evidence, Flow, evidence
from cellbench.analysis.tails import DOUBLED_OF, P99, PERCENTILES, is_beside_open_loop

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
    total_mbps = runs.groupby([run_numbers(runs), "direction"])["throughput_mbps"].transform("sum")
    return runs.assign(
        **{LINK_USE: (total_mbps / narrowest_mbps(runs)).where(runs["status"] == "ok")}
    )


def _of_transfers(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """The flows whose transfers count. Open-loop ones are averaged only within one name."""
    runs = runs[~is_beside_open_loop(runs)]
    if column in (*MEAN_COMPLETION, COMPLETION_DOUBLED):
        runs = with_completion_bounds(runs)
        return runs.assign(completion_mean_s=runs["completion_at_least_s"])
    if column in (P99, DOUBLED_OF[P99]):
        # The runs with too few transfers for a p99 may well be the slowest.
        lacks_it = runs["transfers_done"].notna() & runs[column].isna()
        is_partial = lacks_it.groupby([runs[name] for name in COMPARISON]).transform("any")
        runs = runs.assign(**{column: runs[column].mask(is_partial)})
    if column in PERCENTILES:
        runs = runs.assign(**{column: runs[column].mask(is_overdue(runs))})
    return runs


def measured_for_answer(results: Measured, column: str) -> tuple[pd.DataFrame, Flow]:
    """Returns the table of single runs that holds the column, and the flows that count.

    Understated delays are left out, a mean queuing delay covers the wired queue too, and an
    unfinished transfer counts towards the mean with the time that it had lasted.
    """
    if column == LINK_USE:
        return _with_link_use(results.runs), 0
    if column in OF_FLOWS_BESIDE:
        return flows_beside(results.runs, column), None
    if column in (*OF_TRANSFERS, COMPLETION_DOUBLED):
        return _of_transfers(results.runs, column), None
    if column in DELAYS:
        results = results.for_verdicts
    if column in MEAN_DELAYS:
        results = _in_both_queues(results)
    flow = None if column in OF_VIDEO else 0
    return results.table_with(column, flow), flow


def evidence_for_answer(
    results: Measured, column: str, by: Sequence[str] = ()
) -> Iterator[tuple[Key, Evidence]]:
    """The evidence on a column in each comparison, split further by these columns."""
    is_derived = column in (*NORMALISED, LINK_USE, COMPLETION_DOUBLED, *OF_FLOWS_BESIDE)
    is_of_runs = is_derived or column in results.runs
    if not (is_of_runs or (has_several_flows(results.runs) and column in results.fairness)):
        return  # such as the share of a flow whose runs all failed
    table, flow = measured_for_answer(results, column)
    for each in evidence(table, column, by, flow):
        yield tuple(each.about[name] for name in COMPARISON), each


def _flagged(flags: Evidence) -> list[str]:
    return [name for name, values in flags.values.items() if values.any()]


class AnswerMetrics:
    """The evidence on any column in any comparison. Each column is gathered once."""

    def __init__(self, results: Measured) -> None:
        self._results = results
        self._gathered: dict[str, dict[Key, Evidence]] = {}
        self._split: dict[tuple[str, str], dict[Key, dict[str, Evidence]]] = {}

    def of(self, comparison: Key, *columns: str) -> dict[str, Evidence]:
        """The evidence on those of the columns that have any."""
        for column in set(columns) - self._gathered.keys():
            self._gathered[column] = dict(evidence_for_answer(self._results, column))
        found = {column: self._gathered[column].get(comparison) for column in columns}
        return {column: each for column, each in found.items() if each}

    def split(self, comparison: Key, column: str, by: str) -> dict[str, Evidence]:
        """The evidence on a column for each "trace" or "recording" of the comparison."""
        if (column, by) not in self._split:
            parts = self._split[column, by] = {}
            for key, each in evidence_for_answer(self._results, column, [by]):
                parts.setdefault(key, {})[each.about[by]] = each
        return self._split[column, by].get(comparison, {})

    def doubled(self, comparison: Key, *columns: str) -> dict[str, Evidence]:
        """The evidence on the doubled twins of those columns that have one, under their names."""
        twins = {column: DOUBLED_OF[column] for column in columns if column in DOUBLED_OF}
        found = self.of(comparison, *twins.values())
        return {column: found[twin] for column, twin in twins.items() if twin in found}

    def bounded(self, comparison: Key, *columns: str) -> dict[str, list[str]]:
        """By column, the algorithms whose mean is only a lower bound.

        This covers the times of open-loop transfers, and the delays of calls and UDP flows.
        """
        found, doubled = self.of(comparison, *columns), self.doubled(comparison, *columns)
        names = {column: bounded_in(each, doubled.get(column)) for column, each in found.items()}
        for column in found.keys() & BOUND_FLAGS.keys():
            names[column] = _flagged(*self.of(comparison, BOUND_FLAGS[column]).values())
        return {column: each for column, each in names.items() if each}

    def bounded_on_traces(self, comparison: Key, column: str) -> dict[str, list[str]]:
        """The same for one column, by trace."""
        if column in BOUND_FLAGS:
            flags = self.split(comparison, BOUND_FLAGS[column], "trace")
            return {trace: _flagged(each) for trace, each in flags.items()}
        doubled = (
            self.split(comparison, DOUBLED_OF[column], "trace") if column in DOUBLED_OF else {}
        )
        found = self.split(comparison, column, "trace") if doubled else {}
        return {trace: bounded_in(each, doubled.get(trace)) for trace, each in found.items()}
