"""One try at one run, on this machine, for a local sweep or as a cluster's worker."""

import threading
from dataclasses import asdict
from pathlib import Path

from cellbench.engines.execute import execute
from cellbench.engines.run import Run, Watch
from cellbench.errors import RunFailed
from cellbench.results.store import Json


def failure(run: Run, watch: Watch, error: str) -> Json:
    return _record(run, watch, status="failed", error=error, flows=[])


def attempt(run: Run, watch: Watch, folder: Path, stop: threading.Event) -> Json:
    """Leaves the run's files in the folder, and returns its record."""
    try:
        return _record(run, watch, status="ok", flows=execute(run, watch, folder, stop))
    except RunFailed as error:
        return failure(run, watch, str(error))


def _record(run: Run, watch: Watch, **outcome: object) -> Json:
    return {"watch": asdict(watch), "description": run.describe(), **outcome}
