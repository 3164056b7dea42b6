"""The guest as User-Mode Linux: a kernel that is an ordinary process, booted for each job."""

import re
import shutil
import threading
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cellbench.algorithms.catalog import built_in_sources
from cellbench.guest.boot import Hung, boot
from cellbench.guest.crash import describe_fault, place_of_fault
from cellbench.guest.interface import Guest
from cellbench.guest.job import Job
from cellbench.guest.job_files import write_job
from cellbench.guest.kernel import kernel, kernel_folder
from cellbench.guest.kernel_process import KernelProcess, start_on_host
from cellbench.guest.modules import (
    algorithm_module,
    algorithm_use_module,
    link_module,
    notes_on_build,
)
from cellbench.guest.programs import programs
from cellbench.guest.ptrace import ptrace_works
from cellbench.guest.tools import check_platform
from cellbench.model.algorithm import Algorithm
from cellbench.support.code_digest import c_digest
from cellbench.support.digest import digest
from cellbench.support.errors import RunFailed, SetupError
from cellbench.support.paths import data_folder

FAULT_CHARACTERS = 100_000  # a fault and its call traces lie within the log's last so many


def _text(log: Path) -> str:
    return log.read_text(errors="replace") if log.exists() else ""


@dataclass(frozen=True)
class UserModeLinux(Guest):
    @cached_property
    def id(self) -> str:
        files = [*data_folder("kernel").glob("*.[ch]"), *data_folder("shells").rglob("*.[ch]")]
        for folder in ("link", "shims"):
            files += (data_folder("kernel") / folder).rglob("*.[ch]")
        return digest(kernel().id, c_digest(files))

    def about(self) -> dict[str, str]:
        return {"id": kernel().id, "version": kernel().version, "compiler": kernel().compiler}

    def available(self) -> bool:
        return kernel_folder().is_dir()

    def check_machine(self) -> None:
        check_platform()
        if not ptrace_works():
            raise SetupError(
                "User-Mode Linux needs ptrace, which does not work here. To run it in an emulator, "
                "set CELLBENCH_GUEST=qemu where the experiment is started."
            )

    def build(self) -> list[Path]:
        self.check_machine()  # before minutes of compiling
        return [kernel().folder, programs(), link_module().parent, algorithm_use_module().parent]

    def module(self, algorithm: Algorithm) -> Path | None:
        if (source := algorithm.source) is None:
            return None
        return algorithm_module(algorithm.name, source)

    def notes_on(self, algorithm: Algorithm) -> list[str]:
        notes = notes_on_build(module) if (module := self.module(algorithm)) else []
        if not notes or algorithm.source in built_in_sources():
            return []
        name = algorithm.label.partition("(")[0]  # one note serves all the points of a sweep
        return [f"{name} {note}" for note in notes]

    def kernel_source(self) -> Path:
        return kernel().tree

    def run(self, job: Job, root: Path, stop: threading.Event | None = None) -> None:
        modules = {each.name: file for each in job.algorithms if (file := self.module(each))}
        write_job(job, root, link_module(), modules)
        if job.program:
            for module in (*kernel().socket_monitors, algorithm_use_module()):
                shutil.copy(module, root)
        Path(shutil.copyfile(programs() / "init", root / "init")).chmod(0o755)
        try:
            status = boot(job, root, self._start, stop)
        except Hung as error:
            raise RunFailed(f"{error}{place_of_fault(self._log_end(root), modules)}") from None
        if not (root / "done").exists():
            fault = describe_fault(self._log_end(root), modules)
            raise RunFailed(fault or f"the guest died with status {status}")

    def _start(
        self, command: list[str], root: Path, job: Job
    ) -> AbstractContextManager[KernelProcess]:
        return start_on_host(command, root, job)

    def _log_end(self, root: Path) -> str:
        return self.log(root)[-FAULT_CHARACTERS:]

    def log(self, root: Path) -> str:
        """The kernel's messages without those of a good boot, then those of its programs."""
        if (root / "kernel.log").exists():
            return _text(root / "kernel.log") + _text(root / "output")
        printed = _text(root / "console").rpartition("  hostfs=/proc/self/cwd\n")[2]
        return re.sub(r"(?m)^<\d>", "", printed) + _text(root / "output")
