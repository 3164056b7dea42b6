"""The resolved experiment: one file, with every default and flag in it, that runs the same."""

from pathlib import Path

import tomli_w

from cellbench.experiment.read import Experiment, Given, Settings

PATH_KEYS = ("algorithms", "against", "traces", "uplink")


def _table(settings: Settings, folder: Path) -> dict[str, object]:
    def written(name: str, given: Given) -> list[object]:
        if name not in PATH_KEYS or given.folder.resolve() == folder:
            return list(given.written)
        paths = {text: given.folder / str(text) for text in given.written}
        return [str(path.resolve()) if path.exists() else text for text, path in paths.items()]

    table = {name: written(name, given) for name, given in settings.items()}
    return {name: values if len(values) > 1 else values[0] for name, values in table.items()}


def resolved_toml(experiment: Experiment) -> str:
    folder = experiment.folder.resolve()
    cases = {name: _table(settings, folder) for name, settings in experiment.cases.items()}
    table: dict[str, object] = {"folder": str(folder), **cases.pop("", {})}
    table |= {"variant": experiment.variants} if experiment.variants else {}
    table |= {"workload": experiment.workloads} if experiment.workloads else {}
    table |= {"case": cases} if cases else {}
    return tomli_w.dumps(table)
