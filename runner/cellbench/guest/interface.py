"""What the rest of cellbench needs of a guest, whatever runs its kernel."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cellbench.guest.job import Job
from cellbench.model.algorithm import Algorithm
from cellbench.support.scratch import temporary_folder

POLL_S = 0.25  # how soon a request to stop is noticed


class Stopped(Exception):
    """The caller asked the guest to stop."""


class Guest(ABC):
    """A Linux kernel in virtual time. An instance is hashable, and can be sent to a worker."""

    slowdown = 1  # about how many times as long a run takes as on User-Mode Linux alone
    own_memory_mb = 0  # what each run takes beside the memory of its job

    @property
    @abstractmethod
    def id(self) -> str:
        """A checksum of the kernel and of our C in it. Asking for it builds the kernel."""

    @abstractmethod
    def about(self) -> dict[str, str]:
        """The kernel's `id`, `version` and `compiler`, which a result folder keeps."""

    @abstractmethod
    def available(self) -> bool:
        """Whether it is built, so that using it starts no long build."""

    @abstractmethod
    def check_machine(self) -> None:
        """Raises SetupError if this machine cannot boot it."""

    @abstractmethod
    def build(self) -> list[Path]:
        """Builds all that every run needs, and returns the folders of the cache that hold it."""

    @abstractmethod
    def module(self, algorithm: Algorithm) -> Path | None:
        """The algorithm's kernel module, built on first use. Some need none."""

    @abstractmethod
    def notes_on(self, algorithm: Algorithm) -> list[str]:
        """What a user must know of how the algorithm's module was built."""

    @abstractmethod
    def kernel_source(self) -> Path:
        """The folder of the kernel's headers and of its own algorithms."""

    @abstractmethod
    def run(self, job: Job, root: Path, stop: threading.Event | None = None) -> None:
        """Does the job in a folder from `guest_root`, and leaves its output there.

        Raises RunFailed unless the whole job was done, and Stopped once `stop` is set.
        """

    @abstractmethod
    def log(self, root: Path) -> str:
        """What the kernel and init said during the job in this folder."""


@contextmanager
def guest_root() -> Iterator[Path]:
    """An empty folder that becomes the guest's root: open to all its users, not to the host's."""
    with temporary_folder() as private:
        root = Path(private, "root")
        root.mkdir()
        root.chmod(0o755)
        yield root
