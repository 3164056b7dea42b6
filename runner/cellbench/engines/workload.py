"""Runs a user's program unattended, as one run of an experiment."""

import os
import threading
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from cellbench.engines.program import Outcome, run_program
from cellbench.guest.abi import Streams
from cellbench.guest.interface import Guest
from cellbench.guest.job import Job, ProgramIO
from cellbench.measure.user_metrics import read_user_metrics
from cellbench.model.run import Run
from cellbench.support.errors import RunFailed

CLIENT_LOG, SERVER_LOG, OWN_FILES = "client.log", "server.log", "files"
TAIL_BYTES = 300


def _last_line(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - TAIL_BYTES))
        lines = file.read().decode(errors="replace").strip().splitlines()
    return f"; {log.name} ends: {lines[-1]}" if lines else ""


def _run_with_logs(
    run: Run, job: Job, guest: Guest, root: Path, out: Path, stop: threading.Event | None
) -> Outcome:
    (out / OWN_FILES).mkdir()
    environment = os.environ | {"CELLBENCH_OUT": str((out / OWN_FILES).resolve())}
    with ExitStack() as files:
        nothing = files.enter_context(Path(os.devnull).open("rb")).fileno()
        client = files.enter_context((out / CLIENT_LOG).open("wb")).fileno()
        server = files.enter_context((out / SERVER_LOG).open("wb")).fileno()
        no_signals, unused_end = os.pipe()
        for fd in (no_signals, unused_end):
            files.callback(os.close, fd)
        streams = Streams(nothing, client, client, server, no_signals)
        return run_program(run, job, ProgramIO(streams, environment), guest, root, stop)


def run_workload(
    run: Run, job: Job, guest: Guest, root: Path, out: Path, stop: threading.Event | None
) -> Outcome:
    """Runs the program, and leaves its output in `out`. One that fails raises RunFailed."""
    outcome = _run_with_logs(run, job, guest, root, out, stop)
    if status := outcome.server_status:
        raise RunFailed(f"the server failed with status {status}{_last_line(out / SERVER_LOG)}")
    if status := outcome.client_status:
        raise RunFailed(f"the client failed with status {status}{_last_line(out / CLIENT_LOG)}")
    paths = outcome.counters.paths
    if not any(path.entered for path in paths.values()):
        raise RunFailed("the program sent nothing over the link. Its server is at $MAHIMAHI_BASE")
    if outcome.client_status is None:
        return outcome
    if not paths["down"].whole.left:  # some clients give up with status 0
        raise RunFailed(
            f"the client ended before any packet had reached it{_last_line(out / CLIENT_LOG)}"
        )
    early = (
        "the client ended before the duration was over. The metrics cover only the time that it "
        "ran (window_s), so other runs were measured on another stretch of the trace"
    )
    return replace(outcome, cautions=[early, *outcome.cautions])


def with_user_metrics(
    flow: dict[str, float | str], outcome: Outcome, out: Path
) -> dict[str, float | str]:
    """The program's metrics, with those that it wrote itself and any caution about them."""
    own = read_user_metrics(out / OWN_FILES, was_cut_off=outcome.client_status is None)
    return {**flow, **own.values, "caution": "; ".join([*own.cautions, *outcome.cautions])}
