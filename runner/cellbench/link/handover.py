"""Handovers: interruptions in which the cell serves neither direction."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from cellbench.declarations.column import Column, Scope
from cellbench.declarations.key import Key, Need, Role
from cellbench.declarations.values import or_off, time_ms
from cellbench.link.stage import Passage, Replay, Site, VaryingStage
from cellbench.support.units import parse_percent

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cellbench.link.interruptions import Interruptions

FAILURE_MS = 2000
GROUPS_IN_MOTION = ("high-mobility", "walking", "rail", "mmwave", "satellite")
GROUPS_AT_REST = ("stationary", "wifi")
_A_HANDOVER = Need(lambda keys: keys["handover"], 'a handover, such as "50ms"')


@dataclass(frozen=True)
class Handover(VaryingStage):
    name = "handover"
    is_in_cell = True
    keys = (
        Key(
            "handover",
            Role.PATH,
            or_off(time_ms(1, 10_000)),
            None,
            "The median time for which a handover interrupts both directions, like 50ms.",
            "The queue keeps its packets. See [handovers](path.md#handovers).",
            examples=("50ms",),
        ),
        Key(
            "handover_gap",
            Role.PATH,
            time_ms(100),
            "20s",
            "The mean time between handovers.",
            needs=_A_HANDOVER,
        ),
        Key(
            "handover_failure",
            Role.PATH,
            parse_percent,
            "0%",
            "The share of handovers that fail, like 12%.",
            "Each of those lasts 2 s, and drops the queue and all that arrives.",
            examples=("12%",),
            needs=_A_HANDOVER,
        ),
    )
    columns = (
        Column("handover_ms", Scope.SETTING, "Handover", "ms", "A handover's median length."),
        Column("handover_gap_s", Scope.SETTING, "Handover gap", "s", "The mean time between two."),
        Column(
            "handover_failure_pct",
            Scope.SETTING,
            "Handover failure",
            "%",
            "The probability that one fails.",
        ),
        Column(
            "handovers", Scope.FLOW, "Handovers", "count", "The handovers that began in the run."
        ),
        Column(
            "handover_drops",
            Scope.FLOW,
            "Handover drops",
            "packets",
            "Those of `drops` that arrived during a failed handover. What the queue held then is "
            "in `queue_drops`.",
        ),
    )

    median_ms: int
    gap_ms: int
    failure_pct: float = 0

    @classmethod
    def at(cls, site: Site) -> Self | None:
        point = site.point
        if not point["handover"]:
            return None
        if point["service"] == "smooth" and point["burst"]:
            reason = "the tokens that `burst` saves would carry packets through a handover."
            raise point.refusal("handover", f"{reason} Remove one of the two.")
        return cls(point["handover"], point["handover_gap"], float(point["handover_failure"]))

    def interruptions(self, run_seed: int, duration_ms: int) -> Interruptions:
        """The run's handovers, which are the same in both directions."""
        from cellbench.link.interruptions import draw_interruptions

        settings = self.median_ms, self.gap_ms, self.failure_pct, FAILURE_MS
        return draw_interruptions(*settings, run_seed, duration_ms)

    def options(self, replay: Replay) -> dict[str, int]:
        return {}

    def series(self, replay: Replay, first_ms: int, count: int) -> NDArray[Any]:
        """1 in each millisecond of a failed handover, and otherwise 0."""
        failed = self.interruptions(replay.run_seed, replay.duration_ms).failed
        return failed.cover(first_ms, count).astype(int)

    def settings(self) -> dict[str, float]:
        return {
            "handover_ms": self.median_ms,
            "handover_gap_s": self.gap_ms / 1000,
            "handover_failure_pct": self.failure_pct,
        }

    def metrics(self, passage: Passage) -> dict[str, float]:
        drawn = self.interruptions(passage.run_seed, passage.until_ms)
        count = drawn.begun_between(passage.from_ms, passage.until_ms)
        return {"handovers": count, "handover_drops": passage.drops}

    def notes(self) -> list[str]:
        return [
            "The cell offers nothing during a handover, so capacity and utilisation leave that "
            "time out, and the packets that it holds up count in the queuing delay."
        ]

    def counted_twice(self, site: Site) -> Iterator[str]:
        from cellbench.traces.model import STAND_IN_PREFIX

        group = site.rate_trace.group.removeprefix(STAND_IN_PREFIX)
        again = "already holds its handovers, and `handover` adds more on top of them."
        if site.has_recorded_rate and group in GROUPS_IN_MOTION:
            yield f"a trace recorded in motion {again}"
        elif site.has_recorded_rate and group not in GROUPS_AT_REST:
            yield f"if this trace was recorded in motion, it {again}"
