"""From what a user writes under `algorithms` to the algorithms themselves."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path

from cellbench.algorithms.catalog import catalog, find_entry, is_reserved, lookup
from cellbench.algorithms.python_file import from_python_file
from cellbench.algorithms.source import is_source_file, source_files, source_of_file
from cellbench.algorithms.tuning import module_values, refuse_ignored
from cellbench.model.algorithm import Algorithm, Parameter, module_name
from cellbench.support.errors import BadInput, at
from cellbench.support.own_files import Folder
from cellbench.support.units import parse_percent, split_quantity

MAX_SWEEP = 10_000
_ALPHA_BETA = re.compile(r"\s*bbrv?2\s*\(([^,]+),(.+)\)\s*", re.IGNORECASE)

Variants = Mapping[str, Mapping[str, object]]
ParametersOf = Callable[[Algorithm], Mapping[str, Parameter]]  # only a guest can tell them


def choose(
    text: str, variants: Variants, folder: Path | Folder, parameters_of: ParametersOf
) -> list[Algorithm]:
    """Finds the algorithm that a name means, or several if a variant sweeps a parameter."""
    if text in variants:
        with at(f"variant.{text}"):
            return _variant(text, variants[text], folder, parameters_of)
    if match := _ALPHA_BETA.fullmatch(text):
        return [_alpha_beta(text, match[1].strip(), match[2].strip())]
    if text.endswith(".c"):
        return [from_file(text, Folder.of(folder))]
    if text.endswith(".py"):
        label = Path(text).name if lookup(Path(text).stem) else Path(text).stem
        start = Folder.of(folder).start(text)
        return [*from_python_file(text, start, module_name(label), [(label, {})])]
    return [find_entry(text, tuple(variants)).algorithm()]


def from_file(name: str, folder: Folder) -> Algorithm:
    start = folder.start(name)
    path = start.path(name)
    start.mark_read(*source_files(path))
    # A copy of cubic in cubic.c must not pass for the kernel's own.
    label = path.name if is_reserved(path.stem) else path.stem
    return Algorithm(label, module_name(label), source_of_file(path))


def _alpha_beta(label: str, alpha: str, beta: str) -> Algorithm:
    """Yang et al.'s BBRv2(α, β), which they write like BBRv2(20%, 0.3)."""
    with at(label):
        number, unit = split_quantity(beta) or (None, "%")
        cut = number if number is not None and not unit else parse_percent(beta) / 100
        if not 0 <= cut < 1:
            raise BadInput(f"the cut {beta} is out of range. Give 0 or more, and less than 1.")
        threshold = parse_percent(alpha) / 100
        if 0 < cut * 256 < 1 or 0 < threshold * 256 < 1:
            raise BadInput("a share below 1/256 would become 0. Give 0, or at least 0.4%.")
    parameters = (("beta", int(cut * 256)), ("loss_thresh", min(255, int(threshold * 256))))
    return replace(catalog()["bbr2"].algorithm(), label=label, parameters=parameters)


def _sweep(name: str, given: Mapping[str, object]) -> list[tuple[str, dict[str, object]]]:
    """The label and the values of each combination that a variant gives its parameters."""
    choices = {key: value if isinstance(value, list) else [value] for key, value in given.items()}
    size = 1
    for key, listed in choices.items():
        size *= len(listed)
        if not 0 < size <= MAX_SWEEP:
            raise BadInput(f"{key}: a variant sweeps 1 to {MAX_SWEEP} combinations, not {size}.")

    def label(point: Mapping[str, object]) -> str:
        swept = [f"{key}={point[key]}" for key in point if len(choices[key]) > 1]
        return f"{name}({' '.join(swept)})" if swept else name

    points = [dict(zip(choices, point, strict=True)) for point in product(*choices.values())]
    return [(label(point), point) for point in points]


def _variant(
    name: str, table: Mapping[str, object], folder: Path | Folder, parameters_of: ParametersOf
) -> list[Algorithm]:
    if is_reserved(name):
        raise BadInput(f"a built-in algorithm has this name. Choose another, such as my_{name}.")
    given = dict(table)
    origins = [given.pop(key) for key in ("base", "source") if key in given]
    if len(origins) != 1 or not isinstance(origin := origins[0], str):
        raise BadInput('give exactly one of base = "bbr2" and source = "my_cc.c".')
    if origin.endswith(".py"):
        start = Folder.of(folder).start(origin)
        return [*from_python_file(origin, start, module_name(name), _sweep(name, given))]
    [base] = choose(origin, {}, folder, parameters_of)
    algorithm = replace(base, label=name, name=module_name(name) if base.source else base.name)
    if not given:
        return [algorithm]

    points, known = _sweep(name, given), parameters_of(algorithm)
    sweep = [dict(base.parameters) | module_values(point, known) for _, point in points]
    refuse_ignored(sweep, known)
    return [
        replace(algorithm, label=label, parameters=tuple(sorted(values.items())))
        for (label, _), values in zip(points, sweep, strict=True)
    ]


def has_namesake(file: str, names: Iterable[str]) -> bool:
    """Whether one of these names would get the label of this file, as copa.py or copa would."""
    path = Path(file)
    return any(
        Path(name).stem == path.stem and Path(name).suffix != path.suffix
        if is_source_file(name)
        else (entry := lookup(name)) is not None and entry.name == path.stem.lower()
        for name in names
    )
