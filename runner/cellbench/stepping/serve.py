"""The program that answers one guest's steps with a user's algorithm in Python."""

import json
import socket
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cellbench.algorithms.python_class import (
    LOAD_LIMIT_S,
    USUAL_INTERVAL_MS,
    limit_time,
    load_class,
    new_instance,
    traceback_of,
)
from cellbench.algorithms.python_reads import Reads
from cellbench.guest.abi import StepReport
from cellbench.stepping.controls import Controls
from cellbench.stepping.seen import next_report, seen_between
from cellbench.support.digest import sha256_of
from cellbench.support.errors import BadInput

STEP_LIMIT_S = 60


@dataclass
class _Connection:
    algorithm: Any
    last_report: StepReport
    controls: Controls = field(default_factory=Controls)

    def step(self, report: StepReport) -> bytes:
        seen, self.last_report = seen_between(self.last_report, report), report
        limit_time(getattr(self.algorithm, "time_limit_s", STEP_LIMIT_S) or 0)
        returned = self.algorithm.step(seen)
        limit_time(0)
        interval_ms = getattr(self.algorithm, "interval_ms", USUAL_INTERVAL_MS)
        return self.controls.answer(returned, interval_ms)


class _Server:
    def __init__(self, task: dict[str, Any]) -> None:
        self._task, self.path = task, Path(task["path"])
        self.files = {self.path.parent / name: sha256 for name, sha256 in task["files"]}
        self.time_s: float | None = None  # of the latest step
        self.has_set_controls = False

    def _refuse_changed_files(self) -> None:
        for file, sha256 in self.files.items():
            if sha256_of(file) != sha256:
                raise BadInput(
                    f"{file.name}, which it reads, is missing or has changed since the experiment "
                    "began. Run the command again once nothing writes to it."
                )

    def serve(self, channel: socket.socket) -> None:
        self._refuse_changed_files()
        kind = load_class(self.path, self._task["code"], self._task["seed"])
        limit_time(0)
        connections: dict[int, _Connection] = {}
        while report := next_report(channel):
            self.time_s = report.time_us / 1e6
            if report.is_last:
                del connections[report.connection]
                continue
            if report.connection not in connections:
                limit_time(LOAD_LIMIT_S)
                algorithm = new_instance(kind, json.loads(self._task["arguments"]))
                connections[report.connection] = _Connection(algorithm, report)
            answer = connections[report.connection].step(report)
            self.has_set_controls |= connections[report.connection].controls.are_set
            with suppress(BrokenPipeError, ConnectionResetError):  # the guest has its own fault
                channel.send(answer)

    def describe(self, error: BaseException) -> str:
        """One line that says what went wrong, in which line of the user's code, and when."""
        when = "as it loaded" if self.time_s is None else f"{self.time_s:.3f} s into the run"
        if isinstance(error, BadInput):
            return f"{self.path.name}, {when}: {str(error).rstrip('.')}"
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if Path(each.filename) in (self.path, *self.files)]
        place = self.path.name
        if own:
            place = f"{own[-1].name} at {Path(own[-1].filename).name}:{own[-1].lineno}"
        message = str(error).partition("\n")[0][:300]
        return f"{type(error).__name__} in {place}, {when}" + f": {message}" * bool(message)


def main() -> None:
    """Reads a task from the file in argv[1], and replaces it by the outcome."""
    file = Path(sys.argv[1])
    task = json.loads(file.read_text())
    server = _Server(task)
    reads, channel = Reads(server.path), socket.socket(fileno=task["fd"])
    try:
        server.serve(channel)
        unlisted = sorted(each.name for each in reads.own_files() - server.files.keys())
        is_passive = server.time_s is not None and not server.has_set_controls
        outcome: dict[str, object] = {"unlisted": unlisted, "is_passive": is_passive}
    except BaseException as error:
        limit_time(0)
        if not isinstance(error, BadInput):
            sys.stderr.write(traceback_of(error))
        outcome = {"error": server.describe(error)}
    file.write_text(json.dumps(outcome))
    channel.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    main()
