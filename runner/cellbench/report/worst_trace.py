"""Names the trace on which the recommended algorithm does worst."""

from dataclasses import dataclass

import pandas as pd

from cellbench.analysis.objectives import Traffic
from cellbench.analysis.paired import Evidence
from cellbench.analysis.ranking import Ranking
from cellbench.analysis.recommendation import Recommendation
from cellbench.report.sentences import Difference
from cellbench.report.words import title_of

LEAST_GAP = 0.05  # a trace on which it is closer to the best than this is not worth naming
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


def worst_trace(choice: Recommendation, traces: pd.DataFrame) -> WorstTrace | None:
    """The one of a comparison's `traces` on which the algorithm is well behind, if any."""
    name, (column, lowest) = choice.recommended, _COLUMNS.get(choice.traffic, ("", False))
    if not name or column not in traces or traces["trace"].nunique() < 2:
        return None
    means = traces.pivot(index="trace", columns="algorithm", values=column).dropna()
    ratios = means.min(axis=1) / means[name] if lowest else means[name] / means.max(axis=1)
    if not ratios.min() < 1 - LEAST_GAP:
        return None
    worst = means.loc[[ratios.idxmin()]]
    values = {str(each): worst[each].to_numpy() for each in worst}
    ranking = Ranking(Evidence({}, values, "traces", 1), lowest)
    difference = Difference(column, ranking, name, ranking.leader).in_full()
    sentence = (
        f"{title_of(name)} is furthest behind on {worst.index[0]}: against "
        f"{title_of(ranking.leader)}, it has {difference}."
    )
    return WorstTrace(str(worst.index[0]), ranking.leader, column, lowest, sentence)
