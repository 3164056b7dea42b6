"""Round-robin order, for lists that a limit may cut short."""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import TypeVar

Item = TypeVar("Item")


def round_robin(lists: Iterable[Iterable[Item]]) -> Iterator[Item]:
    """Yields the first item of each list, then the second of each, and so on."""
    return (item for item in chain.from_iterable(zip_longest(*lists)) if item is not None)
