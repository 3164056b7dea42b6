"""Who is ahead of whom in one figure, and whether that is more than noise."""

import math
from functools import cached_property

from cellbench.analysis.intervals import Interval, mean_interval, ratio_interval
from cellbench.analysis.paired import Evidence

TIE_PCT = 1.0  # a smaller difference counts as none, as in Drucker et al.


class Ranking:
    def __init__(self, evidence: Evidence, lowest: bool = False) -> None:
        self.evidence, self.lowest = evidence, lowest
        self.mean = {name: float(values.mean()) for name, values in evidence.values.items()}
        self.order = sorted(self.mean, key=self.mean.__getitem__, reverse=not lowest)
        self.leader = self.order[0]

    def ratio(self, name: str, other: str) -> Interval:
        return ratio_interval(self.evidence.values[name], self.evidence.values[other])

    def lead_pct(self, name: str, other: str) -> float:
        """In percent of the other's mean, and negative when behind."""
        gap = (self.mean[name] - self.mean[other]) * (-1 if self.lowest else 1)
        if self.mean[other]:
            return 100 * gap / abs(self.mean[other])
        return math.copysign(math.inf, gap) if gap else 0

    def beats(self, name: str, other: str) -> bool:
        """Ahead by more than a tie, and throughout the interval if there is one."""
        if self.lead_pct(name, other) < TIE_PCT:
            return False
        if self.mean[name] and self.mean[other]:
            _, low, high = self.ratio(name, other)
            return not low <= 1 <= high
        _, low, high = mean_interval(self.evidence.values[name] - self.evidence.values[other])
        return not low <= 0 <= high

    def always_leads(self, other: str) -> bool:
        """Is the leader ahead in every unit?"""
        gaps = self.evidence.values[self.leader] - self.evidence.values[other]
        return bool((gaps < 0 if self.lowest else gaps > 0).all())

    @cached_property
    def level(self) -> list[str]:
        """The leader, and those that it does not clearly beat."""
        return [name for name in self.order if not self.beats(self.leader, name)]

    @property
    def tied(self) -> list[str]:
        """The leader, and those within a tie of it."""
        return [name for name in self.order if self.lead_pct(self.leader, name) < TIE_PCT]

    @property
    def is_open(self) -> bool:
        return len(self.level) == len(self.order)


def dominated(first: Ranking, second: Ranking) -> dict[str, str]:
    """Each algorithm that another clearly beats in both, and the first that does."""
    names = [name for name in first.order if name in second.mean]
    beaten = {}
    for place, name in enumerate(names):
        ahead = (other for other in names[:place] if second.beats(other, name))
        if winner := next((other for other in ahead if first.beats(other, name)), None):
            beaten[name] = winner
    return beaten
