"""What parameters a module has. The built module is asked, so this cannot drift from it."""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cellbench.algorithms.catalog import catalog
from cellbench.guest.abi import read_parameters
from cellbench.guest.boot import boot, guest_root
from cellbench.model.algorithm import Algorithm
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


@dataclass(frozen=True)
class Parameter:
    name: str
    default: str  # as the module shows it; empty if it hides it
    lowest: int
    highest: int
    unit: str
    needs: str  # when it has any effect; see kernel/algorithms/bbr/parameters.h
    role: str


def _module_notes(module: Path, tag: str) -> dict[str, str]:
    """The module's `tag=NAME:TEXT` notes, which modinfo would print."""
    notes = re.findall(rb"(?<=\0)" + tag.encode() + rb"=(\w+):([^\0]*)", module.read_bytes())
    return {name.decode(): text.decode(errors="replace") for name, text in notes}


def _defaults(name: str, module: Path) -> Mapping[str, str]:
    def ask_guest(folder: Path) -> None:
        with guest_root() as root:
            shutil.copy(module, root)
            try:
                boot(root, [f"module {name}"], seed=0, memory_mb=64)
            except RunFailed as error:
                raise BadInput(f"{name} cannot be loaded to list its parameters: {error}") from None
            (folder / "defaults.json").write_text(json.dumps(read_parameters(root).get(name, {})))

    folder = cached_folder("defaults", module.parent.name, ask_guest)
    return dict(json.loads((folder / "defaults.json").read_text()))


def parameters_of(algorithm: Algorithm) -> dict[str, Parameter]:
    module = algorithm.module()
    if module is None:
        return {}
    defaults = _defaults(algorithm.name, module)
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
