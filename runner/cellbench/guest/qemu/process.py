"""User-Mode Linux as a process of an emulated machine, joined to the host's open files."""

import itertools
import os
import termios
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cellbench.guest.host_processes import process_cpu_s
from cellbench.guest.job import Job
from cellbench.guest.kernel_process import ENVIRONMENT, KernelProcess
from cellbench.guest.qemu.agent import INPUT, OUTPUT, STEPS
from cellbench.guest.qemu.machine import Machine, lent_machine
from cellbench.guest.qemu.relay import Relay
from cellbench.support.errors import RunFailed
from cellbench.support.machine import umask

# How many times as much processor time the watchdogs allow. It is more than a run takes, since
# the emulator may itself be translated, as on Apple Silicon.
PATIENCE = 30
_job_numbers = itertools.count()


def _files_of(job: Job) -> list[tuple[list[int], str]]:
    """The job's file descriptors, with their roles.

    Outputs to one file go together, so that their lines stay in order.
    """
    files = [([fd], STEPS) for fd in job.step_fds.values()]
    if job.program_io:
        streams, outputs = job.program_io.streams, defaultdict(list)
        for fd in dict.fromkeys((streams.output, streams.errors, streams.server_log)):
            outputs[os.fstat(fd).st_dev, os.fstat(fd).st_ino].append(fd)
        files += [([streams.input], INPUT), ([streams.signals], INPUT)]
        files += [(fds, OUTPUT) for fds in outputs.values()]
    return files


def _terminal_size(fd: int) -> tuple[int, int] | None:
    with suppress(termios.error):
        return termios.tcgetwinsize(fd)
    return None


class _InMachine(KernelProcess):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine.process.pid)
        self._channel, self._job = machine.channel, next(_job_numbers)
        self._cpu_before_s = process_cpu_s(self.session)
        self._terminals: list[int] = []
        self.relay = Relay(self._send_of_relay)
        self.has_status = False

    def kernel_cpu_s(self) -> float:
        return (process_cpu_s(self.session) - self._cpu_before_s) / PATIENCE

    def all_cpu_s(self) -> float:
        return self.kernel_cpu_s()

    def send_signal(self, number: int) -> None:
        self._channel.send("signal", self._job, int(number))

    def _send_of_relay(self, kind: str, number: int, content: Any) -> None:
        if kind == "chunk":  # it may be the signal that a terminal has changed its size
            for fd in self._terminals:
                self._channel.send("resize", self._job, fd, _terminal_size(fd) or (0, 0))
        self._channel.send(kind, self._job, number, content)

    def start(self, command: list[str], root: Path, job: Job) -> None:
        files = [(fds, role, _terminal_size(fds[0])) for fds, role in _files_of(job)]
        self._terminals = [fds[0] for fds, role, size in files if role == OUTPUT and size]
        start = {
            "command": list(map(os.fsencode, command)),
            "root": os.fsencode(root),
            "environment": ENVIRONMENT,
            "umask": umask(),
            "restores_signals": not job.program,
            "files": files,
        }
        self._channel.send("start", self._job, start)
        for (fd, *_), role, _size in files:
            if role != INPUT:
                self.relay.write_to(os.dup(fd), fd)
            if role != OUTPUT:
                self.relay.send_from(os.dup(fd), fd)

    def listen(self) -> None:
        """Takes the machine's messages until the guest exits or the machine dies."""
        while not self.has_status and (message := self._channel.receive()):
            kind, job, *rest = message
            if job == self._job and kind == "exit":
                self.status, self.has_status = rest[0], True
            elif job == self._job:
                self.relay.take(kind, *rest)
        self.exited.set()


@contextmanager
def start_in_machine(command: list[str], root: Path, job: Job) -> Iterator[KernelProcess]:
    with lent_machine(job.memory_mb) as machine:
        process = _InMachine(machine)
        process.start(command, root, job)
        threading.Thread(target=process.listen, daemon=True).start()
        try:
            yield process
        finally:
            if not process.exited.is_set():
                machine.kill()
                process.exited.wait()
            process.relay.close()
        if not process.has_status:
            said = machine.last_words() or "nothing, as when memory runs out"
            raise RunFailed(f"the emulated machine died. It said: {said}")
