"""A guest survives SIGSTOP and SIGCONT, with the same numbers."""

import os
import random
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from processes import BIN, guests_under, wait_for

import cellbench
from cellbench.guest import boot
from cellbench.guest.host_processes import is_paused

pytestmark = pytest.mark.guest
KEYS = {"algorithms": "bbr2", "size": "50KB", "transfers": "endless", "loss": "1%"}


@pytest.fixture
def scratch(here, monkeypatch):
    """The folder in which this test's guests work, and no others."""
    (folder := here / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def signal_all(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def test_pauses_of_any_processes_from_the_boot_on_change_no_number(run, scratch, each_engine):
    keys = KEYS | {"engine": each_engine, "seed": [1, 2, 3]}
    draw, pauses = random.Random(1), 0
    with ThreadPoolExecutor() as pool:
        paused = pool.submit(run, **keys)
        while not paused.done():
            pids = guests_under(scratch)
            some = draw.choice([pids, draw.sample(pids, min(len(pids), 1))])
            signal_all(some, draw.choice([signal.SIGSTOP, signal.SIGTSTP]))
            time.sleep(0.002)
            signal_all(some, signal.SIGCONT)
            pauses += bool(some)
    assert pauses and paused.result().runs.equals(run(**keys).runs)


def test_a_pause_is_no_hang_however_long(run, scratch, monkeypatch):
    monkeypatch.setattr(boot, "STUCK_WALL_S", 4)
    keys = KEYS | {"duration": "2min"}
    with ThreadPoolExecutor() as pool:
        paused = pool.submit(run, **keys)
        wait_for(lambda: list(scratch.glob("*/root/link.heartbeat")))
        group = os.getpgid(guests_under(scratch)[0])
        os.killpg(group, signal.SIGSTOP)
        time.sleep(6)
        assert is_paused(group)
        os.killpg(group, signal.SIGCONT)
    assert paused.result().runs.equals(run(**keys).runs)


def test_ctrl_z_on_a_sweep_changes_no_number(run, here, scratch):
    keys = {"algorithms": "bbr2", "traces": "12Mbit/s", "duration": "1min", "repeats": 3}
    flags = [f"--{key}={value}" for key, value in keys.items()]
    arguments = [BIN / "cellbench", "run", *flags, "--no-figures", "--out", "paused"]
    with subprocess.Popen(arguments, process_group=0) as sweep:
        try:
            wait_for(lambda: list(scratch.glob("*/root/link.heartbeat")))
            os.killpg(sweep.pid, signal.SIGTSTP)
            wait_for(lambda: is_stopped(sweep.pid) and list(scratch.glob("*/root/done")))
            os.killpg(sweep.pid, signal.SIGCONT)
            assert sweep.wait() == 0
        finally:
            sweep.kill()
    assert cellbench.load(here / "paused").runs.equals(run(**keys).runs)


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "T"


@pytest.mark.parametrize("flags", [[], ["--real-time"]])
def test_ctrl_z_pauses_a_shell_with_its_guest_and_the_command_runs_once(here, scratch, flags):
    script = "echo once >> log; echo ready; read word; ping -nqc2 $MAHIMAHI_BASE >&2; echo $word"
    arguments = [BIN / "cellbench", "shell", *flags, "--", "sh", "-c", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(arguments, process_group=0, **pipes) as shell:
        try:
            assert shell.stdout.readline() == b"ready\n"
            guest = os.getsid(guests_under(scratch)[0])
            for _ in range(2):
                os.killpg(shell.pid, signal.SIGTSTP)
                wait_for(lambda: is_stopped(shell.pid) and is_paused(guest))
                os.killpg(shell.pid, signal.SIGCONT)
                wait_for(lambda: not is_paused(guest))
            assert shell.communicate(b"again\n")[0] == b"again\n"
        finally:
            shell.kill()
    assert (shell.returncode, (here / "log").read_text()) == (0, "once\n")
