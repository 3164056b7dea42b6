"""The names of the user's files in an experiment, made fit to stand in a result folder."""

import fnmatch
import glob
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from cellbench.algorithms.source import is_source_file
from cellbench.experiment.keys import KEYS
from cellbench.experiment.read import Experiment, Given
from cellbench.support.errors import at
from cellbench.support.own_files import Folder, head_of
from cellbench.traces import catalog
from cellbench.traces.library import is_file_name
from cellbench.traces.model import STAND_IN_PREFIX
from cellbench.traces.options import split_options
from cellbench.traces.rates import is_rate

ALGORITHM_KEYS = ("algorithms", "algorithm", "against", "source", "base")
TRACE_KEYS = ("traces", "uplink", "trace", "group")  # the last two are an expectation's
UPLINK_WORDS = ("generated", "recorded")

Written = tuple[str, Folder]  # a name, and the folder from which it was written
Rename = Callable[[str, Folder], str]


def _renamed_value(key: str, value: Any, folder: Folder, rename: Rename) -> Any:
    """A key's value or a table, with `rename` applied to each name of a file in it."""
    key = key.rpartition(".")[2]
    if isinstance(value, dict):
        return {name: _renamed_value(name, each, folder, rename) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_renamed_value(key, each, folder, rename) for each in value)
    if not isinstance(value, str):
        return value
    if key in ALGORITHM_KEYS and is_source_file(value):
        return rename(value, folder)
    if key == "size_file" and KEYS[key].parse(value):
        return rename(value.strip(), folder)
    if key not in TRACE_KEYS or (key == "uplink" and value in UPLINK_WORDS):
        return value
    with at(value):
        base, options = split_options(value)
    new_base = rename(base, folder) if base and is_file_name(base, folder.start(base)) else base
    new_options = [
        replace(each, value=rename(each.value, folder)) if each.key == "delay" else each
        for each in options
    ]
    is_same = (new_base, new_options) == (base, options)
    return value if is_same else new_base + "".join(map(str, new_options))


def with_names(experiment: Experiment, rename: Rename) -> Experiment:
    """The experiment with `rename` applied to each name of a file in it."""

    def of_setting(key: str, given: Given) -> Given:
        with at(given.place):
            written = _renamed_value(key, given.written, given.folder, rename)
        return (
            given if written == given.written else replace(given, written=written, values=written)
        )

    return replace(
        experiment,
        variants=_renamed_value("", experiment.variants, experiment.folder, rename),
        workloads=_renamed_value("", experiment.workloads, experiment.folder, rename),
        cases={
            case: {key: of_setting(key, given) for key, given in settings.items()}
            for case, settings in experiment.cases.items()
        },
    )


def file_names(experiment: Experiment) -> list[Written]:
    """Each name of an algorithm's file, of the user's traces, or of a file of sizes, once."""
    found: dict[Written, None] = {}

    def collect(name: str, folder: Folder) -> str:
        found[name, folder] = None
        return name

    with_names(experiment, collect)
    return list(found)


def _first_part(name: str) -> str:
    return name.partition("/")[0]


def _is_reserved(name: str) -> bool:
    """Whether the name, or that of a file in it, could be taken for something other than a path."""
    reserved = {*catalog.sets(), *catalog.group_names(), *UPLINK_WORDS, STAND_IN_PREFIX[:-1]}
    return _first_part(name) in reserved or is_rate(name) or name[:1] in ("~", " ", "@")


def _endings(name: str) -> Iterator[tuple[str, Path]]:
    """Yields the endings of an absolute name, the shortest first, and where each starts.

    A glob keeps the folder that it is in, and a zip's member the zip. A missing trace has none.
    """
    head = head_of(name)
    path = Path(head).resolve() / name.removeprefix(head).lstrip("/")
    shortest = path
    if not is_source_file(name):
        shortest = next(filter(os.path.exists, (path, *path.parents)))
        if not (shortest == path or shortest.is_file() or glob.has_magic(name)):
            return
    for start in shortest.parents or [shortest]:
        ending = str(path.relative_to(start))
        yield "./" * _is_reserved(ending) + ending, start


def _unclear(chosen: dict[Written, tuple[str, Path]]) -> list[Written]:
    """The names that could, with one from another folder, give one name to two files."""
    firsts = {key: _first_part(name.removeprefix("./")) for key, (name, _) in chosen.items()}
    starts: dict[str, set[Path]] = {}
    for key, first in firsts.items():
        starts.setdefault(first, set()).add(chosen[key][1])
    for pattern in filter(glob.has_magic, starts):
        for first in fnmatch.filter(starts, pattern):
            starts[first] |= {start for start in starts[pattern] if (start / first).exists()}
    return [key for key, first in firsts.items() if len(starts[first]) > 1]


def _short_names(names: list[Written]) -> dict[Written, tuple[str, Path]]:
    """For each name, the one that the stored experiment will have, and where that starts."""
    choices = {
        (name, folder): (list(_endings(name)) if name.startswith("/") else [])
        or [(name, folder.start(name).folder.resolve())]
        for name, folder in names
    }
    while True:
        chosen = {key: endings[0] for key, endings in choices.items()}
        unclear = [key for key in _unclear(chosen) if len(choices[key]) > 1]
        if not unclear:
            break
        for key in unclear:
            del choices[key][0]
    # A flag and the file may each have a my.down of their own. Then one becomes ./my.down.
    starts: dict[str, Path] = {}
    for key, (name, start) in chosen.items():
        while starts.setdefault(name, start) != start:
            name = f"./{name}"
        chosen[key] = name, start
    return chosen


def absolute_traces(experiment: Experiment) -> list[str]:
    """The traces whose name is an absolute path."""
    settings = (each for case in experiment.cases.values() for each in case.items())
    of_sizes = {name for key, given in settings if "size_file" in key for name in given.values}
    names = (name for name, _ in file_names(experiment) if name not in of_sizes)
    return [name for name in names if name.startswith("/") and not is_source_file(name)]


def with_short_names(experiment: Experiment) -> Experiment:
    """A planned experiment with no absolute name of a file, and no name that means two files.

    An absolute name becomes its shortest ending that tells it from the others.
    """
    short = _short_names(file_names(experiment))
    changed = {key: each for key, each in short.items() if key[0] != each[0]}
    files_read = {key: key[1].start(key[0]).files_read for key in short}
    for (_, folder), (ending, start) in changed.items():
        folder.elsewhere[ending] = start
        folder.starts.pop(ending, None)
    for key, (ending, _) in short.items():
        key[1].start(ending).files_read.update(files_read[key])

    def of_selection(name: str, folder: Folder) -> str:
        """An expectation may also name one member of a group."""
        if (name, folder) in short or not name.startswith("/"):
            return short.get((name, folder), (name,))[0]
        for ending, start in changed.values():
            plain = ending.removeprefix("./")
            if Path(name).is_relative_to(start / _first_part(plain)):
                return ending.removesuffix(plain) + str(Path(name).relative_to(start))
        return name

    expectations = experiment.expectations
    if any(name.startswith("/") for name, _ in changed):
        expectations = _renamed_value("", expectations, experiment.folder, of_selection)
    renamed = with_names(experiment, lambda name, folder: short[name, folder][0])
    return replace(renamed, expectations=expectations)
