"""The loop of `tune` and `search`, on made-up scores."""

import pytest

from cellbench.declarations.ranges import span_of
from cellbench.experiment.command_keys import SEARCH_KEYS, checked_keys
from cellbench.experiment.read import given_as
from cellbench.optimize.loop import Trial, best_first, optimize
from cellbench.optimize.scores import Score
from cellbench.support.errors import CellbenchError
from cellbench.support.own_files import Folder


def trials_of(score_of, seed=0, **keys):
    given = {k: given_as(SEARCH_KEYS[k], v, k, Folder()) for k, v in keys.items()}
    settings = checked_keys({}, SEARCH_KEYS) | given

    def try_all(points):
        return [Trial(number, point, score_of(**point)) for number, point in points.items()]

    spans = {"x": span_of("0..1000"), "kind": span_of(["a", "b", "c"])}
    return optimize(spans, settings, seed, try_all, "Points", lambda _: "")


def test_the_loop_finds_the_best_that_meets_a_condition():
    def score_of(x, kind):
        return Score(x + 500 * (kind == "b"), miss=max(x - 700, 0))

    trials = trials_of(score_of, budget=100, batch=3)
    assert [each.number for each in trials] == list(range(1, 101))
    best = best_first(trials)[0].point
    assert best["kind"] == "b"
    assert 680 <= best["x"] <= 700


def test_the_seed_decides_the_points():
    def points(seed):
        return [each.point for each in trials_of(lambda x, kind: Score(x), seed, budget=40)]

    assert points(1) == points(1) != points(2)


def test_the_loop_learns_to_avoid_what_has_no_score():
    trials = trials_of(lambda x, kind: Score(error="no") if x > 300 else Score(1), budget=80)
    assert sum(bool(each.score.error) for each in trials[40:]) < 14  # at random it would be 28


def test_the_loop_gives_up_early_if_nothing_has_a_score():
    with pytest.raises(CellbenchError, match=r"None of the first 24 points has a score.*it broke"):
        trials_of(lambda x, kind: Score(error="it broke"), budget=10_000)
