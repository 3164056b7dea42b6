"""What a plan will take, for a dry run. This builds no kernel and writes no result."""

from dataclasses import dataclass

from cellbench.experiment.plan import Plan, Planned
from cellbench.guest.interface import Guest
from cellbench.results.store import INDEX, Store
from cellbench.scheduling.cost import Timings, stored_bytes
from cellbench.scheduling.perform import distinct_runs, missing_runs
from cellbench.scheduling.resource_pool import needed_mb
from cellbench.support.machine import free_disk_bytes, free_memory_mb, usable_cores
from cellbench.support.units import format_bytes, format_seconds


@dataclass(frozen=True)
class Estimate:
    runs: int
    runs_to_do: int
    jobs: int
    time_s: float  # of the runs alone
    is_calibrated: bool  # by this machine's own finished runs
    disk_bytes: int
    free_disk_bytes: int
    is_guest_built: bool
    has_workloads: bool

    def describe(self) -> str:
        basis = "this machine's earlier runs" if self.is_calibrated else "a typical machine"
        lines = [
            f"To do: {self.runs_to_do} of {self.runs} runs, up to {self.jobs} at a time.",
            f"Time: about {format_seconds(self.time_s)}, going by {basis}, and then the report.",
            f"Disk: about {format_bytes(self.disk_bytes)}, "
            f"of {format_bytes(self.free_disk_bytes)} free.",
        ]
        if self.disk_bytes > self.free_disk_bytes:
            lines.append("That will not fit. Name another --out, or keep less of each run.")
        if not self.is_guest_built:
            lines.append("Building the guest comes first, and takes some minutes more.")
        if self.has_workloads:
            lines.append("What a workload's own programs compute and write is not counted.")
        return "\n".join(lines)


def _time_s(runs: list[Planned], timings: Timings, jobs: int) -> float:
    """The time of these runs, as bound by the cores, the memory or the one longest run."""
    if not runs:
        return 0
    times_s = [timings.seconds(planned.run) for planned in runs]
    bounds_s = [sum(times_s) / min(jobs, usable_cores()), max(times_s)]
    if free_mb := free_memory_mb():
        at_once = [max(1, free_mb // needed_mb(planned.run)) for planned in runs]
        bounds_s.append(sum(time_s / count for time_s, count in zip(times_s, at_once, strict=True)))
    return max(bounds_s)


def estimate(plan: Plan, guest: Guest, store: Store, jobs: int | None) -> Estimate:
    is_guest_built, timings, jobs = guest.available(), Timings(), jobs or usable_cores()
    can_resume = is_guest_built and (store.folder / INDEX).exists()
    runs = (
        list(missing_runs(distinct_runs(plan, guest), store).values()) if can_resume else plan.runs
    )
    return Estimate(
        runs=len(plan.runs),
        runs_to_do=len(runs),
        jobs=jobs,
        time_s=round(_time_s(runs, timings, jobs), 2),
        is_calibrated=all(timings.knows(planned.run.engine) for planned in plan.runs),
        disk_bytes=round(sum(stored_bytes(planned.run, planned.options) for planned in runs)),
        free_disk_bytes=free_disk_bytes(store.folder),
        is_guest_built=is_guest_built,
        has_workloads=any(planned.run.program for planned in runs),
    )
