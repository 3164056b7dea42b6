"""Writes over a folder's index and tables only once what they hold has been kept and named.

All that writes here needs the folder's lock. A kill between any two steps loses nothing.
"""

from collections import Counter
from collections.abc import Collection
from pathlib import Path

from cellbench.experiment.inputs import Inputs
from cellbench.results.copies import remove_stale, replaced, write_copies
from cellbench.results.earlier import ids_in, keep, place_for
from cellbench.results.index_format import all_entries, run_ids, solo_ids
from cellbench.results.index_from_table import finished_in_table, varied_in_table
from cellbench.results.store import AWAITS_RECORDINGS, EXPERIMENT, INDEX, FoundIndex, Json, Store
from cellbench.support.atomic_writes import atomic_file, write_atomically
from cellbench.support.digest import digest
from cellbench.support.messages import log


def _rows(index: Json) -> Counter[tuple[str, ...]]:
    """What the index's tables have rows for. Cases and settings are renamed as a sweep grows."""
    return Counter(
        (
            entry["columns"]["run"],
            entry["columns"]["trace"],
            str(entry["cross_check"]),
            *(flow["algorithm"] for flow in entry["flows"]),
            *solo_ids(entry),
        )
        for entry in all_entries(index)
    )


def _reason_to_keep(store: Store, found: FoundIndex, new: Json, to_do: Collection[str]) -> str:
    """Why the folder's results must be kept before `new` replaces them; empty if they need not."""
    records = store.finished(ids_in(store, found.index))
    finished = records.keys()
    only_in_table = finished_in_table(store.folder) - finished
    if not (found.index and found.is_complete):
        return "are not known to be this experiment's" if finished or only_in_table else ""
    dropped = {row[0] for row in _rows(found.index) - _rows(new)}
    if finished & dropped or only_in_table.difference(run_ids(new)):
        return "come from another experiment, or from before an edit or an upgrade"
    if replaced(found.index, new):  # their copies may be the only ones
        return "were run with other files of yours"
    is_redone = any(not records[each].get(AWAITS_RECORDINGS) for each in finished & to_do)
    return "have runs that this experiment does again" if is_redone else ""


def _say_kept(store: Store, reason: str, place: Path, verb: str = "are") -> None:
    log.warning(f"The results in {store.folder} {reason}. They {verb} kept in {place}.")


def _repair(store: Store, found: FoundIndex) -> None:
    """Sets a damaged index aside, and writes the rebuilt one."""
    path, aside = store.folder / INDEX, ""
    if path.exists():
        content = path.read_bytes()
        damaged = path.with_name(f"{INDEX}.damaged-{digest(content)[:6]}")
        with atomic_file(damaged) as file:
            file.write(content)
        aside = f" The damaged file is kept as {damaged}."
    if found.index:
        store.write_index(found.index)
    log.warning(found.account + aside)


def repair_index(store: Store) -> None:
    """Writes a damaged or missing index anew, and any experiment.toml that is missing."""
    found = store.find_index()
    if not found.is_complete:
        place = keep(store, found.index)
        _say_kept(store, "may say more than a new report can", place)
    if found.account:
        _repair(store, found)
    if found.index and "experiment" in found.index and not (store.folder / EXPERIMENT).exists():
        write_atomically(store.folder / EXPERIMENT, found.index["experiment"])


def keep_replaced(store: Store, new: Json, to_do: Collection[str]) -> bool:
    """Keeps the folder's results if the index `new` or the runs in `to_do` would replace any.

    Returns whether it did.
    """
    found = store.find_index()
    reason = _reason_to_keep(store, found, new, to_do)
    place = keep(store, found.index, to_do) if reason else None
    if found.account and (store.has_runs() or (store.folder / INDEX).exists()):
        _repair(store, found)
    if place:
        _say_kept(store, reason, place)
    return bool(place)


def foresee_keeping(store: Store, new: Json, to_do: Collection[str]) -> None:
    """Says what `keep_replaced` would do, and writes nothing."""
    found = store.find_index()
    if found.account:
        log.warning(f"{found.account} The folder is unchanged.")
    if reason := _reason_to_keep(store, found, new, to_do):
        _say_kept(store, reason, place_for(store, found.index, to_do), "would be")


def keep_fuller_tables(store: Store, index: Json) -> None:
    """Keeps the folder's results if its tables have numbers that new tables would lack."""
    gone = finished_in_table(store.folder) - store.finished(run_ids(index)).keys()
    gone |= {each for each in varied_in_table(store.folder, index) if not store.read_result(each)}
    if gone:
        reason = f"have tables with runs that are missing or damaged ({len(gone)})"
        _say_kept(store, reason, keep(store, index))


def write_plan(store: Store, index: Json, inputs: Inputs) -> None:
    """Writes the index, the experiment whose text it holds, and the copies that it lists."""
    # At no time is there a copy that the index does not list, which would pass for the user's own.
    remove_stale(store, index, inputs)
    # The index goes last, so that it never stands beside an older experiment. But a folder that
    # holds only an experiment would be taken for someone's own.
    if not (store.folder / INDEX).exists():
        store.write_index(index)
    write_atomically(store.folder / EXPERIMENT, index["experiment"])
    store.write_index(index)
    write_copies(store, inputs)
