"""Runs each algorithm in Python beside its guest, in a process that lasts for one run."""

import json
import os
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from cellbench.algorithms.python_file import python_command, python_environment
from cellbench.guest.job import Job
from cellbench.guest.tools import find_programs
from cellbench.model.algorithm import PythonAlgorithm
from cellbench.stepping import serve
from cellbench.stepping.leftovers import warn_once
from cellbench.support.errors import RunFailed

EXIT_WAIT_S = 30  # for it to close its own files


def _dying_with_us() -> list[str]:
    """What goes before a command, so that it is killed when the thread that started it ends."""
    return [find_programs({"setpriv": "util-linux"})["setpriv"], "--pdeathsig", "KILL"]


def new_channel() -> tuple[socket.socket, socket.socket]:
    """The host's end and the guest's."""
    return socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


class _Process:
    def __init__(
        self, algorithm: PythonAlgorithm, seed: int, folder: Path, output: IO[bytes] | int
    ) -> None:
        self._name, self._file = algorithm.script.path.name, folder / f"{algorithm.name}.json"
        host_end, self.guest_end = new_channel()
        script = algorithm.script
        task = {"path": str(script.path), "code": script.code, "files": script.files}
        task |= {"arguments": algorithm.arguments}
        self._file.write_text(json.dumps({**task, "seed": seed, "fd": host_end.fileno()}))
        with host_end:
            self._process = subprocess.Popen(
                [*_dying_with_us(), *python_command(serve.__name__), self._file],
                env=python_environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[host_end.fileno()],
                start_new_session=True,  # a Ctrl-C must not pass for its failure
            )

    def finish(self) -> list[str]:
        """Lets it end. Returns the files that it read unforeseen, or raises its failure."""
        self.guest_end.shutdown(socket.SHUT_RDWR)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_WAIT_S)
        outcome, status = json.loads(self._file.read_text()), self._process.returncode
        if outcome.get("is_passive"):
            warn_once(
                f"No step of {self._name} returned a cwnd or a pacing_mbps, so its flow kept the "
                'initial window. Return a dict, like {"cwnd": 40}.'
            )
        if "unlisted" in outcome:
            return [f"{self._name} read {name}" for name in outcome["unlisted"]]
        if status == -signal.SIGALRM:
            raise RunFailed(
                f"{self._name} hung: a step took longer than its time limit, which is "
                f"{serve.STEP_LIMIT_S} s unless the class sets time_limit_s"
            )
        raise RunFailed(outcome.get("error", f"{self._name}: Python ended with status {status}"))

    def kill(self) -> None:
        self.guest_end.close()
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


@dataclass
class Stepped:
    job: Job  # joined to the processes
    unlisted_reads: list[str] = field(default_factory=list)  # known once the guest has ended


@contextmanager
def python_processes(job: Job, folder: Path, output: IO[bytes] | int) -> Iterator[Stepped]:
    """Serves the job's algorithms in Python while its guest runs. They print to `output`.

    If one of them fails, its error replaces that of the guest, which only says that it is gone.
    """
    with ExitStack() as stack:
        processes = {}
        for algorithm in job.algorithms:
            if isinstance(algorithm, PythonAlgorithm):
                processes[algorithm.name] = _Process(algorithm, job.seed, folder, output)
                stack.callback(processes[algorithm.name].kill)
        fds = {name: each.guest_end.fileno() for name, each in processes.items()}
        stepped = Stepped(replace(job, step_fds={**job.step_fds, **fds}))
        try:
            yield stepped
        except RunFailed:
            for process in processes.values():
                process.finish()
            raise
        stepped.unlisted_reads = [read for each in processes.values() for read in each.finish()]
