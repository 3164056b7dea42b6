"""What an answer says of a call, or of a UDP flow, beside the flow under test."""

from collections.abc import Iterator
from dataclasses import dataclass

from cellbench.analysis.calls import FRAME_DELAY, OF_CALL_ALONE
from cellbench.analysis.columns import OF_CALLS
from cellbench.analysis.flows_beside import UDP_DELAY
from cellbench.analysis.normalised import NORMALISED_OF
from cellbench.analysis.objectives import COSTS_OF_CALL
from cellbench.analysis.paired import Evidence
from cellbench.analysis.ranking import Ranking
from cellbench.analysis.recommendation import Recommendation
from cellbench.report.scope import Scope
from cellbench.report.wording.sentences import Difference, titles
from cellbench.report.words import listed, number, title_of

LEAST_PART_OF_BEST = 0.75  # in the cost; with less, the winner starves its own traffic


@dataclass(frozen=True)
class CallWords:
    choice: Recommendation
    scope: Scope
    found: dict[str, Evidence]
    bounded: dict[str, list[str]]  # by column, the algorithms whose mean is only a lower bound

    def facts(self) -> Iterator[str]:
        if set(OF_CALL_ALONE) <= self.found.keys():
            # Every algorithm has the same solo runs.
            alone = [Ranking(self.found[column]) for column in OF_CALL_ALONE]
            delay_ms, late_pct = (number(each.mean[each.leader]) for each in alone)
            yield (
                f"Alone, the call has a p95 frame delay of {delay_ms} ms, and {late_pct}% of its "
                "frames are late or lost."
            )
        if self.scope.calls > 1:
            yield f"The call's metrics are the means of {self.scope.calls} calls."

    def _starving(self) -> Iterator[str]:
        (column, lowest), name = COSTS_OF_CALL[self.choice.traffic], self.choice.recommended
        if NORMALISED_OF.get(column) in self.found:
            column = NORMALISED_OF[column]
        if column not in self.found or name not in self.found[column].values:
            return
        ranking = Ranking(self.found[column], lowest)
        low, high = sorted((ranking.mean[name], ranking.mean[ranking.leader]))
        if low < LEAST_PART_OF_BEST * high:
            gap = Difference(column, ranking, name, ranking.leader, self.bounded.get(column, ()))
            spares = "may spare" if gap.may_be_noise else "spares"
            yield (
                f"{title_of(name)} {spares} the call at the expense of its own traffic: compared "
                f"with {title_of(ranking.leader)}, it has {gap.in_full()}."
            )

    def _udp_delay(self) -> str:
        bounded = self.bounded.get(UDP_DELAY, ())
        each = [
            f"{'at least ' * (name in bounded)}{number(delay_ms)} ms with {title_of(name)}"
            for name, delay_ms in self.found[UDP_DELAY].means.items()
        ]
        return (
            f"The UDP traffic beside the flow under test has a p95 queuing delay of {listed(each)}."
            " No other delay here is that of this traffic."
        )

    def caveats(self) -> Iterator[str]:
        """The cautions without which the headline would mislead."""
        if self.choice.objective.column in OF_CALLS:
            yield from self._starving()
        if stuck := self.bounded.get(FRAME_DELAY):
            yield (
                f"With {titles(stuck)}, the frame delay is a lower bound: frames that were still "
                "on their way at the end count with their wait so far."
            )
        if UDP_DELAY in self.found:
            yield self._udp_delay()
