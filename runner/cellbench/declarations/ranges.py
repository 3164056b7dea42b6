"""The values that `tune` or `search` may try for one name: a range like "1%..30%", or choices."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from cellbench.support.errors import BadInput
from cellbench.support.units import BPS_PER, BYTES_PER, MS_PER, split_quantity

Value = Any  # as it would be written in an experiment
OFF = "off"
LOG_RATIO = 100  # a range whose ends are this far apart is sampled on a logarithmic scale
LEAST_VALUES = 100  # in a range, unless `finest` leaves fewer
MOST_CHOICES = 100  # each is run once more, to see whether it matters
_END = r"\d+(?:\.\d+)?[a-zA-Z%/]*"
_MISWRITTEN = re.compile(rf"{_END} *(?:(?<!\de)-|\u2013|…|to) *{_END}")  # like 0-128, but not 1e-3


def _power_of_ten_below(amount: Fraction | float) -> Fraction:
    return Fraction(10) ** math.floor(math.log10(amount))


def _roughness(amount: Fraction) -> int:
    """How far from round a number is: 0, then 100, then 200 and 500, then 300, 350, and so on."""
    if not amount:
        return 0
    digits = f"{float(abs(amount)):.11e}".partition("e")[0].replace(".", "").rstrip("0")
    return {"1": 1, "2": 2, "5": 2}.get(digits, 2 + len(digits))


@dataclass(frozen=True)
class Choices:
    values: tuple[Value, ...]

    @property
    def ends(self) -> tuple[Value, ...]:
        """The values that stand for all of them in a check."""
        return self.values

    def rounder(self, value: Value) -> list[Value]:
        """The simpler values: the first choice counts as the simplest."""
        return [] if value == self.values[0] else [self.values[0]]

    def __str__(self) -> str:
        return ", ".join(map(shown, self.values))


@dataclass(frozen=True)
class Range:
    low: Fraction
    high: Fraction
    unit: str
    finest: Fraction = Fraction(0)  # every value but the ends is a multiple of this; 0 is any
    is_off_at_zero: bool = False

    @property
    def is_log(self) -> bool:
        return 0 < LOG_RATIO * self.low <= self.high

    @property
    def ends(self) -> tuple[Value, ...]:
        return self.written(self.low), self.written(self.high)

    def written(self, amount: Fraction) -> Value:
        if self.unit:
            return OFF if self.is_off_at_zero and not amount else f"{float(amount):.12g}{self.unit}"
        return int(amount) if self.finest == 1 else float(amount)

    def amount(self, value: Value) -> Fraction:
        """The number of one of its values, in its unit."""
        number, _ = split_quantity(value) or (Fraction(0), OFF)
        return number

    def _step_at(self, amount: Fraction | float) -> Fraction:
        scale = max(amount, self.low) if self.is_log else self.high - self.low
        return max(_power_of_ten_below(scale / LEAST_VALUES), self.finest)

    def nearest(self, amount: Fraction | float) -> Value:
        """The nearest value in the range that has no more digits than are of use."""
        step = self._step_at(amount)
        return self.written(min(max(round(amount / step) * step, self.low), self.high))

    def at(self, share: float) -> Value:
        """The value so far along the range. Each end has as wide a part as any other value."""
        if self.is_log:
            return self.nearest(float(self.low) * float(self.high / self.low) ** share)
        return self.nearest(
            self.low - self.finest / 2 + share * (self.high - self.low + self.finest)
        )

    def below(self, amount: Fraction) -> Fraction:
        """The amount, rounded down to those digits."""
        return amount - amount % self._step_at(amount)

    def middle(self, first: Value, second: Value) -> Value:
        one, other = self.amount(first), self.amount(second)
        return self.nearest(math.sqrt(one * other) if self.is_log else (one + other) / 2)

    def _round_neighbours(self, amount: Fraction) -> Iterator[Fraction]:
        yield from (self.low, self.high)
        power = _power_of_ten_below(amount)
        yield from (power * factor for factor in (1, 2, 5, 10))
        for step in (power, power / 10):
            yield from (amount // step * step, amount // step * step + step)

    def rounder(self, value: Value) -> list[Value]:
        """The values of the range that are rounder than this one, the roundest first."""
        if (amount := self.amount(value)) <= 0:
            return []
        allowed = {
            each
            for each in self._round_neighbours(amount)
            if self.low <= each <= self.high and not (self.finest and each % self.finest)
            if _roughness(each) < _roughness(amount)
        }
        ordered = sorted(allowed, key=lambda each: (_roughness(each), abs(each - amount), each))
        return [self.written(each) for each in ordered]

    def __str__(self) -> str:
        return " to ".join(map(shown, self.ends))


Span = Range | Choices


def shown(value: Value) -> str:
    """A value as TOML has it, without quotes."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _range(text: str) -> Range | Choices:
    ends = [split_quantity(end) for end in text.split("..")]
    if len(ends) != 2 or "..." in text or not ends[0] or not ends[1]:
        raise BadInput(f'"{text}" is not a range. Write it like "0..128" or "10ms..200ms".')
    (low, low_unit), (high, high_unit) = ends[0], ends[1]
    unit = low_unit if low else high_unit
    if unit != high_unit:
        sizes = next((each for each in (MS_PER, BPS_PER, BYTES_PER) if unit in each), {})
        if high_unit not in sizes:
            raise BadInput(f'the ends of "{text}" differ in kind. Give both the same unit.')
        high *= Fraction(sizes[high_unit]) / sizes[unit]
    if low > high:
        raise BadInput(f'"{text}" holds no value. Give the lower end first.')
    is_whole = not unit and not any("." in end or "e" in end.lower() for end in text.split(".."))
    found = Range(low, high, unit, Fraction(is_whole))
    return Choices(found.ends[:1]) if low == high else found


def span_of(entry: object) -> Span:
    """Reads a range, a list of choices, or a single value, which is the only choice."""
    if is_range(entry):
        return _range(str(entry))
    values = list(entry) if isinstance(entry, list | tuple) else [entry]
    if not 0 < len(values) <= MOST_CHOICES:
        raise BadInput(f"give 1 to {MOST_CHOICES} choices, or a range.")
    if len(values) == 1 and is_range(values[0]):
        return _range(str(values[0]))
    if any(map(is_range, values)):
        raise BadInput("a list holds choices, and no ranges. Give one range, or single values.")
    return Choices(tuple({repr(each): each for each in values}.values()))


def is_range(entry: object) -> bool:
    """Whether this is meant as a range, and not as a path or a trace's window."""
    if not isinstance(entry, str) or "@" in entry or "../" in entry:
        return False
    return ".." in entry or bool(_MISWRITTEN.fullmatch(entry))


def is_fixed(span: Span) -> bool:
    return len(span.ends) == 1


def in_steps_of(span: Span, finest: Fraction) -> Span:
    return replace(span, finest=finest) if isinstance(span, Range) else span
