"""What a plan will take, for a dry run. This builds no kernel and writes no result."""

import heapq
from dataclasses import dataclass

from cellbench.experiment.plan import Plan, Planned
from cellbench.guest.interface import Guest
from cellbench.results.store import INDEX, Store
from cellbench.scheduling import footprint
from cellbench.scheduling.cost import Timings
from cellbench.scheduling.perform import distinct_runs, missing_runs
from cellbench.scheduling.resource_pool import needed_mb
from cellbench.support.machine import (
    MB,
    free_disk_bytes,
    free_memory_mb,
    peak_resident_bytes,
    usable_cores,
)
from cellbench.support.scratch import executable_parent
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
    has_python: bool
    temporary_bytes: int  # at the peak
    free_temporary_bytes: int
    memory_bytes: int  # at the peak, of all processes
    free_memory_bytes: int | None

    def describe(self) -> str:
        basis = "this machine's earlier runs" if self.is_calibrated else "a typical machine"
        lines = [
            f"To do: {self.runs_to_do} of {self.runs} runs, up to {self.jobs} at a time.",
            f"Time: about {format_seconds(self.time_s)}, going by {basis}, and then the report.",
            _size("Disk: about", self.disk_bytes, self.free_disk_bytes),
            _size("TMPDIR: about", self.temporary_bytes, self.free_temporary_bytes),
            _size("Memory: up to", self.memory_bytes, self.free_memory_bytes),
        ]
        if self.disk_bytes > self.free_disk_bytes:
            lines.append("That will not fit. Name another --out, or keep less of each run.")
        if self.temporary_bytes > self.free_temporary_bytes:
            lines.append("TMPDIR is too small. Name another folder in it, or give fewer --jobs.")
        if self.free_memory_bytes is not None and self.memory_bytes > self.free_memory_bytes:
            lines.append(
                "Memory may run out. Allow more, or give a smaller buffer or --no-figures."
            )
        if not self.is_guest_built:
            lines.append("Building the guest comes first, and takes some minutes more.")
        if self.has_workloads:
            lines.append("What a workload's own programs compute and write is not counted.")
        if self.has_python:
            lines.append("The time and memory that algorithms in Python take are not counted.")
        return "\n".join(lines)


def _size(label: str, size_bytes: int, free_bytes: int | None) -> str:
    free = "" if free_bytes is None else f", of {format_bytes(free_bytes)} free"
    return f"{label} {format_bytes(size_bytes)}{free}."


def _temporary_bytes(runs: list[Planned], jobs: int) -> float:
    """The peak of TMPDIR, which comes when the largest runs go together."""
    largest = heapq.nlargest(
        jobs, runs, key=lambda each: footprint.growing_temporary_bytes(each.run, each.options)
    )
    return sum(footprint.temporary_bytes(each.run, each.options) for each in largest)


def _memory_bytes(
    plan: Plan, runs: list[Planned], guest: Guest, jobs: int, free_mb: int | None
) -> float:
    """The peak of memory: that of the largest runs that may go together, or that of the report."""
    sizes = (footprint.run_memory_bytes(each.run) + guest.own_memory_mb * MB for each in runs)
    largest = heapq.nlargest(jobs, sizes) or [0]
    together = sum(largest) if free_mb is None else min(sum(largest), free_mb * MB)
    report = footprint.report_memory_bytes(plan.runs)
    runner = max(footprint.RUNNER_BYTES, peak_resident_bytes())  # we hold the traces, as it will
    return runner + max(largest[0], together, report)


def _time_s(runs: list[Planned], guest: Guest, timings: Timings, jobs: int) -> float:
    """The time of these runs, as bound by the cores, the memory or the one longest run."""
    if not runs:
        return 0
    times_s = [timings.seconds(planned.run) for planned in runs]
    bounds_s = [sum(times_s) / min(jobs, usable_cores()), max(times_s)]
    if free_mb := free_memory_mb():
        at_once = [max(1, free_mb // needed_mb(planned.run, guest)) for planned in runs]
        bounds_s.append(sum(time_s / count for time_s, count in zip(times_s, at_once, strict=True)))
    return max(bounds_s)


def estimate(plan: Plan, guest: Guest, store: Store, jobs: int | None) -> Estimate:
    is_guest_built, timings, jobs = guest.available(), Timings(guest), jobs or usable_cores()
    can_resume = is_guest_built and (store.folder / INDEX).exists()
    # A trace that a variation leaves as it is has no run of its own.
    runs = all_runs = plan.runs + [each for each in plan.varied_runs if not each.is_left_unchanged]
    if can_resume:
        runs = list(missing_runs(distinct_runs(plan, guest), store).values())
    free_mb = free_memory_mb()
    stored_bytes = sum(footprint.stored_bytes(each.run, each.options) for each in runs)
    return Estimate(
        runs=len(all_runs),
        runs_to_do=len(runs),
        jobs=jobs,
        time_s=round(_time_s(runs, guest, timings, jobs), 2),
        is_calibrated=all(timings.knows(planned.run.engine) for planned in plan.runs),
        disk_bytes=round(stored_bytes + footprint.report_file_bytes(plan.runs)),
        free_disk_bytes=free_disk_bytes(store.folder),
        is_guest_built=is_guest_built,
        has_workloads=any(planned.run.program for planned in runs),
        has_python=any(planned.run.has_python for planned in runs),
        temporary_bytes=round(_temporary_bytes(runs, jobs)),
        free_temporary_bytes=free_disk_bytes(executable_parent()),
        memory_bytes=round(_memory_bytes(plan, runs, guest, jobs, free_mb)),
        free_memory_bytes=None if free_mb is None else free_mb * MB,
    )
