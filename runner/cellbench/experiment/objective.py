"""An objective: the column that decides between algorithms, and the conditions to meet."""

import math
import operator
import re
from dataclasses import dataclass

from cellbench.support.errors import BadInput

EXAMPLE = "min queue_delay_p95_ms if throughput_norm >= 0.9"
MAX_LETTERS = 500
OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_UNITS = {"pct": "%", "ms": "ms", "s": "s", "mbps": "Mbit/s"}  # by the end of a column's name
_COLUMN = r"[^\W\d][\w+-]*"
_NUMBER = r"(?:\d++\.?+\d*+|\.\d++)(?:e[+-]?\d+)?"


@dataclass(frozen=True)
class Condition:
    """A bound on a column's mean, at `factor` × best + `offset`.

    The best is the highest mean of any algorithm for a lower bound, and the lowest for an upper.
    """

    column: str
    operator: str
    offset: float = 0
    factor: float = 0

    @property
    def lowest(self) -> bool:
        """Whether lower values are better."""
        return self.operator.startswith("<")

    def limit(self, best: float) -> float:
        return self.factor * best + self.offset

    def allows(self, value: float, limit: float) -> bool:
        # Otherwise rounding would decide whether 0.57 is at least 0.95 × 0.6.
        value = limit if math.isclose(value, limit) else value
        return bool(OPERATORS[self.operator](value, limit))

    def __str__(self) -> str:
        if not self.factor:
            bound = f"{self.offset:.12g}"
        elif self.offset:
            bound = f"best {'-+'[self.offset > 0]} {abs(self.offset):.12g}"
        else:
            bound = f"{self.factor:.12g} * best"
        return f"{self.column} {self.operator} {bound}"


@dataclass(frozen=True)
class Objective:
    column: str
    lowest: bool
    conditions: tuple[Condition, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([self.column, *(each.column for each in self.conditions)]))

    def __str__(self) -> str:
        conditions = " and ".join(map(str, self.conditions))
        return f"{'min' if self.lowest else 'max'} {self.column}{conditions and ' if '}{conditions}"


def _condition(text: str) -> Condition:
    if not (parts := re.fullmatch(rf"({_COLUMN}) ?([<>]=?) ?([^<>]+)", text)):
        raise BadInput(
            f'"{text}" is not a condition. Write a column, one of < <= > >=, and a bound, like '
            '"retransmit_pct < 2". Join conditions with "and".'
        )
    column, comparison, bound = parts.groups()
    unit = re.escape(_UNITS.get(column.rpartition("_")[2], ""))
    if found := re.fullmatch(rf"(-?{_NUMBER}) ?(?:{unit})?", bound):
        condition = Condition(column, comparison, offset=float(found[1]))
    elif found := re.fullmatch(rf"best(?: ?([+-]) ?({_NUMBER}) ?(?:{unit})?)?", bound):
        condition = Condition(column, comparison, float("".join(found.groups("0"))), factor=1)
    elif (found := re.fullmatch(rf"({_NUMBER}) ?\* ?best", bound)) and float(found[1]):
        condition = Condition(column, comparison, factor=float(found[1]))
    else:
        raise BadInput(
            f'"{bound}" is not a bound for {column}. Give a number in the column\'s own unit, '
            'like 0.9, or one that follows the best algorithm: "0.95 * best" or "best + 0.1".'
        )
    if not math.isfinite(condition.limit(1)):
        raise BadInput(f"{bound} is too large a bound. Remove the condition on {column}.")
    return condition


def parse_objective(value: object) -> Objective:
    """Reads an objective such as "max throughput_norm if queue_delay_p95_ms < 100"."""
    if len(str(value)) > MAX_LETTERS:
        raise BadInput(f"that is over {MAX_LETTERS} letters. Give fewer conditions.")
    text = " ".join(str(value).replace("≥", ">=").replace("≤", "<=").replace("×", "*").split())
    if not (parts := re.fullmatch(rf"(?i)(min|max) ({_COLUMN})(?: if (.+))?", text)):
        raise BadInput(
            f'"{text}" is not an objective. Write "min" or "max", a column, and any conditions '
            f'after "if": "{EXAMPLE}".'
        )
    conditions = re.split("(?i) and ", parts[3]) if parts[3] else []
    return Objective(parts[2], parts[1].lower() == "min", tuple(map(_condition, conditions)))
