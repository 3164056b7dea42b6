"""The result folder: an index of what was planned, and a folder for each run."""

import json
import math
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cellbench.model.run_files import LOG
from cellbench.results.index_format import (
    FORMAT_VERSION,
    RUN_ID,
    has_shape,
    read_index_file,
    run_ids,
)
from cellbench.results.index_from_table import NOT_IN_TABLE, finished_in_table, index_from_table
from cellbench.results.report_files import FIGURES, RUNS_CSV
from cellbench.support.atomic_writes import partial_files, write_atomically
from cellbench.support.errors import BadInput
from cellbench.support.machine_paths import without_machine_paths
from cellbench.support.messages import log
from cellbench.support.scratch import PREFIX, temporary_folder

INDEX, EXPERIMENT, RUNS = "results.json", "experiment.toml", "runs"
RESULT, INDEX_COPY = "result.json", "index-copy.json"  # in a run's folder
# A copy in every run would grow with the square of their number.
RUNS_WITH_INDEX_COPY = 3
# True in the record of a run that has its metrics, and is to be done again only for its recordings.
AWAITS_RECORDINGS = "awaits_recordings"

Json = dict[str, Any]


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def _as_text(content: Json) -> str:
    return json.dumps(_without_nan(content), indent=1) + "\n"


def _index_as_text(index: Json) -> str:
    return _as_text({"format_version": FORMAT_VERSION, **index})


def as_stored(index: Json) -> Json:
    """The index as it is read back from its file."""
    return dict(json.loads(_index_as_text(index)))


@dataclass(frozen=True)
class FoundIndex:
    index: Json | None  # None if the folder has none, and none can be rebuilt
    account: str = ""  # for the user: what is wrong with the file, and what stands in for it
    is_complete: bool = True


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.own_folders: list[Path] = []  # the user's, which no run's record or log may name
        self._index_text, self._copies_to_write = "", 0

    def run_folder(self, run_id: str) -> Path:
        return self.folder / RUNS / run_id

    def _in_runs(self, name: str) -> list[Path]:
        return sorted(self.folder.glob(f"{RUNS}/{RUN_ID}/{name}"))

    def stored_ids(self) -> list[str]:
        """The ids of all runs in the folder, even those that its index does not name."""
        return [file.parent.name for file in self._in_runs(RESULT)]

    def finished(self, ids: Iterable[str]) -> dict[str, Json]:
        """The records of those of these runs that gave numbers."""
        records = ((run_id, self.read_result(run_id)) for run_id in ids)
        return {run_id: each for run_id, each in records if each and each["status"] == "ok"}

    def find_index(self) -> FoundIndex:
        """The folder's index, rebuilt from the runs if need be. This writes and says nothing."""
        path = self.folder / INDEX
        if index := read_index_file(path):
            return FoundIndex(index)
        fault = f"{path} is {'damaged' if path.exists() else 'missing'}"
        copies = filter(None, map(read_index_file, self._in_runs(INDEX_COPY)))
        # A version that writes no copies may have run another experiment here since.
        in_table = finished_in_table(self.folder)
        copy = next(copies, None)
        if copy and in_table <= set(run_ids(copy)):
            return FoundIndex(copy, f"{fault}, and was rebuilt from the runs.")
        finished = self.finished(self.stored_ids())
        flow_counts = {run_id: len(record["flows"]) for run_id, record in finished.items()}
        if finished and (index := index_from_table(self.folder, flow_counts)):
            account = f"{fault}, and was rebuilt from the runs and {RUNS_CSV}."
            account += f" These lack {NOT_IN_TABLE}; running the experiment again brings them back."
        elif index := copy:
            account = f"{fault}, and was rebuilt from the runs, which {RUNS_CSV} does not match."
        else:
            account = f"{fault}, and neither the runs nor a whole {RUNS_CSV} can replace it."
            return FoundIndex(None, account, is_complete=False)
        if others := len(finished.keys() - run_ids(index)):
            account += (
                f" Finished runs that are in no table, such as solo runs, a cross-check or "
                f"another experiment's: {others}."
            )
        return FoundIndex(index | {"notes": [*index["notes"], account]}, account, is_complete=False)

    def readable_index(self) -> tuple[Json, str]:
        """The index and the account of any rebuilding. It refuses a folder that gives no index."""
        found = self.find_index()
        if found.index:
            return found.index, found.account
        if self.has_runs():
            raise BadInput(
                f"{found.account} Restore it, or run the experiment into {self.folder} again, "
                "which keeps all that is there."
            )
        if (self.folder / INDEX).exists():
            raise BadInput(
                f"{self.folder / INDEX} is damaged, and there are no runs to rebuild it from. "
                "Restore it, or run the experiment into another folder."
            )
        raise BadInput(f"{self.folder} has no {INDEX}. Name a folder that `cellbench run` made.")

    def read_index(self) -> Json:
        index, account = self.readable_index()
        if account:
            log.warning(f"{account} The folder is unchanged; `cellbench report` repairs it.")
        return index

    def write_index(self, index: Json) -> None:
        """Writes the index, and its copies into runs that are there or as they come."""
        self._index_text = _index_as_text(index)
        write_atomically(self.folder / INDEX, self._index_text)
        holders = [file.parent for file in self._in_runs(INDEX_COPY)]
        others = [each for each in map(self.run_folder, self.stored_ids()) if each not in holders]
        holders += others[: max(0, RUNS_WITH_INDEX_COPY - len(holders))]
        for folder in holders:
            write_atomically(folder / INDEX_COPY, self._index_text)
        self._copies_to_write = RUNS_WITH_INDEX_COPY - len(holders)

    def has_runs(self) -> bool:
        """Whether cellbench has stored runs here, or was about to."""
        was_begun = (self.folder / ".lock").exists() and (self.folder / RUNS).is_dir()
        return was_begun or any(map(self.read_result, self.stored_ids()))

    def check_is_ours(self) -> None:
        """Refuses a folder in which writing could replace someone's files."""
        if self.has_runs():
            self.find_index()  # which refuses a newer format
        elif (self.folder / INDEX).exists():
            self.readable_index()
        elif self.folder.exists() and (not self.folder.is_dir() or any(self.folder.glob("[!.]*"))):
            raise BadInput(
                f"{self.folder} holds files that are not cellbench's results. "
                "Name a new or an empty folder with --out."
            )

    @contextmanager
    def lock(self, otherwise: str = "Name another folder with --out.") -> Iterator[None]:
        import fcntl  # Windows lacks it, and can still read a folder

        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self.folder / ".lock", os.O_CREAT | os.O_WRONLY, 0o666)
        except OSError as error:
            raise BadInput(
                f"Cannot write to {self.folder}: {error.strerror}. {otherwise}"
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
            for folder in (self.folder, self.folder / FIGURES, *self.folder.glob(f"{RUNS}/*/")):
                for leftover in partial_files(folder):
                    leftover.unlink()
            yield
        finally:
            os.close(descriptor)

    def read_result(self, run_id: str) -> Json | None:
        """The run's record, or None if the run has not been done or its record is damaged."""
        try:
            result: Json = json.loads((self.run_folder(run_id) / RESULT).read_bytes())
        except (OSError, ValueError):
            return None
        if not has_shape(result, {"status": str, "flows": list, "watch": dict}):
            return None
        return result if result["status"] != "ok" or has_shape(result["flows"], [dict]) else None

    def forget(self, run_id: str) -> None:
        """Deletes a run's folder. It is moved first, so that a kill cannot leave half a run."""
        if self.run_folder(run_id).exists():
            with temporary_folder(self.folder) as private:
                self.run_folder(run_id).rename(private / run_id)

    def _remove_machine_paths(self, folder: Path, result: Json) -> None:
        own_folders = [*self.own_folders, self.folder, folder]
        for key in result.keys() & {"error", "description"}:
            result[key] = without_machine_paths(result[key], own_folders)
        if (file := folder / LOG).is_file():
            text = file.read_text(errors="replace")
            if (cleaned := without_machine_paths(text, own_folders)) != text:
                file.write_text(cleaned)

    @contextmanager
    def new_result(self, run_id: str) -> Iterator[tuple[Path, Json]]:
        """Yields a folder and a record to fill. The record goes in last, to mark a whole run."""
        final = self.run_folder(run_id)
        final.parent.mkdir(parents=True, exist_ok=True)
        with temporary_folder(self.folder) as private:
            (partial := private / run_id).mkdir()
            result: Json = {}
            yield partial, result
            if result["status"] != "ok" and (self.read_result(run_id) or {}).get(AWAITS_RECORDINGS):
                log.warning(
                    f"Run {run_id} keeps its metrics, but a try at its time series, capture or "
                    f"link log failed: {result['error']}."
                )
                return
            self._remove_machine_paths(partial, result)
            if self._copies_to_write > 0 and not (final / INDEX_COPY).exists():
                self._copies_to_write -= 1
                write_atomically(partial / INDEX_COPY, self._index_text)
            write_atomically(partial / RESULT, _as_text(result))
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
