"""Applies an objective to each comparison: which algorithm to use, and whether that is clear."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial

import pandas as pd

from cellbench.analysis.calls import is_call
from cellbench.analysis.columns import COMPARISON
from cellbench.analysis.conditions import Check
from cellbench.analysis.doubling import with_some_doubled
from cellbench.analysis.lower_bounds import MEAN_COMPLETION, OF_COMPLETION, is_cut_short
from cellbench.analysis.measured import Measured
from cellbench.analysis.metrics_of_answer import COMPLETION_DOUBLED, LINK_USE, AnswerMetrics, Key
from cellbench.analysis.objectives import Traffic, default_objective, traffic_of
from cellbench.analysis.open_loop_load import load_of
from cellbench.analysis.paired import Evidence
from cellbench.analysis.pooled import PCT_OF, least_for
from cellbench.analysis.ranking import Ranking
from cellbench.analysis.tails import DOUBLED_OF, MATERIAL_PCT, is_open_loop
from cellbench.analysis.workloads import Workload, workload_of
from cellbench.experiment.objective import Objective, parse_objective
from cellbench.model.user_columns import user_columns

LEAST_LINK_USE = 0.1  # below this, something other than the link limits every algorithm
# If the leader never began a larger fraction of its transfers, the run was too short.
MOST_NOT_BEGUN = 0.1
_DELAY = "queue_delay_mean_ms"


class Obstacle(Enum):
    """Why no algorithm is recommended."""

    NO_RESULTS = auto()
    ONE_ALGORITHM = auto()
    NEEDS_OBJECTIVE = auto()
    LINK_HARDLY_USED = auto()
    UNFINISHED_TRANSFERS = auto()
    NOT_MEASURED = auto()
    CONDITIONS_UNMET = auto()


@dataclass(frozen=True)
class Recommendation:
    objective: Objective
    traffic: Traffic
    algorithms: list[str]  # those with results
    evidence: dict[str, Evidence]  # on each column of the objective that has any
    obstacle: Obstacle | None = None
    eligible: list[str] = field(default_factory=list)  # that meet the conditions, the best first
    tied: list[str] = field(default_factory=list)  # the recommended one, and those within a tie
    runner_up: str = ""
    close: list[str] = field(default_factory=list)  # eligible, and not tied or clearly behind
    may_qualify: list[str] = field(default_factory=list)  # could meet the conditions, and then win
    may_fail: list[Check] = field(default_factory=list)  # that the recommended one could miss
    hangs_on_unfinished: bool = False  # open-loop transfers, which leave the choice in doubt
    has_few_transfers: bool = False  # in some run, for the times that the objective names
    has_call: bool = False  # beside that traffic
    workload: Workload = field(default_factory=Workload)
    is_default: bool = False  # the user gave no objective
    # No default suits the workload, so `objective` is not applied, and must not be shown.
    lacks_objective: bool = False

    @property
    def objective_text(self) -> str:
        return "" if self.lacks_objective else str(self.objective)

    @property
    def recommended(self) -> str:
        return self.tied[0] if self.tied else ""

    @property
    def is_one_sample(self) -> bool:
        return any(each.is_one_sample for each in self.evidence.values())

    @property
    def is_clear(self) -> bool:
        return len(self.tied) == 1 and not (self.is_one_sample or self.has_doubts)

    @property
    def has_doubts(self) -> bool:
        """Whether the evidence leaves room for another choice."""
        of_transfers = self.hangs_on_unfinished or self.has_few_transfers
        return bool(self.close or self.may_qualify or self.may_fail or of_transfers)

    def checks(self, among: Collection[str] = ()) -> list[Check]:
        """The conditions that can be checked, as if only these algorithms, or all, had run."""
        kept = (
            (condition, self.evidence[condition.column].of(among or self.algorithms))
            for condition in self.objective.conditions
            if condition.column in self.evidence
        )
        return [Check(condition, evidence) for condition, evidence in kept if evidence]

    def ranking(self, among: Collection[str]) -> Ranking | None:
        """These algorithms by the objective's column, or None if one of them lacks it."""
        evidence = self.evidence.get(self.objective.column)
        if not evidence or not set(among) <= evidence.values.keys():
            return None
        return Ranking(evidence.of(among), self.objective.lowest)


def _eligible(start: Recommendation, among: list[str]) -> list[str]:
    checks = start.checks(among)
    if len(checks) < len(start.objective.conditions):
        return []
    return [name for name in among if all(check.is_met_by(name) for check in checks)]


def _stand_in(start: Recommendation, recommended: str) -> str:
    """What the objective would choose if the only eligible algorithm had not been run."""
    others = _eligible(start, [name for name in start.algorithms if name != recommended])
    if len(others) > 1:
        return ranking.leader if (ranking := start.ranking(others)) else ""
    return "".join(others)


def _may_qualify(start: Recommendation, recommended: str, name: str) -> bool:
    if not all(check.is_met_by(name) or check.is_in_doubt(name) for check in start.checks()):
        return False
    pair = start.ranking([recommended, name])
    return not (pair and pair.beats(recommended, name))


def _choose(start: Recommendation, preferred: str, delays: Evidence | None) -> Recommendation:
    """Chooses by the objective. The preferred algorithm wins a tie, and less delay an exact one."""
    if len(start.checks()) < len(start.objective.conditions):
        return replace(start, obstacle=Obstacle.NOT_MEASURED)
    if not (eligible := _eligible(start, start.algorithms)):
        return replace(start, obstacle=Obstacle.CONDITIONS_UNMET)
    tied, close = eligible, []
    if len(eligible) > 1:
        if not (ranking := start.ranking(eligible)):
            return replace(start, obstacle=Obstacle.NOT_MEASURED, eligible=eligible)
        delay_ms = delays.means if delays else {}
        gap_pct = {name: round(ranking.lead_pct(ranking.leader, name), 9) for name in ranking.tied}
        tied = sorted(gap_pct, key=lambda n: (n != preferred, gap_pct[n], delay_ms.get(n, 0)))
        eligible, close = [*tied, *ranking.order[len(tied) :]], ranking.level[len(tied) :]
    recommended, left_out = tied[0], [name for name in start.algorithms if name not in eligible]
    return replace(
        start,
        eligible=eligible,
        tied=tied,
        runner_up=eligible[1] if len(eligible) > 1 else _stand_in(start, recommended),
        close=close,
        may_qualify=[name for name in left_out if _may_qualify(start, recommended, name)],
        may_fail=[check for check in start.checks() if check.is_in_doubt(recommended)],
    )


def is_too_short(times: Ranking, metrics: AnswerMetrics, comparison: Key) -> bool:
    """Whether the lead in mean completion time could be due to transfers that did not finish.

    An algorithm that is behind with a lower bound is behind for certain.
    """
    found = metrics.of(comparison, "transfers_done", "transfers_unfinished", COMPLETION_DOUBLED)
    done, left, doubled_s = (each.means for each in found.values())
    beaten_s = [times.mean[name] for name in times.order if name not in times.level]
    return any(
        not done[name]
        or left[name] - 1 > MOST_NOT_BEGUN * (left[name] + done[name])
        or any(doubled_s[name] >= other_s for other_s in beaten_s)
        for name in times.tied
    )


def _rests_on_unfinished(
    chosen: Recommendation, runs: pd.DataFrame, metrics: AnswerMetrics, comparison: Key
) -> bool:
    objective = chosen.objective
    of_conditions = {each.column for each in objective.conditions}
    by_mean = objective.lowest and objective.column in MEAN_COMPLETION
    times = chosen.ranking(chosen.eligible) if by_mean and chosen.eligible else None
    if times and is_too_short(times, metrics, comparison):
        return True
    # Only in the least mean can a lower bound show that an algorithm is behind.
    others = of_conditions if by_mean else objective.columns
    return any(each in OF_COMPLETION for each in others) and bool(is_cut_short(runs).any())


def _despite_unfinished(
    start: Recommendation,
    choose: Callable[[Recommendation], Recommendation],
    doubled: dict[str, Evidence],
) -> Recommendation:
    """The choice that stands whichever algorithms' open-loop transfers take as long again.

    What could add only a little may make a choice unclear, but never prevents one.
    """

    def outcomes(pct: float) -> list[Recommendation]:
        varied = with_some_doubled(start.evidence, doubled, pct)
        return [choose(replace(start, evidence=each)) for each in varied]

    chosen, material = choose(start), outcomes(MATERIAL_PCT)
    if chosen.obstacle and not any(each.recommended for each in material):
        return chosen
    if not (tied := [name for name in chosen.tied if all(name in each.tied for each in material)]):
        return replace(start, obstacle=Obstacle.UNFINISHED_TRANSFERS)
    if tied != chosen.tied:
        eligible = list(dict.fromkeys([*tied, *chosen.eligible]))
        return replace(
            chosen, tied=tied, eligible=eligible, runner_up=eligible[1], hangs_on_unfinished=True
        )
    hangs = any(
        chosen.recommended not in each.tied or (chosen.is_clear and not each.is_clear)
        for each in outcomes(0)
    )
    return replace(chosen, hangs_on_unfinished=hangs)


def _has_few_transfers(objective: Objective, runs: pd.DataFrame) -> bool:
    """Whether a run has fewer than the table by size needs. A mean needs as many as a median."""
    needed = [least_for(PCT_OF.get(each, 50)) for each in objective.columns if each in DOUBLED_OF]
    return bool((load := load_of(runs)) and load.fewest < max(needed, default=0))


def _is_link_hardly_used(start: Recommendation, metrics: AnswerMetrics, comparison: Key) -> bool:
    if (
        start.has_call
        or start.traffic.is_application_limited
        or start.objective.column == "window_s"
    ):
        return False  # these send only what they need
    use = metrics.of(comparison, LINK_USE).get(LINK_USE)
    return not use or max(use.means.values()) < LEAST_LINK_USE


def _recommendation(
    start: Recommendation, runs: pd.DataFrame, metrics: AnswerMetrics, key: Key, preferred: str
) -> Recommendation:
    if len(start.algorithms) < 2:
        obstacle = Obstacle.ONE_ALGORITHM if start.algorithms else Obstacle.NO_RESULTS
        return replace(start, obstacle=obstacle)
    if start.lacks_objective:
        return replace(start, obstacle=Obstacle.NEEDS_OBJECTIVE)
    if not set(user_columns(start.objective.columns)) <= set(start.workload.columns):
        return replace(start, obstacle=Obstacle.NOT_MEASURED)
    if not start.workload and _is_link_hardly_used(start, metrics, key):
        return replace(start, obstacle=Obstacle.LINK_HARDLY_USED)
    choose = partial(_choose, preferred=preferred, delays=metrics.of(key, _DELAY).get(_DELAY))
    if is_open_loop(runs).any():
        start = replace(start, has_few_transfers=_has_few_transfers(start.objective, runs))
        return _despite_unfinished(start, choose, metrics.doubled(key, *start.evidence))
    chosen = choose(start)
    if _rests_on_unfinished(chosen, runs, metrics, key):
        return replace(start, obstacle=Obstacle.UNFINISHED_TRANSFERS)
    return chosen


def _with_workload(
    start: Recommendation, runs: pd.DataFrame, is_default: bool, earlier: Recommendation | None
) -> Recommendation:
    """Withholds the default objective from a workload that has its own numbers or is idle."""
    workload = workload_of(runs)
    goes_by_link = not (start.traffic.is_application_limited or start.has_call)
    is_default = earlier.is_default if earlier else is_default
    lacks = is_default and bool(workload.columns or (workload.is_idle and goes_by_link))
    lacks |= bool(earlier and earlier.lacks_objective)
    return replace(start, workload=workload, is_default=is_default, lacks_objective=lacks)


def recommend(
    results: Measured,
    like: dict[Key, Recommendation] | None = None,
    metrics: AnswerMetrics | None = None,
) -> dict[Key, Recommendation]:
    """A recommendation for each case, setting and group.

    With `like`, each takes the objective of its counterpart there, whose algorithm wins a tie.
    """
    metrics = metrics or AnswerMetrics(results)
    summaries = dict(iter(results.summary.groupby(COMPARISON)[["algorithm", "traces"]]))
    recommendations = {}
    for names, runs in results.runs.groupby(COMPARISON, sort=False):
        key, traffic, summary = tuple(map(str, names)), traffic_of(runs), summaries.get(names)
        has_call = bool(is_call(runs).any())
        algorithms = [] if summary is None else list(summary["algorithm"])
        given = results.index.get("objectives", {}).get(key[0])
        if earlier := (like or {}).get(key):
            objective = earlier.objective
        elif given:
            objective = parse_objective(given)
        else:
            count = runs["trace"].nunique() if summary is None else summary["traces"].iloc[0]
            objective = default_objective(traffic, count, has_call)
        found = metrics.of(key, *objective.columns)
        start = Recommendation(objective, traffic, algorithms, found, has_call=has_call)
        start = _with_workload(start, runs, not given, earlier)
        preferred = earlier.recommended if earlier else ""
        recommendations[key] = _recommendation(start, runs, metrics, key, preferred)
    return recommendations
