"""Sweeps on a real Dask cluster on loopback. Each worker has its own cache, and no compiler."""

import json
import signal
import subprocess
from contextlib import ExitStack

import pytest
from building import GUEST, plan_of
from processes import (
    BIN,
    cache_with_guest,
    guests_under,
    path_with_only,
    started,
    stored_runs,
    tables,
    wait_for,
)

from cellbench.guest.kernel import kernel
from cellbench.scheduling.cluster.blobs import Packer

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
TRACE = "".join(f"{time_ms}\n" for time_ms in range(1, 20_000) if time_ms % 7)
SWEEP = ["run", "--traces", "my.down", "--algorithms", "cubic,bbr2", "--repeats", "6"]
SWEEP += ["--duration", "20s", "--no-figures"]
CUBIC = ["run", "--algorithms", "cubic", "--out", "out"]
ONE_RUN = [*CUBIC, "--traces", "12Mbit/s"]


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.path = path_with_only(folder / "bin", "setpriv")

    def _start(self, kind, *arguments, name="scheduler", **environment):
        log = self.stack.enter_context((self.folder / f"{name}.log").open("w"))
        process = started("dask", kind, *ON_LOOPBACK, *arguments, cwd="/", log=log, **environment)
        return self.stack.enter_context(process)

    def worker(self, name, kernel_id=None):
        cache = cache_with_guest(self.folder / name)
        if kernel_id:
            about = cache / "kernel" / kernel().folder.name / "kernel.json"
            other = json.loads(about.read_text()) | {"id": kernel_id}
            about.unlink()
            about.write_text(json.dumps(other))
        self.scratch(name).mkdir()
        places = {"CELLBENCH_CACHE": cache, "TMPDIR": self.scratch(name), "PATH": self.path}
        options = ["--no-nanny", "--nthreads", "1"]
        worker = self._start("worker", self.address, *options, name=name, **places)
        wait_for(lambda: "Registered to" in (self.folder / f"{name}.log").read_text())
        return worker

    def scratch(self, name):
        return self.folder / f"{name}-scratch"


@pytest.fixture
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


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
    # One trace and two sources, whatever the number of runs.
    assert len(list((cluster.folder / "steady").glob("received/*/pickle"))) == 3
    assert not (cluster.folder / "foreign/received").exists()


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
    endless = [
        *CUBIC,
        "--traces",
        "10Gbit/s",
        "--duration",
        "10min",
        "--scheduler",
        cluster.address,
    ]
    with started("cellbench", *endless):
        wait_for(lambda: guests_under(cluster.scratch("worker")))
    wait_for(lambda: not list(cluster.scratch("worker").glob(".cellbench-*")))

    with started("cellbench", *endless) as runner:
        wait_for(lambda: guests_under(cluster.scratch("worker")))
        cluster.scheduler.send_signal(signal.SIGKILL)
        said = runner.communicate()[1]
    assert (runner.returncode, "was lost" in said, "Traceback" in said) == (1, True, False)


@pytest.mark.guest
def test_a_task_names_its_trace_and_source_and_does_not_hold_them(here):
    (here / "my.down").write_text(TRACE)
    plan = plan_of(**{"traces": "my.down", "algorithms": "bbr2"})
    packed = (packer := Packer(GUEST)).pack(plan.runs[0].run)
    assert len(packed.pickled) < 3000
    assert sorted(blob.kind for blob in packed.blobs) == ["modules", "received", "received"]
    assert all(len(packer.content(blob)) > 10_000 for blob in packed.blobs)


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
