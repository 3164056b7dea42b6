"""Starts User-Mode Linux on a folder, and waits for it to end."""

import math
import os
import resource
import signal
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from cellbench.guest.host_processes import is_paused, kernel_cpu_s, paused_with_us
from cellbench.guest.interface import POLL_S, Stopped
from cellbench.guest.job import Job
from cellbench.guest.kernel import kernel
from cellbench.guest.spinning import SpinWatchdog
from cellbench.support.errors import RunFailed
from cellbench.support.messages import log

# Virtual time stands still while guest code runs, so a loop never ends by itself. A guest is
# stuck once it has used this much processor time, or waited this long, within one heartbeat.
# Time for which it is paused does not count.
STUCK_CPU_S = 8
STUCK_WALL_S = 90
WALL_CLOCK_START_S = 1_700_000_000
YEAR_S = 365 * 24 * 3600
# A guest process is a fork that unmaps the kernel's heap. If glibc had registered an rseq area
# there, the host would kill the process for it.
ENVIRONMENT = {"HOME": ".", "GLIBC_TUNABLES": "glibc.pthread.rseq=0"}


class Hung(RunFailed):
    """The guest was stopped because its time stood still. Its log shows where it was."""


def _hide_access_times(root: Path) -> None:
    """Dates every file in the future, so that it does not matter whether the host has read it.

    Linux updates an access time only if that is not later than the file's last change. The guest
    then writes the update back, which takes virtual time and so moves packets. With these dates,
    each file looks to the guest as if it had not been read since it was written.
    """
    now_s = time.time()
    for path in root.rglob("*"):
        os.utime(path, (now_s, now_s + YEAR_S), follow_symlinks=False)


def _command(job: Job) -> list[str]:
    command = [str(kernel().image), f"mem={job.memory_mb}M", f"random.seed={job.seed}"]
    # A program gets today's date, or the user's certificates would not be valid yet.
    start_s = math.ceil(time.time()) if job.program else WALL_CLOCK_START_S
    command += ["time-travel=inf-cpu", f"time-travel-start={start_s * 10**9}"]
    # No path names the folder, since the kernel's command line splits at spaces.
    command += ["uml_dir=.", "umid=uml", "hostfs=/proc/self/cwd", "init=/init"]
    command += ["root=/dev/root", "rootfstype=hostfs", "rw"]
    command += ["ipv6.disable_ipv6=1"]  # or each device would send solicitations of its own
    # A console would interrupt in real time. Until the link module takes over the log, the kernel
    # prints it as it ends.
    return [*command, "con=none", "console=null", "printk.always_kmsg_dump=1", "panic_on_warn=1"]


def boot(job: Job, root: Path, stop: threading.Event | None) -> int:
    """Runs the kernel on the folder that holds the job's files, and returns its exit status."""
    command = _command(job)
    log.debug(f"Booting in {root}: {' '.join(command)}")
    _hide_access_times(root)
    streams = astuple(job.program_io.streams) if job.program_io else ()
    # An algorithm on the host may keep the guest waiting, and has a time limit of its own.
    most_wait_s = math.inf if job.step_fds else STUCK_WALL_S
    with (
        (root / "console").open("wb") as console,
        subprocess.Popen(
            command,
            cwd=root,
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=console,
            start_new_session=True,  # it signals its whole process group as it exits
            pass_fds=(*streams, *job.step_fds.values()),
            restore_signals=not job.program,  # a closed pipe must end the program, not the kernel
        ) as guest,
        paused_with_us(guest.pid),
    ):
        try:
            exited, heartbeat = _exit_of(guest), root / "link.heartbeat"
            _set_limits(guest.pid)
            if job.program and job.program_io:
                watchdog = SpinWatchdog(heartbeat, job.program.compute_limit_ms)
                while not _has_exited(exited, stop):
                    watchdog.check(guest.pid)
                    job.program_io.meanwhile()
            elif _gets_stuck(guest.pid, exited, heartbeat, most_wait_s, stop):
                os.kill(guest.pid, signal.SIGSEGV)  # makes the kernel print where it is
                exited.wait(5)
                raise Hung("the guest hung: virtual time stood still, as when code loops")
        finally:
            with suppress(ProcessLookupError):
                os.killpg(guest.pid, signal.SIGKILL)
    return guest.returncode


def _set_limits(pid: int) -> None:
    with suppress(ProcessLookupError):
        resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))
        # The kernel holds a file open on the host for each that is open in the guest.
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (most_files, most_files))


def _exit_of(guest: subprocess.Popen[bytes]) -> threading.Event:
    """An event that is set when the guest exits.

    The guest is left unreaped, so that its id still names its process group. A pidfd would need no
    thread, but conda's Python and older kernels have none.
    """
    exited = threading.Event()

    def wait() -> None:
        with suppress(ChildProcessError):
            os.waitid(os.P_PID, guest.pid, os.WEXITED | os.WNOWAIT)
        exited.set()

    threading.Thread(target=wait, daemon=True).start()
    return exited


def _has_exited(exited: threading.Event, stop: threading.Event | None) -> bool:
    """Waits a moment for the guest to exit. Raises Stopped if the caller has asked for that."""
    if exited.wait(POLL_S):
        return True
    if stop and stop.is_set():
        raise Stopped
    return False


def _gets_stuck(
    pid: int,
    exited: threading.Event,
    heartbeat: Path,
    most_wait_s: float,
    stop: threading.Event | None,
) -> bool:
    """Waits until the guest exits or its virtual time stands still. True means the latter."""
    beats, cpu_at_beat_s, waited_s = 0, 0.0, 0.0
    while not _has_exited(exited, stop):
        # We may be paused between any two lines while the guest runs on. So the processor time
        # that is judged is read before the heartbeat, and its baseline after it.
        cpu_s = kernel_cpu_s(pid)
        if heartbeat.exists() and (size := heartbeat.stat().st_size) > beats:
            beats, cpu_at_beat_s, waited_s = size, kernel_cpu_s(pid), 0.0
        elif not is_paused(pid):
            waited_s += POLL_S
        if cpu_s - cpu_at_beat_s > STUCK_CPU_S or waited_s > most_wait_s:
            return True
    return False
