"""The algorithms in order of each metric: `Answer.rankings` and ranking.csv."""

from cellbench.analysis.doubling import lead_may_be_lost
from cellbench.analysis.metrics_of_answer import AnswerMetrics, Key
from cellbench.analysis.normalised import NORMALISED_OF
from cellbench.analysis.ranking import Ranking
from cellbench.analysis.recommendation import Recommendation, is_too_short
from cellbench.report.scope import Scope
from cellbench.report.wording.measures import (
    COMPLETION,
    DELAY,
    FAIRNESS,
    OF_ARRIVALS,
    OF_CALL,
    THROUGHPUT,
    VIDEO,
    Measure,
)
from cellbench.report.wording.sentences import titles
from cellbench.report.words import listed


def rankings_of(
    choice: Recommendation, scope: Scope, metrics: AnswerMetrics, key: Key, is_normalised: bool
) -> dict[Measure, Ranking]:
    rankings = {}
    first = (*OF_CALL, THROUGHPUT) if choice.has_call else (THROUGHPUT, DELAY)
    of_transfers = OF_ARRIVALS if scope.load else [COMPLETION]
    for measure in (*first, FAIRNESS, *of_transfers, VIDEO):
        column = measure.column
        column = NORMALISED_OF.get(column, column) if is_normalised else column
        if found := metrics.of(key, column):
            rankings[measure] = Ranking(found[column], measure.lowest)
    # Flow 0's throughput is not ranked if it is a workload, which sends only what it needs, or one
    # of many identical flows, whose shares are random.
    if choice.traffic.is_application_limited or scope.is_one_of_many:
        rankings.pop(THROUGHPUT, None)
    for measure, ranking in list(rankings.items()):
        if lead_may_be_lost(ranking, metrics.doubled(key, measure.column).get(measure.column)):
            del rankings[measure]
    if choice.workload.is_idle:  # what sends most slowly would lead in queuing delay
        for measure in (THROUGHPUT, DELAY, FAIRNESS):
            rankings.pop(measure, None)
    if COMPLETION in rankings and is_too_short(rankings[COMPLETION], metrics, key):
        del rankings[COMPLETION]
    return rankings


def leaders_sentence(rankings: dict[Measure, Ranking]) -> str:
    """Says which algorithm leads in each metric alone, for a reader with another objective."""
    parts = []
    for measure, ranking in rankings.items():
        if not ranking.is_open:
            doubt = ", though not clearly" * (ranking.level != ranking.tied)
            verb = "has" if len(ranking.tied) == 1 else "have"
            parts.append(f"{titles(ranking.tied)} {verb} {measure.best}{doubt}")
    if level := [measure.name for measure, ranking in rankings.items() if ranking.is_open]:
        parts.append(f"there is no clear difference in {listed(level, 'or')}")
    return f"Taking each metric by itself, {'; '.join(parts)}."
