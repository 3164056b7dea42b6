"""The result folder: an index of what was planned, and a folder for each run."""

import json
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cellbench.support.atomic_writes import write_atomically
from cellbench.support.errors import BadInput
from cellbench.support.scratch import PREFIX, temporary_folder

FORMAT_VERSION = 1
INDEX, RESULT = "results.json", "result.json"

Json = dict[str, Any]


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def _write_json(path: Path, content: Json) -> None:
    write_atomically(path, json.dumps(_without_nan(content), indent=1) + "\n")


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def run_folder(self, run_id: str) -> Path:
        return self.folder / "runs" / run_id

    def read_index(self) -> Json:
        path = self.folder / INDEX
        if not path.is_file():
            raise BadInput(
                f"{self.folder} has no {INDEX}. Name a folder that `cellbench run` made."
            )
        try:
            index: Json = json.loads(path.read_bytes())
            version = int(index["format_version"])
        except (OSError, ValueError, KeyError, TypeError):
            raise BadInput(
                f"{path} is damaged. Restore it, or run the experiment into another folder."
            ) from None
        if version > FORMAT_VERSION:
            raise BadInput(
                f"{self.folder} has format version {version}, and this cellbench reads up to "
                f"{FORMAT_VERSION}. Upgrade cellbench."
            )
        return index

    def write_index(self, index: Json) -> None:
        _write_json(self.folder / INDEX, {"format_version": FORMAT_VERSION, **index})

    def check_is_ours(self) -> None:
        """Refuses a folder in which writing could replace someone's files."""
        if (self.folder / INDEX).exists():
            self.read_index()
        elif self.folder.exists() and (not self.folder.is_dir() or any(self.folder.glob("[!.]*"))):
            raise BadInput(
                f"{self.folder} holds files that are not cellbench's results. "
                "Name a new or an empty folder with --out."
            )

    @contextmanager
    def lock(self) -> Iterator[None]:
        import fcntl  # Windows lacks it, and can still read a folder

        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.folder / ".lock", os.O_CREAT | os.O_WRONLY, 0o666)
        except OSError as error:
            raise BadInput(
                f"Cannot write to {self.folder}: {error.strerror}. Name another folder with --out."
            ) from None
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BadInput(
                    f"Another cellbench is writing to {self.folder}. Wait, or use another folder."
                ) from None
            for leftover in self.folder.glob(f"{PREFIX}*"):  # as after a power cut
                shutil.rmtree(leftover, ignore_errors=True)
            yield
        finally:
            os.close(descriptor)

    def read_result(self, run_id: str) -> Json | None:
        """The run's record, or None if the run has not been done or its record is damaged."""
        try:
            result: Json = json.loads((self.run_folder(run_id) / RESULT).read_bytes())
            return result if {"status", "flows", "watch"} <= result.keys() else None
        except (OSError, ValueError, AttributeError):
            return None

    def forget(self, run_id: str) -> None:
        if self.run_folder(run_id).exists():
            shutil.rmtree(self.run_folder(run_id))

    @contextmanager
    def new_result(self, run_id: str) -> Iterator[tuple[Path, Json]]:
        """Yields a folder and a record to fill. The record goes in last, to mark a whole run."""
        final = self.run_folder(run_id)
        final.parent.mkdir(parents=True, exist_ok=True)
        with temporary_folder(self.folder) as private:
            (partial := private / run_id).mkdir()
            result: Json = {}
            yield partial, result
            _write_json(partial / RESULT, result)
            if not final.exists():
                partial.rename(final)
                return
            # Done again, to record more or after a failure. Other files there are not ours to lose.
            (final / RESULT).unlink(missing_ok=True)
            for file in sorted(partial.iterdir(), key=lambda file: file.name == RESULT):
                file.replace(final / file.name)


def store_for(experiment_name: str, out: Path | None) -> Store:
    store = Store(out or Path("results", experiment_name))
    store.check_is_ours()
    return store
