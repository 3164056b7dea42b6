"""The guest inside QEMU: when it is chosen, that it measures the same, and how it fails."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import termios
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv
from processes import BIN, forbid_ptrace, started, wait_for

import cellbench
from cellbench.guest.choose import default_guest
from cellbench.guest.qemu import machine, process
from cellbench.guest.qemu.guest import Qemu
from cellbench.guest.user_mode_linux import UserModeLinux
from cellbench.gym import Env

pytestmark = [pytest.mark.guest, pytest.mark.timeout(1800)]
EVERY_FEATURE = Path(__file__).parents[1] / "released/runs.toml"
STEADY = """
class Algorithm:
    interval_ms = 50

    def step(self, seen):
        return {"cwnd": 10 + int(seen.time_s * 10)}
"""


@pytest.fixture
def in_qemu(monkeypatch):
    Qemu().build()
    monkeypatch.setenv("CELLBENCH_GUEST", "qemu")


def assert_same(emulated, native):
    """Every number, and every byte of the time series, captures and logs of packets."""
    assert not set(emulated.runs["run"]) & set(native.runs["run"])
    assert emulated.runs.drop(columns="run").equals(native.runs.drop(columns="run"))
    assert set(emulated.runs["status"]) == {"ok"}
    for ours, theirs in zip(emulated.runs["run"], native.runs["run"], strict=True):
        for file in native.run_folder(theirs).glob("[!i]*"):  # not the copy of the index
            assert (emulated.run_folder(ours) / file.name).read_bytes() == file.read_bytes(), file


def machines_of(pid):
    children = (file.read_text().split() for file in Path(f"/proc/{pid}/task").glob("*/children"))
    return [int(each) for some in children for each in some if "qemu" in state_of(each)]


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return ""


def test_without_ptrace_one_machine_gives_the_same_numbers_for_many_runs(command, here, run):
    Qemu().build()
    (here / "steady.py").write_text(STEADY)
    keys = {"traces": "stand-in/high-mobility@first=1", "duration": "3s", "loss": "1%"}
    flags = [f"--{key}={value}" for key, value in keys.items()]
    flags += ["--algorithms=cubic,bbr2,steady.py", "--pcap", "--jobs=1", "--out=emulated", "-v"]
    finished = command("run", *flags, preexec_fn=forbid_ptrace)
    assert finished.returncode == 0, finished.stderr
    assert finished.stderr.count("inside QEMU, since ptrace does not work here. Runs take") == 1
    assert finished.stderr.count("Starting an emulated machine") == 1
    assert "run inside QEMU" in (here / "emulated/report.html").read_text()
    native = run(algorithms=["cubic", "bbr2", "steady.py"], pcap=True, **keys)
    assert_same(cellbench.load("emulated"), native)


@pytest.mark.slow
@pytest.mark.mahimahi_traces
def test_every_feature_of_the_fast_engine_measures_the_same(here, monkeypatch):
    names = tomllib.loads(EVERY_FEATURE.read_text())["case"]
    options = {"cases": [name for name in names if "mahimahi" not in name], "report": False}
    native = cellbench.run(EVERY_FEATURE, out="native", **options)
    monkeypatch.setenv("CELLBENCH_GUEST", "qemu")
    assert_same(cellbench.run(EVERY_FEATURE, out="emulated", **options), native)


@pytest.mark.slow
@pytest.mark.mahimahi
def test_mahimahis_shells_run_in_it_and_agree_with_the_fast_engine(in_qemu, run):
    results = run(traces="3Mbit/s", algorithms="cubic", cross_check="3s", buffer="30p")
    assert results.cross_check["agree"].tolist() == [True]


def test_the_choice_of_guest(monkeypatch):
    assert type(default_guest()) is UserModeLinux
    monkeypatch.setenv("CELLBENCH_GUEST", "quemu")
    with pytest.raises(cellbench.BadInput, match="Did you mean qemu"):
        default_guest()


def test_user_mode_linux_is_refused_without_ptrace(command):
    environment = os.environ | {"CELLBENCH_GUEST": "uml"}
    finished = command("run", "--traces", "1Mbit/s", env=environment, preexec_fn=forbid_ptrace)
    assert (finished.returncode, "needs ptrace" in finished.stderr) == (1, True)


@pytest.mark.slow
def test_it_is_chosen_under_a_translator_of_x86():
    if not (translator := shutil.which("qemu-x86_64")):
        pytest.skip("qemu-user is not installed")
    probe = "from cellbench.guest import ptrace; exec(ptrace._PROBE)"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0
    assert subprocess.run([translator, sys.executable, "-c", probe]).returncode == 1


def test_a_program_gets_its_streams_its_files_and_its_status(in_qemu, here):
    data = os.urandom(300_000)
    script = "tee copy; echo complaint >&2; exit 7"
    finished = subprocess.run(
        [BIN / "cellbench", "shell", "--", "sh", "-c", script], input=data, capture_output=True
    )
    assert (finished.returncode, finished.stdout, (here / "copy").read_bytes()) == (7, data, data)
    assert b"\ncomplaint\n" in finished.stderr


@pytest.mark.slow
def test_a_program_sees_a_terminal_and_a_closed_pipe(in_qemu):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (31, 97))
    shell = [BIN / "cellbench", "shell", "--"]
    with subprocess.Popen(
        [*shell, "sh", "-c", "stty size <&2 >&2; yes"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=terminal,
    ) as running:
        assert running.stdout.read(2) == b"y\n"
        running.stdout.close()
    assert running.returncode == 128 + signal.SIGPIPE
    assert b"31 97" in os.read(screen, 10_000)


@pytest.mark.slow
def test_iperf3_can_use_its_deleted_file(in_qemu, command, monkeypatch):
    monkeypatch.delenv("TMPDIR", raising=False)
    client = "iperf3 -c $MAHIMAHI_BASE -R -t 2 -J"
    flags = ["--traces", "2Mbit/s", "--server", "iperf3 -s -1 >/dev/null"]
    finished = command("shell", *flags, "--", "sh", "-c", client, stdin=subprocess.DEVNULL)
    assert 1.5e6 < json.loads(finished.stdout)["end"]["sum_received"]["bits_per_second"] < 2e6


@pytest.mark.slow
def test_a_module_that_loops_is_stopped_and_its_place_is_named(
    in_qemu, run, edited_copy, monkeypatch
):
    monkeypatch.setattr(process, "PATIENCE", 1)
    old = "\tif (!tcp_is_cwnd_limited(sk))\n"
    source = edited_copy("cubic", "loops", old, f"\twhile (READ_ONCE(tp->snd_cwnd))\n\t\t;\n{old}")
    [error] = run(algorithms=source, may_fail=True).failures["error"]
    assert "the guest hung" in error
    assert "loops.c" in error


def test_a_machine_that_dies_fails_its_run_and_is_replaced(in_qemu, run):
    run(algorithms="reno", duration="1s")
    [first] = machines_of(os.getpid())
    with ThreadPoolExecutor() as pool:
        doomed = pool.submit(run, algorithms="reno", duration="10min", may_fail=True)
        wait_for(lambda: not machine._idle)
        os.kill(first, signal.SIGKILL)
    assert "the emulated machine died" in doomed.result().failures["error"][0]
    run(algorithms="reno", duration="1s")
    machine._close_idle()


def test_no_machine_outlives_a_killed_cellbench(in_qemu, here):
    flags = ["--traces", "100Mbit/s", "--algorithms", "reno", "--duration", "10min"]
    with started("cellbench", "run", *flags, TMPDIR=here) as running:
        wait_for(lambda: list(here.glob("*/root/link.heartbeat")))
        [pid] = machines_of(running.pid)
    wait_for(lambda: ") Z " in state_of(pid) or not state_of(pid))


@pytest.mark.slow
def test_forked_environments_have_machines_of_their_own(in_qemu, run):
    run(algorithms="reno", duration="1s")  # it leaves a machine idle
    make = partial(Env, traces="3Mbit/s", duration="1s")
    with closing(AsyncVectorEnv([make, make], context="fork")) as both:
        both.reset(seed=[1, 1])
        for _ in range(10):
            first, second = both.step(np.full(both.action_space.shape, 0.1, np.float32))[0]
    assert first.any() and (first == second).all()
    machine._close_idle()
