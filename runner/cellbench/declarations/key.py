"""How a key of an experiment is declared. Its flag, schema and reference entry follow from that."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, Protocol

from cellbench.declarations.values import OneOf, Parser


class Role(Enum):
    """What a key is about. Each value is the heading of its part of the reference."""

    COMPARED = "What is compared"  # results are compared across these, within one setting
    PATH = "The path"
    TCP = "TCP"
    TRAFFIC = "Traffic"
    UNITS = "Reading traces"
    PLAN = "Which runs are done"
    ANSWER = "The answer"
    RECORDING = "What is recorded"  # none of these changes a result
    COMMAND = "This command's own"  # in [tune] or [search]


class Values(Protocol):
    def __getitem__(self, key: str, /) -> Any: ...


@dataclass(frozen=True)
class Need:
    """What other keys must say, somewhere in the sweep, for a key to have any effect."""

    is_met: Callable[[Values], object]
    advice: str  # completes "Remove it, or set ..."
    is_met_by_trace: Callable[[Values, Any], object] = lambda _keys, _trace: False


@dataclass(frozen=True)
class Key:
    name: str
    role: Role
    parse: Parser
    default: object  # None: it is not set
    help: str  # one line, for --help and editors
    details: str = ""  # follows the help in the reference
    examples: tuple[object, ...] = ()
    needs: Need | None = None

    @property
    def takes_list(self) -> bool:
        """Whether a list of values is a sweep."""
        return self.role in (Role.COMPARED, Role.PATH, Role.TCP, Role.TRAFFIC)

    @property
    def is_switch(self) -> bool:
        return self.default is False

    @property
    def choices(self) -> tuple[str, ...]:
        """All the values that it takes, if they are a fixed set of words."""
        return self.parse.names if isinstance(self.parse, OneOf) else ()

    @property
    def suggestions(self) -> list[object]:
        """The values that editors and shells offer, with the default first."""
        if self.is_switch:
            return [True, False]
        defaults = self.default if isinstance(self.default, list) else [self.default]
        values = dict.fromkeys([*defaults, *self.choices, *self.examples])
        return [value for value in values if value is not None]


def by_name(*keys: Key) -> dict[str, Key]:
    named = {key.name: key for key in keys}
    if len(named) < len(keys):
        raise ValueError("two keys are declared with one name")
    return named
