"""Times a piece of work in a process of its own, and samples its memory."""

import os
import re
import resource
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cellbench.experiment.plan import Plan
from cellbench.experiment.read import read_experiment
from cellbench.guest.choose import default_guest
from cellbench.results.store import Store
from cellbench.results.tables import runs_table
from cellbench.scheduling.index import index_of
from cellbench.scheduling.perform import perform, set_up
from cellbench.scheduling.planning import checked_plan
from cellbench.support.messages import be_quiet

USUAL = {"rtt": "40ms", "buffer": "2bdp", "algorithms": "bbr2"}
SAMPLE_S = 0.05
GUEST = default_guest()

Keys = dict[str, object]
# Does the plan's runs in a folder, and returns how many packets they sent.
Work = Callable[[Plan, Path, int], float]


@dataclass(frozen=True)
class Measured:
    emulated_s: float
    wall_s: float
    packets: float
    guest_mb: float
    runner_mb: float

    @property
    def speed(self) -> float:
        return self.emulated_s / self.wall_s

    @property
    def us_per_packet(self) -> float:
        return self.wall_s / self.packets * 1e6


def plan_of(keys: Keys) -> Plan:
    return checked_plan(read_experiment(None, keys), GUEST)


def as_users_do(plan: Plan, folder: Path, jobs: int) -> float:
    """Does the runs and makes their table, with time series and every check."""
    store = Store(folder)
    perform(plan, GUEST, store, jobs, None)
    runs = runs_table(store, index_of(plan, GUEST)["runs"])
    if failed := set(runs["error"]) - {""}:
        raise RuntimeError(f"a run failed: {failed.pop()}")
    return float(runs["packets_sent"].sum())


def _guests_peak_mb() -> float:
    """Samples the guests' peak memory. The peak that wait() reports begins as the parent's."""
    peaks_kb = [0]
    for listing in Path("/proc/self/task").glob("*/children"):
        with suppress(OSError):
            for child in listing.read_text().split():
                status = Path("/proc", child, "status").read_text()
                if found := re.search(r"^Name:\tlinux$.*VmHWM:\s*(\d+)", status, re.M | re.S):
                    peaks_kb.append(int(found[1]))
    return max(peaks_kb) / 1024


def _measure(keys: Keys, work: Work, jobs: int) -> Measured:
    be_quiet()
    plan = plan_of(USUAL | keys)
    set_up(plan, GUEST)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-jobs:])
    peaks_mb, done = [0.0], threading.Event()

    def sample_memory() -> None:
        while not done.wait(SAMPLE_S):
            peaks_mb.append(_guests_peak_mb())

    with tempfile.TemporaryDirectory() as folder:
        # The first run of a process also pays for imports and checksums.
        brief = plan_of(USUAL | {"traces": "12Mbit/s", "duration": "1s"})
        as_users_do(brief, Path(folder, "first"), 1)
        threading.Thread(target=sample_memory, daemon=True).start()
        start_s = time.monotonic()
        packets = work(plan, Path(folder), jobs)
        wall_s = time.monotonic() - start_s
        done.set()
    emulated_s = sum(planned.run.duration_ms for planned in plan.runs) / 1000
    runner_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return Measured(emulated_s, wall_s, packets, max(peaks_mb), runner_mb)


def measure(keys: Keys, work: Work = as_users_do, jobs: int = 1) -> Measured:
    with ProcessPoolExecutor(1) as fresh:
        return fresh.submit(_measure, keys, work, jobs).result()


def system_calls_per_s() -> float:
    calls, start_s = 2_000_000, time.monotonic()
    for _ in range(calls):
        os.getppid()
    return calls / (time.monotonic() - start_s)


def print_row(*cells: object) -> None:
    """Prints a row in Markdown, which is how docs/speed.md holds it."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
