"""Uplink scheduling: a phone must ask before it sends, which bunches its ACKs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from cellbench.declarations.column import Column, Scope
from cellbench.declarations.key import Key, Need, Role
from cellbench.declarations.values import or_off, time_ms
from cellbench.link.stage import Passage, Replay, Site, WaitingStage


@dataclass(frozen=True)
class UplinkGrant(WaitingStage):
    name = "uplink_grant"
    is_in_cell = True
    measures_acks = True
    keys = (
        Key(
            "uplink_grant",
            Role.PATH,
            or_off(time_ms(1, 1000)),
            None,
            "How often the phone may ask to send, like 10ms.",
            "That bunches ACKs. See [uplink grants](path.md#uplink-grants).",
            examples=("10ms",),
        ),
        Key(
            "uplink_grant_delay",
            Role.PATH,
            time_ms(0, 1000),
            "8ms",
            "The time from its request to the grant.",
            needs=Need(lambda keys: keys["uplink_grant"], 'an uplink_grant, such as "10ms"'),
        ),
    )
    columns = (
        Column(
            "uplink_grant_ms",
            Scope.SETTING,
            "Uplink grant",
            "ms",
            "The time between the phone's chances to ask for a grant.",
        ),
        Column(
            "uplink_grant_delay_ms",
            Scope.SETTING,
            "Grant delay",
            "ms",
            "The time from a request to its grant.",
        ),
        Column(
            "uplink_grant_wait_mean_ms",
            Scope.FLOW,
            "Mean grant wait",
            "ms",
            "The mean wait for a grant, over the flow's packets that go up. It is in no queuing "
            "delay.",
        ),
    )

    period_ms: int
    delay_ms: int

    @classmethod
    def at(cls, site: Site) -> Self | None:
        point = site.point
        if not site.is_upward or not point["uplink_grant"]:
            return None
        return cls(point["uplink_grant"], point["uplink_grant_delay"])

    @property
    def longest_delay_ms(self) -> float:
        return self.period_ms + self.delay_ms

    def options(self, replay: Replay) -> dict[str, int]:
        return {"period_ms": self.period_ms, "delay_ms": self.delay_ms}

    def settings(self) -> dict[str, float]:
        return {"uplink_grant_ms": self.period_ms, "uplink_grant_delay_ms": self.delay_ms}

    def metrics(self, passage: Passage) -> dict[str, float]:
        return {"uplink_grant_wait_mean_ms": passage.waits.mean_ms}

    def notes(self) -> list[str]:
        return [
            "The wait for uplink grants comes on top of the base RTT, and is not in the queuing "
            "delay: see uplink_grant_wait_mean_ms."
        ]

    def counted_twice(self, site: Site) -> Iterator[str]:
        if site.has_recorded_delay:
            yield (
                "a measured RTT already holds the waits for uplink grants, and `uplink_grant` "
                "adds more on top of them."
            )
