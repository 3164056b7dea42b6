"""What an engine is: a way to turn a Run into a guest's Job, and to read back its packets."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

from cellbench.guest.abi import Records
from cellbench.guest.job import Job
from cellbench.measure.counters import Counters
from cellbench.model.run import RecordingOptions, Run


class Engine(ABC):
    @property
    def id(self) -> str:
        """A checksum of any programs of this machine that it uses, for the ids of its runs."""
        return ""

    def notes(self) -> list[str]:
        """What a user must know about those programs."""
        return []

    @abstractmethod
    def refusal(self, run: Run) -> str | None:
        """Why it cannot do this run, if it cannot."""

    @abstractmethod
    def adds_stages(self, run: Run) -> bool:
        """Whether stages of our own module stand before another program's bottleneck."""

    @abstractmethod
    def set_up(self) -> None:
        """Fetches what it needs beside the guest, or raises SetupError."""

    @abstractmethod
    def prepare(self, run: Run, options: RecordingOptions, root: Path) -> Job:
        """Returns the guest's job, and puts any files of its own in the guest's folder."""

    @abstractmethod
    def packets(self, run: Run, counters: Counters, root: Path) -> Iterator[Records]:
        """Yields every packet that was sent on the downlink, with its fate.

        Those that departed or that the queue dropped come in the order of those fates.
        """
