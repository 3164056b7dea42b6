"""The process of User-Mode Linux: what a watchdog needs of it, and how it starts on this host."""

import os
import resource
import signal
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import astuple
from pathlib import Path

from cellbench.guest.host_processes import process_cpu_s, session_cpu_s
from cellbench.guest.job import Job

# A guest process is a fork that unmaps the kernel's heap. If glibc had registered an rseq area
# there, the host would kill the process for it.
ENVIRONMENT = {"HOME": ".", "GLIBC_TUNABLES": "glibc.pthread.rseq=0"}


class KernelProcess(ABC):
    def __init__(self, session: int) -> None:
        self.session = session  # of the host's processes that run it
        self.exited = threading.Event()
        self.status = 0  # is known once its context has ended

    @abstractmethod
    def kernel_cpu_s(self) -> float:
        """The processor time of the kernel so far, as if it ran on the host itself."""

    @abstractmethod
    def all_cpu_s(self) -> float:
        """The same, with that of the guest's programs."""

    @abstractmethod
    def send_signal(self, number: int) -> None: ...


# Starts the command in the folder, with the job's file descriptors. Leaving the context ends it.
Start = Callable[[list[str], Path, Job], AbstractContextManager[KernelProcess]]


class _OnHost(KernelProcess):
    def kernel_cpu_s(self) -> float:
        return process_cpu_s(self.session)

    def all_cpu_s(self) -> float:
        return session_cpu_s(self.session)

    def send_signal(self, number: int) -> None:
        os.kill(self.session, number)

    def await_exit(self) -> None:
        """Sets `exited` when the kernel exits.

        It is left unreaped, so that its id still names its process group. A pidfd would need no
        thread, but conda's Python and older kernels have none.
        """
        with suppress(ChildProcessError):
            os.waitid(os.P_PID, self.session, os.WEXITED | os.WNOWAIT)
        self.exited.set()


def _set_limits(pid: int) -> None:
    with suppress(ProcessLookupError):
        resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))
        # The kernel holds a file open on the host for each that is open in the guest.
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (most_files, most_files))


@contextmanager
def start_on_host(command: list[str], root: Path, job: Job) -> Iterator[KernelProcess]:
    streams = astuple(job.program_io.streams) if job.program_io else ()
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
        ) as started,
    ):
        try:
            process = _OnHost(started.pid)
            threading.Thread(target=process.await_exit, daemon=True).start()
            _set_limits(started.pid)
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(started.pid, signal.SIGKILL)
    process.status = started.returncode
