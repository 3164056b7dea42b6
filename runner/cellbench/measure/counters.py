"""Reads what a guest counted: at each stage of its paths, in its sockets and in its namespaces."""

import math
from dataclasses import dataclass
from pathlib import Path

from cellbench.guest.abi import (
    EntryCounters,
    GroCounters,
    Moment,
    PathCounters,
    SocketCounters,
    StageCounters,
    read_structs,
)
from cellbench.guest.job import Job, PathJob
from cellbench.guest.parameters import read_parameters
from cellbench.link.gro import Gro

_DEVICE_COLUMNS = {"rx_packets": 1, "rx_errors": 2, "rx_dropped": 3}
_DEVICE_COLUMNS |= {"tx_packets": 9, "tx_errors": 10, "tx_dropped": 11}


@dataclass
class PathTotals:
    job: PathJob
    whole: PathCounters
    stages: list[StageCounters]  # in the order of the job's
    flows: list[EntryCounters]
    gro: list[GroCounters]  # for each flow; empty if the receiver has no GRO

    @property
    def entered(self) -> int:
        return sum(flow.entered for flow in self.flows)

    @property
    def dropped(self) -> int:
        return sum(stage.dropped for stage in self.stages)

    def merged_segments(self, flow: int) -> float:
        """The segments that GRO merged into the mean packet of a flow's data, or NaN."""
        if not self.gro or not self.gro[flow].data_packets:
            return math.nan
        return self.gro[flow].data_segments / self.gro[flow].data_packets


@dataclass
class Counters:
    parameters: dict[str, dict[str, str]]  # as read back from each module
    namespaces: dict[str, dict[str, int]]
    paths: dict[str, PathTotals]
    # What each flow's sockets had counted at the end; and, by flow, at two earlier moments.
    ended: list[SocketCounters]
    warmed: dict[int, SocketCounters]
    stopped: dict[int, SocketCounters]
    checkpoints: dict[tuple[int, int], SocketCounters]  # by time in ms and flow

    def path(self, is_upward: bool) -> PathTotals:
        return self.paths["up" if is_upward else "down"]


def read_counters(job: Job, root: Path) -> Counters:
    with (root / "flows.totals").open("rb") as file:
        sockets = read_structs(file, SocketCounters)
    return Counters(
        parameters=read_parameters(root),
        namespaces={file.stem: _read_namespace(file) for file in root.glob("*.counters")},
        paths={path.name: _read_path(path, len(job.flows), root) for path in job.paths},
        ended=[each for each in sockets if each.moment == Moment.ENDED],
        warmed={each.flow: each for each in sockets if each.moment == Moment.WARMED},
        stopped={each.flow: each for each in sockets if each.moment == Moment.STOPPED},
        checkpoints={
            (each.time_ms, each.flow): each for each in sockets if each.moment == Moment.CHECKPOINT
        },
    )


def _read_path(path: PathJob, flow_count: int, root: Path) -> PathTotals:
    with (root / f"{path.name}.totals").open("rb") as file:
        [whole] = read_structs(file, PathCounters, 1)
        stages = read_structs(file, StageCounters, whole.stage_count)
        flows = read_structs(file, EntryCounters, flow_count)
    if path.stages[-1].name != Gro.name:
        return PathTotals(path, whole, stages, flows, [])
    with (root / f"{path.name}.gro").open("rb") as file:
        return PathTotals(path, whole, stages, flows, read_structs(file, GroCounters, flow_count))


def _read_namespace(file: Path) -> dict[str, int]:
    """Reads Linux's own counters, and names them like TcpExt.PruneCalled or ingress.rx_packets."""
    counters: dict[str, int] = {}
    lines = iter(file.read_text().splitlines())
    for line in lines:
        if "|" in line:
            continue
        section, _, rest = (part.strip() for part in line.partition(":"))
        words = rest.split()
        if words[0].isdigit():
            device = section.partition("-")[0]  # Mahimahi adds its process id
            counters |= {f"{device}.{name}": int(words[i]) for name, i in _DEVICE_COLUMNS.items()}
        else:
            values = next(lines).split()[1:]
            counters |= {f"{section}.{n}": int(v) for n, v in zip(words, values, strict=True)}
    return counters
