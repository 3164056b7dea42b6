"""The fast engine: every stage of the path is our kernel module."""

from collections.abc import Iterator
from pathlib import Path

from cellbench.engines.books import Books
from cellbench.engines.job import Stages, common_job
from cellbench.engines.run import Run, Watch
from cellbench.guest.records import Records, read_packets


class Fast:
    def refusal(self, run: Run) -> str | None:
        return None

    def stages(self, run: Run) -> Stages:
        return Stages(link=True, delay=True, loss=True)

    def set_up(self) -> None:
        """It needs only the guest."""

    def prepare(self, run: Run, watch: Watch, root: Path) -> list[str]:
        return common_job(run, watch, self.stages(run), root)

    def packets(self, run: Run, books: Books, root: Path) -> Iterator[Records]:
        return read_packets(root / "down.packets")
