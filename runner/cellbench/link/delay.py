"""Propagation delay and jitter."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from cellbench.declarations.key import Key, Need, Role
from cellbench.declarations.values import or_off, time_us, truth
from cellbench.link.stage import Replay, Site, VaryingStage

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cellbench.traces.model import Steps


@dataclass(frozen=True)
class Delay(VaryingStage):
    name = "delay"
    keys = (
        Key(
            "jitter",
            Role.PATH,
            or_off(time_us(0)),
            None,
            "The mean of an extra delay for each packet, like 10ms.",
            "It is drawn from a normal distribution, cut at 0 and at twice the mean.",
            examples=("10ms",),
        ),
        Key(
            "jitter_spread",
            Role.PATH,
            time_us(0),
            None,
            "The jitter's standard deviation, like 2ms. Default: a third of its mean.",
            examples=("2ms",),
            needs=Need(lambda keys: keys["jitter"], 'jitter, such as "10ms"'),
        ),
        Key(
            "reorder",
            Role.PATH,
            truth,
            False,
            "Let packets overtake when the delay falls.",
            "Otherwise each waits for the one before it, so under load the mean extra delay is "
            "well above `jitter`. If it is not given, an Akamai profile `@as-scripted` reorders.",
        ),
    )

    delay_ms: Steps
    jitter_us: int = 0
    jitter_spread_us: int = 0
    reorders: bool = False

    @classmethod
    def at(cls, site: Site) -> Self:
        from cellbench.traces.model import Steps

        point = site.point
        delay_ms = Steps.constant(0) if site.is_cellreplay else site.delay_ms  # that link has it
        reorders = point["reorder"] or (site.trace.reorders and not point.is_given("reorder"))
        if not site.is_tested or not (jitter_us := point["jitter"]):
            return cls(delay_ms, reorders=reorders)
        if jitter_us < 1000 and point["service"] != "smooth":
            reason = "slots hold delays to whole milliseconds."
            raise point.refusal("jitter", f'{reason} Give more, or set service = "smooth".')
        spread_us = jitter_us // 3 if point["jitter_spread"] is None else point["jitter_spread"]
        return cls(delay_ms, jitter_us, spread_us, reorders)

    @property
    def longest_delay_ms(self) -> float:
        return float(self.delay_ms.values.max()) + self.jitter_us / 500  # twice the mean jitter

    def options(self, replay: Replay) -> dict[str, int]:
        return {
            "max_delay_ms": math.ceil(self.longest_delay_ms) + replay.longest_own_delay_ms + 1,
            "jitter_us": self.jitter_us,
            "jitter_spread_us": self.jitter_spread_us,
            "seed": replay.seed() ^ 0xFFFFFFFF,  # the loss stage has the seed itself
            "reorders": self.reorders,
        }

    def series(self, replay: Replay, first_ms: int, count: int) -> NDArray[Any]:
        """Whole milliseconds, rounded so that the round trip is the nearest whole one too."""
        start_ms = replay.offset_ms + first_ms
        delays_ms = self.delay_ms.each_ms(start_ms, count)
        if not replay.is_upward:
            return delays_ms.round()
        down_ms = replay.downlink_delay_ms.each_ms(start_ms, count)
        return (down_ms + delays_ms).round() - down_ms.round()
