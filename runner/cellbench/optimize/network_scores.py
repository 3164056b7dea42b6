"""Scores networks by how badly the algorithm does on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cellbench.analysis.columns import run_numbers, under_test
from cellbench.analysis.intervals import Interval, mean_interval, ratio_interval
from cellbench.analysis.measured import Measured
from cellbench.analysis.paired import Evidence
from cellbench.experiment.changing import with_keys, without_extras
from cellbench.experiment.read import Experiment
from cellbench.optimize.judging import Judge
from cellbench.optimize.networks import Network
from cellbench.optimize.runner import Runner
from cellbench.optimize.scores import Score
from cellbench.optimize.search_task import UNUSED, SearchTask

SHOWN = ("capacity_mbps", "throughput_mbps", "queue_delay_mean_ms", "retransmit_pct")


def with_unused(results: Measured) -> Measured:
    runs = results.runs
    total_mbps = runs.groupby([run_numbers(runs), "direction"])["throughput_mbps"].transform("sum")
    return results.with_runs(runs.assign(**{UNUSED: 1 - total_mbps / runs["capacity_mbps"]}))


def _gap(ratio: float) -> float:
    """(a − b) ÷ the larger of them, from a ÷ b."""
    return 1 - 1 / ratio if ratio > 1 else ratio - 1


def score_interval(task: SearchTask, evidence: Evidence) -> Interval:
    """The score over some seeds, with its interval."""
    own = evidence.values[task.algorithm]
    if not task.reference:
        return mean_interval(own)
    pair = own, evidence.values[task.reference]
    larger, smaller = reversed(pair) if task.objective.lowest else pair
    if min(own.mean(), pair[1].mean()) <= 0:  # which leaves no ratio
        scale = max(abs(own.mean()), abs(pair[1].mean()))
        return mean_interval((larger - smaller) / (scale or 1))
    return Interval(*map(_gap, ratio_interval(larger, smaller)))


def score_in(task: SearchTask, judge: Judge, case: object, repeats: int) -> Score:
    objective = task.objective
    for name in task.labels:
        if fault := judge.fault(case, name, dict.fromkeys(objective.columns, repeats)):
            return fault
    runs = under_test(judge.results.for_verdicts.runs[[*SHOWN, "flow", "case", "tested"]])
    own = runs[(runs["case"] == str(case)) & (runs["tested"] == task.algorithm)]
    metrics = {column: float(own[column].mean(skipna=False)) for column in SHOWN}
    for column in (each for each in objective.columns if each != UNUSED):
        metrics[column] = judge.mean(case, task.algorithm, column)
    if task.reference:
        theirs = judge.mean(case, task.reference, objective.column)
        metrics[f"reference_{objective.column}"] = theirs
    value = score_interval(task, judge.evidence(case, objective.column)[objective.column]).estimate
    is_lowest = objective.lowest and not task.reference
    return Score(value, is_lowest, judge.miss(case, task.algorithm), metrics)


@dataclass(frozen=True)
class NetworkScores:
    task: SearchTask
    runner: Runner
    scratch: Path  # for the traces

    def experiment(self, network: Network, seeds: Sequence[int], **keys: object) -> Experiment:
        plain = without_extras(self.task.saved_in(self.scratch, network))
        return with_keys(plain, seed=list(seeds), **keys)

    def judge(self, *experiments: Experiment) -> tuple[Judge, dict[int, str]]:
        batch = self.runner.measure(experiments)
        return Judge(with_unused(batch.results), self.task.objective), batch.refusals

    def of_each(
        self, asked: Sequence[tuple[Network, Sequence[int]]], **keys: object
    ) -> list[Score]:
        """The score of each network over its own seeds."""
        if not asked:
            return []
        experiments = [self.experiment(network, seeds, **keys) for network, seeds in asked]
        judge, refusals = self.judge(*experiments)
        return [
            Score(error=refusals[case])
            if case in refusals
            else score_in(self.task, judge, case, len(seeds))
            for case, (_, seeds) in enumerate(asked)
        ]

    def of(self, networks: Sequence[Network], seeds: Sequence[int], **keys: object) -> list[Score]:
        return self.of_each([(network, seeds) for network in networks], **keys)

    def lasting(self, scored: dict[Network, Score], seeds: Sequence[int]) -> dict[Network, Score]:
        """These scores, each replaced by that of a later time if the algorithm recovers by then."""
        if not self.task.must_last:
            return scored
        later = self.of(list(scored), seeds[:1], **self.task.later)
        return {
            network: early if late.error else max(early, late, key=lambda score: score.rank)
            for (network, early), late in zip(scored.items(), later, strict=True)
        }
