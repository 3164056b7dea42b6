"""Sends runs to the workers of a Dask cluster, as those come and go, and stores the results."""

import queue
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import Any

from distributed import KilledWorker

from cellbench.experiment.plan import Planned
from cellbench.guest.interface import Guest
from cellbench.results.store import Store
from cellbench.scheduling.attempt import failure
from cellbench.scheduling.cluster.blobs import pack
from cellbench.scheduling.cluster.connection import RESUME, SchedulerLost, threads_of_workers
from cellbench.scheduling.cluster.remote_worker import RemoteWorker
from cellbench.scheduling.cluster.software import SAME_SOFTWARE
from cellbench.scheduling.cluster.work import Done, Task, WorkerMismatch
from cellbench.support.errors import SetupError
from cellbench.support.messages import log

POLL_S = 1  # how soon a new or a lost worker is noticed
MOST_DEATHS = 5  # a run that was under way on this many lost workers may be what kills them


class Sweep:
    def __init__(self, client: Any, guest: Guest, store: Store, jobs: int | None) -> None:
        self._client, self._guest, self._store, self._jobs = client, guest, store, jobs
        self._workers: dict[str, RemoteWorker] = {}
        self._deaths = Counter[str]()
        self._answers: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._has_lost_a_worker = self._has_said_waiting = False

    def run(self, runs: Mapping[str, Planned], on_done: Callable[[str], None]) -> None:
        """Does the runs. It may be called again, and then knows the workers already."""
        self._runs, self._on_done, self._waiting = runs, on_done, deque(runs)
        try:
            while self._waiting or self._runs_out():
                self._update_workers()
                self._send_runs(self._jobs or len(self._runs))
                self._handle_answers(POLL_S)
        except SchedulerLost:
            self._handle_answers(0)
            raise

    def _runs_out(self) -> int:
        return sum(len(worker.runs) for worker in self._workers.values())

    def _ask(self, question: Callable[[], Any], handle: Callable[[Any], None]) -> None:
        """Asks in a thread, since a lost worker never answers. An error is an answer too."""

        def ask() -> None:
            try:
                answer = question()
            except Exception as error:
                answer = error
            self._answers.put(partial(handle, answer))

        threading.Thread(target=ask, daemon=True).start()

    def _handle_answers(self, timeout_s: float) -> None:
        with suppress(queue.Empty):
            self._answers.get(timeout=timeout_s)()
            while True:
                self._answers.get_nowait()()

    def _update_workers(self) -> None:
        present = threads_of_workers(self._client)
        for address in self._workers.keys() - present.keys():
            self._lose(self._workers.pop(address))
        for address in present.keys() - self._workers.keys():
            worker = self._workers[address] = RemoteWorker(self._client, address, present[address])
            self._ask(worker.software_skew, partial(self._admit, worker))
        has_none = all(worker.is_refused for worker in self._workers.values())
        if has_none and self._workers and not self._has_lost_a_worker:
            raise SetupError(f"Every worker of the cluster was refused. {RESUME}")
        if has_none and self._waiting and not self._has_said_waiting:
            log.warning(
                f"The scheduler has no worker that can be used. Waiting for one. {SAME_SOFTWARE}"
            )
        self._has_said_waiting = has_none

    def _admit(self, worker: RemoteWorker, skew: str | Exception | None) -> None:
        if self._workers.get(worker.address) is not worker:
            return
        if isinstance(skew, OSError):
            log.warning(f"The worker {worker.address} does not answer. Asking it again.")
            del self._workers[worker.address]
            time.sleep(POLL_S)
        elif skew:
            self._refuse(worker, str(skew))
        worker.is_checked = True

    def _refuse(self, worker: RemoteWorker, reason: str) -> None:
        if not worker.is_refused:
            worker.is_refused = True
            log.warning(f"The worker {worker.address} is refused: {reason}")

    def _lose(self, worker: RemoteWorker) -> None:
        if worker.is_usable:
            self._has_lost_a_worker = True
            log.warning(f"The worker {worker.address} was lost. Its unfinished runs are redone.")
        identities = worker.take_back()
        for identity in identities[: worker.threads]:
            self._count_death(identity)
        self._waiting.extendleft(identities[worker.threads :])

    def _count_death(self, identity: str) -> None:
        self._deaths[identity] += 1
        if self._deaths[identity] < MOST_DEATHS:
            self._waiting.append(identity)  # last, so that it cannot keep the others from running
            return
        planned = self._runs[identity]
        cause = f"{MOST_DEATHS} workers died while they tried it, perhaps for want of memory"
        self._keep(identity, Done(failure(planned.run, planned.options, cause), {}))

    def _send_runs(self, most: int) -> None:
        workers = [worker for worker in self._workers.values() if worker.is_usable]
        threads = sum(worker.threads for worker in workers)
        for _ in range(min(len(self._waiting), most - self._runs_out()) if workers else 0):
            worker = min(workers, key=lambda each: len(each.runs) / each.threads)
            # One spare keeps a worker busy. The last runs wait for whichever is free first.
            spare = int(len(self._waiting) > threads)
            if len(worker.runs) >= worker.threads + spare:
                return
            self._send(worker, self._waiting.popleft())

    def _send(self, worker: RemoteWorker, identity: str) -> None:
        planned, guest = self._runs[identity], self._guest
        pickled, blobs = pack(planned.run, guest)
        task = Task(identity, pickled, planned.options, type(guest), guest.about()["id"])
        future = worker.submit(task, blobs)
        self._ask(future.result, partial(self._settle, worker, identity))

    def _settle(
        self, worker: RemoteWorker, identity: str, answer: Done | WorkerMismatch | Exception | None
    ) -> None:
        if worker.runs.pop(identity, None) is None:  # it was taken back
            return
        match answer:
            case Done():
                self._keep(identity, answer)
            case WorkerMismatch(reason):
                self._refuse(worker, reason)
                self._waiting.appendleft(identity)
            case None:
                self._waiting.appendleft(identity)
            case KilledWorker():
                self._count_death(identity)
            case CancelledError() | OSError():
                raise SchedulerLost
            case _:
                raise SetupError(
                    f"The worker {worker.address} could not do a run: {answer!r}. {RESUME}"
                )

    def _keep(self, identity: str, done: Done) -> None:
        with self._store.new_result(identity) as (folder, result):
            result |= done.record
            for name, content in done.files.items():
                (folder / name).write_bytes(content)
        self._on_done(identity)
