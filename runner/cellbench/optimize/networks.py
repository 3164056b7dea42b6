"""A network of the search, and the bounds within which it is varied."""

from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

from cellbench.declarations.ranges import Range, Span, Value, is_fixed, shown
from cellbench.optimize.scores import Point
from cellbench.support.units import parse_bps, parse_ms
from cellbench.traces.model import Channel, Steps, Trace


class Step(NamedTuple):
    rate: str
    delay: str  # each way
    length: str


class Knob(NamedTuple):
    """One number of a network: a key, or a field of one or of all steps."""

    name: str
    steps: tuple[int, ...] = ()  # their positions


@dataclass(frozen=True)
class Network:
    """Steps that loop, and the values of the keys that are varied."""

    steps: tuple[Step, ...]
    keys: tuple[tuple[str, Value], ...]

    @classmethod
    def of(cls, point: Point) -> "Network":
        keys, steps = dict(point), list[Step]()
        while f"rate_{len(steps) + 1}" in keys:
            steps.append(Step(*(keys.pop(f"{name}_{len(steps) + 1}") for name in Step._fields)))
        return cls(tuple(steps), tuple(keys.items()))

    @property
    def point(self) -> Point:
        steps = enumerate((step._asdict() for step in self.steps), 1)
        return {f"{k}_{n}": v for n, step in steps for k, v in step.items()} | dict(self.keys)

    @property
    def knobs(self) -> list[Knob]:
        """Its numbers. One that all steps share is one number, and a lone step has no length."""
        positions, knobs = tuple(range(len(self.steps))), list[Knob]()
        for name in Step._fields[: None if len(self.steps) > 1 else -1]:
            is_shared = len({getattr(step, name) for step in self.steps}) == 1
            knobs += [Knob(name, positions)] if is_shared else [Knob(name, (n,)) for n in positions]
        return [*(Knob(name) for name, _ in self.keys), *knobs]

    def value(self, knob: Knob) -> Value:
        return (self.steps[knob.steps[0]]._asdict() if knob.steps else dict(self.keys))[knob.name]

    def with_value(self, knob: Knob, value: Value) -> "Network":
        if not knob.steps:
            return replace(self, keys=tuple((dict(self.keys) | {knob.name: value}).items()))
        steps = (
            step._replace(**{knob.name: value}) if position in knob.steps else step
            for position, step in enumerate(self.steps)
        )
        return replace(self, steps=tuple(steps))

    def trace(self) -> Trace:
        ends_ms = list(accumulate(parse_ms(step.length) for step in self.steps))
        rate_bps = Steps.of(ends_ms, [parse_bps(step.rate) for step in self.steps])
        delay_ms = Steps.of(ends_ms, [parse_ms(step.delay) for step in self.steps])
        channel = Channel(rate_bps, delay_ms)  # the uplink's rate limits only uploads
        note = "A search made this trace up. It is no recording."
        return Trace("", channel, channel, group="search", resolution="exact", notes=(note,))


@dataclass(frozen=True)
class Space:
    step_count: int
    of_step: dict[str, Span]  # by field
    of_keys: dict[str, Span]  # those that are varied
    rate_jump: float | None  # the largest factor between neighbouring rates
    origin: str  # says which bounds are from recordings, and how

    @property
    def spans(self) -> dict[str, Span]:
        """The span of each name in a network's point."""
        numbers = range(1, self.step_count + 1)
        return {f"{k}_{n}": v for n in numbers for k, v in self.of_step.items()} | self.of_keys

    def span(self, knob: Knob) -> Span:
        return (self.of_step if knob.steps else self.of_keys)[knob.name]

    def free_knobs(self, network: Network) -> list[Knob]:
        return [knob for knob in network.knobs if not is_fixed(self.span(knob))]

    def within_jump(self, network: Network) -> Network:
        """The network with each rate lowered until it is within the jump of its neighbours."""
        span, count = self.of_step["rate"], len(network.steps)
        if self.rate_jump is None or not isinstance(span, Range):
            return network
        rates = [span.amount(step.rate) for step in network.steps]
        for position in sorted(range(count), key=rates.__getitem__) * count:
            lower = min(rates[position - 1], rates[(position + 1) % count])
            if rates[position] > (most := lower * Fraction(str(self.rate_jump))):
                rates[position] = max(span.below(most), lower)
                network = network.with_value(
                    Knob("rate", (position,)), span.written(rates[position])
                )
        return network

    def allows(self, network: Network) -> bool:
        return self.within_jump(network) == network

    def __str__(self) -> str:
        spans = [f"{name} {span}" for name, span in (self.of_step | self.of_keys).items()]
        jump = [f"rate_jump {shown(self.rate_jump).removesuffix('.0')}"] * bool(self.rate_jump)
        return "; ".join([f"steps {self.step_count}", *spans, *jump])
