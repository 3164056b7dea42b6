"""Asks a built module for its parameters, so that no list of them can drift from it."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from cellbench.algorithms.catalog import catalog
from cellbench.guest.interface import Guest, guest_root
from cellbench.guest.job import Job
from cellbench.model.algorithm import Algorithm, Parameter
from cellbench.support.cache import cached_folder
from cellbench.support.errors import BadInput, RunFailed

_RANGE_OF_TYPE = {
    "bool": (0, 1),
    "byte": (0, 2**8 - 1),
    "short": (-(2**15), 2**15 - 1),
    "ushort": (0, 2**16 - 1),
    "int": (-(2**31), 2**31 - 1),
    "uint": (0, 2**32 - 1),
    "ulong": (0, 2**64 - 1),
    "ullong": (0, 2**64 - 1),
}


def read_parameters(root: Path) -> dict[str, dict[str, str]]:
    """For each module of a finished job, the parameters that it showed once loaded.

    A job with flows may have only those that it set.
    """
    modules: dict[str, dict[str, str]] = {}
    for line in (root / "parameters").read_text(errors="replace").splitlines():
        module, name, value = line.split(" ", 2)
        modules.setdefault(module, {})[name] = value
    return modules


def _module_notes(module: Path, tag: str) -> dict[str, str]:
    """The module's `tag=NAME:TEXT` notes, which modinfo would print."""
    notes = re.findall(rb"(?<=\0)" + tag.encode() + rb"=(\w+):([^\0]*)", module.read_bytes())
    return {name.decode(): text.decode(errors="replace") for name, text in notes}


def _defaults(guest: Guest, algorithm: Algorithm, module: Path) -> Mapping[str, str]:
    name, untuned = algorithm.name, replace(algorithm, parameters=())

    def ask_guest(folder: Path) -> None:
        try:
            with guest_root() as root:
                guest.run(Job(seed=0, memory_mb=64, algorithms=(untuned,)), root)
                defaults = read_parameters(root).get(name, {})
        except RunFailed as error:
            raise BadInput(f"{name} cannot be loaded to list its parameters: {error}") from None
        (folder / "defaults.json").write_text(json.dumps(defaults))

    folder = cached_folder("defaults", module.parent.name, ask_guest)
    return dict(json.loads((folder / "defaults.json").read_text()))


def parameters_of(guest: Guest, algorithm: Algorithm) -> dict[str, Parameter]:
    module = guest.module(algorithm)
    if module is None:
        return {}
    defaults = _defaults(guest, algorithm, module)
    roles, types = _module_notes(module, "parm"), _module_notes(module, "parmtype")
    limits = {}
    for entry in catalog().values():
        if entry.limits and entry.algorithm().source == algorithm.source:
            limits = entry.limits
    for name, note in _module_notes(module, "parm_range").items():
        lowest, highest, unit, needs = note.split(":")
        limits = limits | {name: (int(lowest), int(highest), unit, needs)}

    def describe(name: str) -> Parameter:
        kind = types.get(name, "")
        span = _RANGE_OF_TYPE.get(kind, (-(2**63), 2**63 - 1))
        limit = limits.get(name, (*span, "bool" if kind == "bool" else "", ""))
        return Parameter(name, defaults.get(name, ""), *limit, roles.get(name, ""))

    return {name: describe(name) for name in sorted({*defaults, *types})}
