"""Does runs on this machine, several at a time."""

import queue
import shutil
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from cellbench.experiment.plan import Planned
from cellbench.guest.interface import POLL_S, Guest
from cellbench.results.store import Json, Store
from cellbench.scheduling.attempt import attempt
from cellbench.scheduling.cost import Timings
from cellbench.scheduling.resource_pool import ResourcePool, needed_mb
from cellbench.support.machine import usable_cores
from cellbench.support.messages import log

Task = Future[float | None]


def _as_completed(tasks: Collection[Task]) -> Iterator[Task]:
    """Yields each task as it ends.

    It wakes often, since a Ctrl-C that lands on another thread ends no wait of this one.
    """
    completed: queue.SimpleQueue[Task] = queue.SimpleQueue()
    for task in tasks:
        task.add_done_callback(completed.put)
    left = len(tasks)
    while left:
        with suppress(queue.Empty):
            yield completed.get(timeout=POLL_S)
            left -= 1


def _keep(store: Store, identity: str, folder: Path, record: Json) -> None:
    """Stores a run as it is so far, since a cgroup's memory limit kills without warning."""
    with store.new_result(identity) as (kept, result):
        for file in filter(Path.is_file, folder.iterdir()):
            shutil.copy(file, kept)
        result |= record


def run_here(
    guest: Guest,
    store: Store,
    jobs: int | None,
    runs: Mapping[str, Planned],
    on_done: Callable[[str], None],
) -> None:
    """Does the runs, up to `jobs` at once as memory allows. The default is one for each core."""
    cores, resources, timings = usable_cores(), ResourcePool(), Timings(guest)
    stop = threading.Event()
    jobs = jobs or cores
    share_of_core = min(1, cores / min(jobs, len(runs)))
    first_too_big = threading.Lock()

    def do(identity: str) -> float | None:
        """Does one run. Returns the seconds that it took, if they say something about others."""
        run, options = runs[identity].run, runs[identity].options
        need_mb = needed_mb(run, guest)
        if need_mb > resources.budget_mb and first_too_big.acquire(blocking=False):
            log.warning(
                f"A run may need {need_mb} MB of memory, and {resources.budget_mb} MB are free. "
                "Such runs go one at a time, and fail if memory runs out."
            )
        with resources.reserve(need_mb, stop):
            start_s = time.monotonic()
            with store.new_result(identity) as (folder, result):
                keep = partial(_keep, store, identity, folder)
                result |= attempt(run, options, guest, folder, stop, keep)
            took_s = time.monotonic() - start_s
        log.debug(
            f"Run {identity} took {took_s:.2f} s: {result['status']}. {result['description']}"
        )
        return took_s if result["status"] == "ok" and not (run.program or run.has_python) else None

    with ThreadPoolExecutor(jobs) as pool:
        try:
            tasks = {pool.submit(do, identity): identity for identity in runs}
            for done in _as_completed(tasks):
                if took_s := done.result():
                    timings.learn(runs[tasks[done]].run, took_s * share_of_core)
                on_done(tasks[done])
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
            timings.save()
