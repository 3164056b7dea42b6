"""One try at one run, on this machine, for a local sweep or as a cluster's worker."""

import threading
from dataclasses import asdict
from pathlib import Path

from cellbench.engines.execute import execute
from cellbench.guest.interface import Guest
from cellbench.model.identity import describe
from cellbench.model.run import RecordingOptions, Run
from cellbench.results.store import Json
from cellbench.support.errors import RunFailed


def failure(run: Run, options: RecordingOptions, error: str) -> Json:
    return _record(run, options, status="failed", error=error, flows=[])


def attempt(
    run: Run, options: RecordingOptions, guest: Guest, folder: Path, stop: threading.Event
) -> Json:
    """Does the run, leaves its files in the folder, and returns its record."""
    try:
        return _record(run, options, status="ok", flows=execute(run, options, guest, folder, stop))
    except RunFailed as error:
        return failure(run, options, str(error))


def _record(run: Run, options: RecordingOptions, **outcome: object) -> Json:
    # In a result folder, the recording options are called "watch".
    return {"watch": asdict(options), "description": describe(run), **outcome}
