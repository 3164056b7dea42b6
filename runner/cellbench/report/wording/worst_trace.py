"""Names the trace on which the recommended algorithm does worst."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from cellbench.analysis.calls import FRAME_DELAY
from cellbench.analysis.intervals import Values
from cellbench.analysis.metrics_of_answer import MEAN_DELAYS, AnswerMetrics, Key
from cellbench.analysis.objectives import Traffic
from cellbench.analysis.paired import Evidence
from cellbench.analysis.ranking import TIE_PCT, Ranking
from cellbench.analysis.recommendation import Recommendation
from cellbench.analysis.tails import DOUBLED_OF, P95
from cellbench.model.user_columns import is_user_column
from cellbench.report.wording.sentences import Difference
from cellbench.report.words import title_of

# For each kind of traffic, columns of traces.csv and whether lower is better. The first counts,
# unless the algorithm is nowhere behind in it.
_COLUMNS = {
    Traffic.BULK: {"throughput_mbps": False, "queue_delay_mean_ms": True},
    Traffic.TRANSFERS: {"completion_mean_s": True},
    Traffic.VIDEO: {"video_mbps": False},
}


@dataclass(frozen=True)
class WorstTrace:
    trace: str
    rival: str  # the best algorithm there
    column: str
    lowest: bool
    sentence: str


def _worst_in(
    column: str, lowest: bool, name: str, rows: list[dict[Any, Any]]
) -> WorstTrace | None:
    values: dict[str, dict[str, Values]] = defaultdict(dict)
    for row in rows:
        values[row["trace"]][row["algorithm"]] = np.array([row.get(column, np.nan)], float)
    if not name or len(values) < 2:
        return None
    rankings = {
        trace: Ranking(Evidence({}, own, "traces", 1), lowest)
        for trace, own in values.items()
        if not np.isnan(list(own.values())).any()
    }
    gaps_pct = {trace: -each.lead_pct(name, each.leader) for trace, each in rankings.items()}
    if max(gaps_pct.values(), default=0) < TIE_PCT:
        return None
    trace = max(gaps_pct, key=gaps_pct.__getitem__)
    rival = rankings[trace].leader
    bounded = [row["algorithm"] for row in rows if row["trace"] == trace and row.get("is_bound")]
    difference = Difference(column, rankings[trace], name, rival, bounded).in_full()
    subject = "the call" if column == FRAME_DELAY else "it"
    sentence = (
        f"{title_of(name)} is furthest behind on {trace}: compared with {title_of(rival)}, "
        f"{subject} has {difference}."
    )
    return WorstTrace(trace, rival, column, lowest, sentence)


def worst_trace_by_tail(
    choice: Recommendation, metrics: AnswerMetrics, key: Key
) -> WorstTrace | None:
    """The worst trace by the completion time that the objective aims at, or else by a p95."""
    usual = FRAME_DELAY if choice.has_call else P95
    column = choice.objective.column if choice.objective.column in DOUBLED_OF else usual
    bounded = metrics.bounded_on_traces(key, column)
    rows = [
        {
            "trace": trace,
            "algorithm": name,
            column: mean,
            "is_bound": name in bounded.get(trace, ()),
        }
        for trace, each in metrics.split(key, column, "trace").items()
        if choice.recommended in each.values
        for name, mean in each.means.items()
    ]
    return _worst_in(column, True, choice.recommended, rows)


def worst_trace(
    choice: Recommendation, rows: list[dict[Any, Any]], has_whole_delays: bool
) -> WorstTrace | None:
    """The trace on which the algorithm is furthest behind, from rows of `Results.traces`.

    `has_whole_delays` says that their delays leave out no waiting, as in a wired queue.
    """
    objective = choice.objective
    if is_user_column(objective.column):
        return _worst_in(objective.column, objective.lowest, choice.recommended, rows)
    if choice.workload.is_idle:
        return None
    found = (
        _worst_in(column, lowest, choice.recommended, rows)
        for column, lowest in _COLUMNS.get(choice.traffic, {}).items()
        if has_whole_delays or column not in MEAN_DELAYS
    )
    return next(filter(None, found), None)
