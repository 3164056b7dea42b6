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
from cellbench.scheduling.cluster.blobs import Packed, missing_blobs, unpack
from cellbench.scheduling.resource_pool import ResourcePool, needed_mb
from cellbench.support.digest import digest_files
from cellbench.support.errors import CellbenchError, SetupError
from cellbench.support.paths import PACKAGE
from cellbench.support.scratch import temporary_folder

SAME_GUEST = "Give it ours: `cellbench guest export` here, `cellbench guest import` there."


@dataclass(frozen=True)
class Task:
    identity: str
    packed: Packed
    options: RecordingOptions
    guest_kind: type[Guest]
    kernel_id: str
    code_id: str


@dataclass(frozen=True)
class Done:
    record: Json
    files: dict[str, bytes]


@dataclass(frozen=True)
class MissingBlobs:
    """The worker needs some of the task's blobs first."""

    worker: str


@dataclass(frozen=True)
class WorkerMismatch:
    worker: str
    reason: str


@cache
def code_id() -> str:
    return digest_files(PACKAGE.rglob("*.py"))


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
    if task.code_id != code_id():
        raise SetupError("it has another version of cellbench. Install ours, and restart it.")
    guest = task.guest_kind()
    if not guest.available():
        raise SetupError(f"it has no guest. {SAME_GUEST}")
    if task.kernel_id != (own := guest.about())["id"]:
        raise SetupError(
            f"it has another guest build: {own['id']} (Linux {own['version']}, "
            f"{own['compiler']}), not {task.kernel_id}. {SAME_GUEST} Then restart it."
        )
    return guest


def _do(task: Task, guest: Guest, worker: Worker) -> Done:
    run, stop = unpack(task.packed), _Cancelled(worker)
    if run_id(run, guest) != task.identity:
        raise SetupError("its guest has another link or init. Install our version of cellbench.")
    ENGINES[run.engine].set_up()
    with _first_use:
        pool = _shared_pool()
    with pool.reserve(needed_mb(run), stop), temporary_folder() as folder:
        record = attempt(run, task.options, guest, folder, stop)
        return Done(record, {file.name: file.read_bytes() for file in folder.iterdir()})


def work(task: Task) -> Done | MissingBlobs | WorkerMismatch | None:
    """Does one task, or says why not. None means that it was interrupted.

    The worker is checked for each task, so it does not matter when or from where it joined.
    """
    worker = get_worker()
    try:
        guest = _checked_guest(task)
        if missing_blobs(task.packed.blobs):
            return MissingBlobs(worker.address)
        return _do(task, guest, worker)
    except Stopped:
        return None
    except (CellbenchError, OSError) as error:
        return WorkerMismatch(worker.address, str(error))
