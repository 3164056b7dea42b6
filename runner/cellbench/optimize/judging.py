"""Holds one algorithm's runs in a batch against an objective, as an answer would."""

import math

from cellbench.analysis.columns import under_test
from cellbench.analysis.conditions import Check
from cellbench.analysis.lower_bounds import OF_COMPLETION, is_cut_short
from cellbench.analysis.measured import Measured
from cellbench.analysis.metrics_of_answer import AnswerMetrics, Key
from cellbench.analysis.paired import Evidence
from cellbench.experiment.objective import Objective
from cellbench.optimize.scores import Score

_LEAST_MISS = 1e-9  # of a value that is just at a bound which excludes it


def _comparison_of(case: object) -> Key:
    """The key of a case's one comparison in pooled results."""
    return str(case), "", ""


def _miss_of(check: Check, name: str) -> float:
    """How far the algorithm's mean is from meeting a condition, as a share of its bound."""
    if check.is_met_by(name):
        return 0
    return max(abs(check.ranking.mean[name] - check.limit) / (abs(check.limit) or 1), _LEAST_MISS)


class Judge:
    """The evidence in pooled results, by case."""

    def __init__(self, results: Measured, objective: Objective) -> None:
        self.results, self._objective = results, objective
        self._metrics = AnswerMetrics(results)
        self._failures = under_test(results.runs[results.runs["status"] != "ok"])

    def evidence(self, case: object, *columns: str) -> dict[str, Evidence]:
        return self._metrics.of(_comparison_of(case), *columns)

    def mean(self, case: object, name: str, column: str, repeats: int = 0) -> float:
        """The algorithm's mean, or NaN unless it has a value in so many repeats."""
        found = self.evidence(case, column).get(column)
        is_whole = found and name in found.values and found.repeats >= repeats
        return float(found.values[name].mean()) if found and is_whole else math.nan

    def bounded(self, case: object) -> dict[str, list[str]]:
        """By column of the objective, the algorithms whose mean is only a lower bound."""
        bounded = self._metrics.bounded(_comparison_of(case), *self._objective.columns)
        for column in (each for each in self._objective.columns if each in OF_COMPLETION):
            runs = self.results.runs
            cut_short = runs["tested"][(runs["case"] == str(case)) & is_cut_short(runs)]
            bounded[column] = list(dict.fromkeys([*bounded.get(column, ()), *cut_short]))
        return bounded

    def _why_incomparable(self, case: object, name: str, repeats: dict[str, int]) -> str:
        """Why the algorithm's means would not be comparable with others', if they would not."""
        bounded = self.bounded(case)
        for column in self._objective.columns:
            if math.isnan(self.mean(case, name, column, repeats[column])):
                return f"a run of {name} has no {column}, or only a lower bound on it"
            if name in bounded.get(column, ()):
                return f"the end of a run leaves only a lower bound on the {column} of {name}"
        return ""

    def fault(self, case: object, name: str, repeats: dict[str, int]) -> Score | None:
        """The score of an algorithm that has none. It needs a value in so many repeats."""
        failures = self._failures
        own = failures["error"][(failures["case"] == str(case)) & (failures["tested"] == name)]
        if len(own):
            return Score(error=f"a run of {name} failed: {own.iloc[0]}", has_failed_run=True)
        reason = self._why_incomparable(case, name, repeats)
        return Score(error=reason) if reason else None

    def miss(self, case: object, name: str) -> float:
        found = self.evidence(case, *self._objective.columns)
        checks = (Check(each, found[each.column]) for each in self._objective.conditions)
        return sum(_miss_of(check, name) for check in checks)
