"""The guest as User-Mode Linux: a kernel that is an ordinary process, booted for each job."""

import re
import shutil
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cellbench.guest.boot import boot
from cellbench.guest.interface import Guest
from cellbench.guest.job import Job
from cellbench.guest.job_files import write_job
from cellbench.guest.kernel import kernel, kernel_folder
from cellbench.guest.modules import algorithm_module, algorithm_use_module, link_module
from cellbench.guest.programs import programs
from cellbench.model.algorithm import Algorithm
from cellbench.support.code_digest import c_digest
from cellbench.support.digest import digest
from cellbench.support.errors import RunFailed
from cellbench.support.paths import data_folder

_KERNEL_FAULT = re.compile(r"(WARNING: .*|BUG: .*|Kernel panic - .*)")
_OUR_FAULT = re.compile(r"cellbench: (.*)")


@dataclass(frozen=True)
class UserModeLinux(Guest):
    @cached_property
    def id(self) -> str:
        files = [*data_folder("kernel").glob("*.c"), *data_folder("shells").rglob("*.[ch]")]
        files += (data_folder("kernel") / "link").rglob("*.[ch]")
        return digest(kernel().id, c_digest(files))

    def about(self) -> dict[str, str]:
        return {"id": kernel().id, "version": kernel().version, "compiler": kernel().compiler}

    def available(self) -> bool:
        return kernel_folder().is_dir()

    def build(self) -> list[Path]:
        return [kernel().folder, programs(), link_module().parent, algorithm_use_module().parent]

    def module(self, algorithm: Algorithm) -> Path | None:
        if (source := algorithm.source) is None:
            return None
        return algorithm_module(algorithm.name, source.code, source.checksum, source.is_ours)

    def kernel_source(self) -> Path:
        return kernel().tree

    def run(self, job: Job, root: Path, stop: threading.Event | None = None) -> None:
        modules = {each.name: file for each in job.algorithms if (file := self.module(each))}
        write_job(job, root, link_module(), modules)
        if job.program:
            for module in (*kernel().socket_monitors, algorithm_use_module()):
                shutil.copy(module, root)
        Path(shutil.copyfile(programs() / "init", root / "init")).chmod(0o755)
        status = boot(job, root, stop)
        if not (root / "done").exists():
            log = self.log(root)
            fault = _KERNEL_FAULT.search(log) or _OUR_FAULT.search(log)
            raise RunFailed(fault[1] if fault else f"the guest died with status {status}")

    def log(self, root: Path) -> str:
        """The kernel's messages without those of a good boot, then those of its programs."""
        logs = (root / "console", root / "output")
        text = "".join(log.read_text(errors="replace") for log in logs if log.exists())
        return re.sub(r"(?m)^<\d>", "", text.rpartition("  hostfs=/proc/self/cwd\n")[2])
