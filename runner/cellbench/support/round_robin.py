"""A fair order, for what a limit will cut short."""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import TypeVar

Item = TypeVar("Item")


def round_robin(lists: Iterable[Iterable[Item]]) -> Iterator[Item]:
    """The first of each, then the second of each: a limit then leaves none without any."""
    return (item for item in chain.from_iterable(zip_longest(*lists)) if item is not None)
