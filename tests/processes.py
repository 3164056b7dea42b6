"""Real processes for tests: starting them, watching them, and giving them mounts of their own."""

import ctypes
import os
import shutil
import struct
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from cellbench.guest.choose import default_guest
from cellbench.support.paths import cache_folder

BIN = Path(sys.executable).parent
TABLES = ("runs.csv", "traces.csv", "summary.csv")


def wait_for(condition):
    for _ in range(6000):
        if found := condition():
            return found
        time.sleep(0.02)
    pytest.fail("it did not happen within two minutes")


@contextmanager
def started(program, *arguments, cwd=None, log=subprocess.PIPE, **environment):
    with subprocess.Popen(
        [BIN / program, *arguments],
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.DEVNULL,
        stderr=log,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def guests_under(folder):
    """The ids of the processes that work in the folder."""

    def works_there(process):
        try:
            return (process / "cwd").readlink().is_relative_to(folder)
        except OSError:
            return False

    return [int(process.name) for process in Path("/proc").glob("[0-9]*") if works_there(process)]


def stored_runs(out):
    """Each whole run, with when it was stored. A run is stored once before its time series too."""
    records = (series.with_name("result.json") for series in out.glob("runs/*/series.parquet"))
    return {file.parent.name: file.stat().st_mtime_ns for file in records if file.exists()}


def tables(out):
    return {name: (out / name).read_text() for name in TABLES}


def with_own_mounts(script):
    """Runs sh where it may mount things that nobody else sees."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a mount namespace")
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    environment |= {"CELLBENCH_CACHE": str(cache_folder())}
    return subprocess.run(
        [*unshare, "sh", "-ec", script], env=environment, capture_output=True, text=True
    )


def cache_with_guest(cache):
    """A cache of its own that borrows the kernel, init and the link, and holds no algorithm."""
    for folder in default_guest().build():
        borrowed = cache / folder.relative_to(cache_folder())
        borrowed.parent.mkdir(parents=True, exist_ok=True)
        borrowed.mkdir()
        for entry in folder.iterdir():
            (borrowed / entry.name).symlink_to(entry)
    return cache


def path_with_only(folder, *names):
    folder.mkdir()
    for name in names:
        (folder / name).symlink_to(shutil.which(name))
    return str(folder)


def forbid_ptrace():
    """A seccomp filter, as a container's runtime would set, for this process and its children."""
    load, jump_if_equal, give = 0x20, 0x15, 0x06
    ptrace, refuse, allow = 101, 0x50001, 0x7FFF0000
    steps = [
        (load, 0, 0, 0),
        (jump_if_equal, 0, 1, ptrace),
        (give, 0, 0, refuse),
        (give, 0, 0, allow),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    no_new_privileges, set_seccomp, by_filter = 38, 22, 2
    prctl = ctypes.CDLL(None).prctl
    prctl(no_new_privileges, 1, 0, 0, 0)
    prctl(set_seccomp, by_filter, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0)
