"""Chooses the best candidate on the training set, and finds which of its parameters mattered."""

from collections.abc import Callable
from dataclasses import dataclass

from cellbench.analysis.calls import is_call
from cellbench.analysis.normalised import absolute
from cellbench.analysis.objectives import default_objective, traffic_of
from cellbench.analysis.ranking import Ranking
from cellbench.declarations.ranges import shown
from cellbench.experiment.changing import settings_of
from cellbench.experiment.objective import Objective
from cellbench.optimize.gain import FRONT, Standing
from cellbench.optimize.judging import Judge
from cellbench.optimize.loop import Trial, best_first, optimize
from cellbench.optimize.runner import Runner
from cellbench.optimize.scores import Point, Score
from cellbench.optimize.tuning_task import CHANGED, TUNED, TuningTask
from cellbench.support.errors import CellbenchError
from cellbench.support.messages import log


@dataclass(frozen=True)
class Effect:
    """What one other value of one parameter does to the tuned variant."""

    parameter: str
    value: str
    is_of_base: bool
    rankings: dict[str, Ranking]  # of CHANGED and TUNED, by column; empty if there is an error
    error: str


@dataclass(frozen=True)
class Choice:
    objective: Objective
    trials: list[Trial]
    trial: Trial  # the best
    standing: Standing  # on the training set
    others: dict[str, dict[str, float]]  # by algorithm, the means that place it beside the front
    effects: list[Effect]


class Tuner:
    """Each candidate is judged beside the other algorithms, as `cellbench run` would judge it."""

    def __init__(self, task: TuningTask, runner: Runner) -> None:
        self._task, self._runner = task, runner
        log.info("Running the base and the other algorithms on the training set.")
        results = runner.measure([task.training]).results
        runs, given = results.runs, settings_of(task.training).get("objective")
        has_calls = bool(is_call(runs).any())
        usual = default_objective(traffic_of(runs), runs["trace"].nunique(), has_calls)
        self.objective: Objective = given.value if given else usual
        self._columns = list(dict.fromkeys([*self.objective.columns, *FRONT]))
        self._others = Judge(results, self.objective)
        found = self._others.evidence(0, *self._columns)
        # A candidate needs a value wherever the others have one, or its mean is of other runs.
        self._repeats = {k: found[k].repeats if k in found else 0 for k in self._columns}
        for column in self.objective.columns:
            if column not in found or task.base not in found[column].values:
                errors = "".join(
                    f" A run failed: {each}." for each in results.failures["error"][:1]
                )
                raise CellbenchError(
                    f"On the training set, {task.base} has no {column} to compare with, or only "
                    f"lower bounds on it. Choose another objective, or longer runs.{errors}"
                )

    def _judge(self, candidates: list[dict[str, Point]]) -> tuple[Judge, dict[int, str]]:
        task = self._task
        batch = self._runner.measure([task.with_candidates(task.training, c) for c in candidates])
        return Judge(batch.results, self.objective), batch.refusals

    def _score(self, judge: Judge, case: int) -> Score:
        if fault := judge.fault(case, TUNED, self._repeats):
            return fault
        column, lowest = self.objective.column, self.objective.lowest
        means = {k: judge.mean(case, TUNED, k, self._repeats[k]) for k in self._columns}
        # All candidates that are the best on every trace have a normalised metric of 1.
        in_units = judge.mean(case, TUNED, absolute(column))
        return Score(means[column], lowest, judge.miss(case, TUNED), means, tie_break=in_units)

    def _try_all(self, points: dict[int, Point]) -> list[Trial]:
        judge, refusals = self._judge([{TUNED: point} for point in points.values()])
        scores = (
            Score(error=refusals[case]) if case in refusals else self._score(judge, case)
            for case in range(len(points))
        )
        return list(map(Trial, points, points.values(), scores))

    def _effects(self, name: str, tuned: Point) -> list[Effect]:
        """Gives one parameter the base's value, and then each end of its range or each choice."""
        parameters = self._task.parameters
        of_base = parameters.base_values.get(name, "")
        ends = [v for v in parameters.spans[name].ends if v != tuned[name]]
        points = {shown(value): tuned | {name: value} for value in ends}
        if of_base != shown(tuned[name]):
            points = {of_base: {k: v for k, v in tuned.items() if k != name}} | points
        judge, refusals = self._judge([{TUNED: tuned, CHANGED: each} for each in points.values()])
        effects = []
        for case, value in enumerate(points):
            fault = (
                Score(error=refusals[case])
                if case in refusals
                else judge.fault(case, CHANGED, self._repeats)
            )
            found = {} if fault else judge.evidence(case, *self.objective.columns)
            rankings = {column: Ranking(each) for column, each in found.items()}
            effects.append(
                Effect(name, value, value == of_base, rankings, fault.error if fault else "")
            )
        return effects

    def choose(self, on_batch: Callable[[list[Trial]], str]) -> Choice:
        task, seed = self._task, settings_of(self._task.training)["seed"].value
        spans = task.parameters.spans
        trials = optimize(spans, task.keys, seed, self._try_all, "Candidates", on_batch)
        best = best_first(trials)[0]
        standing = Standing.of(self._judge([{TUNED: best.point}])[0], 0, self.objective, task.base)
        log.info("Changing each parameter of the best in turn, to see which mattered.")
        active = [name for name in spans if name not in task.parameters.idle(best.point)]
        effects = [effect for name in active for effect in self._effects(name, best.point)]
        others = {
            name: {column: self._others.mean(0, name, column) for column in FRONT}
            for name in self._others.results.runs["tested"].unique()
        }
        return Choice(self.objective, trials, best, standing, others, effects)
