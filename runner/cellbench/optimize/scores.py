"""What one candidate or network came to."""

import math
from dataclasses import dataclass, field

from cellbench.declarations.ranges import Value

Point = dict[str, Value]  # a value for each name that is varied
_TIE_BREAK_WEIGHT = 1e-9


@dataclass(frozen=True)
class Score:
    value: float = math.nan
    lowest: bool = False  # whether a lower value is what is looked for
    miss: float = 0  # how far it is from meeting the objective's conditions
    metrics: dict[str, float] = field(default_factory=dict)
    error: str = ""  # why there is no value
    has_failed_run: bool = False
    tie_break: float = 0  # a second value, of the same direction

    @property
    def counts(self) -> bool:
        """Whether it has a value and meets the conditions."""
        return not (self.error or self.miss)

    @property
    def loss(self) -> float:
        """The number to make small."""
        return (self.value + _TIE_BREAK_WEIGHT * self.tie_break) * (1 if self.lowest else -1)

    @property
    def rank(self) -> tuple[float, float]:
        """A key that sorts the best first: by the conditions, and then by the value."""
        return (math.inf, 0) if self.error else (self.miss, self.loss)

    def limit(self, share: float) -> float:
        """The value that keeps just this share of the score."""
        return self.value + (1 - share) * abs(self.value) * (1 if self.lowest else -1)

    def keeps(self, share: float, of: "Score") -> bool:
        limit = of.limit(share)
        return self.counts and (self.value <= limit if self.lowest else self.value >= limit)
