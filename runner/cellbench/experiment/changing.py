"""Changed copies of an experiment that has one case, for `tune` and `search`."""

from dataclasses import replace

from cellbench.experiment.keys import KEYS
from cellbench.experiment.read import Experiment, Given, Settings, given_as
from cellbench.support.errors import BadInput

# What adds runs or files to an experiment, and changes no metric
EXTRAS = ("cross_check", "robustness", "robustness_traces", "pcap", "link_log")


def settings_of(experiment: Experiment) -> Settings:
    return experiment.cases[""]


def refuse_cases_and_workloads(experiment: Experiment, command: str) -> None:
    if "" not in experiment.cases:
        raise BadInput(
            f"{experiment.place_of('case')}: {command} takes one case. Move its keys to the top."
        )
    if experiment.workloads:
        raise BadInput(
            f"{experiment.place_of('workload')}: {command} cannot use a workload, whose runs are "
            "not known to repeat. Remove it, or use `size`, `arrivals` or `video`."
        )


def with_keys(experiment: Experiment, **keys: object) -> Experiment:
    """The experiment with these keys set, each to a `Given` or as written. None unsets one."""
    settings = dict(settings_of(experiment))
    for name, entry in keys.items():
        key, before = KEYS[name], settings.get(name)
        place, folder = (before.place, before.folder) if before else (name, experiment.folder)
        if isinstance(entry, Given):
            settings[name] = entry
        elif entry is not None:
            settings[name] = given_as(key, entry, place, folder)
        elif key.default is not None:
            settings[name] = replace(given_as(key, key.default, name, folder), is_default=True)
        else:
            settings.pop(name, None)
    return replace(experiment, cases={"": settings})


def with_algorithms(experiment: Experiment, *names: Given | str) -> Experiment:
    """The experiment with these algorithms. One that is a `Given` keeps its own folder."""
    folder = settings_of(experiment)["algorithms"].folder
    for given in (each for each in names if isinstance(each, Given)):
        if given.folder is not folder:
            folder.starts[given.value] = given.folder.start(given.value)
    listed = [each.value if isinstance(each, Given) else each for each in names]
    return with_keys(experiment, algorithms=listed)


def without_extras(experiment: Experiment) -> Experiment:
    """The experiment with only what its metrics need."""
    plain = with_keys(experiment, interval="off", **dict.fromkeys(EXTRAS))
    return replace(plain, expectations={})
