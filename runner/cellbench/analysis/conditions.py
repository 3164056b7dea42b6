"""Which algorithms meet a condition of an objective, and which could go either way."""

import math

from cellbench.analysis.intervals import Interval, mean_interval, ratio_interval
from cellbench.analysis.paired import Evidence
from cellbench.analysis.ranking import TIE_PCT, Ranking
from cellbench.experiment.objective import Condition


class Check:
    """One condition, held against the evidence on its column."""

    def __init__(self, condition: Condition, evidence: Evidence) -> None:
        self.condition, self._values = condition, evidence.values
        self.ranking = Ranking(evidence, condition.lowest)
        self.limit = condition.limit(self.ranking.mean[self.ranking.leader])

    def is_met_by(self, name: str) -> bool:
        mean = self.ranking.mean
        return name in mean and self.condition.allows(mean[name], self.limit)

    def is_nearly_met_by(self, name: str) -> bool:
        """Whether the algorithm meets the condition, or misses its limit by less than a tie."""
        gap = abs(self.ranking.mean.get(name, math.inf) - self.limit)
        return self.is_met_by(name) or gap < abs(self.limit) * TIE_PCT / 100

    def _against(self, name: str, other: str) -> tuple[Interval, float]:
        """How `name` stands if `other` is the best: an interval, and the limit in its terms."""
        condition, own, theirs = self.condition, self._values[name], self._values[other]
        if not condition.offset and not math.isnan((ratio := ratio_interval(own, theirs)).low):
            return ratio, condition.factor
        return mean_interval(own - condition.factor * theirs), condition.offset

    def is_in_doubt(self, name: str) -> bool:
        """Whether the intervals leave open if the algorithm meets the condition."""
        if name not in self._values:
            return True
        if self.condition.factor:
            bounds = [self._against(name, other) for other in self._values if other != name]
        else:
            bounds = [(mean_interval(self._values[name]), self.limit)]
        outcomes = [
            {self.condition.allows(end, limit) for end in interval if not math.isnan(end)}
            for interval, limit in bounds
        ]
        return {False} not in outcomes and {True, False} in outcomes
