"""One worker as the sweep sees it: whether it may be used, and the tasks that it was given."""

from collections import OrderedDict
from typing import Any

from cellbench.scheduling.cluster.blobs import Blob
from cellbench.scheduling.cluster.software import (
    EXTRA_PACKAGES,
    Versions,
    cellbench_skew,
    our_versions,
    version_skew,
)
from cellbench.scheduling.cluster.work import Task, work
from cellbench.support.messages import log

KEPT_BLOBS = 32  # the scheduler and the worker hold them in memory


class RemoteWorker:
    """Its tasks may run nowhere else, so no unchecked worker ever gets one."""

    def __init__(self, client: Any, address: str, threads: int) -> None:
        self._client, self.address, self.threads = client, address, threads
        self.is_checked = self.is_refused = False
        self.runs: dict[str, Any] = {}  # Dask's futures by the id of the run, oldest first
        self._blobs: OrderedDict[Blob, Any] = OrderedDict()  # futures too, least recent first

    @property
    def is_usable(self) -> bool:
        return self.is_checked and not self.is_refused

    def software_skew(self) -> str | None:
        """Asks the worker for its versions, and says how they differ from ours, if they do."""
        client, only = self._client, [self.address]

        def call_there(*call: object) -> Any:
            return client.run(*call, workers=only)[self.address]

        question = {"op": "versions", "packages": EXTRA_PACKAGES}
        answers = client.sync(client.scheduler.broadcast, msg=question, workers=only)
        versions: Versions = answers[self.address]["packages"]
        if skew := version_skew(versions) or cellbench_skew(versions, call_there):
            return skew
        if (theirs := versions["numpy"]) != (ours := our_versions()["numpy"]):
            log.warning(
                f"The worker {self.address} has numpy {theirs}, and this machine has {ours}. "
                "It is used, but its numbers may differ from ours."
            )
        return None

    def submit(self, task: Task, blobs: list[Blob]) -> Any:
        """Gives it a run. Each blob is a task that the run depends on, so Dask delivers it."""
        for blob in blobs:
            if blob not in self._blobs:
                self._blobs[blob] = self._submit(bytes, blob.pickled())
            self._blobs.move_to_end(blob)
        future = self._submit(work, task, [self._blobs[blob] for blob in blobs])
        self.runs[task.identity] = future
        while len(self._blobs) > KEPT_BLOBS:
            self._blobs.popitem(last=False)
        return future

    def take_back(self) -> list[str]:
        """Cancels its tasks, which would wait for its address for ever. Returns the runs' ids."""
        identities = list(self.runs)
        for future in (*self.runs.values(), *self._blobs.values()):
            future.release()
        self.runs.clear()
        self._blobs.clear()
        return identities

    def _submit(self, *call: object) -> Any:
        return self._client.submit(*call, pure=False, workers=[self.address])
