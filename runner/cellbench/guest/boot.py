"""Starts User-Mode Linux on a folder, and waits for it to end."""

import math
import os
import signal
import threading
import time
from pathlib import Path

from cellbench.guest.host_processes import is_paused, paused_with_us
from cellbench.guest.interface import POLL_S, Stopped
from cellbench.guest.job import Job
from cellbench.guest.kernel import kernel
from cellbench.guest.kernel_process import KernelProcess, Start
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


def boot(job: Job, root: Path, start: Start, stop: threading.Event | None) -> int:
    """Runs the kernel on the folder that holds the job's files, and returns its exit status."""
    command = _command(job)
    log.debug(f"Booting in {root}: {' '.join(command)}")
    _hide_access_times(root)
    # An algorithm on the host may keep the guest waiting, and has a time limit of its own.
    most_wait_s = math.inf if job.step_fds else STUCK_WALL_S
    heartbeat = root / "link.heartbeat"
    with start(command, root, job) as guest, paused_with_us(guest.session):
        if job.program and job.program_io:
            watchdog = SpinWatchdog(guest, heartbeat, job.program.compute_limit_ms)
            while not _has_exited(guest.exited, stop):
                watchdog.check()
                job.program_io.meanwhile()
        elif _gets_stuck(guest, heartbeat, most_wait_s, stop):
            guest.send_signal(signal.SIGSEGV)  # makes the kernel print where it is
            guest.exited.wait(5)
            raise Hung("the guest hung: virtual time stood still, as when code loops")
    return guest.status


def _has_exited(exited: threading.Event, stop: threading.Event | None) -> bool:
    """Waits a moment for the guest to exit. Raises Stopped if the caller has asked for that."""
    if exited.wait(POLL_S):
        return True
    if stop and stop.is_set():
        raise Stopped
    return False


def _gets_stuck(
    guest: KernelProcess, heartbeat: Path, most_wait_s: float, stop: threading.Event | None
) -> bool:
    """Waits until the guest exits or its virtual time stands still. True means the latter."""
    beats, cpu_at_beat_s, waited_s = 0, 0.0, 0.0
    while not _has_exited(guest.exited, stop):
        # We may be paused between any two lines while the guest runs on. So the processor time
        # that is judged is read before the heartbeat, and its baseline after it.
        cpu_s = guest.kernel_cpu_s()
        if heartbeat.exists() and (size := heartbeat.stat().st_size) > beats:
            beats, cpu_at_beat_s, waited_s = size, guest.kernel_cpu_s(), 0.0
        elif not is_paused(guest.session):
            waited_s += POLL_S
        if cpu_s - cpu_at_beat_s > STUCK_CPU_S or waited_s > most_wait_s:
            return True
    return False
