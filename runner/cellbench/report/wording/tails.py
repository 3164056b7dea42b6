"""Sentences on percentiles of completion time: what they are, and what they rest on."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from cellbench.analysis.doubling import lead_may_be_lost
from cellbench.analysis.metrics_of_answer import AnswerMetrics, Key
from cellbench.analysis.objectives import Traffic
from cellbench.analysis.open_loop_load import BACKLOG_SHARE, HEAVY_LOAD
from cellbench.analysis.paired import Evidence
from cellbench.analysis.ranking import Ranking
from cellbench.analysis.recommendation import Obstacle, Recommendation
from cellbench.analysis.tails import DOUBLED_OF, P95, P99, PERCENTILES
from cellbench.measure.percentile import LEAST_FOR_P99
from cellbench.report.scope import Scope
from cellbench.report.wording.sentences import each_with, noun_of, titles
from cellbench.report.words import counted, listed, title_of

FEW_FOR_P95 = 100  # transfers, of which 5 lie beyond it
DOMINANT = 3  # times the mean of the other recordings


class TailWords:
    """`bounded` has, for each column, the algorithms whose mean is only a lower bound."""

    def __init__(
        self,
        choice: Recommendation,
        scope: Scope,
        metrics: AnswerMetrics,
        key: Key,
        bounded: dict[str, list[str]],
    ) -> None:
        self.choice, self.scope, self.metrics, self.key = choice, scope, metrics, key
        self.bounded = bounded
        self.aim = choice.objective.column
        self.load = scope.load if choice.algorithms else None

    def _has(self, column: str) -> bool:
        return bool(self.metrics.of(self.key, column))

    def _by_recording(self) -> dict[str, Ranking]:
        """The order of the algorithms that could be chosen, where the aim is the shortest time."""
        choice = self.choice
        is_open = choice.obstacle is Obstacle.UNFINISHED_TRANSFERS
        names = (
            choice.algorithms if is_open and not choice.objective.conditions else choice.eligible
        )
        if not (self.load and self.aim in DOUBLED_OF and choice.objective.lowest and names[1:]):
            return {}
        parts = self.metrics.split(self.key, self.aim, "recording")
        whole = {name: each for name, each in parts.items() if set(names) <= each.values.keys()}
        rankings = {name: Ranking(each.of(names), lowest=True) for name, each in whole.items()}
        return rankings if len(rankings) > 1 else {}

    def _leaders(self) -> Iterator[str]:
        if not (rankings := self._by_recording()):
            return
        doubled = self.metrics.split(self.key, DOUBLED_OF[self.aim], "recording")
        leads = Counter(
            ranking.leader
            for name, ranking in rankings.items()
            if len(ranking.tied) == 1 and not lead_may_be_lost(ranking, doubled.get(name))
        )
        parts = [f"with {title_of(name)} on {count}" for name, count in leads.most_common()]
        if rest := len(rankings) - leads.total():
            parts.append(f"with no single algorithm on {rest}")
        noun = noun_of(self.aim)
        yield f"Of {len(rankings)} recordings, the {noun} is shortest {listed(parts, most=100)}."

    def _dominant_recording(self) -> Iterator[str]:
        """Names a recording so slow that it decides the mean, if the others choose otherwise."""
        if not (self.choice.recommended and (rankings := self._by_recording())):
            return
        times_s = {name: np.mean(list(each.mean.values())) for name, each in rankings.items()}
        slowest = max(times_s, key=times_s.__getitem__)
        others = [each for name, each in rankings.items() if name != slowest]
        others_s = {n: np.array([each.mean[n] for each in others]) for n in self.choice.eligible}
        without = Ranking(Evidence({}, others_s, "recordings", len(others)), lowest=True)
        is_dominant = times_s[slowest] > DOMINANT * np.mean(list(without.mean.values()))
        if is_dominant and self.choice.recommended not in without.tied:
            yield (
                f"One slow recording, {slowest}, decides this. Without it, the "
                f"{noun_of(self.aim)} is shortest with {titles(without.tied)}."
            )

    @property
    def _how_to_get_more(self) -> str:
        if not self.load:
            return " Run for longer."
        return "" if self.load.is_too_high else " Run for longer, or raise `arrivals`."

    def _few_for_p95(self) -> Iterator[str]:
        if not (self.load and self.load.fewest < FEW_FOR_P95 and self._has(P95)):
            return
        if fewest := self.load.fewest:
            yield (
                f"A run has as few as {counted(fewest, 'transfer')}, so its p95 rests on the "
                f"slowest handful.{self._how_to_get_more}"
            )
        else:
            yield f"In some runs no transfer arrived, so they have no times.{self._how_to_get_more}"

    def _no_p99(self) -> Iterator[str]:
        if self.load and self.load.fewest < LEAST_FOR_P99:
            yield (
                f"There is no p99: it needs {LEAST_FOR_P99} transfers in every run, and one has "
                f"{self.load.fewest}.{self._how_to_get_more}"
            )
        elif P99 in self.choice.objective.columns and not self._has(P99):
            yield (
                f"A p99 needs {LEAST_FOR_P99} finished transfers in every run."
                f"{self._how_to_get_more}"
            )

    def _hidden_tail(self) -> Iterator[str]:
        done = self.metrics.of(self.key, "transfers_done").get("transfers_done")
        if not self.load and done and max(done.means.values()) > 1:
            yield (
                "Back-to-back transfers hide the tail: few begin while the link is slow, so their "
                "percentiles look too good. To measure the tail, set `arrivals`."
            )

    def _limits(self, of_objective: bool) -> Iterator[str]:
        """What weakens the percentiles that the objective names, or else the others."""
        named = set(self.choice.objective.columns)
        if (P95 in named) == of_objective:
            yield from self._few_for_p95()
        if (P99 in named) == of_objective:
            yield from self._no_p99()
        is_shown = of_objective or self.choice.traffic is Traffic.TRANSFERS
        if is_shown and bool(named.intersection(PERCENTILES)) == of_objective:
            yield from self._hidden_tail()

    def objective_note(self) -> str:
        """What follows the objective's sentence."""
        has_percentile = set(self.choice.objective.columns) & set(PERCENTILES)
        is_mean = has_percentile and self.scope.repeats > 1
        return " A percentile is taken in each run, and then averaged." * bool(is_mean)

    def facts(self) -> Iterator[str]:
        if not self.load:
            return
        yield from self._leaders()
        if self.scope.repeats > 1:
            yield (
                "These percentiles are means of each run's own. completion_by_size.csv has those "
                "of all transfers pooled."
            )

    def _in_repeats(self, count: int) -> str:
        return f" in {count} of {self.scope.repeats} repeats" * (self.scope.repeats > 1)

    def caveats(self) -> Iterator[str]:
        """The cautions without which the headline would mislead."""
        if self.load and self.load.has_other_transfers:
            yield f"Completion times and counts are those of the flow {self.load.flow_name} only."
        if self.load and (heavy := self.load.heavy_repeats):
            some = self._in_repeats(heavy)
            yield (
                f"The offered load is {HEAVY_LOAD:.0%} of the capacity or more{some}, and reaches "
                f"{self.load.heaviest:,.0%}. Near or above the capacity a backlog builds up, and "
                "the times grow with the duration. To avoid that, lower `arrivals` or `size`."
            )
        elif self.load and (backlogs := self.load.backlog_repeats):
            yield (
                f"At the end, {BACKLOG_SHARE:.0%} or more of the transfers were unfinished"
                f"{self._in_repeats(backlogs)}. Unless the link was slow just then, they wait "
                "behind another limit, such as `connections`, and the times grow with the duration."
                " To avoid that, raise that limit, or lower `arrivals` or `size`."
            )
        yield from self._dominant_recording()
        yield from self._limits(of_objective=True)

    def cautions(self) -> Iterator[str]:
        """The other cautions."""
        if self.load and self.bounded:
            [unfinished] = self.metrics.of(self.key, "transfers_unfinished").values()
            yield (
                f"Unfinished transfers per flow: {each_with(unfinished.means)}. Each "
                "counts with the time that it had lasted."
            )
            for column, names in self.bounded.items():
                found = self.metrics.of(self.key, column, DOUBLED_OF[column]).values()
                at_least, doubled = (each.of(names).means for each in found)
                yield (
                    f"The {noun_of(column)} is at least {each_with(at_least, ' s')}. If each "
                    f"unfinished transfer takes as long again, it is {each_with(doubled, ' s')}."
                )
        yield from self._limits(of_objective=False)
