"""Reads how long packets waited in the stages beside the bottleneck."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from cellbench.link.stage import WaitingStage
from cellbench.measure.conservation import require_equal
from cellbench.measure.counters import Counters
from cellbench.measure.delays import Delays, add_by_flow, waits_us_of
from cellbench.measure.packet_log import read_packets
from cellbench.model.run import Run


def read_stage_waits(run: Run, counters: Counters, root: Path) -> dict[str, list[Delays]]:
    """For any stage's name, each flow's waits after the warm-up, in both directions together.

    Raises RunFailed unless a stage has logged each packet that left it.
    """
    waits: dict[str, list[Delays]] = defaultdict(lambda: [Delays(run.is_smooth) for _ in run.flows])
    names = {s.name for s in (*run.down.stages, *run.up.stages) if isinstance(s, WaitingStage)}
    for path in counters.paths.values():
        for position, stage in enumerate(path.job.stages):
            if stage.name in names:
                log = root / f"{path.job.name}.{position}.packets"
                logged = _add_log(run, log, waits[stage.name])
                out_of = f"packets out of {path.job.name}'s {stage.name}"
                require_equal(out_of, path.stages[position].left, "with a known wait", logged)
    return waits


def _add_log(run: Run, log: Path, delays: list[Delays]) -> int:
    """Adds the waits of one log, and returns the number of packets in it."""
    logged = 0
    for chunk in read_packets(log):
        logged += len(chunk)
        packets = chunk[chunk["end_ms"] > run.warm_up_ms] if run.warm_up_ms else chunk
        whole_ms = (packets["end_ms"] - packets["arrival_ms"]).astype(np.int64)
        add_by_flow(delays, packets, waits_us_of(packets, whole_ms, run.is_smooth))
    return logged
