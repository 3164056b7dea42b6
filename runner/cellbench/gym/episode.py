"""One run whose steps the caller answers, one at a time."""

import os
import socket
import threading
from contextlib import suppress

from cellbench.engines.execute import Flows, execute
from cellbench.guest.abi import StepReport
from cellbench.guest.interface import Guest
from cellbench.model.run import RecordingOptions, Run
from cellbench.stepping.controls import Controls
from cellbench.stepping.processes import new_channel
from cellbench.stepping.seen import Seen, next_report, seen_between
from cellbench.support.scratch import temporary_folder


class Episode:
    """Starts the run, whose flow 0 is one connection that the caller steps."""

    def __init__(self, run: Run, guest: Guest) -> None:
        self.is_over = False
        self.flows: Flows = []  # the run's metrics, once it is over
        self._channel, self._guest_end = new_channel()
        self._controls, self._owner_pid = Controls(), os.getpid()
        self._last_report: StepReport | None = None
        self._error: BaseException | None = None
        self._stop = threading.Event()
        # The guest dies with this thread, however the process ends.
        self._thread = threading.Thread(target=self._run, args=(run, guest), daemon=True)
        self._thread.start()

    def _run(self, run: Run, guest: Guest) -> None:
        fds = {run.algorithms[0].name: self._guest_end.fileno()}
        try:
            with temporary_folder() as out:
                self.flows = execute(run, RecordingOptions(), guest, out, self._stop, step_fds=fds)
        except BaseException as error:
            self._error = error
        finally:
            with suppress(OSError):
                self._guest_end.shutdown(socket.SHUT_RDWR)
            self._guest_end.close()

    def _await_end(self) -> None:
        self._thread.join()
        self.is_over = True
        self._channel.close()
        if self._error:
            raise self._error

    def _next_seen(self) -> Seen | None:
        report = next_report(self._channel)
        if not report or report.is_last:
            self._await_end()
        if not report:
            return None
        before, self._last_report = self._last_report or report, report
        return seen_between(before, report)

    def advance(self, settings: dict[str, float], interval_ms: int) -> Seen | None:
        """Answers the last step, if there was one, and lets the guest run to its next or its end.

        None means that it never connected. Raises RunFailed if the run fails, which the
        conservation checks tell only at its end.
        """
        try:
            if self._last_report:
                with suppress(BrokenPipeError, ConnectionResetError):  # its end tells why
                    self._channel.send(self._controls.answer(settings, interval_ms))
            return self._next_seen()
        except BaseException:  # after a Ctrl-C, each later report would be of the step before
            self.close()
            raise

    def close(self) -> None:
        """Ends the guest, and waits until it is gone."""
        if self.is_over or os.getpid() != self._owner_pid:  # a fork has only a copy of it
            return
        self.is_over = True
        self._stop.set()
        self._channel.shutdown(socket.SHUT_RDWR)
        if threading.current_thread() is not self._thread:  # any thread may collect garbage
            self._thread.join()
        self._channel.close()
