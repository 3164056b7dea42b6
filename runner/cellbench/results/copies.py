"""A result folder's inputs/: copies of the user's files, which its index lists with checksums.

Only a file that cellbench wrote, and that nobody has changed since, is ever removed or replaced.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from cellbench.experiment.file_names import file_names
from cellbench.experiment.inputs import INPUTS, MAX_TRACE_BYTES, Inputs
from cellbench.experiment.read import Experiment
from cellbench.results.index_format import has_shape
from cellbench.results.store import INDEX, Json, Store
from cellbench.support.atomic_writes import atomic_file
from cellbench.support.digest import sha256_of
from cellbench.support.errors import BadInput
from cellbench.support.messages import log

_ENTRY = {"sha256": str, "bytes": int, "names": [str], "is_left_out": bool, "is_ours": bool}
MOST_NAMED = 5  # files in one message


def listed_in(index: Json | None) -> dict[str, Json]:
    """The index's entry for each file, by its path in the folder."""
    entries = (index or {}).get(INPUTS)
    return {
        place: entry
        for place, entry in (entries.items() if isinstance(entries, dict) else ())
        if has_shape(entry, _ENTRY)
        and place.startswith(f"{INPUTS}/")
        and ".." not in PurePosixPath(place).parts
    }


def _some(items: list[str], separator: str = ", ") -> str:
    others = [f"and {len(items) - MOST_NAMED} more"] * (len(items) > MOST_NAMED)
    return separator.join(items[:MOST_NAMED] + others)


def _is_plain(folder: Path, place: str) -> bool:
    """Whether no link leads from this place to files elsewhere."""
    return (folder / place).resolve() == folder.resolve() / place


def _is_our_copy(folder: Path, place: str, listed: dict[str, Json]) -> bool:
    entry = listed.get(place)
    if not (entry and entry["is_ours"] and _is_plain(folder, place)):
        return False
    return bool(sha256_of(folder / place) == entry["sha256"])


def check_copies(experiment: Experiment) -> dict[str, Json]:
    """Refuses a result folder's experiment that lacks one of its files. Returns their entries."""
    folder, copied = experiment.file.parent, experiment.folder.elsewhere
    names = {name for name, own in file_names(experiment) if own is experiment.folder} & set(copied)
    if not names:
        return {}
    if not (listed := listed_in(Store(folder).find_index().index)):
        if not (folder / INPUTS).is_dir():
            raise BadInput(
                f"{experiment.file} is from a result folder, and its {INPUTS}/ is not beside it. "
                "Bring that along, or delete [inputs.names] to use files of your own."
            )
        log.warning(f"{folder / INDEX} lists no checksums, so {INPUTS}/ may not be what was run.")
    needed = {place: entry for place, entry in listed.items() if names & set(entry["names"])}
    missing = [
        f"{folder / place} ({entry['bytes']:,} bytes, SHA-256 {entry['sha256']})"
        + ", which was too large to copy" * entry["is_left_out"]
        for place, entry in needed.items()
        if not (folder / place).is_file()
    ]
    if missing:
        raise BadInput(
            f"{folder} lacks files that its experiment was run with. Put each, or a link to it, "
            "at its place:\n" + _some(missing, "\n")
        )
    for place, entry in needed.items():
        if entry["is_left_out"] and (found := sha256_of(folder / place)) != entry["sha256"]:
            raise BadInput(
                f"{folder / place} is not the file that the experiment was run with: its SHA-256 "
                f"is {found}, not {entry['sha256']}. Put that file there, or name this one with "
                "--traces."
            )
    return listed


def notes_on_copies(
    experiment: Experiment, inputs: Inputs, before: dict[str, Json]
) -> Iterator[str]:
    """Says what is not copied, and what differs from the entries that `check_copies` gave."""
    left_out = [
        f"{place} ({file.size_bytes / 1e6:.4g} MB)"
        for place, file in inputs.files.items()
        if file.content is None
    ]
    if left_out:
        yield (
            f"The result folder is not complete: it takes {MAX_TRACE_BYTES / 1e6:g} MB of traces, "
            f"and only the checksums of the rest. To run it again, put these in it: "
            f"{_some(left_out)}."
        )
    if not before:
        return
    folder = experiment.file.parent.resolve()
    read = {
        file.original.parent.resolve() / file.original.name: file.sha256
        for file in inputs.files.values()
    }
    places = {
        str(path.relative_to(folder)): sha256
        for path, sha256 in read.items()
        if path.is_relative_to(folder / INPUTS)
    }
    if changed := [each for each in places if before.get(each, {}).get("sha256") != places[each]]:
        yield (
            "These files were edited or added after the results that this experiment is from, "
            f"so the numbers may differ: {_some(changed)}."
        )


def entries_for(inputs: Inputs, store: Store) -> dict[str, Json]:
    """The index's entries for these files. It refuses if one would replace a file of the user's."""
    folder, entries = store.folder, {}
    before = listed_in(store.find_index().index) if inputs.files else {}
    for place, file in inputs.files.items():
        path = folder / place
        in_the_way = filter(Path.is_file, (path, *path.parents, *path.rglob("*")))
        is_ours = _is_plain(folder, place) and all(
            _is_our_copy(folder, str(each.relative_to(folder)), before) for each in in_the_way
        )
        if not is_ours and sha256_of(path) != file.sha256:
            raise BadInput(
                f"{path} was edited or put there by hand, and the copy of {file.original} would "
                "replace it. Move it away, or name another folder with --out."
            )
        entries[place] = {
            "sha256": file.sha256,
            "bytes": file.size_bytes,
            "names": file.names,
            "is_left_out": file.content is None,
            "is_ours": is_ours and file.content is not None,
        }
        if file.is_code and file.content:  # for earlier/, since people edit the copy and run it
            entries[place]["text"] = file.content.decode(errors="surrogateescape")
    return entries


def replaced(old: Json | None, new: Json) -> list[str]:
    """The places of the old index's files that the new one drops or changes."""
    entries = listed_in(new)
    return [
        place
        for place, entry in listed_in(old).items()
        if entries.get(place, {}).get("sha256") != entry["sha256"]
    ]


def remove_stale(store: Store, new: Json, inputs: Inputs) -> None:
    """Removes the copies that the new index drops or changes, unless it is made from them."""
    folder, old = store.folder, store.find_index().index
    listed, originals = listed_in(old), {file.original.resolve() for file in inputs.files.values()}
    for place in replaced(old, new):
        is_original = (folder / place).resolve() in originals and place not in inputs.files
        if not is_original and _is_our_copy(folder, place, listed):
            (folder / place).unlink()
            with suppress(OSError):  # the folder holds more
                for parent in Path(place).parents[:-1]:
                    (folder / parent).rmdir()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(path) as file:
        file.write(content)


def write_copies(store: Store, inputs: Inputs) -> None:
    """Writes the copies that are not there yet."""
    for place, file in inputs.files.items():
        if file.content is not None and not (store.folder / place).exists():
            _write(store.folder / place, file.content)


def keep_copies(store: Store, index: Json | None, kept: Store) -> None:
    """Copies the index's files, as they were run, to the folder that keeps its results."""
    lost = []
    for place, entry in listed_in(index).items():
        if entry["is_left_out"]:
            continue
        if sha256_of(store.folder / place) == entry["sha256"]:
            _write(kept.folder / place, (store.folder / place).read_bytes())
        elif isinstance(text := entry.get("text"), str):
            _write(kept.folder / place, text.encode(errors="surrogateescape"))
        else:
            lost.append(place)
    if lost:
        log.warning(
            f"The earlier results are kept without these files, which were edited or removed in "
            f"{store.folder}: {_some(lost)}."
        )
