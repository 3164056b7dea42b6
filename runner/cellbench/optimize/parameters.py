"""Reads what a [tune] table varies, and makes a variant's table from each candidate."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from cellbench.algorithms.choose import ParametersOf
from cellbench.algorithms.python_file import check_value, load
from cellbench.algorithms.tuning import full_name, separate_values, units_of, why_idle
from cellbench.declarations.ranges import (
    Range,
    Span,
    Value,
    in_steps_of,
    is_fixed,
    shown,
    span_of,
)
from cellbench.experiment.keys import KEYS
from cellbench.experiment.read import Settings
from cellbench.model.algorithm import Algorithm, Parameter, PythonAlgorithm
from cellbench.optimize.scores import Point
from cellbench.support.errors import BadInput, at, suggest
from cellbench.support.own_files import Folder

CORNERS_CHECKED = 200


@dataclass(frozen=True)
class Parameters:
    spans: dict[str, Span]  # of those that are varied
    fixed: Point
    base_values: dict[str, str]  # as they are shown
    known: Mapping[str, Parameter]  # of a module
    set_by_base: dict[str, int]

    def idle(self, point: Point) -> dict[str, str]:
        """The parameters that the others leave without effect, each with the reason."""
        if not self.known:
            return {}
        values = self.set_by_base | separate_values(self.fixed | point, self.known)
        names = {name: full_name(name, self.known) for name in self.fixed | point}
        reasons = {k: why_idle(v, values, self.known) for k, v in names.items() if v in self.known}
        return {name: reason for name, reason in reasons.items() if reason}

    def values(self, point: Point) -> Point:
        """What a candidate sets. A variant would refuse a parameter that has no effect."""
        idle = self.idle(point)
        return {name: value for name, value in (self.fixed | point).items() if name not in idle}


def _of_module(name: str, span: Span, known: Mapping[str, Parameter]) -> Span:
    """The span in the module's own steps. Only a share may be finer, and is rounded down."""
    for value in span.ends:
        separate_values({name: value}, known)
    if not isinstance(span, Range):
        return span
    parameter = known[full_name(name, known)]
    if parameter.unit == "power of two":
        raise BadInput("this is a power of two. Give choices, like [16, 64, 256].")
    step = 1 / Fraction(units_of(parameter).get(span.unit, 1))
    return span if span.unit == "%" else in_steps_of(span, step)


def _shown_like(span: Span, parameter: Parameter, value: int | str) -> str:
    """One of the module's integers, in the unit of the span."""
    if parameter.unit == "bool" and str(value) in ("0", "1"):
        return shown(str(value) == "1") if isinstance(span.ends[0], bool) else str(value)
    per_unit = units_of(parameter).get(span.unit) if isinstance(span, Range) else None
    if isinstance(span, Range) and per_unit and str(value).isdecimal():
        return f"{float(f'{float(int(value) / per_unit):.3g}'):g}{span.unit}"
    return str(value)


def _of_class(name: str, span: Span, defaults: Mapping[str, Value]) -> Span:
    """The span of a class's parameter. It has fractions if the default is a float."""
    if name not in defaults:
        raise BadInput(f"the class has no such parameter. {suggest(name, defaults)}")
    for value in span.ends:
        check_value(value, defaults[name])
    return in_steps_of(span, Fraction(0)) if isinstance(defaults[name], float) else span


def _refuse_idle(parameters: Parameters, given: Settings) -> None:
    draw = random.Random(0)
    corners = (
        {name: draw.choice(span.ends) for name, span in parameters.spans.items()}
        for _ in range(CORNERS_CHECKED)
    )
    first, *others = map(parameters.idle, corners)
    for name, reason in first.items():
        if all(name in each for each in others):
            raise BadInput(
                f"{given[name].place}: this would be ignored while {reason}. Change that, or "
                "remove this."
            )


def read_parameters(given: Settings, base: Algorithm, parameters_of: ParametersOf) -> Parameters:
    """Checks each end of each span against the algorithm. `given` holds parameters only."""
    known: Mapping[str, Parameter] = {}
    defaults: Mapping[str, Value] = {}
    if isinstance(base, PythonAlgorithm):
        path = base.script.path
        loaded = load(path.name, Folder(path.parent).start(path.name), [base.settings])
        defaults = {**loaded.defaults, **base.settings}
    else:
        known = parameters_of(base)
    spans, base_values = {}, {}
    for name, each in given.items():
        with at(each.place):
            if name in KEYS:
                raise BadInput("this is a key of the experiment. Move it above the first [table].")
            if isinstance(base, PythonAlgorithm):
                spans[name] = _of_class(name, span_of(each.value), defaults)
                base_values[name] = shown(defaults[name])
                continue
            spans[name] = _of_module(name, span_of(each.value), known)
        if parameter := known.get(full_name(name, known)):
            value = dict(base.parameters).get(parameter.name, parameter.default)
            base_values[name] = _shown_like(spans[name], parameter, value)
    varied = {name: span for name, span in spans.items() if not is_fixed(span)}
    if not varied:
        raise BadInput(
            'Nothing is tuned. In [tune], give a parameter a range like "0..128", or a list.'
        )
    fixed = {name: span.ends[0] for name, span in spans.items() if is_fixed(span)}
    parameters = Parameters(varied, fixed, base_values, known, dict(base.parameters))
    _refuse_idle(parameters, given)
    return parameters
