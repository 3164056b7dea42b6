"""What a tuning is asked to do, checked before any run."""

from dataclasses import dataclass, replace
from functools import partial

from cellbench.algorithms.choose import ParametersOf, choose
from cellbench.experiment.axes import Axes
from cellbench.experiment.changing import (
    refuse_cases_and_workloads,
    settings_of,
    with_algorithms,
    with_keys,
    without_extras,
)
from cellbench.experiment.command_keys import TUNE_KEYS, checked_keys
from cellbench.experiment.read import TUNE, Experiment, Given, Settings
from cellbench.guest.interface import Guest
from cellbench.guest.parameters import parameters_of
from cellbench.model.algorithm import Algorithm
from cellbench.optimize.parameters import Parameters, read_parameters
from cellbench.optimize.scores import Point
from cellbench.optimize.split import refuse_shared, split
from cellbench.support.errors import BadInput, at
from cellbench.traces.model import Trace

TUNED, HARMED = "tuned", "cubic"
CHANGED = "tuned_changed"  # in one parameter, to see whether that mattered


@dataclass(frozen=True)
class TuningTask:
    training: Experiment  # of the base and the other algorithms, with nothing but metrics
    test: Experiment  # of the same
    keys: Settings  # those of TUNE_KEYS
    base: str  # its label
    origin: dict[str, object]  # the table of a variant that equals the base
    parameters: Parameters

    def with_candidates(self, experiment: Experiment, points: dict[str, Point]) -> Experiment:
        """The experiment with a variant of each of these names, before its other algorithms."""
        variants = dict(experiment.variants)
        for name, point in points.items():
            values = self.parameters.values(point).items()
            # A variant would sweep a list.
            variants[name] = self.origin | {k: [v] if isinstance(v, list) else v for k, v in values}
        others = settings_of(experiment)["algorithms"].values
        return with_algorithms(replace(experiment, variants=variants), *points, *others)


def beside_cubic(test: Experiment) -> Experiment:
    """The experiment that measures the harm to a CUBIC flow. `test` begins with tuned and base."""
    names = [*settings_of(test)["algorithms"].values[:2], HARMED]
    return with_keys(
        without_extras(test), algorithms=names, against=HARMED, harm=True, objective=None
    )


def _base(
    experiment: Experiment, keys: Settings, known: ParametersOf
) -> tuple[Given, Algorithm, dict[str, object]]:
    """What names the base, the base itself, and the table of a variant that equals it."""
    named = [name for name in ("base", "source") if name in keys]
    if len(named) != 1:
        raise BadInput(
            f'{experiment.file}: in [tune], give either base = "bbr2" or source = "my_cc.c".'
        )
    given, variants = keys[named[0]], experiment.variants
    for place in (f"variant.{name}" for name in (TUNED, CHANGED) if name in variants):
        raise BadInput(f"{experiment.place_of(place)}: tune needs this name. Rename it.")
    with at(given.place):
        folder = experiment.folder if given.value in variants else given.folder
        base, *others = choose(given.value, variants, folder, known)
        if others:
            raise BadInput("this variant is a sweep. Give each of its parameters one value.")
    if given.value in variants:
        return given, base, variants[given.value]
    experiment.folder.starts[given.value] = given.folder.start(given.value)  # as a variant's source
    return given, base, {named[0]: given.value}


def _sets(
    experiment: Experiment, test: Given | None, known: ParametersOf
) -> tuple[Experiment, Experiment]:
    """The experiment on the training traces, and on the test traces."""

    def traces_of(each: Experiment) -> list[Trace]:
        return Axes(settings_of(each), each, known).traces

    settings, traces = settings_of(experiment), traces_of(experiment)
    if test:
        of_test = with_keys(experiment, traces=test)
        held_out = traces_of(of_test)
        with at(test.place):
            refuse_shared(traces, held_out)
        return experiment, of_test
    with at(settings["traces"].place):
        parts = split(traces, settings["seed"].value)
    training, of_test = (with_keys(experiment, traces=[t.name for t in part]) for part in parts)
    return training, of_test


def read_tuning(experiment: Experiment, guest: Guest) -> TuningTask:
    refuse_cases_and_workloads(experiment, TUNE)
    keys, known = checked_keys(experiment.command_keys, TUNE_KEYS), partial(parameters_of, guest)
    given, base, origin = _base(experiment, keys, known)
    others = [name for name in settings_of(experiment)["algorithms"].values if name != TUNED]
    experiment = with_algorithms(experiment, given, *others)
    of_parameters = {k: v for k, v in experiment.command_keys.items() if k not in TUNE_KEYS}
    parameters = read_parameters(of_parameters, base, known)
    training, test = _sets(experiment, keys.get("test"), known)
    # Beside a namesake, a file has a longer label.
    labelled = Axes(settings_of(test), test, known).algorithms[0]
    assert labelled
    return TuningTask(without_extras(training), test, keys, labelled.label, origin, parameters)
