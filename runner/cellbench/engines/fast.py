"""The fast engine: every stage of the path is our kernel module."""

from collections.abc import Iterator
from pathlib import Path

from cellbench.engines.job import Stages, common_job
from cellbench.guest.abi import Records, read_packets
from cellbench.measure.conservation import Counters
from cellbench.model.run import RecordingOptions, Run


class Fast:
    def refusal(self, run: Run) -> str | None:
        return None

    def stages(self, run: Run) -> Stages:
        return Stages(link=True, delay=True, loss=True)

    def set_up(self) -> None:
        """It needs only the guest."""

    def prepare(self, run: Run, watch: RecordingOptions, root: Path) -> list[str]:
        return common_job(run, watch, self.stages(run), root)

    def packets(self, run: Run, books: Counters, root: Path) -> Iterator[Records]:
        return read_packets(root / "down.packets")
