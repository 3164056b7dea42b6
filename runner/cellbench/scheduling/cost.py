"""What a run costs in time, and how quick this machine has proved to be."""

import json
import math
import platform
from contextlib import suppress
from pathlib import Path

from cellbench.guest.interface import Guest
from cellbench.link.sizes import PACKET_BYTES
from cellbench.model.run import Run
from cellbench.support.digest import digest
from cellbench.support.paths import cache_folder

# The unit of cost is a packet through the fast engine. These were measured on a 2-core cloud host.
SECONDS_PER_COST = 1.3e-6
BOOT_COST = {"fast": 45_000, "mahimahi": 300_000}
PACKET_COST = {"fast": 1, "mahimahi": 300}
IDLE_MS_PER_PACKET = 3
# Timings fade once there are more than this, so that the estimate follows a machine that changes.
REMEMBERED_S = 600


def _packets(run: Run) -> float:
    """The packets that a run sends if it keeps the link full."""
    return run.capacity_bytes / PACKET_BYTES


def cost(run: Run) -> float:
    work = _packets(run) + run.duration_ms / IDLE_MS_PER_PACKET
    return BOOT_COST[run.engine] + work * PACKET_COST[run.engine]


class Timings:
    """For each engine, the seconds that this machine's finished runs took, and their cost."""

    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._totals: dict[str, tuple[float, float]] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):  # it is only a hint
            for engine, totals in json.loads(self._file().read_bytes()).items():
                seconds, total_cost = totals
                if 0 < seconds < math.inf and 0 < total_cost < math.inf:
                    self._totals[engine] = seconds, total_cost

    def _file(self) -> Path:
        """The file of this machine's timings. Several machines may share a home folder."""
        return cache_folder() / "timings" / digest(platform.node(), type(self._guest).__name__)

    def knows(self, engine: str) -> bool:
        return engine in self._totals

    def seconds(self, run: Run) -> float:
        typical = SECONDS_PER_COST * self._guest.slowdown, 1
        seconds, total_cost = self._totals.get(run.engine, typical)
        return cost(run) * seconds / total_cost

    def learn(self, run: Run, took_s: float) -> None:
        seconds, total_cost = self._totals.get(run.engine, (0, 0))
        kept = REMEMBERED_S / max(REMEMBERED_S, seconds)
        self._totals[run.engine] = kept * seconds + took_s, kept * total_cost + cost(run)

    def save(self) -> None:
        """Stores the timings if it can. A torn or missing file costs only the calibration."""
        with suppress(OSError):
            self._file().parent.mkdir(exist_ok=True)
            self._file().write_text(json.dumps(self._totals))
