"""The built-in algorithms as a user's program can choose them, by setsockopt."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from cellbench.algorithms.catalog import catalog
from cellbench.model.algorithm import Algorithm, module_name


@cache
def selectable_beside(default: Algorithm) -> tuple[Algorithm, ...]:
    """The other built-in algorithms. A default of BBRv2(20%, 0.3) stands in for bbr2."""
    built_in = (entry.algorithm() for entry in catalog().values())
    return tuple(each for each in built_in if each.name != default.name)


def tuned_name(algorithm: Algorithm) -> str:
    return module_name(f"{algorithm.name}_tuned")


def apart_from(selectable: Iterable[Algorithm], rival: Algorithm) -> Algorithm:
    """Renames a rival's algorithm if it has the name of a selectable one, but differs from it."""
    if any(each.name == rival.name and each != rival for each in selectable):
        return replace(rival, name=tuned_name(rival))
    return rival
