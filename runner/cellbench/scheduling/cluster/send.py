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
from cellbench.guest.kernel import kernel
from cellbench.results.store import Store
from cellbench.scheduling.attempt import failure
from cellbench.scheduling.cluster.blobs import Packer, lacking, receive
from cellbench.scheduling.cluster.work import Done, Lacks, Order, Unfit, code_id, work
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
    def __init__(self, client: Any, runs: Mapping[str, Planned], store: Store) -> None:
        self._client, self._runs, self._store = client, runs, store
        self._packer = Packer()
        self._waiting = deque(runs)
        self._sent: dict[Any, Order] = {}  # by Dask's future
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._refused: set[str] = set()
        self._had_workers = True

    def finished_runs(self, jobs: int | None) -> Iterator[str]:
        while self._waiting or self._sent:
            threads = self._fit_workers()
            # One spare for each worker keeps it busy, and leaves work for those that join later.
            most = jobs or sum(threads.values()) + len(threads)
            while threads and self._waiting and len(self._sent) < most:
                self._send(self._waiting.popleft(), list(threads))
            for future in self._answered():
                order = self._sent.pop(future)
                if done := self._settle(order, future):
                    self._keep(order.identity, done)
                    yield order.identity

    def _fit_workers(self) -> dict[str, int]:
        present: dict[str, int] = self._client.nthreads()
        fit = {worker: count for worker, count in present.items() if worker not in self._refused}
        if present and not fit:
            raise SetupError(f"Every worker of the cluster was refused. {RESUME}")
        if self._had_workers and not fit:
            log.info("The scheduler has no worker. Waiting for one.")
        self._had_workers = bool(fit)
        return fit

    def _send(self, identity: str, workers: list[str]) -> None:
        planned = self._runs[identity]
        packed = self._packer.pack(planned.run)
        order = Order(identity, packed, planned.watch, kernel().id, code_id())
        # Any other worker may step in for a lost one; if it is unfit, it hands the order back.
        future = self._client.submit(
            work, order, pure=False, workers=workers, allow_other_workers=True
        )
        self._sent[future] = order
        future.add_done_callback(self._answers.put)

    def _answered(self) -> Iterator[Any]:
        with suppress(queue.Empty):
            yield self._answers.get(timeout=POLL_S)
            while True:
                yield self._answers.get_nowait()

    def _settle(self, order: Order, future: Any) -> Done | None:
        """None if the run must be sent again."""
        try:
            answer: Done | Lacks | Unfit | None = future.result()
        except distributed.KilledWorker:
            planned = self._runs[order.identity]
            cause = "each worker that tried it died, perhaps for want of memory"
            return Done(failure(planned.run, planned.watch, cause), {})
        except distributed.client.FutureCancelledError:
            raise ConnectionError from None
        except Exception as error:
            raise SetupError(
                f"The cluster could not do a run: {error!r}.\n{SAME_SOFTWARE}"
            ) from None
        if isinstance(answer, Done):
            return answer
        if isinstance(answer, Lacks):
            self._supply(answer.worker, order)
        elif isinstance(answer, Unfit):
            self._refuse(answer.worker, answer.reason)
        self._waiting.appendleft(order.identity)
        return None

    def _supply(self, worker: str, order: Order) -> None:
        """It is asked again, since the answer to an earlier order may have brought them."""
        try:
            wanted = self._client.run(lacking, order.packed.parcels, workers=[worker])[worker]
            contents = {parcel: self._packer.content(parcel) for parcel in wanted}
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
    store: Store,
    jobs: int | None,
    on_done: Callable[[str], None],
    address: str,
) -> None:
    with _connection(address) as client:
        try:
            for identity in _Sweep(client, runs, store).finished_runs(jobs):
                on_done(identity)
        except Exception as error:
            is_lost = isinstance(error, ConnectionError | CommClosedError)
            if is_lost or client.status != "running":
                raise SetupError(f"The scheduler at {address} was lost. {RESUME}") from None
            raise
