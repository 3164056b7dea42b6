"""One point of a case's sweep: a value for every key."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Any

from cellbench.support.errors import BadInput


@dataclass(frozen=True)
class Choice:
    """One value of a key."""

    written: str
    value: Any
    is_default: bool = False


@dataclass(frozen=True)
class Point:
    choices: Mapping[str, Choice]
    places: Mapping[str, str]  # where each key was given
    declared: Container[str]
    read: set[str] = field(default_factory=set)  # the keys that have been asked for

    def __getitem__(self, key: str) -> Any:
        """The key's value, or None if it was not given and has no default."""
        if key not in self.declared:
            raise KeyError(f"no key {key} is declared that a sweep could set")
        self.read.add(key)
        return self.choices[key].value if key in self.choices else None

    def is_given(self, key: str) -> bool:
        return key in self.choices and not self.choices[key].is_default

    def refusal(self, key: str, reason: str) -> BadInput:
        """The error that refuses the key, at the place where it was given."""
        return BadInput(f"{self.places.get(key, key)}: {reason}")
