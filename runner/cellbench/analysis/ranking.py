"""Ranks the algorithms by one metric, and tells which differences are more than noise."""

import math
from functools import cached_property

from cellbench.analysis.intervals import Interval, mean_interval, ratio_interval
from cellbench.analysis.paired import Evidence

TIE_PCT = 1.0  # a smaller difference counts as none, as in Drucker et al.


class Ranking:
    def __init__(self, evidence: Evidence, lowest: bool = False) -> None:
        self.evidence, self.lowest = evidence, lowest
        self.mean = evidence.means
        self.order = sorted(self.mean, key=self.mean.__getitem__, reverse=not lowest)
        self.leader = self.order[0]

    def ratio(self, name: str, other: str) -> Interval:
        return ratio_interval(self.evidence.values[name], self.evidence.values[other])

    def difference(self, name: str, other: str) -> Interval:
        return mean_interval(self.evidence.values[name] - self.evidence.values[other])

    def lead_pct(self, name: str, other: str) -> float:
        """The lead of `name` over `other`, in percent of the other's mean.

        It is negative if `name` is behind.
        """
        gap = (self.mean[name] - self.mean[other]) * (-1 if self.lowest else 1)
        if self.mean[other]:
            return 100 * gap / abs(self.mean[other])
        return math.copysign(math.inf, gap) if gap else 0

    def beats(self, name: str, other: str) -> bool:
        """Whether `name` leads by more than a tie, and any interval excludes equality."""
        if self.lead_pct(name, other) < TIE_PCT:
            return False
        _, low, high = self.ratio(name, other)
        if not math.isnan(low):
            return not low <= 1 <= high
        _, low, high = self.difference(name, other)  # a ratio needs values above 0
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
        """Whether the leader clearly beats no other algorithm."""
        return len(self.level) == len(self.order)
