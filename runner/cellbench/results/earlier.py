"""Keeps a folder's results as a whole result folder of their own, in its earlier/."""

import filecmp
import os
import shutil
from collections.abc import Collection
from pathlib import Path

from cellbench.results.copies import keep_copies
from cellbench.results.index_format import read_index_file, run_ids
from cellbench.results.index_from_table import finished_in_table
from cellbench.results.report_files import FIGURES, REPORT_FILES
from cellbench.results.store import EXPERIMENT, INDEX, INDEX_COPY, Json, Store
from cellbench.support.atomic_writes import write_atomically
from cellbench.support.scratch import temporary_folder

EARLIER = "earlier"


def earlier_folders(folder: Path) -> list[Path]:
    """The results that this folder has kept, the oldest first."""
    numbered = (each for each in folder.glob(f"{EARLIER}/*") if each.name.isdecimal())
    return sorted(numbered, key=lambda each: int(each.name))


def next_earlier_folder(folder: Path) -> Path:
    earlier = earlier_folders(folder)
    return folder / EARLIER / str(int(earlier[-1].name) + 1 if earlier else 1)


def ids_in(store: Store, index: Json | None) -> list[str]:
    """The ids of the index's runs. Without an index, any stored run may belong to the results."""
    return run_ids(index) if index else store.stored_ids()


def _has_same_files(kept: Path, run: Path) -> bool:
    files = (file for file in run.rglob("*") if file.is_file() and file.name != INDEX_COPY)
    names = [str(file.relative_to(run)) for file in files]
    return len(filecmp.cmpfiles(run, kept, names)[0]) == len(names)


def _holds(kept: Store, store: Store, index: Json | None, to_do: Collection[str]) -> bool:
    """Whether keeping the store's results again would add nothing to `kept`."""
    # The experiment's text also has the recording options, which change no table.
    but_text = {"experiment": ""}
    if (read_index_file(kept.folder / INDEX) or {}) | but_text != (index or {}) | but_text:
        return False
    ours = store.finished(ids_in(store, index))
    theirs = kept.finished(ours)
    return (
        finished_in_table(store.folder) <= finished_in_table(kept.folder)
        and all(each in theirs and ours[each]["flows"] == theirs[each]["flows"] for each in ours)
        and all(
            _has_same_files(kept.run_folder(each), store.run_folder(each))
            for each in ours.keys() & to_do
        )
    )


def place_for(store: Store, index: Json | None, to_do: Collection[str]) -> Path:
    """The folder that holds these results already, or else a new one.

    The runs in `to_do` are about to be done again, so their files must be there too.
    """
    for folder in reversed(earlier_folders(store.folder)):
        if _holds(Store(folder), store, index, to_do):
            return folder
    return next_earlier_folder(store.folder)


def _link(source: str, target: str) -> None:
    """Shares a file's disk space. That is safe, since a run's files are replaced and not edited."""
    try:
        os.link(source, target)
    except OSError:  # as on exFAT, and in some shared folders of virtual machines
        shutil.copy2(source, target)


def keep(store: Store, index: Json | None, to_do: Collection[str] = ()) -> Path:
    """Keeps the index's results, and returns where. They appear there whole or not at all."""
    place = place_for(store, index, to_do)
    if place.exists():
        return place
    with temporary_folder(store.folder) as private:
        kept = Store(private / place.name)
        kept.folder.mkdir()
        for run_id in ids_in(store, index):
            if (run := store.run_folder(run_id)).is_dir():
                shutil.copytree(run, kept.run_folder(run_id), symlinks=True, copy_function=_link)
        # These are copied, since people edit them in place.
        for name in (EXPERIMENT, *REPORT_FILES):
            if (store.folder / name).is_file():
                shutil.copy2(store.folder / name, kept.folder)
        if (store.folder / FIGURES).is_dir():
            shutil.copytree(store.folder / FIGURES, kept.folder / FIGURES, symlinks=True)
        keep_copies(store, index, kept)
        if index:
            kept.write_index(index)
            if "experiment" in index:  # the file may have been edited, to be run again
                write_atomically(kept.folder / EXPERIMENT, index["experiment"])
        place.parent.mkdir(exist_ok=True)
        kept.folder.rename(place)
    return place
