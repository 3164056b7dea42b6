"""The resolved experiment: one file, with the flags and the main defaults, that runs the same."""

import os
from pathlib import Path
from typing import Any

import tomli_w

from cellbench.experiment.inputs import Inputs
from cellbench.experiment.read import Experiment, Settings, base_of
from cellbench.experiment.sysctl_keys import SYSCTL_KEYS
from cellbench.support.machine_paths import home_folder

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


def _working_folder(experiment: Experiment, result_folder: Path) -> str:
    """The way from the result folder to that of the workloads' programs, which are not copied."""
    folder, base, home = experiment.folder.path.resolve(), base_of(result_folder), home_folder()
    if folder.is_relative_to(home) and not base.is_relative_to(home):
        return str("~" / folder.relative_to(home)) + "/" * (folder == home)
    return os.path.relpath(folder, base)


def resolved_toml(experiment: Experiment, inputs: Inputs, result_folder: Path) -> str:
    cases = {name: _table(settings) for name, settings in experiment.cases.items()}
    table = cases.pop("", {})
    of_inputs = {"names": inputs.names} if inputs.names or experiment.workloads else {}
    of_inputs |= {"library": library} if (library := _library(experiment)) else {}
    table |= {"folder": _working_folder(experiment, result_folder)} if experiment.workloads else {}
    table |= {"variant": experiment.variants} if experiment.variants else {}
    table |= {"workload": experiment.workloads} if experiment.workloads else {}
    table |= {"expect": experiment.expectations} if experiment.expectations else {}
    table |= {"case": cases} if cases else {}
    table |= {"inputs": of_inputs} if of_inputs else {}
    return tomli_w.dumps(table)
