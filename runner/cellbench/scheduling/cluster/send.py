"""Sends runs to a Dask cluster and stores what comes back. Dask redoes a lost worker's runs."""

import logging
import queue
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import distributed
from distributed.comm.core import CommClosedError

from cellbench.experiment.plan import Planned
from cellbench.guest.interface import Guest
from cellbench.results.store import Store
from cellbench.scheduling.attempt import failure
from cellbench.scheduling.cluster.blobs import Packer, missing_blobs, receive
from cellbench.scheduling.cluster.work import (
    Done,
    MissingBlobs,
    Task,
    WorkerMismatch,
    code_id,
    work,
)
from cellbench.support.errors import BadInput, SetupError
from cellbench.support.messages import log

CONNECT_TIMEOUT_S = 20  # it may have been started a moment ago
POLL_S = 1  # how soon a new worker is noticed
SAME_SOFTWARE = "The scheduler and every worker need the same cellbench, Dask and Python as ours."
RESUME = "Finished runs are kept, and the same command does the rest."


@contextmanager
def _connection(address: str) -> Iterator[Any]:
    for logger in ("distributed", "distributed.client"):  # they log what they also raise
        logging.getLogger(logger).setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(  # type: ignore[no-untyped-call]
            address, timeout=CONNECT_TIMEOUT_S, set_as_default=False
        )
    except (ValueError, TypeError) as error:
        raise BadInput(f"scheduler: {address}: {error}. Write it like tcp://HOST:8786.") from None
    except (OSError, RuntimeError):
        raise SetupError(
            f"No Dask scheduler answers at {address}. Start one there with `dask scheduler`."
        ) from None
    with client:
        yield client


class _Sweep:
    def __init__(
        self, client: Any, runs: Mapping[str, Planned], guest: Guest, store: Store
    ) -> None:
        self._client, self._runs, self._guest, self._store = client, runs, guest, store
        self._packer = Packer(guest)
        self._waiting = deque(runs)
        self._sent: dict[Any, Task] = {}  # by Dask's future
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._refused: set[str] = set()
        self._had_workers = True

    def finished_runs(self, jobs: int | None) -> Iterator[str]:
        while self._waiting or self._sent:
            threads = self._usable_workers()
            # One spare for each worker keeps it busy, and leaves work for those that join later.
            most = jobs or sum(threads.values()) + len(threads)
            while threads and self._waiting and len(self._sent) < most:
                self._send(self._waiting.popleft(), list(threads))
            for future in self._answered():
                task = self._sent.pop(future)
                if done := self._settle(task, future):
                    self._keep(task.identity, done)
                    yield task.identity

    def _usable_workers(self) -> dict[str, int]:
        present: dict[str, int] = self._client.nthreads()
        usable = {worker: count for worker, count in present.items() if worker not in self._refused}
        if present and not usable:
            raise SetupError(f"Every worker of the cluster was refused. {RESUME}")
        if self._had_workers and not usable:
            log.info("The scheduler has no worker. Waiting for one.")
        self._had_workers = bool(usable)
        return usable

    def _send(self, identity: str, workers: list[str]) -> None:
        planned = self._runs[identity]
        packed = self._packer.pack(planned.run)
        kind, kernel_id = type(self._guest), self._guest.about()["id"]
        task = Task(identity, packed, planned.options, kind, kernel_id, code_id())
        # Any other worker may step in for a lost one; if it does not match, it hands the task back.
        future = self._client.submit(
            work, task, pure=False, workers=workers, allow_other_workers=True
        )
        self._sent[future] = task
        future.add_done_callback(self._answers.put)

    def _answered(self) -> Iterator[Any]:
        with suppress(queue.Empty):
            yield self._answers.get(timeout=POLL_S)
            while True:
                yield self._answers.get_nowait()

    def _settle(self, task: Task, future: Any) -> Done | None:
        """Handles a worker's answer. Returns None if the run must be sent again."""
        try:
            answer: Done | MissingBlobs | WorkerMismatch | None = future.result()
        except distributed.KilledWorker:
            planned = self._runs[task.identity]
            cause = "each worker that tried it died, perhaps for want of memory"
            return Done(failure(planned.run, planned.options, cause), {})
        except distributed.client.FutureCancelledError:
            raise ConnectionError from None
        except Exception as error:
            raise SetupError(
                f"The cluster could not do a run: {error!r}.\n{SAME_SOFTWARE}"
            ) from None
        if isinstance(answer, Done):
            return answer
        if isinstance(answer, MissingBlobs):
            self._supply(answer.worker, task)
        elif isinstance(answer, WorkerMismatch):
            self._refuse(answer.worker, answer.reason)
        self._waiting.appendleft(task.identity)
        return None

    def _supply(self, worker: str, task: Task) -> None:
        """Sends the blobs that the worker is missing. It may have got some for an earlier task."""
        try:
            wanted = self._client.run(missing_blobs, task.packed.blobs, workers=[worker])[worker]
            contents = {blob: self._packer.content(blob) for blob in wanted}
            self._client.run(receive, contents, workers=[worker])
        except (OSError, SetupError) as error:
            if worker in self._client.nthreads():  # or else it was lost, which needs no word
                self._refuse(worker, f"it cannot take a trace or a module: {error}")

    def _refuse(self, worker: str, reason: str) -> None:
        if worker not in self._refused:
            self._refused.add(worker)
            log.warning(f"The worker {worker} is refused: {reason}")

    def _keep(self, identity: str, done: Done) -> None:
        with self._store.new_result(identity) as (folder, result):
            result |= done.record
            for name, content in done.files.items():
                (folder / name).write_bytes(content)


def run_on_cluster(
    runs: Mapping[str, Planned],
    guest: Guest,
    store: Store,
    jobs: int | None,
    on_done: Callable[[str], None],
    address: str,
) -> None:
    with _connection(address) as client:
        try:
            for identity in _Sweep(client, runs, guest, store).finished_runs(jobs):
                on_done(identity)
        except Exception as error:
            is_lost = isinstance(error, ConnectionError | CommClosedError)
            if is_lost or client.status != "running":
                raise SetupError(f"The scheduler at {address} was lost. {RESUME}") from None
            raise
