"""The radio's promotion from idle to connected."""

from dataclasses import dataclass
from typing import Self

from cellbench.declarations.column import Column, Scope
from cellbench.declarations.key import Key, Need, Role
from cellbench.declarations.values import or_off, time_ms
from cellbench.link.stage import Passage, Replay, Site, WaitingStage

PAGING_MS = 1280  # a common cycle in LTE


@dataclass(frozen=True)
class Promotion(WaitingStage):
    name = "promotion"
    is_in_cell = True
    keys = (
        Key(
            "promotion",
            Role.PATH,
            or_off(time_ms(1, 10_000)),
            None,
            "The time that an idle radio takes to connect, like 400ms.",
            "It is idle at the start. See [promotion](path.md#promotion-from-idle).",
            examples=("400ms",),
        ),
        Key(
            "promotion_idle",
            Role.PATH,
            time_ms(1),
            "10s",
            "The time without packets after which the radio is idle again.",
            needs=Need(lambda keys: keys["promotion"], 'a promotion, such as "400ms"'),
        ),
    )
    columns = (
        Column("promotion_ms", Scope.SETTING, "Promotion", "ms", "The length of a promotion."),
        Column(
            "promotion_idle_s",
            Scope.SETTING,
            "Idle after",
            "s",
            "The silence after which the radio is idle.",
        ),
        Column(
            "promotion_wait_max_ms",
            Scope.FLOW,
            "Longest promotion wait",
            "ms",
            "The longest that a packet of the flow, in either direction, waited for the radio to "
            "connect. It is in no queuing delay.",
        ),
    )

    length_ms: int
    idle_after_ms: int

    @classmethod
    def at(cls, site: Site) -> Self | None:
        point = site.point
        return cls(point["promotion"], point["promotion_idle"]) if point["promotion"] else None

    @property
    def longest_delay_ms(self) -> float:
        return PAGING_MS + self.length_ms

    def options(self, replay: Replay) -> dict[str, int]:
        times_ms = {"length_ms": self.length_ms, "idle_after_ms": self.idle_after_ms}
        return times_ms | {"paging_ms": PAGING_MS}

    def settings(self) -> dict[str, float]:
        return {"promotion_ms": self.length_ms, "promotion_idle_s": self.idle_after_ms / 1000}

    def metrics(self, passage: Passage) -> dict[str, float]:
        return {"promotion_wait_max_ms": passage.waits.longest_ms}

    def notes(self) -> list[str]:
        return [
            "The radio is idle at the start. Its promotions are in completion times and lower "
            "the throughput, but are not in the queuing delay: see promotion_wait_max_ms."
        ]
