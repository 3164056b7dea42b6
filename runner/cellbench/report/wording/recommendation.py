"""A recommendation in plain words: what to use, at what gain and cost, and how sure that is."""

import math
from collections.abc import Iterator
from itertools import product

from cellbench.analysis.columns import OF_CALLS, OF_TRANSFERS, OF_VIDEO, UDP_KINDS
from cellbench.analysis.conditions import Check
from cellbench.analysis.metrics_of_answer import LINK_USE, MEAN_DELAYS
from cellbench.analysis.normalised import NORMALISED_OF
from cellbench.analysis.objectives import Traffic
from cellbench.analysis.paired import SEEDS, Evidence
from cellbench.analysis.ranking import TIE_PCT, Ranking
from cellbench.analysis.recommendation import LEAST_LINK_USE, Obstacle, Recommendation
from cellbench.analysis.tails import P50
from cellbench.report.scope import Scope
from cellbench.report.wording.objective import full_noun
from cellbench.report.wording.sentences import (
    Difference,
    noun_of,
    titles,
    told_apart,
    unit_of,
)
from cellbench.report.wording.workloads import misspelling, why_workload_gives_none
from cellbench.report.words import listed, title_of
from cellbench.results.columns import MEASURED

REFERENCE = "cubic"  # Linux's default, and so what most would change from
MOST_IN_HEADLINE = 3
MOST_LEFT_OUT = 6
RETRANSMITS = "retransmit_pct"
MATERIAL_RETRANSMITS_PCT = 0.5  # a difference, in percentage points of the bytes sent
_UNFINISHED = "transfers that did not finish could change the order"


class RecommendationWords:
    def __init__(
        self,
        choice: Recommendation,
        scope: Scope,
        found: dict[str, Evidence],
        compared: list[str],
        bounded: dict[str, list[str]],
    ) -> None:
        self.choice, self.scope, self.found, self.compared = choice, scope, found, compared
        self.title, self.bounded = title_of(choice.recommended), bounded

    def _advice_on_unfinished(self) -> str:
        if not (load := self.scope.load):
            return "Run for longer"
        if load.is_too_high:
            return "Lower the offered load"
        # Transfers arrive until the end, so a longer run can end in a slow stretch just as well.
        by_median = ", or judge by the median" * (P50 not in self.choice.objective.columns)
        return f"Add repeats or traces{by_median}"

    def _why_none(self) -> str:
        choice = self.choice
        if choice.obstacle is Obstacle.NO_RESULTS:
            return "there is no repeat that every algorithm completed"
        if choice.algorithms and (reason := misspelling(choice) or why_workload_gives_none(choice)):
            return reason
        if (load := self.scope.load) and not load.most:
            return "no transfer arrived. Run for longer, or raise `arrivals`"
        if choice.obstacle is Obstacle.ONE_ALGORITHM and choice.algorithms[0] in UDP_KINDS:
            return "no flow has an algorithm, so there is nothing to compare"
        if choice.obstacle is Obstacle.ONE_ALGORITHM:
            return f"only {titles(choice.algorithms)} has results, so there is nothing to compare"
        if choice.obstacle is Obstacle.UNFINISHED_TRANSFERS:
            return f"{_UNFINISHED}. {self._advice_on_unfinished()}"
        if choice.obstacle is Obstacle.CONDITIONS_UNMET:
            return "no algorithm meets the objective's conditions"
        if choice.obstacle is Obstacle.LINK_HARDLY_USED:
            if LINK_USE not in self.found or not any(self.found[LINK_USE].means.values()):
                return "no algorithm delivered anything"
            return f"the link is hardly used. No algorithm fills even {LEAST_LINK_USE:.0%} of it"
        lacking = [each for each in choice.objective.columns if each not in choice.evidence]
        column = lacking[0] if lacking else choice.objective.column
        if column == "jain" and self.scope.is_staggered:
            return "fairness was not measured in a time in which all TCP flows run"
        return f"in no repeat do all algorithms have a {noun_of(column)} that can be compared"

    def _differences(self, other: str) -> list[Difference]:
        pair, differences = (self.choice.recommended, other), []
        has_two_delays = sum(each.startswith("queue_delay") for each in self.compared) > 1
        for column in self.compared:
            if column in self.found and set(pair) <= self.found[column].values.keys():
                bounded = self.bounded.get(column, ())
                noun = "mean queuing delay" * (has_two_delays and column in MEAN_DELAYS)
                ranking = Ranking(self.found[column])
                differences.append(Difference(column, ranking, *pair, bounded, noun=noun))
        return [each for each in differences if self._is_worth_saying(each)]

    def _is_worth_saying(self, difference: Difference) -> bool:
        """A small difference in retransmissions is said only if the objective names them."""
        if difference.column != RETRANSMITS or RETRANSMITS in self.choice.objective.columns:
            return True
        means = difference.ranking.mean
        return abs(means[difference.name] - means[difference.other]) >= MATERIAL_RETRANSMITS_PCT

    def _cost(self, rival: str) -> Difference | None:
        """The retransmissions, if the objective ignores them and the choice has more of them."""
        if RETRANSMITS in self.choice.objective.columns:
            return None
        found = (each for each in self._differences(rival) if each.column == RETRANSMITS)
        return next((each for each in found if each.ranking.lead_pct(each.name, rival) > 0), None)

    def _cost_sentence(self, rival: str) -> str:
        if not (cost := self._cost(rival)):
            return ""
        whose = f" for {self._first_flow}" * self._is_of_first_flow(RETRANSMITS)
        verb = "may be" if cost.may_be_noise else "is"
        return f" The cost {verb} more retransmitted bytes{whose}: {cost.both()}."

    @property
    def _first_flow(self) -> str:
        return "the flow under test" if self.scope.flow_names > 1 else "the first flow"

    def _in_headline(self, rival: str) -> list[Difference]:
        """What the choice is about, and whatever else differs. The doubtful ones come last."""
        choice, differences = self.choice, self._differences(rival)
        if self._cost(rival):  # which has a sentence of its own
            differences = [each for each in differences if each.column != RETRANSMITS]
        has_trade_off = choice.has_call or choice.traffic is Traffic.BULK
        always = {choice.objective.column, *self.compared[: 1 + has_trade_off]}

        def is_notable(each: Difference) -> bool:
            if each.column in choice.objective.columns:
                return not each.is_slight
            # Beside other flows, the first one's own metrics are a side effect.
            return not (each.may_be_noise or self._is_of_first_flow(each.column))

        chosen = [each for each in differences if each.column in always]
        chosen += [each for each in differences if each.column not in always and is_notable(each)]
        return sorted(chosen[:MOST_IN_HEADLINE], key=lambda each: "perhaps" in each.brief())

    def _is_of_first_flow(self, column: str) -> bool:
        """Whether there are several flows, and the column is about flow 0 alone."""
        is_of_flow = column in MEASURED or column.endswith("_norm")
        is_of_kind = column in OF_TRANSFERS + OF_VIDEO + OF_CALLS
        return self.scope.flows > 1 and is_of_flow and not is_of_kind

    def _has(self, subject: str, differences: list[Difference], in_full: bool) -> str:
        """As in "it has 3% less throughput". The call and the first flow are set apart."""
        if subject == "it" and self.choice.has_call:  # which would be read as the call
            subject = self.title
        parts: dict[str, list[str]] = {"the call": [], subject: [], self._first_flow: []}
        for each in differences:
            who = self._first_flow if self._is_of_first_flow(each.column) else subject
            words = each.in_full() if in_full else each.brief()
            parts["the call" if each.column in OF_CALLS else who].append(words)
        return "; ".join(f"{who} has {listed(own, most=100)}" for who, own in parts.items() if own)

    def _rivals(self) -> list[str]:
        """Those that the recommended algorithm is set against: CUBIC, and then the runner-up."""
        choice = self.choice
        names = [name for name in (REFERENCE, choice.runner_up) if name in choice.algorithms]
        names = [name for name in dict.fromkeys(names) if name != choice.recommended]
        return names or [name for name in choice.algorithms if name != choice.recommended][:1]

    def _instruction(self) -> str:
        choice = self.choice
        words = f"use {titles(choice.tied, 'or')}"
        if choice.traffic is Traffic.COMPETING and self.scope.against:
            words += f" when competing with {titles(self.scope.against)}"
        words += "; they tie" * (len(choice.tied) > 1)
        if any(each.unit == SEEDS for each in choice.evidence.values()):
            words = f"going by one start in the trace, {words}"
        elif choice.is_one_sample:
            words = f"going by one sample, {words}"
        if len(choice.tied) == 1 and choice.has_doubts:
            words += ", though the choice is not clear"
        return f"{words[0].upper()}{words[1:]}."

    def headline(self) -> str:
        choice = self.choice
        if choice.obstacle:
            reason = self._why_none()
            return f"No recommendation: {reason}{'.' * (reason[-1] not in '.?')}"
        rival = self._rivals()[0]
        differences = self._in_headline(rival)
        has = self._has("it" if len(choice.tied) == 1 else self.title, differences, in_full=False)
        gains = f" Compared with {title_of(rival)}, {has}.{self._cost_sentence(rival)}"
        return self._instruction() + gains * bool(has)

    def reversals(self) -> Iterator[str]:
        """Says where the absolute means put two algorithms in another order than the answer's."""
        name = self.choice.recommended
        for rival, (absolute, normalised) in product(self._rivals(), NORMALISED_OF.items()):
            if not (name and normalised in self.compared and normalised in self.found):
                continue
            rankings = [Ranking(self.found[column]) for column in (absolute, normalised)]
            if all(each in ranking.mean for ranking in rankings for each in (name, rival)):
                low_pct, high_pct = sorted(each.lead_pct(name, rival) for each in rankings)
                if low_pct <= -TIE_PCT and high_pct >= TIE_PCT:
                    word = "less" if rankings[0].lead_pct(name, rival) < 0 else "more"
                    yield (
                        f"Percentages count each recording alike. By the absolute means, "
                        f"{self.title} has {word} {noun_of(absolute)} than {title_of(rival)}."
                    )

    def _doubts(self) -> Iterator[str]:
        choice, noun = self.choice, noun_of(self.choice.objective.column)
        if len(choice.tied) > 1:
            yield f"{titles(choice.tied)} are within {TIE_PCT:g}% in {noun}"
        if choice.close and (ranking := choice.ranking(choice.eligible)):
            always = ", though it is there every time" * all(
                map(ranking.always_leads, choice.close)
            )
            yield f"the lead over {titles(choice.close)} in {noun} varies too much{always}"
        # The leader can miss a condition only if another overtakes it, which is said below.
        may_fail = (
            check.condition.column
            for check in choice.may_fail
            if not (check.condition.factor and choice.may_qualify)
            or check.ranking.leader != choice.recommended
        )
        for column in dict.fromkeys(may_fail):
            yield f"{self.title} may miss the condition on {noun_of(column)}"
        conditions = choice.objective.conditions
        is_one = len(conditions) == 1
        bar = f"the condition on {noun_of(conditions[0].column)}" if is_one else "the conditions"
        narrow = [
            name
            for name in choice.may_qualify
            if all(check.is_nearly_met_by(name) for check in choice.checks())
        ]
        if narrow:
            misses = "misses" if len(narrow) == 1 else "miss"
            yield f"{titles(narrow)} {misses} {bar} by under {TIE_PCT:g}%, and could win"
        if others := [name for name in choice.may_qualify if name not in narrow]:
            them = f"{'it' if is_one else 'them'} too" if narrow else f"{bar}, and could then win"
            yield f"{titles(others, 'or')} may meet {them}"
        if choice.hangs_on_unfinished:
            yield _UNFINISHED
        if choice.has_few_transfers:
            yield "some runs have too few transfers"
        if choice.is_one_sample:
            yield "one sample gives no interval"

    def certainty(self) -> str:
        if self.choice.obstacle:
            return ""
        if not self.choice.is_clear:
            opening = "No single winner" if len(self.choice.tied) > 1 else "Not clear"
            return f"{opening}: {'; '.join(self._doubts())}."
        if all(each.is_constant for each in self.choice.evidence.values()):
            return "The choice is clear for exactly this setting, whose results do not vary."
        return "The choice is clear."

    def _shortfall(self, check: Check, name: str) -> str:
        column, ranking = check.condition.column, check.ranking
        bounded = self.bounded.get(column, ())
        if name not in ranking.mean:
            return f"{title_of(name)} has no {noun_of(column)}"
        if check.condition.factor and name != ranking.leader:
            limit = math.nan if check.condition.offset else check.condition.factor
            difference = Difference(column, ranking, name, ranking.leader, bounded, limit).in_full()
            return f"compared with {title_of(ranking.leader)}, {title_of(name)} has {difference}"
        value = told_apart(ranking.mean[name], check.limit) + unit_of(column)
        bound = "at least " * (name in bounded)
        return f"{title_of(name)} has a {full_noun(column)} of {bound}{value}"

    def _left_out(self) -> Iterator[str]:
        checks, shortfalls = self.choice.checks(), []
        for name in self.choice.algorithms:
            if missed := next((each for each in checks if not each.is_met_by(name)), None):
                shortfalls.append(self._shortfall(missed, name))
        for each in shortfalls[:MOST_LEFT_OUT]:
            yield f"Ruled out: {each}."
        if len(shortfalls) > MOST_LEFT_OUT:
            yield f"The conditions rule out {len(shortfalls) - MOST_LEFT_OUT} more."

    def sentences(self) -> Iterator[str]:
        choice = self.choice
        if choice.obstacle is Obstacle.CONDITIONS_UNMET:
            yield from self._left_out()
        if choice.obstacle:
            return
        for rival in sorted(self._rivals(), key=lambda name: name != choice.runner_up):
            who = title_of(rival) + " (the runner-up)" * (rival == choice.runner_up)
            if has := self._has(self.title, self._differences(rival), in_full=True):
                yield f"Compared with {who}, {has}."
        if len(choice.eligible) == 1 and choice.objective.conditions:
            yield f"Only {self.title} meets the conditions."
        yield from self._left_out()
