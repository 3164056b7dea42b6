"""The resolved experiment: one file, with the flags and the main defaults, that runs the same."""

from pathlib import Path
from typing import Any

import tomli_w

from cellbench.experiment.read import Experiment, Given, Settings
from cellbench.traces.library import anchored

ALWAYS_WRITTEN = ("buffer", "duration", "repeats", "seed", "engine", "queue", "service", "interval")


def _anchored(key: str, text: str, folder: Path) -> str:
    """The same algorithm or trace, named so that it is found from any folder."""
    if key in ("algorithms", "algorithm", "against") and text.endswith(".c"):
        return str(folder / Path(text).expanduser())
    if key == "traces" or (key == "uplink" and text not in ("generated", "recorded")):
        return anchored(text, folder)
    return text


def _table(settings: Settings, folder: Path) -> dict[str, object]:
    def written(key: str, given: Given) -> list[object]:
        if (start := given.folder.resolve()) == folder:
            return list(given.written)
        return [
            _anchored(key, each, start) if isinstance(each, str) else each for each in given.written
        ]

    table: dict[str, Any] = {}
    has_flows = any("." in name for name in settings)
    for name, given in settings.items():
        *parents, key = name.split(".")
        own = table
        for parent in parents:
            own = own.setdefault(parent, {})
        # Written out, the default of a key that has no effect here would be refused.
        if not given.is_default or key in ALWAYS_WRITTEN or (key == "algorithms" and not has_flows):
            values = written(key, given)
            own[key] = values if len(values) > 1 else values[0]
    return table


def resolved_toml(experiment: Experiment) -> str:
    folder = experiment.folder.resolve()
    cases = {name: _table(settings, folder) for name, settings in experiment.cases.items()}
    table: dict[str, object] = {"folder": str(folder), **cases.pop("", {})}
    table |= {"variant": experiment.variants} if experiment.variants else {}
    table |= {"workload": experiment.workloads} if experiment.workloads else {}
    table |= {"expect": experiment.expectations} if experiment.expectations else {}
    table |= {"case": cases} if cases else {}
    return tomli_w.dumps(table)
