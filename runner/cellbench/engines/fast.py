"""The fast engine: every stage of the path is in our kernel module."""

from collections.abc import Iterator
from pathlib import Path

from cellbench.engines.interface import Engine
from cellbench.engines.job import job_of, path_job
from cellbench.guest.abi import Records
from cellbench.guest.job import Job, PathJob
from cellbench.link import stages
from cellbench.measure.counters import Counters
from cellbench.measure.packet_log import read_packets
from cellbench.model.run import RecordingOptions, Run


class Fast(Engine):
    def refusal(self, run: Run) -> str | None:
        for stage in (*run.down.stages, *run.up.stages):
            if type(stage) not in stages.STAGES:
                return f"it has no stage {stage.name}"
        return None

    def adds_stages(self, run: Run) -> bool:
        return False

    def set_up(self) -> None:
        """Does nothing, since it needs only the guest."""

    def prepare(self, run: Run, options: RecordingOptions, root: Path) -> Job:
        return job_of(run, options, (_path(run, False, options), _path(run, True, options)))

    def packets(self, run: Run, counters: Counters, root: Path) -> Iterator[Records]:
        return read_packets(root / "down.packets")


def _path(run: Run, is_upward: bool, options: RecordingOptions) -> PathJob:
    direction = run.direction(is_upward)
    # A generated uplink holds an ACK up only in slots, as in mm-link, or during a handover.
    is_bypassed = run.is_smooth and direction.bottleneck.rate_bps is None and not direction.handover
    return path_job(run, is_upward, options, direction.stages, has_bottleneck=not is_bypassed)
