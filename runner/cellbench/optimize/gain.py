"""How the tuned variant stands against its base on one set of recordings."""

from dataclasses import dataclass
from enum import Enum, auto

from cellbench.analysis.columns import under_test
from cellbench.analysis.conditions import Check
from cellbench.analysis.paired import Evidence
from cellbench.analysis.ranking import TIE_PCT, Ranking
from cellbench.experiment.objective import Objective
from cellbench.optimize.judging import Judge
from cellbench.optimize.tuning_task import TUNED

THROUGHPUT, DELAY = FRONT = "throughput_mbps", "queue_delay_mean_ms"


class Gain(Enum):
    UNKNOWN = auto()  # a column of the objective lacks one of the two
    MISSES = auto()  # the tuned variant misses a condition
    QUALIFIES = auto()  # it meets the conditions, and the base does not
    AHEAD = auto()  # both meet them
    NONE = auto()


@dataclass(frozen=True)
class Standing:
    objective: Objective
    base: str
    evidence: dict[str, Evidence]  # on the objective's columns and those of the front
    bounded: dict[str, list[str]]  # by column, the algorithms whose mean is only a lower bound
    recordings: int
    repeats: int  # that were planned, of all traces together
    synthetic: int  # traces

    @classmethod
    def of(cls, judge: Judge, case: object, objective: Objective, base: str) -> "Standing":
        runs = under_test(judge.results.runs)
        runs = runs[runs["tested"] == base]
        evidence = judge.evidence(case, *objective.columns, *FRONT, "retransmit_pct")
        counts = runs["recording"].nunique(), len(runs), runs["trace"][runs["synthetic"]].nunique()
        return cls(objective, base, evidence, judge.bounded(case), *counts)

    def has(self, column: str) -> bool:
        return column in self.evidence and {TUNED, self.base} <= self.evidence[column].values.keys()

    @property
    def ranking(self) -> Ranking:
        return Ranking(self.evidence[self.objective.column], self.objective.lowest)

    @property
    def checks(self) -> list[Check]:
        return [Check(each, self.evidence[each.column]) for each in self.objective.conditions]

    def missed_by(self, name: str) -> list[Check]:
        return [check for check in self.checks if not check.is_met_by(name)]

    @property
    def lead_pct(self) -> float:
        return self.ranking.lead_pct(TUNED, self.base)

    @property
    def gain(self) -> Gain:
        if not all(map(self.has, self.objective.columns)):
            return Gain.UNKNOWN
        if self.missed_by(TUNED):
            return Gain.MISSES
        if self.missed_by(self.base):
            return Gain.QUALIFIES
        return Gain.AHEAD if self.lead_pct >= TIE_PCT else Gain.NONE

    @property
    def is_gain(self) -> bool:
        return self.gain in (Gain.QUALIFIES, Gain.AHEAD)

    @property
    def is_one_sample(self) -> bool:
        return any(each.is_one_sample for each in self.evidence.values())

    @property
    def is_bounded(self) -> bool:
        return any({TUNED, self.base} & set(names) for names in self.bounded.values())

    @property
    def in_doubt(self) -> list[Check]:
        """The conditions that the intervals allow the tuned variant to miss."""
        return [check for check in self.checks if check.is_in_doubt(TUNED)]

    @property
    def is_clearly_better(self) -> bool:
        """Whether the base is clearly behind, or clearly misses a condition."""
        is_out = any(not check.is_in_doubt(self.base) for check in self.missed_by(self.base))
        return is_out or self.ranking.beats(TUNED, self.base)

    @property
    def is_clear(self) -> bool:
        has_doubts = self.is_one_sample or self.is_bounded
        return self.is_gain and not has_doubts and not self.in_doubt and self.is_clearly_better
