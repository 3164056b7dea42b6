"""Sweeps on a real Dask cluster on loopback."""

import json
import re
import shutil
import signal
import socket
import subprocess
from contextlib import ExitStack
from importlib.metadata import distribution, version

import pytest
from building import GUEST, plan_of
from clusters import Cluster
from own_code import script, series_of
from processes import (
    BIN,
    guests_under,
    started,
    stored_runs,
    tables,
    wait_for,
)

import cellbench
from cellbench.scheduling.cluster.blobs import pack
from cellbench.scheduling.cluster.send import MOST_DEATHS
from cellbench.scheduling.cluster.software import CODE_ID, our_versions, version_skew
from cellbench.support.paths import PACKAGE

TRACE = "".join(f"{time_ms}\n" for time_ms in range(1, 20_000) if time_ms % 7)
SWEEP = ["run", "--traces", "my.down", "--algorithms", "cubic,bbr2", "--repeats", "6"]
SWEEP += ["--duration", "20s", "--no-figures"]
CUBIC = ["run", "--algorithms", "cubic", "--out", "out"]
ONE_RUN = [*CUBIC, "--traces", "12Mbit/s"]
ENDLESS = [*CUBIC, "--traces", "10Gbit/s", "--duration", "10min"]


def free_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        return str(bound.getsockname()[1])


def other_distributed(folder):
    """A PYTHONPATH under which Dask reports another version of itself."""
    (about := folder / "distributed-2024.8.0.dist-info").mkdir()
    (about / "METADATA").write_text("Name: distributed\nVersion: 2024.8.0\n")
    entry_points = distribution("distributed").read_text("entry_points.txt")
    (about / "entry_points.txt").write_text(entry_points)
    return f"{folder}:{PACKAGE.parent}"


def other_cellbench(folder):
    """A PYTHONPATH with a cellbench of our version number, and one more line."""
    copy = shutil.copytree(PACKAGE, folder / "cellbench")
    with (copy / "measure/metrics.py").open("a") as file:
        file.write("OTHER = 1\n")
    return folder


SKEWS = {
    other_distributed: (
        f"it has distributed 2024.8.0, and this machine has distributed {version('distributed')}"
    ),
    other_cellbench: (
        rf"it has cellbench \S+ \(code \w+\), and this machine has cellbench \S+ \(code {CODE_ID}\)"
    ),
}


@pytest.fixture
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.mark.guest
def test_an_algorithm_in_python_travels_with_its_files(command, here, cluster):
    (here / "code").mkdir()
    (here / "code/helper.py").write_text("WINDOW = 17")
    step = 'return {"cwnd": helper.WINDOW, "probe_is_sent": "modules" in helper.__file__}'
    file = script("code/mine", step, top="import helper\n")
    arguments = ["run", "--algorithms", file, "--traces", "12Mbit/s", "--duration", "2s"]
    cluster.worker("steady")
    assert command(*arguments, "--out", "local").returncode == 0
    finished = command(*arguments, "--out", "out", "--scheduler", cluster.address)
    assert finished.returncode == 0, finished.stderr
    assert tables(here / "out") == tables(here / "local")
    last = series_of(cellbench.load("out"), "mine").iloc[-1]
    assert (last.cwnd, last.probe_is_sent) == (17, 1)


@pytest.mark.guest
def test_workers_that_die_or_differ_change_no_table(command, here, cluster):
    (here / "my.down").write_text(TRACE)
    assert command(*SWEEP, "--out", "local").returncode == 0
    doomed = cluster.worker("doomed")
    cluster.worker("foreign", kernel_id="another")
    cluster.worker("steady")
    with started("cellbench", *SWEEP, "--out", "out", "--scheduler", cluster.address) as runner:
        wait_for(lambda: stored_runs(here / "out") and guests_under(cluster.scratch("doomed")))
        doomed.kill()
        said = runner.communicate()[1]
    assert runner.returncode == 0, said
    assert said.count("is refused: it has another guest build: another") == 1
    assert tables(here / "out") == tables(here / "local")
    for file in (here / "local").glob("runs/*/series.parquet"):
        assert (here / "out" / file.relative_to(here / "local")).read_bytes() == file.read_bytes()


@pytest.mark.guest
def test_a_sweep_outlives_all_its_workers(command, here, cluster):
    (here / "my.down").write_text(TRACE)
    assert command(*SWEEP, "--out", "local").returncode == 0
    same_address = "--worker-port", free_port()
    first = cluster.worker("first", *same_address)
    with started("cellbench", *SWEEP, "--out", "out", "--scheduler", cluster.address) as runner:
        wait_for(lambda: stored_runs(here / "out"))
        cluster.end_in_mid_run("first", first)
        assert any("was lost" in line for line in runner.stderr)
        assert "Waiting for one" in runner.stderr.readline()
        kept = stored_runs(here / "out")
        cluster.worker("foreign", kernel_id="another")
        assert any("is refused" in line for line in runner.stderr)
        restarted = cluster.worker("restarted", *same_address)
        cluster.end_in_mid_run("restarted", restarted, signal.SIGTERM)
        cluster.worker("last")
        said = runner.stderr.read()
        assert runner.wait() == 0, said
    assert tables(here / "out") == tables(here / "local")
    assert kept.items() < stored_runs(here / "out").items()


@pytest.mark.guest
@pytest.mark.slow
def test_a_worker_that_joins_late_takes_a_waiting_run(here, cluster):
    cluster.worker("early")
    with started("cellbench", *ENDLESS, "--seed", "1,2", "--scheduler", cluster.address):
        wait_for(lambda: guests_under(cluster.scratch("early")))
        cluster.worker("late")
        wait_for(lambda: guests_under(cluster.scratch("late")))
        assert guests_under(cluster.scratch("early"))


@pytest.mark.guest
@pytest.mark.slow
def test_a_run_on_which_workers_keep_dying_fails(here, cluster):
    with started("cellbench", *ENDLESS, "--scheduler", cluster.address) as runner:
        for name in map(str, range(MOST_DEATHS)):
            cluster.end_in_mid_run(name, cluster.worker(name))
        runner.communicate()
    [result] = (here / "out").glob("runs/*/result.json")
    assert runner.returncode
    assert f"{MOST_DEATHS} workers died" in json.loads(result.read_text())["error"]


@pytest.mark.guest
@pytest.mark.parametrize("other", SKEWS)
def test_a_scheduler_with_other_software_is_named_as_that(command, here, other):
    with ExitStack() as stack:
        cluster = Cluster(here, stack, PYTHONPATH=other(here))
        finished = command(*ONE_RUN, "--scheduler", cluster.address)
    assert finished.returncode == 1
    assert re.search(f"The scheduler at \\S+ is refused: {SKEWS[other]}", finished.stderr)


@pytest.mark.guest
@pytest.mark.slow
@pytest.mark.parametrize("other", SKEWS)
def test_a_worker_with_other_software_is_named_as_that(command, here, cluster, other):
    cluster.worker("other", PYTHONPATH=other(cluster.folder))
    finished = command(*ONE_RUN, "--scheduler", cluster.address)
    assert finished.returncode == 1
    assert re.search(f"The worker \\S+ is refused: {SKEWS[other]}", finished.stderr)


def test_python_may_differ_only_in_its_patch_level():
    ours = our_versions()
    minor = ".".join(ours["python"].split(".")[:2])
    assert version_skew(ours | {"python": f"{minor}.99.final.0"}) is None
    skew = version_skew(ours | {"python": "3.9.1.final.0"})
    assert f"it has Python 3.9, and this machine has Python {minor}." in skew


@pytest.mark.guest
@pytest.mark.slow
def test_a_sweep_waits_for_a_worker_and_stops_if_none_matches(here, cluster):
    with started("cellbench", *ONE_RUN, "--scheduler", cluster.address) as runner:
        assert any("Waiting for one" in line for line in runner.stderr)
        cluster.worker("foreign", kernel_id="another")
        said = runner.stderr.read()
        assert runner.wait() == 1
    assert "cellbench guest import" in said
    assert "Every worker of the cluster was refused" in said
    assert not stored_runs(here / "out")


@pytest.mark.guest
@pytest.mark.slow
def test_a_killed_runner_stops_its_guests_and_a_lost_scheduler_is_told(here, cluster):
    cluster.worker("worker")
    endless = [*ENDLESS, "--scheduler", cluster.address]
    with started("cellbench", *endless):
        wait_for(lambda: guests_under(cluster.scratch("worker")))
    wait_for(lambda: not list(cluster.scratch("worker").glob(".cellbench-*")))

    with started("cellbench", *endless) as runner:
        wait_for(lambda: guests_under(cluster.scratch("worker")))
        cluster.scheduler.send_signal(signal.SIGKILL)
        said = runner.communicate()[1]
    assert (runner.returncode, "was lost" in said, "Traceback" in said) == (1, True, False)


@pytest.mark.guest
@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_lost_scheduler_loses_no_finished_run(command, here, cluster, how):
    (here / "my.down").write_text(TRACE)
    cluster.worker("worker")
    with started("cellbench", *SWEEP, "--out", "out", "--scheduler", cluster.address) as runner:
        kept = wait_for(lambda: stored_runs(here / "out"))
        cluster.scheduler.send_signal(how)
        said = runner.communicate()[1]
    assert runner.returncode == 1
    assert f"The scheduler at {cluster.address} was lost" in said
    assert "Traceback" not in said
    assert command(*SWEEP, "--out", "out").returncode == 0
    assert kept.items() < stored_runs(here / "out").items()


@pytest.mark.guest
def test_runs_share_their_trace_source_and_module_and_do_not_hold_them(here):
    (here / "my.down").write_text(TRACE)
    plan = plan_of(**{"traces": "my.down", "algorithms": "bbr2", "repeats": 2})
    (pickled, blobs), (other, same_blobs) = (pack(planned.run, GUEST) for planned in plan.runs)
    assert len(pickled) < 3000
    assert (pickled != other, blobs) == (True, same_blobs)
    assert [len(blob.pickled()) > 10_000 for blob in blobs] == [True] * 3


@pytest.mark.parametrize(
    ("toml", "address", "complaint"),
    [
        ("", "somewhere", "Write it like tcp://HOST:8786"),
        ("[workload.w]\nclient = 'true'", "127.0.0.1:1", "Run it without --scheduler"),
    ],
)
def test_what_cannot_be_sent_is_refused_first(refusal, here, toml, address, complaint):
    (here / "e.toml").write_text(toml)
    assert complaint in refusal("run", "e.toml", "--traces", "12Mbit/s", "--scheduler", address)
    assert not (here / "results").exists()


def test_without_dask_the_extra_is_named(here):
    script = (
        "import sys; sys.modules['distributed'] = None; import cellbench.cli.main as m; m.main()"
    )
    arguments = [BIN / "python", "-c", script, *ONE_RUN, "--scheduler", "127.0.0.1:1"]
    finished = subprocess.run(arguments, capture_output=True, text=True)
    assert (finished.returncode, "its extra `cluster`" in finished.stderr) == (1, True)
