"""One try at one run, on this machine, for a local sweep or as a cluster's worker."""

import threading
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from cellbench.engines.execute import Flows, execute
from cellbench.guest.interface import Guest
from cellbench.model.identity import describe
from cellbench.model.run import RecordingOptions, Run
from cellbench.results.store import AWAITS_RECORDINGS, Json
from cellbench.support.errors import RunFailed
from cellbench.support.messages import log


def failure(run: Run, options: RecordingOptions, error: str) -> Json:
    return _record(run, options, status="failed", error=error, flows=[])


def attempt(
    run: Run,
    options: RecordingOptions,
    guest: Guest,
    folder: Path,
    stop: threading.Event,
    keep: Callable[[Json], None] = lambda _: None,
) -> Json:
    """Does the run, leaves its files in the folder, and returns its record.

    Before any recordings are written, `keep` is given a record of the run without them.
    """
    unrecorded: Json = {}

    def on_measured(flows: Flows) -> None:
        if options.file_names:
            unrecorded.update(_record(run, RecordingOptions(), status="ok", flows=flows))
            unrecorded[AWAITS_RECORDINGS] = not run.program  # whose next run may differ
            keep(unrecorded)

    try:
        flows = execute(run, options, guest, folder, stop, on_measured)
    except RunFailed as error:
        return failure(run, options, str(error))
    except MemoryError:
        if not unrecorded:
            return failure(run, options, "memory ran out. Allow more, or give fewer --jobs")
        for name in options.file_names:
            (folder / name).unlink(missing_ok=True)
        log.warning(
            f"Memory ran out after a run had ended. It keeps its metrics, but has no "
            f"{' or '.join(options.file_names)}. With more memory, the same command does it again."
        )
        return unrecorded
    return _record(run, options, status="ok", flows=flows)


def _record(run: Run, options: RecordingOptions, **outcome: object) -> Json:
    # In a result folder, the recording options are called "watch".
    return {"watch": asdict(options), "description": describe(run), **outcome}
