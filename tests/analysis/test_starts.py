"""An interval speaks for a recording only if its runs start at several places in it."""

import pytest
from pytest import approx

import cellbench

KEYS = {"traces": "2Mbit/s:7s 20Mbit/s:9s", "algorithms": ["cubic", "reno"], "loss": "1%"}
KEYS |= {"duration": "2s"}


@pytest.mark.parametrize("starts", [{"seed": [1, 2, 3]}, {"repeats": 3, "offset": "8s"}])
def test_runs_from_one_start_do_not_speak_for_the_recording(run, starts):
    results = run(against="cubic", **KEYS, **starts)
    for column in ("throughput_mbps", "jain"):
        assert results.means(column)[["n", "unit"]].to_numpy().tolist() == [[3, "seeds"]] * 2
    [answer] = results.answers
    assert answer.headline.startswith("Going by one start in the trace, ")
    assert "holds for that start only, and not for the recording" in answer.basis


def test_neither_do_joined_folders_of_one_seed_each(run):
    joined = cellbench.join(run(seed=1, **KEYS), run(seed=2, **KEYS))
    assert set(joined.ranking["unit"]) == {"seeds"}


def test_the_first_repeats_of_several_seeds_count_as_one(run):
    results = run(seed=[1, 2, 3], repeats=2, **KEYS | {"algorithms": "cubic"})
    first, later = (each["throughput_mbps"] for _, each in results.runs.groupby("repeat"))
    [row] = results.means("throughput_mbps").itertuples()
    assert (row.n, row.unit, row.mean) == (4, "repeats", approx((first.mean() + later.sum()) / 4))
    assert "count as one" in results.answers[0].basis


def test_on_a_constant_rate_the_start_makes_no_difference(run):
    results = run(seed=[1, 2, 3], **KEYS | {"traces": "12Mbit/s"})
    assert set(results.ranking["unit"]) == {"repeats"}
