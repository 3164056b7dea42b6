"""Boots one guest for one job. This is the only place that knows how a guest is started."""

import os
import re
import resource
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cellbench.guest.kernel import kernel
from cellbench.guest.programs import programs
from cellbench.guest.tools import find_programs
from cellbench.support.errors import RunFailed
from cellbench.support.scratch import temporary_folder

# Virtual time stands still while guest code runs, so a loop never ends by itself. A guest is
# stuck once it has used this much processor time, or waited this long, within one pulse.
STUCK_CPU_S = 8
STUCK_WALL_S = 90
POLL_S = 0.25
WALL_CLOCK_START_NS = 1_700_000_000 * 10**9
# A guest process is a fork that unmaps the kernel's heap. If glibc had registered an rseq area
# there, the host would kill the process for it.
ENVIRONMENT = {"HOME": ".", "GLIBC_TUNABLES": "glibc.pthread.rseq=0"}

_KERNEL_FAULT = re.compile(r"(WARNING: .*|BUG: .*|Kernel panic - .*)")
_INIT_FAULT = re.compile(r"cellbench: (.*)")


class Stopped(Exception):
    """The caller asked the guest to stop."""


@dataclass(frozen=True)
class HostIO:
    """What a guest needs besides, when it runs a user's program."""

    fds: Sequence[int]  # stay open in it
    wall_clock_start_ns: int
    watchdog: Callable[[int], None]  # is given the guest's process id often, and raises to end it


@contextmanager
def guest_root() -> Iterator[Path]:
    """An empty folder that becomes the guest's root: open to all its users, not to the host's."""
    with temporary_folder() as private:
        root = Path(private, "root")
        root.mkdir()
        root.chmod(0o755)
        yield root


def guest_log(root: Path) -> str:
    """The kernel's messages, less those of a good boot, then those of the guest's programs."""
    logs = (root / "console", root / "output")
    text = "".join(log.read_text(errors="replace") for log in logs if log.exists())
    return re.sub(r"(?m)^<\d>", "", text.rpartition("  hostfs=/proc/self/cwd\n")[2])


def boot(
    root: Path,
    job: Sequence[str],
    seed: int,
    memory_mb: int,
    stop: threading.Event | None = None,
    hosting: HostIO | None = None,
) -> None:
    """Returns once init has done the whole job, and raises RunFailed otherwise."""
    (root / "job").write_text("\n".join(job) + "\n")
    shutil.copyfile(programs() / "init", root / "init")
    (root / "init").chmod(0o755)
    # The guest signals its whole process group as it exits, and would outlive a killed parent.
    command = [find_programs({"setpriv": "util-linux"})["setpriv"], "--pdeathsig", "KILL"]
    command += [str(kernel().image), f"mem={memory_mb}M", f"random.seed={seed}"]
    start_ns = hosting.wall_clock_start_ns if hosting else WALL_CLOCK_START_NS
    command += ["time-travel=inf-cpu", f"time-travel-start={start_ns}"]
    # No path names the folder, since the kernel's command line splits at spaces.
    command += ["uml_dir=.", "umid=uml", "hostfs=/proc/self/cwd", "init=/init"]
    command += ["root=/dev/root", "rootfstype=hostfs", "rw"]
    command += ["ipv6.disable_ipv6=1"]  # or each device would send solicitations of its own
    # A console would interrupt in real time. Without one, the kernel prints its log as it ends.
    command += ["con=none", "console=null", "printk.always_kmsg_dump=1", "panic_on_warn=1"]
    with (
        (root / "console").open("wb") as console,
        subprocess.Popen(
            command,
            cwd=root,
            env=ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=console,
            stderr=console,
            start_new_session=True,
            pass_fds=hosting.fds if hosting else (),
            restore_signals=not hosting,  # a closed pipe must end the program, not the kernel
        ) as guest,
    ):
        try:
            exited = _exit_of(guest)
            with suppress(ProcessLookupError):
                resource.prlimit(guest.pid, resource.RLIMIT_CORE, (0, 0))
                # The kernel holds a file open on the host for each that is open in the guest.
                most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
                resource.prlimit(guest.pid, resource.RLIMIT_NOFILE, (most_files, most_files))
            while hosting and not exited.wait(POLL_S):
                if stop and stop.is_set():
                    raise Stopped
                hosting.watchdog(guest.pid)
            ended = _wait_while_time_passes(guest.pid, exited, root / "link.pulse", stop)
            if not ended:
                os.kill(guest.pid, signal.SIGSEGV)  # makes the kernel print where it is
                exited.wait(5)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(guest.pid, signal.SIGKILL)
    if not ended:
        raise RunFailed("the guest hung: virtual time stood still, as when code loops")
    if not (root / "done").exists():
        log = guest_log(root)
        fault = _KERNEL_FAULT.search(log) or _INIT_FAULT.search(log)
        raise RunFailed(fault[1] if fault else f"the guest died with status {guest.returncode}")


def _exit_of(guest: subprocess.Popen[bytes]) -> threading.Event:
    """Leaves the guest unreaped, so that its id still names its process group.

    A pidfd would need no thread, but conda's Python and older kernels have none.
    """
    exited = threading.Event()

    def wait() -> None:
        with suppress(ChildProcessError):
            os.waitid(os.P_PID, guest.pid, os.WEXITED | os.WNOWAIT)
        exited.set()

    threading.Thread(target=wait, daemon=True).start()
    return exited


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _wait_while_time_passes(
    pid: int, exited: threading.Event, pulse: Path, stop: threading.Event | None
) -> bool:
    """True when the guest has ended, False when it is stuck."""
    pulses, cpu_at_pulse_s, waited_s = 0, 0.0, 0.0
    while not exited.wait(POLL_S):
        if stop and stop.is_set():
            raise Stopped
        waited_s += POLL_S
        cpu_s = _cpu_seconds(pid)
        if pulse.exists() and (size := pulse.stat().st_size) > pulses:
            pulses, cpu_at_pulse_s, waited_s = size, cpu_s, 0.0
        if cpu_s - cpu_at_pulse_s > STUCK_CPU_S or waited_s > STUCK_WALL_S:
            return False
    return True
