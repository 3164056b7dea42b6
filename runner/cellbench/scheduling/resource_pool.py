"""Shares one machine among runs: a core for each, and no more guests than fit in its memory."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from cellbench.engines.memory import memory_mb
from cellbench.guest.interface import POLL_S, Guest, Stopped
from cellbench.model.run import Run
from cellbench.support.machine import free_memory_mb, stay_on_this_core

STATISTICS_MB = 100  # for counting a run's packets, a chunk at a time
BUDGET_HOLDS_S = 1


def needed_mb(run: Run, guest: Guest) -> int:
    """The most memory that a run can take. The host gives a guest only what it touches."""
    return memory_mb(run) + guest.own_memory_mb + STATISTICS_MB


class ResourcePool:
    def __init__(self) -> None:
        self._read_budget()
        self._all_cores = os.sched_getaffinity(0)
        self._taken_cores: list[int] = []
        self._taken_mb = 0
        self._queue = threading.Lock()  # so that small runs cannot keep a big one waiting for ever
        self._changed = threading.Condition()

    def _read_budget(self) -> None:
        self.budget_mb, self._budget_read_s = free_memory_mb() or 0, time.monotonic()

    @contextmanager
    def reserve(self, need_mb: int, stop: threading.Event) -> Iterator[None]:
        """Waits for a core and memory. A run that needs more than there is gets the machine."""
        with self._queue, self._changed:
            while self._taken_mb and self._taken_mb + need_mb > self.budget_mb:
                self._changed.wait(POLL_S)
            if stop.is_set():
                raise Stopped
            # A worker lives for days, and others come and go.
            if not self._taken_mb and time.monotonic() > self._budget_read_s + BUDGET_HOLDS_S:
                self._read_budget()
            core = self._pin()
            self._taken_cores.append(core)
            self._taken_mb += need_mb
        try:
            yield
        finally:
            os.sched_setaffinity(0, self._all_cores)
            with self._changed:
                self._taken_cores.remove(core)
                self._taken_mb -= need_mb
                self._changed.notify()

    def _pin(self) -> int:
        """Pins this thread to a core that no other run has, and returns that core.

        Linux wakes a thread on an idle core if it can, so other programs' are avoided too.
        """
        os.sched_setaffinity(0, self._all_cores - set(self._taken_cores) or self._all_cores)
        time.sleep(0.0001)
        return stay_on_this_core()
