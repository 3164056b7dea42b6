"""Whatever breaks a sweep, the same command does only the rest, and ends with the same tables."""

import json
import os
import re
import signal
import subprocess
from contextlib import suppress

import pytest
from processes import (
    BIN,
    cache_with_guest,
    guests_under,
    started,
    stored_runs,
    tables,
    wait_for,
    with_own_mounts,
)

import cellbench

pytestmark = pytest.mark.guest
RUNS = 12
SWEEP = "run --traces 12Mbit/s --algorithms cubic,bbr2 --loss 0.1% --repeats 6 --duration 20s"
SWEEP = [*SWEEP.split(), "--jobs", "1", "--no-figures", "--out", "out"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    subprocess.run([BIN / "cellbench", *SWEEP], cwd=folder, check=True, capture_output=True)
    return tables(folder / "out")


@pytest.fixture
def scratch(here):
    (here / "scratch").mkdir()
    return here / "scratch"


def litter(out, scratch):
    return [*scratch.iterdir(), *(path for path in out.glob(".*") if path.name != ".lock")]


def assert_resumes(command, out, kept, unbroken):
    finished = command(*SWEEP)
    assert finished.returncode == 0, finished.stderr
    assert re.search(
        rf"(?m)^{len(kept)} (run is|runs are) in out already; {RUNS - len(kept)} to do",
        finished.stderr,
    )
    assert kept.items() < stored_runs(out).items()
    assert tables(out) == unbroken


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_after_a_signal(command, here, scratch, unbroken, sent):
    with started("cellbench", *SWEEP, TMPDIR=scratch) as runner:
        wait_for(lambda: stored_runs(here / "out") and guests_under(scratch))
        runner.send_signal(sent)
        said = runner.communicate()[1]
    assert ("the same command does the rest" in said) == (sent == signal.SIGINT)
    assert_resumes(command, here / "out", stored_runs(here / "out"), unbroken)


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_guest_or_temporary_file_outlives_its_runner(here, scratch, sent):
    keys = ["run", "--traces", "1Gbit/s", "--duration", "10min", "--out", "out"]
    with started("cellbench", *keys, TMPDIR=scratch) as runner:
        wait_for(lambda: guests_under(scratch))
        assert litter(here / "out", scratch)
        runner.send_signal(sent)
        assert "Traceback" not in runner.communicate()[1]
    assert runner.returncode != 0
    wait_for(lambda: not guests_under(scratch) and not litter(here / "out", scratch))
    assert cellbench.load("out").runs["status"].tolist() == ["missing"] * 5


def test_after_a_killed_guest(command, here, scratch, unbroken):
    out = here / "out"

    def failed():
        records = {}
        for file in out.glob("runs/*/result.json"):
            with suppress(FileNotFoundError):  # it is being replaced
                records[file.parent.name] = file.read_text()
        return {run for run, text in records.items() if json.loads(text)["status"] != "ok"}

    def kill_until_one_fails():
        for guest in guests_under(scratch)[:1]:
            with suppress(ProcessLookupError):
                os.kill(guest, signal.SIGKILL)
        return failed()

    with started("cellbench", *SWEEP, TMPDIR=scratch) as runner:
        wait_for(lambda: stored_runs(out))
        wait_for(kill_until_one_fails)
        assert "give no number" in runner.communicate()[1]
    assert runner.returncode == 1
    assert cellbench.load(out).failures["throughput_mbps"].isna().all()
    kept = {run: when for run, when in stored_runs(out).items() if run not in failed()}
    assert_resumes(command, out, kept, unbroken)


def test_after_a_full_disk(command, here, unbroken):
    finished = with_own_mounts(f"""
        mkdir small && mount -t tmpfs -o size=200k none small && cd small
        cellbench {" ".join(SWEEP)} || echo "status $?"
        cp -a out ..""")
    assert finished.stdout == "status 1\n"
    assert "No space left on device" in finished.stderr
    assert "same command again" in finished.stderr
    assert [path.name for path in (here / "out").rglob(".*")] == [".lock"]
    assert_resumes(command, here / "out", stored_runs(here / "out"), unbroken)


# A run of the sweep writes about 1.5 MB there: these fill before the boot, and in the guest.
@pytest.mark.parametrize("size", ["300k", "1300k"])
def test_a_full_temporary_folder_gives_no_number(here, scratch, size):
    finished = with_own_mounts(f"""
        mount -t tmpfs -o size={size} none scratch
        TMPDIR=$PWD/scratch cellbench {" ".join(SWEEP)} || echo "status $?"
        ls -A scratch""")
    assert finished.stdout.endswith("status 1\n")
    assert f"{scratch}: No space left on device" in finished.stderr
    assert cellbench.load("out").runs["throughput_mbps"].isna().all()


def test_a_second_runner_on_a_folder_is_refused_and_does_no_harm(command, here, unbroken):
    with started("cellbench", *SWEEP) as first:
        wait_for(lambda: stored_runs(here / "out"))
        first.send_signal(signal.SIGSTOP)
        others = [command(*SWEEP, "--rtt", "10ms"), command("report", "out")]
        first.send_signal(signal.SIGCONT)
        first.communicate()
    for other in others:
        assert (other.returncode, "Another cellbench is writing" in other.stderr) == (2, True)
    assert (first.returncode, tables(here / "out")) == (0, unbroken)


def test_a_changed_module_is_run_anew_and_the_old_run_is_kept(run, here, edited_copy):
    source = edited_copy("cubic", "mine", "beta __read_mostly = 717", "beta __read_mostly = 718")
    keys = {"algorithms": source, "buffer": "20p", "out": here / "out"}
    before = run(**keys).runs.iloc[0]
    (notes := here / "out/runs" / before["run"] / "notes.txt").write_text("mine")
    run(**keys, pcap=True)
    edited_copy("cubic", "mine", "beta __read_mostly = 717", "beta __read_mostly = 100")
    after = run(**keys).runs.iloc[0]
    assert after["throughput_mbps"] < before["throughput_mbps"]
    assert stored_runs(here / "out").keys() == {before["run"], after["run"]}
    assert notes.read_text() == "mine"


def test_a_run_that_two_cases_share_keeps_what_each_asks_for(run, here):
    toml = "algorithms = 'cubic'\n[case.a]\npcap = true\n[case.b]\nlink_log = true"
    results = run(toml, duration="1s", out=here / "out")
    [identity] = (first := stored_runs(here / "out"))
    assert {"server.pcap", "mm-link.log"} < {f.name for f in results.run_folder(identity).iterdir()}
    run(toml, duration="1s", out=here / "out")
    assert stored_runs(here / "out") == first


def test_two_first_builds_at_once_build_once(here):
    cache, show = cache_with_guest(here / "cache"), ("algorithms", "show", "westwood")
    with (
        started("cellbench", *show, CELLBENCH_CACHE=cache) as first,
        started("cellbench", *show, CELLBENCH_CACHE=cache) as second,
    ):
        said = first.communicate()[1] + second.communicate()[1]
    assert (first.returncode, second.returncode) == (0, 0)
    assert said.count("Building the module westwood") == 1
    assert not list(cache.glob("*/*.partial"))


BUILD = """
import sys
from cellbench.support.cache import cached_folder
from cellbench.guest.tools import run_tool
cached_folder("modules", "key", lambda folder: run_tool(["sh", "-c", sys.argv[1]], folder))
"""


def test_a_tool_that_outlives_a_killed_build_cannot_spoil_the_next(here):
    slow = f"touch {here}/begun; until [ -e {here}/go ]; do sleep 0.05; done; touch $PWD/stale"
    try:
        with started("python", "-c", BUILD, slow, CELLBENCH_CACHE=here):
            wait_for((here / "begun").exists)
        with started("python", "-c", BUILD, "touch fresh", CELLBENCH_CACHE=here) as second:
            assert "Waiting for another cellbench" in second.stderr.readline()
            (here / "go").touch()
            assert second.wait() == 0
    finally:
        (here / "go").touch()
    assert [file.name for file in (here / "modules/key").iterdir()] == ["fresh"]
