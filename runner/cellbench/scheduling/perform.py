"""Does the runs of a plan that its folder does not hold yet, here or on a cluster."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

from cellbench.engines.execute import ENGINES, run_id
from cellbench.experiment.plan import Plan, Planned
from cellbench.guest.interface import Guest
from cellbench.model.run_files import UNLISTED_READS
from cellbench.results.store import Store
from cellbench.scheduling.cost import cost
from cellbench.scheduling.local import run_here
from cellbench.support.errors import BadInput, SetupError
from cellbench.support.messages import log
from cellbench.support.progress import ProgressMeter

# It is given the runs by id, and what to call with each id that is done.
DoRuns = Callable[[Mapping[str, Planned], Callable[[str], None]], None]


def drop_impossible_cross_check(plan: Plan) -> None:
    """Takes the cross-check out of the plan if it alone needs an engine that is unavailable."""
    needed = {planned.run.engine for planned in plan.runs if not planned.is_cross_check}
    try:
        for engine in {planned.run.engine for planned in plan.runs} - needed:
            ENGINES[engine].set_up()
    except SetupError as error:
        log.warning(f"There will be no cross-check of the engines. {error}")
        plan.runs = [planned for planned in plan.runs if not planned.is_cross_check]
        plan.lacks_cross_check = True


def set_up(plan: Plan, guest: Guest) -> None:
    """Builds and fetches all that the plan needs, so that a fault shows before the first run.

    It says what it did to build a user's module, and which Mahimahi it found, in the plan's notes.
    """
    # Engines go first, so that a missing package shows before minutes of compiling.
    engines = [ENGINES[name] for name in sorted({planned.run.engine for planned in plan.runs})]
    for engine in engines:
        engine.set_up()
    guest.build()
    for algorithm in {each for planned in plan.runs for each in planned.run.algorithms}:
        guest.module(algorithm)
    notes = dict.fromkeys(note for each in plan.algorithms for note in guest.notes_on(each))
    notes |= dict.fromkeys(note for engine in engines for note in engine.notes())
    for note in notes:
        log.warning(note)
    plan.put_notes_first(notes)


def _is_stored(store: Store, identity: str, planned: Planned) -> bool:
    result, options = store.read_result(identity), planned.options
    if result is None or result["status"] != "ok":
        return False
    if (store.run_folder(identity) / UNLISTED_READS).exists():
        return False
    files = [store.run_folder(identity) / name for name in options.file_names]
    same_interval = options.interval_ms in (None, result["watch"]["interval_ms"])
    return same_interval and all(file.exists() for file in files)


def distinct_runs(plan: Plan, guest: Guest) -> dict[str, Planned]:
    """The plan's runs by id. One that two cases share is done once, and records for both."""
    runs: dict[str, Planned] = {}
    for planned in plan.all_runs:
        identity = run_id(planned.run, guest)
        ours, theirs = planned.options, runs.setdefault(identity, planned).options
        if ours != theirs:
            both = replace(
                ours,
                interval_ms=min(filter(None, (ours.interval_ms, theirs.interval_ms)), default=None),
                pcap=ours.pcap or theirs.pcap,
                link_log=ours.link_log or theirs.link_log,
            )
            runs[identity] = replace(planned, options=both)
    return runs


def missing_runs(runs: dict[str, Planned], store: Store) -> dict[str, Planned]:
    """The runs that are not stored, and all runs of programs, whose inputs no id can cover."""
    return {
        identity: planned
        for identity, planned in runs.items()
        if planned.run.program or not _is_stored(store, identity, planned)
    }


def check_scheduling(plan: Plan, jobs: int | None, scheduler: str | None) -> None:
    """Refuses a way of running that cannot work, before anything is built or written."""
    if jobs is not None and jobs < 1:
        raise BadInput(f"jobs: {jobs} is not valid. Give 1 or more.")
    if scheduler is None:
        return
    if not re.fullmatch(r"((tcp|tls)://)?([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", scheduler):
        raise BadInput(f'scheduler: "{scheduler}" is no address. Write it like tcp://HOST:8786.')
    if any(planned.run.program for planned in plan.runs):
        raise BadInput(
            "scheduler: a workload runs this machine's programs and files, which a worker does "
            "not have. Run it without --scheduler."
        )
    if not find_spec("distributed"):
        raise SetupError("--scheduler needs Dask. Install cellbench with its extra `cluster`.")


def costs_of(runs: Mapping[str, Planned]) -> dict[str, float]:
    """The cost of each run, in the order to do them: the longest first, so that no core idles."""
    costs = {identity: cost(planned.run) for identity, planned in runs.items()}
    return dict(sorted(costs.items(), key=lambda item: item[1], reverse=True))


@contextmanager
def workers(
    guest: Guest, store: Store, jobs: int | None, scheduler: str | None
) -> Iterator[DoRuns]:
    """Yields a function that does runs and stores them, on this machine or on the cluster."""
    if not scheduler:
        yield partial(run_here, guest, store, jobs)
        return
    from cellbench.scheduling.cluster.connection import connection  # Dask is optional
    from cellbench.scheduling.cluster.send import Sweep

    with connection(scheduler) as client:
        yield Sweep(client, guest, store, jobs).run


def perform(
    plan: Plan, guest: Guest, store: Store, jobs: int | None, scheduler: str | None
) -> None:
    distinct = distinct_runs(plan, guest)
    missing = missing_runs(distinct, store)
    if kept := len(distinct) - len(missing):
        runs_are = "run is" if kept == 1 else "runs are"
        log.info(f"{kept} {runs_are} in {store.folder} already; {len(missing)} to do.")
    if not missing:
        return
    costs = costs_of(missing)
    with (
        ProgressMeter("Runs", len(costs), sum(costs.values())) as counter,
        workers(guest, store, jobs, scheduler) as do_runs,
    ):
        do_runs({each: missing[each] for each in costs}, lambda each: counter.advance(costs[each]))
