"""Does the runs of a plan that its folder does not hold yet, several at a time."""

import os
import queue
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict
from importlib.metadata import version

from cellbench.engines.execute import ENGINES, LINK_LOG, PCAP, SERIES, execute, run_id
from cellbench.engines.run import PACKET_BYTES, Run
from cellbench.errors import RunFailed
from cellbench.experiment.plan import Plan, Planned
from cellbench.guest.kernel import kernel
from cellbench.results.store import Json, Store
from cellbench.terminal import Counter, say


def set_up(plan: Plan) -> None:
    """Builds and fetches all that the plan needs, so that a fault shows before the first run."""
    for algorithm in {flow for planned in plan.runs for flow in planned.run.flows}:
        algorithm.module()
    for engine in {planned.run.engine for planned in plan.runs}:
        ENGINES[engine].set_up()


def _index_entry(planned: Planned) -> Json:
    run = planned.run
    stages = ENGINES[run.engine].stages(run)
    columns = {
        "run": run_id(run),
        "engine": run.engine,
        "seed": run.seed,
        "duration_s": run.duration_ms / 1000,
        "offset_s": run.offset_ms / 1000,
        "reorder": run.reorders,
        "ce_threshold_ms": run.ce_threshold_ms,
        "socket_buffers": "auto" if run.autotunes else "unlimited",
        "added_stage": not stages.link and stages.delay,
    }
    flows = [
        {"algorithm": flow.label, "parameters": " ".join(f"{k}={v}" for k, v in flow.parameters)}
        for flow in run.flows
    ]
    return {
        "columns": columns | planned.labels,
        "flows": flows,
        "cross_check": planned.is_cross_check,
    }


def index_of(plan: Plan) -> Json:
    traces = {
        name: {"checksum": trace.rate_bps.checksum, "citation": trace.citation}
        for name, trace in plan.traces.items()
    }
    return {
        "cellbench": version("cellbench"),
        "kernel": {"id": kernel().id, "version": kernel().version, "compiler": kernel().compiler},
        "notes": list(plan.notes),
        "traces": traces,
        "runs": [_index_entry(planned) for planned in plan.runs],
    }


def _is_stored(store: Store, identity: str, planned: Planned) -> bool:
    result, watch = store.read_result(identity), planned.watch
    if result is None or result["status"] != "ok":
        return False
    wanted = {SERIES: watch.interval_ms, PCAP: watch.pcap, LINK_LOG: watch.link_log}
    files = [store.run_folder(identity) / name for name, is_wanted in wanted.items() if is_wanted]
    same_interval = watch.interval_ms in (None, result["watch"]["interval_ms"])
    return same_interval and all(file.exists() for file in files)


def _do(store: Store, identity: str, planned: Planned, stop: threading.Event) -> None:
    with store.new_result(identity) as (folder, result):
        result |= {"watch": asdict(planned.watch), "description": planned.run.describe()}
        try:
            result |= {"status": "ok", "flows": execute(planned.run, planned.watch, folder, stop)}
        except RunFailed as error:
            result |= {"status": "failed", "error": str(error), "flows": []}


def _cost(run: Run) -> float:
    """Roughly, in packets through the fast engine; a boot or 3 idle seconds are like thousands."""
    work = run.capacity_bytes / PACKET_BYTES + run.duration_ms / 3
    return 50_000 + work * (1 if run.engine == "fast" else 80)


def _pin(cores: "queue.SimpleQueue[int]") -> None:
    """A guest and its processes wake each other all the time, which is far quicker on one core."""
    if not cores.empty():
        os.sched_setaffinity(0, {cores.get()})


def perform(plan: Plan, store: Store, jobs: int) -> None:
    identities = [run_id(planned.run) for planned in plan.runs]
    # No id can cover all that a user's program reads. Its old results go before any run starts,
    # so that an interruption cannot leave them among new ones.
    for identity, planned in zip(identities, plan.runs, strict=True):
        if planned.run.program:
            store.forget(identity)
    missing = {
        identity: planned
        for identity, planned in zip(identities, plan.runs, strict=True)
        if not _is_stored(store, identity, planned)
    }
    if kept := len(set(identities)) - len(missing):
        say(f"{kept} runs are in {store.folder} already; {len(missing)} to do.")
    # The longest go first, so that no core idles at the end.
    costs = {identity: _cost(planned.run) for identity, planned in missing.items()}
    order = sorted(costs, key=costs.__getitem__, reverse=True)

    cores: queue.SimpleQueue[int] = queue.SimpleQueue()
    for core in os.sched_getaffinity(0):
        cores.put(core)
    stop = threading.Event()
    with (
        ThreadPoolExecutor(jobs, initializer=_pin, initargs=(cores,)) as pool,
        Counter("Runs", len(missing), sum(costs.values())) as counter,
    ):
        try:
            tasks = {pool.submit(_do, store, each, missing[each], stop): each for each in order}
            for done in as_completed(tasks):
                done.result()
                counter.advance(costs[tasks[done]])
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
