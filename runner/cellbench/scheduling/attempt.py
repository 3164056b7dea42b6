"""One try at one run, on this machine, for a local sweep or as a cluster's worker."""

import threading
from dataclasses import asdict
from pathlib import Path

from cellbench.engines.execute import execute
from cellbench.model.run import RecordingOptions, Run
from cellbench.results.store import Json
from cellbench.support.errors import RunFailed


def failure(run: Run, watch: RecordingOptions, error: str) -> Json:
    return _record(run, watch, status="failed", error=error, flows=[])


def attempt(run: Run, watch: RecordingOptions, folder: Path, stop: threading.Event) -> Json:
    """Leaves the run's files in the folder, and returns its record."""
    try:
        return _record(run, watch, status="ok", flows=execute(run, watch, folder, stop))
    except RunFailed as error:
        return failure(run, watch, str(error))


def _record(run: Run, watch: RecordingOptions, **outcome: object) -> Json:
    return {"watch": asdict(watch), "description": run.describe(), **outcome}
