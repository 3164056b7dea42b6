"""The loop of `tune` and `search`. Optuna chooses a batch, and is told its scores.

A batch has a fixed size, and its scores are told in order. So the seed decides every choice,
whatever the number of jobs, and a loop that is started again finds its runs stored.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from cellbench.declarations.ranges import Choices, Span, shown
from cellbench.experiment.read import Settings
from cellbench.optimize.scores import Point, Score
from cellbench.support.errors import CellbenchError
from cellbench.support.progress import ProgressMeter

if TYPE_CHECKING:
    import optuna

BATCHES_AT_RANDOM = 3  # at first
# Extremes often lie at a bound, which TPE alone never quite reaches. So it may draw from this share
# of a range beyond each end, which then counts as the end.
MARGINS = {"tpe": 0.15, "random": 0}
GIVE_UP_AFTER = 24  # trials, if none has a score


@dataclass(frozen=True)
class Trial:
    number: int  # counted from 1
    point: Point
    score: Score


def best_first(trials: Sequence[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: trial.score.rank)


def trials_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """A row for each trial: what was tried, and how it did."""
    points = pd.DataFrame(
        [{name: shown(value) for name, value in each.point.items()} for each in trials]
    )
    outcomes = pd.DataFrame(
        {
            "trial": trial.number,
            "score": trial.score.value,
            "meets_conditions": trial.score.counts,
            **trial.score.metrics,
            "error": trial.score.error,
        }
        for trial in trials
    )
    points = points.rename(columns=lambda name: "parameter_" * (name in outcomes) + name)
    first, errors = outcomes.columns[:3], outcomes.pop("error")
    return pd.concat([outcomes[first], points, outcomes.drop(columns=first), errors], axis=1)


def _study(sampler: str, seed: int, batch: int) -> "optuna.Study":
    import optuna  # slow to load

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # or it announces the study
    try:
        if sampler == "random":
            return optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        # The joint model finds far less in a search's 16 dimensions.
        tpe = optuna.samplers.TPESampler(
            seed=seed, n_startup_trials=BATCHES_AT_RANDOM * batch, multivariate=False
        )
        return optuna.create_study(sampler=tpe)
    finally:
        optuna.logging.set_verbosity(verbosity)


def _suggest(asked: "optuna.Trial", name: str, span: Span, margin: float) -> object:
    if isinstance(span, Choices):
        return span.values[asked.suggest_categorical(name, range(len(span.values)))]
    return span.at(asked.suggest_float(name, -margin, 1 + margin))


def _tell(study: "optuna.Study", asked: "optuna.Trial", score: Score) -> None:
    """Optuna learns nothing from a failed trial, so one without a score is told as the worst."""
    miss, loss = score.rank
    asked.set_constraint("conditions", miss)
    study.tell(asked, math.inf if score.error else loss)


def optimize(
    spans: Mapping[str, Span],
    keys: Settings,
    seed: int,
    try_all: Callable[[dict[int, Point]], list[Trial]],
    label: str,
    on_batch: Callable[[list[Trial]], str],
) -> list[Trial]:
    """Tries `budget` points, and returns the trials in order.

    `try_all` is given a batch by trial number. `on_batch` is given all trials so far, and returns
    a few words on the best.
    """
    budget, batch, sampler = (keys[name].value for name in ("budget", "batch", "sampler"))
    study, margin, trials = _study(sampler, seed, batch), MARGINS[sampler], list[Trial]()
    with ProgressMeter(label, budget) as meter:
        while count := min(batch, budget - len(trials)):
            asked = [study.ask() for _ in range(count)]
            points = [
                {k: _suggest(each, k, span, margin) for k, span in spans.items()} for each in asked
            ]
            trials += (tried := try_all(dict(enumerate(points, len(trials) + 1))))
            note = on_batch(trials)
            for each, trial in zip(asked, tried, strict=True):
                _tell(study, each, trial.score)
                meter.advance(note=note)
            if len(trials) >= min(GIVE_UP_AFTER, budget) and all(t.score.error for t in trials):
                raise CellbenchError(
                    f"None of the first {len(trials)} {label.lower()} has a score. The first: "
                    f"{trials[0].score.error}"
                )
    return trials
