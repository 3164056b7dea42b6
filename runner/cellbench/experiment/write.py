"""The resolved experiment: one file, with the flags and the main defaults, that runs the same."""

import os
from pathlib import Path
from typing import Any

import tomli_w

from cellbench.experiment.file_names import with_names
from cellbench.experiment.inputs import Inputs
from cellbench.experiment.read import Experiment, Settings, base_of
from cellbench.experiment.sysctl_keys import SYSCTL_KEYS
from cellbench.support.machine_paths import home_folder
from cellbench.support.own_files import Folder

ALWAYS_WRITTEN = ("buffer", "duration", "repeats", "seed", "engine", "queue", "service", "interval")


def _table(settings: Settings) -> dict[str, object]:
    table: dict[str, Any] = {}
    has_flows = any(name.startswith("flow.") for name in settings)
    for name, given in settings.items():
        *parents, key = name.split(".", 1 if name in SYSCTL_KEYS else -1)
        own = table
        for parent in parents:
            own = own.setdefault(parent, {})
        # Written out, the default of a key that has no effect here would be refused.
        if not given.is_default or key in ALWAYS_WRITTEN or (key == "algorithms" and not has_flows):
            own[key] = list(given.written) if len(given.written) > 1 else given.written[0]
    return table


def _library(experiment: Experiment) -> dict[str, list[str]]:
    """The library's traces that might have been replaced by stand-ins, by whether they were."""
    library: dict[str, list[str]] = {}
    folders = (each.folder for settings in experiment.cases.values() for each in settings.values())
    stood_in = {name: was for folder in set(folders) for name, was in folder.stood_in.items()}
    for name in sorted(stood_in):
        library.setdefault("stand_ins" if stood_in[name] else "recordings", []).append(name)
    return library


def _way_to(folder: Path, result_folder: Path) -> str:
    """The way from a result folder to one of the user's, whose files are not copied."""
    folder, base, home = folder.resolve(), base_of(result_folder), home_folder()
    if folder.is_relative_to(home) and not base.is_relative_to(home):
        return str("~" / folder.relative_to(home)) + "/" * (folder == home)
    return os.path.relpath(folder, base)


def _document(experiment: Experiment) -> dict[str, object]:
    cases = {name: _table(settings) for name, settings in experiment.cases.items()}
    table = cases.pop("", {})
    table |= {"variant": experiment.variants} if experiment.variants else {}
    table |= {"workload": experiment.workloads} if experiment.workloads else {}
    table |= {"expect": experiment.expectations} if experiment.expectations else {}
    return table | ({"case": cases} if cases else {})


def resolved_toml(experiment: Experiment, inputs: Inputs, result_folder: Path) -> str:
    table = _document(experiment)
    if experiment.workloads:
        table["folder"] = _way_to(experiment.folder.path, result_folder)
    of_inputs = {"names": inputs.names} if inputs.names or experiment.workloads else {}
    of_inputs |= {"library": library} if (library := _library(experiment)) else {}
    table |= {"inputs": of_inputs} if of_inputs else {}
    return tomli_w.dumps(table)


def linked_toml(experiment: Experiment, folder: Path) -> str:
    """The experiment as a file in this folder, which names the user's own files and no copies."""

    def from_there(name: str, own: Folder) -> str:
        start = own.start(name)
        way = _way_to(start.folder, folder).removesuffix("/")
        return start.tail(name) if way == "." else f"{way}/{start.tail(name)}"

    return tomli_w.dumps(_document(with_names(experiment, from_there)))
