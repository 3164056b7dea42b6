"""Names the trace on which the recommended algorithm does worst."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from cellbench.analysis.intervals import Values
from cellbench.analysis.objectives import Traffic
from cellbench.analysis.paired import Evidence
from cellbench.analysis.ranking import Ranking
from cellbench.analysis.recommendation import Recommendation
from cellbench.report.sentences import Difference
from cellbench.report.words import title_of

LEAST_GAP_PCT = 5  # a trace on which it is closer to the best than this is not worth naming
# For each kind of traffic, a column of traces.csv, and whether lower is better
_COLUMNS = {
    Traffic.BULK: ("throughput_mbps", False),
    Traffic.TRANSFERS: ("completion_mean_s", True),
    Traffic.VIDEO: ("video_mbps", False),
}


@dataclass(frozen=True)
class WorstTrace:
    trace: str
    rival: str  # the best algorithm there
    column: str
    lowest: bool
    sentence: str


def worst_trace(choice: Recommendation, rows: list[dict[Any, Any]]) -> WorstTrace | None:
    """The trace on which the algorithm is well behind, if any, from rows of `Results.traces`."""
    name, (column, lowest) = choice.recommended, _COLUMNS.get(choice.traffic, ("", False))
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
    if max(gaps_pct.values(), default=0) <= LEAST_GAP_PCT:
        return None
    trace = max(gaps_pct, key=gaps_pct.__getitem__)
    rival = rankings[trace].leader
    difference = Difference(column, rankings[trace], name, rival).in_full()
    sentence = (
        f"{title_of(name)} is furthest behind on {trace}: compared with {title_of(rival)}, it has "
        f"{difference}."
    )
    return WorstTrace(trace, rival, column, lowest, sentence)
