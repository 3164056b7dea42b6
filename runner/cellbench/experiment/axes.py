"""What a case sweeps, with each name of a trace or an algorithm looked up."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import product
from pathlib import PurePath
from typing import Any, TypeVar

from cellbench.algorithms.choose import ParametersOf, choose, has_namesake
from cellbench.algorithms.source import is_source_file
from cellbench.declarations.key import Role
from cellbench.declarations.point import Choice, Point
from cellbench.experiment.file_names import UPLINK_WORDS
from cellbench.experiment.flows import UDP_KEYS, flow_names
from cellbench.experiment.keys import FLOW_KEYS, KEYS, TESTED, declaration_of
from cellbench.experiment.read import Experiment, Settings
from cellbench.experiment.size_file import read_sizes, short_name
from cellbench.experiment.workloads import read_workload
from cellbench.link.bottleneck import LINUX_QUEUES
from cellbench.model.algorithm import Algorithm, module_name
from cellbench.model.run import Program
from cellbench.support.errors import BadInput, at
from cellbench.traces.library import Lookup, find_traces
from cellbench.traces.model import Trace

Found = TypeVar("Found", Trace, Algorithm)


def _is_of_setting(name: str) -> bool:
    """Whether each value of the key is a setting of its own, within which results are compared."""
    key = declaration_of(name)
    return key.takes_list and key.role is not Role.COMPARED


def _algorithm_names(experiment: Experiment) -> list[str]:
    """What any case names as an algorithm."""
    settings = (each for case in experiment.cases.values() for each in case.items())
    keys = ("algorithms", "algorithm", "against")
    listed = (given.values for key, given in settings if key.rpartition(".")[2] in keys)
    return [name for names in listed for name in names if isinstance(name, str)]


class Axes:
    def __init__(
        self, settings: Settings, experiment: Experiment, parameters_of: ParametersOf
    ) -> None:
        self._parameters_of = parameters_of
        self.read: set[str] = set()  # the keys that planning has asked for
        self.settings, self._experiment = dict(settings), experiment
        self.all_traces: list[Trace] = []  # uplinks too
        self.programs: dict[str, Program] = {}  # by the label of a workload's algorithm
        self.skips_workloads = False
        has_tested = self._settle_tested()
        found = [each for text in settings["traces"].values for each in self._find("traces", text)]
        self.traces = list({(trace.name, trace.group): trace for trace in found}.values())
        self.choices = {
            key: self._choices(key)
            for key in (*KEYS, *(key for key in self.settings if key not in KEYS))
            if key in self.settings and _is_of_setting(key)
        }
        self.algorithms: list[Algorithm | None] = [*self._algorithms()] if has_tested else [None]
        self._refuse_idle_ecn()

    def value(self, key: str) -> Any:
        """The value of a key that has one for the whole case, or None if it is not set."""
        declaration_of(key)
        self.read.add(key)
        return self.settings[key].value if key in self.settings else None

    def points(self) -> list[Point]:
        places = {name: given.place for name, given in self.settings.items()}
        own_keys = (f"flow.{flow}.{key}" for flow in flow_names(self.settings) for key in FLOW_KEYS)
        declared = {*filter(_is_of_setting, KEYS), *own_keys, *self.choices}
        return [
            Point(dict(zip(self.choices, combination, strict=True)), places, declared, self.read)
            for combination in product(*self.choices.values())
        ]

    def _settle_tested(self) -> bool:
        """Returns whether any flow is under test.

        Where every flow names its algorithm, the first one's stands for `algorithms`.
        """
        names, given = flow_names(self.settings), self.settings["algorithms"]
        keys = [
            f"flow.{name}.algorithm"
            for name in names
            if not any(self.value(f"flow.{name}.{key}") for key in UDP_KEYS)
        ]
        if not names or any(TESTED in self.settings[key].values for key in keys):
            return True
        if not given.is_default:
            raise BadInput(
                f"{given.place}: this would be ignored, since no flow takes these algorithms. "
                "Remove it, or the `algorithm` of the flow under test."
            )
        self.skips_workloads = bool(self._experiment.workloads)
        if keys:
            self.settings["algorithms"] = self.settings.pop(keys[0])
            self.settings = {keys[0]: given.as_default(TESTED)} | self.settings
        return bool(keys)

    def _once(self, question: Hashable, look_up: Callable[[], list[Found]]) -> list[Found]:
        answers = self._experiment.looked_up
        if question not in answers:
            answers[question] = look_up()
        return list(answers[question])

    def _find(self, key: str, text: str) -> list[Trace]:
        units = (self.value("rate_unit"), self.value("time_unit"))
        with at(self.settings[key].place):
            lookup = Lookup(self.settings[key].folder, self.value("stand_ins"), *units)
            traces = self._once((text, lookup), lambda: find_traces(text, lookup))
        self.all_traces += traces
        return traces

    def _choose(self, key: str, text: str) -> list[Algorithm]:
        experiment, given = self._experiment, self.settings[key]
        if text not in experiment.workloads:
            with at(given.place):
                folder = experiment.folder if text in experiment.variants else given.folder
                chosen = self._once(
                    (text, folder, repr(experiment.variants.get(text))),
                    lambda: choose(text, experiment.variants, folder, self._parameters_of),
                )
            if is_source_file(text) and has_namesake(text, _algorithm_names(experiment)):
                label = PurePath(text).name
                return [replace(each, label=label, name=module_name(label)) for each in chosen]
            return chosen
        if key != "algorithms":
            raise BadInput(
                f"{given.place}: the workload {text} can only be the flow under test. "
                "Name it in `algorithms`, and an algorithm here."
            )
        program, algorithms = read_workload(text, experiment, self._parameters_of)
        self.programs |= {algorithm.label: program for algorithm in algorithms}
        return algorithms

    def _algorithms(self) -> list[Algorithm]:
        by_label: dict[str, Algorithm] = {}
        for text in self.settings["algorithms"].values:
            for algorithm in self._choose("algorithms", text):
                if by_label.setdefault(algorithm.label, algorithm) != algorithm:
                    raise BadInput(
                        f"{self.settings['algorithms'].place}: two different algorithms are both "
                        f"called {algorithm.label}. Rename one."
                    )
        return list(by_label.values())

    def _choices(self, key: str) -> list[Choice]:
        choices, given = [], self.settings[key]
        for written, value in zip(given.written, given.values, strict=True):
            if key.endswith(".algorithm") and value == TESTED:
                choices.append(Choice(TESTED, None))
            elif value and (key == "against" or key.endswith(".algorithm")):
                choices += [Choice(each.label, each) for each in self._choose(key, value)]
            elif value and key.rpartition(".")[2] == "size_file":
                with at(given.place):
                    sizes = read_sizes(value, given.folder)
                choices.append(Choice(short_name(value, given.values), sizes))
            elif key == "uplink" and value not in UPLINK_WORDS:
                choices += [Choice(trace.name, trace) for trace in self._find(key, value)]
            else:
                shown = str(written).lower() if isinstance(written, bool) else str(written)
                choices.append(Choice(shown, value, given.is_default))
        return choices

    def _refuse_idle_ecn(self) -> None:
        values = {key: [each.value for each in choices] for key, choices in self.choices.items()}
        aqm_marks = any(values["ecn"]) and set(values["queue"]) & set(LINUX_QUEUES)
        if aqm_marks or any(values.get("ce_threshold", ())):
            return
        for each in (*self.algorithms, *(each for listed in values.values() for each in listed)):
            if isinstance(each, Algorithm) and dict(each.parameters).get("ecn_enable"):
                raise BadInput(
                    f"{each.label}: ecn_enable would be ignored, since nothing marks packets. "
                    'Set ce_threshold too, such as "2ms".'
                )
