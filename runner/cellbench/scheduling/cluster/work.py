"""A Dask worker's side: checks that it would measure the same, then does one run."""

import threading
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from distributed import Worker, get_worker

import cellbench
from cellbench.engines.execute import ENGINES, run_id
from cellbench.guest.boot import Stopped
from cellbench.guest.kernel import kernel, kernel_folder
from cellbench.model.run import RecordingOptions
from cellbench.results.store import Json
from cellbench.scheduling.attempt import attempt
from cellbench.scheduling.cluster.blobs import Packed, lacking, unpack
from cellbench.scheduling.resource_pool import ResourcePool, needed_mb
from cellbench.support.digest import digest_files
from cellbench.support.errors import CellbenchError, SetupError
from cellbench.support.scratch import temporary_folder

SAME_GUEST = "Give it ours: `cellbench guest export` here, `cellbench guest import` there."


@dataclass(frozen=True)
class Order:
    identity: str
    packed: Packed
    watch: RecordingOptions
    kernel_id: str
    code_id: str


@dataclass(frozen=True)
class Done:
    record: Json
    files: dict[str, bytes]


@dataclass(frozen=True)
class Lacks:
    """The worker needs some of the order's parcels first."""

    worker: str


@dataclass(frozen=True)
class Unfit:
    worker: str
    reason: str


@cache
def code_id() -> str:
    return digest_files(Path(cellbench.__file__).parent.rglob("*.py"))


class _Cancelled(threading.Event):
    """Is set once nobody wants the task any more, or the worker is being shut down."""

    def __init__(self, worker: Worker) -> None:
        super().__init__()
        self._worker, self._task = worker, worker.state.tasks[worker.get_current_task()]

    def is_set(self) -> bool:
        return self._task.state == "cancelled" or self._worker.status.name in ("closing", "closed")


_first_seats = threading.Lock()
_seats = cache(ResourcePool)  # one for all of the worker's threads


def _check_build(order: Order) -> None:
    if order.code_id != code_id():
        raise SetupError("it has another version of cellbench. Install ours, and restart it.")
    if not kernel_folder().is_dir():
        raise SetupError(f"it has no guest. {SAME_GUEST}")
    if order.kernel_id != kernel().id:
        raise SetupError(
            f"it has another guest build: {kernel().id} (Linux {kernel().version}, "
            f"{kernel().compiler}), not {order.kernel_id}. {SAME_GUEST} Then restart it."
        )


def _do(order: Order, worker: Worker) -> Done:
    run, stop = unpack(order.packed), _Cancelled(worker)
    if run_id(run) != order.identity:
        raise SetupError("its guest has another link or init. Install our version of cellbench.")
    ENGINES[run.engine].set_up()
    with _first_seats:
        seats = _seats()
    with seats.seat(needed_mb(run), stop), temporary_folder() as folder:
        record = attempt(run, order.watch, folder, stop)
        return Done(record, {file.name: file.read_bytes() for file in folder.iterdir()})


def work(order: Order) -> Done | Lacks | Unfit | None:
    """Each order is checked, so it does not matter when or whence a worker came.

    None means that it was interrupted.
    """
    worker = get_worker()
    try:
        _check_build(order)
        return Lacks(worker.address) if lacking(order.packed.parcels) else _do(order, worker)
    except Stopped:
        return None
    except (CellbenchError, OSError) as error:
        return Unfit(worker.address, str(error))
