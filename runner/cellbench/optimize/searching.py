"""Searches for the worst network, and then confirms, shrinks and checks it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cellbench.analysis.intervals import Interval
from cellbench.analysis.normalised import absolute
from cellbench.engines.execute import ENGINES
from cellbench.experiment.changing import settings_of, with_keys
from cellbench.optimize.edges import Edge, edges_of
from cellbench.optimize.judging import Judge
from cellbench.optimize.loop import Trial, best_first, optimize
from cellbench.optimize.network_scores import SHOWN, NetworkScores, score_in, score_interval
from cellbench.optimize.networks import Network
from cellbench.optimize.scores import Point, Score
from cellbench.optimize.shrinking import shrink
from cellbench.support.errors import CellbenchError, SetupError
from cellbench.support.messages import log

KEPT_SHARE = 0.9  # of the score, by a shrunk network
AIMED_SHARE = 0.92  # on the seeds that choose it, which flatter it
SHORTLISTED, FINALISTS = 16, 4
_SEEDS_PER_SEARCH = 20_000  # more than its largest budget


class Seeds(NamedTuple):
    """The seeds of the runs for each purpose. No two purposes share one."""

    fresh: range  # these decide nothing
    choosing: range
    checking: range
    trials: range

    @classmethod
    def of(cls, seed: int) -> "Seeds":
        first = seed * _SEEDS_PER_SEARCH % (2**32 - _SEEDS_PER_SEARCH)
        block = range(first, first + _SEEDS_PER_SEARCH)
        return cls(block[:10], block[10:14], block[14:22], block[100:])


@dataclass(frozen=True)
class Measurement:
    """A network's score on fresh seeds."""

    score: Score
    seeds: int = 0
    interval: Interval | None = None


@dataclass(frozen=True)
class Finding:
    trial: Trial  # from which it was shrunk
    network: Network
    confirmed: Measurement
    unshrunk: Measurement
    later: Measurement | None  # of a bulk flow, in a later part of a longer run
    other_engine: str
    on_other_engine: Measurement
    controls: dict[str, dict[str, float]]  # by algorithm and column
    edges: list[Edge]


def try_networks(scores: NetworkScores, on_batch: Callable[[list[Trial]], str]) -> list[Trial]:
    """Runs each network once, with a seed of its own, so that no one seed's luck is learned."""
    task = scores.task
    seeds = Seeds.of(task.setting("seed")).trials

    def try_all(points: dict[int, Point]) -> list[Trial]:
        networks = {n: task.space.within_jump(Network.of(point)) for n, point in points.items()}
        found = scores.of_each([(network, [seeds[n]]) for n, network in networks.items()])
        return [Trial(n, networks[n].point, each) for n, each in zip(networks, found, strict=True)]

    return optimize(
        task.space.spans, task.keys, task.setting("seed"), try_all, "Networks", on_batch
    )


def _winner(trials: Sequence[Trial], scores: NetworkScores, seeds: Seeds) -> Trial:
    """The best of the best trials, later in a run and on more seeds."""
    shortlist: dict[Network, Trial] = {}
    for trial in best_first(trials):
        if trial.score.counts and len(shortlist) < SHORTLISTED:
            shortlist.setdefault(Network.of(trial.point), trial)
    found = scores.lasting({each: trial.score for each, trial in shortlist.items()}, seeds.choosing)
    finalists = sorted(found, key=lambda network: found[network].rank)[:FINALISTS]
    found = dict(zip(finalists, scores.of(finalists, seeds.choosing), strict=True))
    if not (kept := {network: score for network, score in found.items() if score.counts}):
        errors = "".join([f" One: {each.error}." for each in found.values() if each.error][:1])
        raise CellbenchError(
            f"No network {'kept a score and ' * bool(found)}met the objective's conditions"
            f"{' on other seeds' * bool(found)}. See trials.csv, and widen the bounds or the "
            f"conditions.{errors}"
        )
    found = scores.lasting(kept, seeds.choosing)
    return shortlist[min(found, key=lambda network: found[network].rank)]


def _shrunk(network: Network, scores: NetworkScores, seeds: Seeds) -> Network:
    """Shrinks on a few seeds, and again on more if the result does not hold on others."""
    shrunk = shrink(network, scores, seeds.choosing, AIMED_SHARE)
    before, after = scores.of([network, shrunk], seeds.checking)
    if shrunk == network or not before.counts or after.keeps(KEPT_SHARE, before):
        return shrunk
    return shrink(network, scores, [*seeds.choosing, *seeds.checking], AIMED_SHARE)


def _measured(
    network: Network, scores: NetworkScores, seeds: Sequence[int], **keys: object
) -> Measurement:
    task = scores.task
    judge, refusals = scores.judge(scores.experiment(network, seeds, **keys))
    score = Score(error=refusals[0]) if refusals else score_in(task, judge, 0, len(seeds))
    if score.error:
        return Measurement(score)
    [evidence] = judge.evidence(0, task.objective.column).values()
    return Measurement(score, len(seeds), score_interval(task, evidence))


def _on_engine(engine: str, network: Network, scores: NetworkScores, seeds: range) -> Measurement:
    experiment = scores.experiment(network, seeds)
    if reason := scores.runner.refusal(experiment, engine):
        return Measurement(Score(error=reason))
    try:
        ENGINES[engine].set_up()
    except SetupError as error:
        return Measurement(Score(error=str(error)))
    # A cluster's workers need not have this engine.
    here = replace(scores, runner=scores.runner.on_this_machine())
    return _measured(network, here, seeds, engine=engine)


def _controls(network: Network, scores: NetworkScores, seeds: range) -> dict[str, dict[str, float]]:
    """The means of the experiment's own algorithms on the network, beside the searched ones."""
    task = scores.task
    names = [*settings_of(task.experiment)["algorithms"].values, *task.controls]
    judge, _ = scores.judge(with_keys(scores.experiment(network, seeds), algorithms=names))
    results, columns = judge.results, [absolute(task.objective.column), *SHOWN[1:]]
    # As a case of its own, an algorithm keeps its values whatever the others lack.
    apart = Judge(
        results.with_runs(results.runs.assign(case=results.runs["tested"])), task.objective
    )
    return {
        name: {column: apart.mean(name, name, column, len(seeds)) for column in columns}
        for name in results.runs["tested"].unique()
    }


def confirm(trials: Sequence[Trial], scores: NetworkScores) -> Finding:
    task, seeds = scores.task, Seeds.of(scores.task.setting("seed"))
    log.info("Scoring the worst networks again, and shrinking the worst.")
    trial = _winner(trials, scores, seeds)
    network = _shrunk(unshrunk := Network.of(trial.point), scores, seeds)
    log.info("Confirming it on fresh seeds and on the other engine.")
    confirmed = _measured(network, scores, seeds.fresh)
    [other] = ENGINES.keys() - {settings_of(task.experiment)["engine"].value}
    return Finding(
        trial=trial,
        network=network,
        confirmed=confirmed,
        unshrunk=_measured(unshrunk, scores, seeds.fresh),
        later=_measured(network, scores, seeds.fresh[:4], **task.later) if task.is_bulk else None,
        other_engine=other,
        on_other_engine=_on_engine(other, network, scores, seeds.fresh[:4]),
        controls=_controls(network, scores, seeds.fresh),
        edges=edges_of(network, scores, seeds.choosing[:2]),
    )
