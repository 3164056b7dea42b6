"""A seed decides a result. Nothing else does."""

import subprocess
import sys
from contextlib import contextmanager

import pytest
from building import plan_of
from pandas.testing import assert_frame_equal


@contextmanager
def busy_host():
    spinners = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(3)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


@pytest.mark.parametrize(
    ("engine", "duration"),
    [("fast", "20s"), pytest.param("mahimahi", "4s", marks=pytest.mark.slow)],
)
def test_same_seed_same_measurements(run, engine, duration):
    keys = {"algorithms": ["cubic", "bbr2plus"], "traces": "mahimahi/Verizon-LTE-short"}
    keys |= {"loss": "1%", "repeats": 2, "engine": engine, "duration": duration}
    first = run(**keys, jobs=1)
    with busy_host():
        again = run(**keys, jobs=2)
    assert_frame_equal(first.runs, again.runs, check_exact=True)
    for identity in first.runs["run"]:
        assert_frame_equal(first.series(identity), again.series(identity), check_exact=True)

    other = run(**keys, seed=2)
    assert (other.runs["rtt_mean_ms"] != first.runs["rtt_mean_ms"]).all()


def test_the_seed_reaches_the_algorithms_own_randomness(run):
    runs = run(algorithms="bbr2", seed=[1, 2], duration="20s").runs
    assert runs["queue_delay_mean_ms"].nunique() == 2


def test_repeats_start_at_other_places_alike_for_every_algorithm(run):
    keys = {"algorithms": ["cubic", "reno"], "traces": "mahimahi/Verizon-LTE-short", "repeats": 3}
    runs = run(**keys).runs
    offsets = runs.pivot(index="repeat", columns="algorithm", values="offset_s")
    assert offsets["cubic"].tolist() == offsets["reno"].tolist()
    assert offsets["cubic"][0] == 0
    assert offsets["cubic"].nunique() == 3
    assert [each.run.offset_ms for each in plan_of(**keys, offset="0s").runs] == [0] * 6


def test_a_row_can_be_run_again_from_its_own_columns(run):
    keys = {"algorithms": "bbr2", "traces": "mahimahi/Verizon-LTE-short", "loss": "1%"}
    row = run(**keys, repeats=2).runs.iloc[1]
    again = run(**keys, seed=row["seed"], offset=f"{row['offset_s']}s").runs.iloc[0]
    assert again[["run", "goodput_mbps"]].tolist() == row[["run", "goodput_mbps"]].tolist()
