"""A Dask worker's side: checks that it would measure the same, then does one run."""

import threading
from dataclasses import dataclass
from functools import cache

from distributed import Worker, get_worker

from cellbench.engines.execute import ENGINES, run_id
from cellbench.guest.interface import Guest, Stopped
from cellbench.model.run import RecordingOptions
from cellbench.results.store import Json
from cellbench.scheduling.attempt import attempt
from cellbench.scheduling.cluster.blobs import unpack
from cellbench.scheduling.resource_pool import ResourcePool, needed_mb
from cellbench.support.errors import CellbenchError, SetupError
from cellbench.support.scratch import temporary_folder

SAME_GUEST = "Give it ours: `cellbench guest export` here, `cellbench guest import` there."


@dataclass(frozen=True)
class Task:
    identity: str
    pickled_run: bytes
    options: RecordingOptions
    guest_kind: type[Guest]
    kernel_id: str


@dataclass(frozen=True)
class Done:
    record: Json
    files: dict[str, bytes]


@dataclass(frozen=True)
class WorkerMismatch:
    reason: str


class _Cancelled(threading.Event):
    """Is set once nobody wants the task any more, or the worker is being shut down."""

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker, self._task = worker, worker.state.tasks[worker.get_current_task()]

    def is_set(self) -> bool:
        return self._task.state == "cancelled" or self._worker.status.name in ("closing", "closed")


_first_use = threading.Lock()
_shared_pool = cache(ResourcePool)  # one for all of the worker's threads


def _checked_guest(task: Task) -> Guest:
    guest = task.guest_kind()
    guest.check_machine()
    if not guest.available():
        raise SetupError(f"it has no guest. {SAME_GUEST}")
    if task.kernel_id != (own := guest.about())["id"]:
        raise SetupError(
            f"it has another guest build: {own['id']} (Linux {own['version']}, "
            f"{own['compiler']}), not {task.kernel_id}. {SAME_GUEST} Then restart it."
        )
    return guest


def _do(task: Task, pickled_blobs: list[bytes], guest: Guest) -> Done:
    run, stop = unpack(task.pickled_run, pickled_blobs), _Cancelled(get_worker())
    if run_id(run, guest) != task.identity:
        raise SetupError("its guest has another link or init. Install our version of cellbench.")
    ENGINES[run.engine].set_up()
    with _first_use:
        pool = _shared_pool()
    with pool.reserve(needed_mb(run, guest), stop), temporary_folder() as folder:
        record = attempt(run, task.options, guest, folder, stop)
        if record["status"] != "ok" and stop.is_set():  # what ends the worker may end its guest
            raise Stopped
        return Done(record, {file.name: file.read_bytes() for file in folder.iterdir()})


def work(task: Task, pickled_blobs: list[bytes]) -> Done | WorkerMismatch | None:
    """Does one task, or says why this worker cannot. None means that it was interrupted."""
    try:
        return _do(task, pickled_blobs, _checked_guest(task))
    except Stopped:
        return None
    except (CellbenchError, OSError) as error:
        return WorkerMismatch(str(error))
