"""A policer: a token bucket that drops what is over its rate, and queues nothing."""

from dataclasses import dataclass
from typing import Self

from cellbench.declarations.column import Column, Scope
from cellbench.declarations.key import Key, Need, Role
from cellbench.declarations.values import or_off, rate_bps, size_bytes
from cellbench.link.stage import Passage, Replay, Site, Stage

FULL_IP_BYTES = 1500


@dataclass(frozen=True)
class Policer(Stage):
    name = "policer"
    keys = (
        Key(
            "policer",
            Role.PATH,
            or_off(rate_bps),
            None,
            "Drop the data that is over this rate, like 1.5Mbit/s, before the queue.",
            "See [policer](flows.md#policer).",
            examples=("1.5Mbit/s",),
        ),
        Key(
            "policer_burst",
            Role.PATH,
            size_bytes(10**9),
            "100KB",
            "The size of the policer's token bucket, which starts full.",
            needs=Need(lambda keys: keys["policer"], 'a policer, such as "1.5Mbit/s"'),
        ),
    )
    columns = (
        Column("policer_mbps", Scope.SETTING, "Policer", "Mbit/s", "The policer's rate."),
        Column(
            "policer_burst_bytes",
            Scope.SETTING,
            "Policer burst",
            "bytes",
            "The size of its bucket.",
        ),
        Column(
            "policer_drops",
            Scope.FLOW,
            "Policer drops",
            "packets",
            "Those of `drops` that the policer made.",
        ),
    )

    rate_bps: int  # of IP packets
    burst_bytes: int

    @classmethod
    def at(cls, site: Site) -> Self | None:
        point = site.point
        if not site.is_tested or not point["policer"]:
            return None
        if point["policer_burst"] < FULL_IP_BYTES:
            reason = "that is less than one full packet, so none would get through."
            raise point.refusal("policer_burst", f'{reason} Give "{FULL_IP_BYTES}B" or more.')
        return cls(point["policer"], point["policer_burst"])

    def options(self, replay: Replay) -> dict[str, int]:
        return {"rate_bps": self.rate_bps, "burst_bytes": self.burst_bytes}

    def settings(self) -> dict[str, float]:
        return {"policer_mbps": self.rate_bps / 1e6, "policer_burst_bytes": self.burst_bytes}

    def metrics(self, passage: Passage) -> dict[str, float]:
        return {"policer_drops": passage.drops}

    def notes(self) -> list[str]:
        return [
            "A policer drops data before the queue, so a low queuing delay can hide heavy loss: "
            "see retransmit_pct. Capacity, utilisation and a bdp are still those of the trace."
        ]
