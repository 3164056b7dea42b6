"""One point of a case's sweep: a value for every key."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cellbench.experiment.read import Settings
from cellbench.support.errors import BadInput


@dataclass(frozen=True)
class Choice:
    """One value of a key."""

    written: str
    value: Any


@dataclass(frozen=True)
class Point:
    choices: Mapping[str, Choice]
    settings: Settings

    def __getitem__(self, key: str) -> Any:
        """None for a key that was not given and has no default."""
        return self.choices[key].value if key in self.choices else None

    def place(self, key: str) -> str:
        return self.settings[key].place if key in self.settings else key

    def refusal(self, key: str, reason: str) -> BadInput:
        return BadInput(f"{self.place(key)}: {reason}")
