"""One seed gives one result: for any number of jobs, after a kill, and on a cluster."""

from contextlib import ExitStack

import pytest
from clusters import Cluster
from processes import guests_under, started, wait_for

pytestmark = pytest.mark.guest
TUNE = """
traces = ["10Mbit/s", "12Mbit/s", "14Mbit/s"]
loss = "2%"
[tune]
base = "bbr2"
loss_thresh = "1%..30%"
"""
SEARCH = '[search]\nalgorithm = "bbr"\nsteps = 2\nrate = "2Mbit/s..10Mbit/s"\nloss = "0%..2%"'
FLAGS = ["--algorithms", "reno", "--duration", "2s", "--budget", "24", "--batch", "3"]
each_command = pytest.mark.parametrize("name", ["tune", "search"])


def arguments(here, name, out):
    (here / "e.toml").write_text(TUNE if name == "tune" else SEARCH)
    return [name, "e.toml", *FLAGS, "--out", out]


def outcome(folder):
    files = [folder / "trials.csv", folder / "answer.txt", *folder.glob("*.toml")]
    return {file.name: file.read_text() for file in files}


def trial_runs(folder):
    return {file: file.stat().st_mtime_ns for file in folder.glob("trials/runs/*/result.json")}


@each_command
def test_a_kill_and_other_jobs_change_nothing(name, here, command):
    assert command(*arguments(here, name, "whole"), "--jobs", "2").returncode == 0
    killed = here / "killed"
    with started("cellbench", *arguments(here, name, "killed"), "--jobs", "1"):
        table = killed / "trials.csv"
        wait_for(lambda: table.exists() and len(table.read_text().splitlines()) > 12)
    assert not (killed / "answer.txt").exists()
    kept = trial_runs(killed)
    finished = command(*arguments(here, name, "killed"), "--jobs", "3")
    assert finished.returncode == 0, finished.stderr
    assert outcome(killed) == outcome(here / "whole")
    assert len(kept.items() & trial_runs(killed).items()) >= max(12, len(kept) - 1)
    assert not (killed / "earlier").exists()


@each_command
@pytest.mark.slow
def test_a_cluster_changes_nothing(name, here, command, tmp_path_factory):
    assert command(*arguments(here, name, "local")).returncode == 0
    with ExitStack() as stack:
        cluster = Cluster(tmp_path_factory.mktemp("cluster"), stack)
        cluster.worker("steady")
        flags = [*arguments(here, name, "out"), "--scheduler", cluster.address]
        with started("cellbench", *flags) as runner:
            wait_for(lambda: guests_under(cluster.scratch("steady")))
            assert not (here / "out/answer.txt").exists()
            said = runner.communicate()[1]
    assert runner.returncode == 0, said
    assert outcome(here / "out") == outcome(here / "local")


@pytest.mark.slow
def test_an_earlier_outcome_is_kept_only_if_it_differs(here, command):
    flags = arguments(here, "tune", "out")
    for _ in range(2):
        assert command(*flags).returncode == 0
    first = outcome(here / "out")
    assert not (here / "out/earlier").exists()
    assert "is kept in out/earlier/1" in command(*flags, "--seed", "7").stderr
    assert outcome(here / "out/earlier/1") == first != outcome(here / "out")
