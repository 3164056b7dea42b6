"""The guest as User-Mode Linux inside QEMU. The kernel that measures is the very same file."""

import threading
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from cellbench.guest.job import Job
from cellbench.guest.kernel_process import KernelProcess
from cellbench.guest.ptrace import ptrace_works
from cellbench.guest.qemu.kernel import check_build_tools, machine_kernel, machine_kernel_folder
from cellbench.guest.qemu.machine import find_qemu
from cellbench.guest.qemu.process import start_in_machine
from cellbench.guest.user_mode_linux import UserModeLinux
from cellbench.support.errors import SetupError
from cellbench.support.messages import log


@dataclass(frozen=True)
class Qemu(UserModeLinux):
    slowdown = 20
    own_memory_mb = 250

    def about(self) -> dict[str, str]:
        return super().about() | {"emulator": "QEMU"}

    def available(self) -> bool:
        return super().available() and machine_kernel_folder().is_dir()

    def check_machine(self) -> None:
        try:
            find_qemu()
            if not machine_kernel_folder().is_dir():
                check_build_tools()
        except SetupError as error:
            raise SetupError(f"{_reason()}\n{error}") from None

    def build(self) -> list[Path]:
        folders = [*super().build(), machine_kernel().parent]
        _tell_cost()
        return folders

    def run(self, job: Job, root: Path, stop: threading.Event | None = None) -> None:
        if io := job.program_io:
            # QEMU cannot resize a file of the host once it is deleted, as iperf3 does with its own.
            environment = {"TMPDIR": "/dev/shm", **io.environment}
            job = replace(job, program_io=replace(io, environment=environment))
        super().run(job, root, stop)

    def _start(
        self, command: list[str], root: Path, job: Job
    ) -> AbstractContextManager[KernelProcess]:
        self.build()  # a plan that asks a module for its parameters has not done so yet
        return start_in_machine(command, root, job)


def _reason() -> str:
    cause = "CELLBENCH_GUEST says so" if ptrace_works() else "ptrace does not work here"
    return f"The guest runs inside QEMU, since {cause}."


def cost_notice() -> str:
    return (
        f"{_reason()} Runs take about {Qemu.slowdown} times as long. On the fast engine, built-in "
        "traffic gives the same numbers."
    )


@cache
def _tell_cost() -> None:
    log.warning(cost_notice())
