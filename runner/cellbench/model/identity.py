"""Describes a run completely, so that two runs get one id only if they would measure the same."""

from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path

from cellbench.traces.light import LightService
from cellbench.traces.model import Steps

_PLAIN_TYPES = (type(None), bool, int, float, str)


@cache
def _field_names(kind: type) -> list[str]:
    return [each.name for each in fields(kind) if each.compare]


def describe(value: object) -> str:
    """Spells out a dataclass and all that it holds, but for fields declared with compare=False.

    It raises for a type that it does not know, since a repr may abbreviate or leave things out.
    """
    kind: type = type(value)
    if kind in _PLAIN_TYPES:
        return repr(value)
    if isinstance(value, Steps | LightService):
        return value.checksum
    if isinstance(value, Path):
        return repr(str(value))
    if isinstance(value, tuple):
        return f"({', '.join(map(describe, value))})"
    if is_dataclass(kind) and "__dataclass_fields__" in vars(kind):
        parts = (f"{name}={describe(getattr(value, name))}" for name in _field_names(kind))
        return f"{kind.__name__}({', '.join(parts)})"
    raise TypeError(f"a run cannot hold a {kind.__name__}; use a frozen dataclass or a tuple")
