"""The folder of a tuning or a search: its own files, the trials' runs, and result folders."""

import filecmp
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cellbench.results.earlier import EARLIER, earlier_folders, next_earlier_folder
from cellbench.results.report_files import ANSWER, FIGURES, PAGE
from cellbench.results.store import Store
from cellbench.support.errors import BadInput
from cellbench.support.messages import log

TRIALS, TRIALS_CSV = "trials", "trials.csv"
TUNED_TOML, TEST, HARM = "tuned.toml", "test", "harm"
WORST, FAILED, CONFIRMATION = "worst", "failed", "confirmation"
_OUTCOME = [PAGE, ANSWER, FIGURES, TRIALS_CSV, TUNED_TOML]
_OUTCOME += [name + suffix for name in (WORST, FAILED) for suffix in (".toml", ".json")]


def folder_for(name: str, out: Path | None) -> Path:
    """Refuses a folder in which writing could replace someone's files."""
    folder = out or Path("results", name)
    is_ours = (folder / ".lock").exists() and (folder / TRIALS).is_dir()
    if folder.exists() and not is_ours and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise BadInput(
            f"{folder} holds files that are not from a tuning or a search. Name a new or an "
            "empty folder with --out."
        )
    return folder


def _set_aside(folder: Path) -> None:
    """Moves an earlier outcome to earlier/, so that it cannot pass for the coming one's."""
    present = [name for name in _OUTCOME if (folder / name).exists()]
    if present not in ([], [TRIALS_CSV]):  # that alone is of an interrupted loop
        place = next_earlier_folder(folder)
        place.mkdir(parents=True)
        for name in present:
            (folder / name).rename(place / name)


def _is_repeated(kept: Path, folder: Path) -> bool:
    names = [str(file.relative_to(kept)) for file in kept.rglob("*") if file.is_file()]
    return len(filecmp.cmpfiles(kept, folder, names, shallow=False)[0]) == len(names)


@contextmanager
def writing_to(folder: Path) -> Iterator[Store]:
    """Locks the folder, and yields the store of its trials. An outcome that differs is kept."""
    trials = Store(folder / TRIALS)
    with Store(folder).lock(), trials.lock():
        _set_aside(folder)
        try:
            yield trials
            for kept in earlier_folders(folder):
                if _is_repeated(kept, folder):
                    shutil.rmtree(kept)
        finally:
            if earlier := earlier_folders(folder):
                log.warning(f"An earlier outcome of this folder is kept in {earlier[-1]}.")
            elif (folder / EARLIER).is_dir() and not any((folder / EARLIER).iterdir()):
                (folder / EARLIER).rmdir()
