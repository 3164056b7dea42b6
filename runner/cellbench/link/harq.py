"""Link-layer retransmission (HARQ), with delivery in order."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from cellbench.declarations.column import Column, Scope
from cellbench.declarations.key import Key, Need, Role
from cellbench.declarations.values import or_off, time_ms
from cellbench.link.loss import PPB_PER_PCT
from cellbench.link.stage import Passage, Replay, Site, WaitingStage
from cellbench.support.units import parse_percent

# The settings of srsRAN 4G's example: tries of a block, and RLC's reordering timer.
TRIES, RECOVERY_MS = 4, 50


@dataclass(frozen=True)
class Harq(WaitingStage):
    name = "harq"
    is_in_cell = True
    keys = (
        Key(
            "harq",
            Role.PATH,
            or_off(parse_percent),
            None,
            "The share of radio transmissions of data that fail and are repeated, like 10%.",
            "That delays packets, and loses none. "
            "See [retransmission](path.md#link-layer-retransmission).",
            examples=("10%",),
        ),
        Key(
            "harq_delay",
            Role.PATH,
            time_ms(1, 100),
            "8ms",
            "The time that each repeat takes.",
            needs=Need(lambda keys: keys["harq"], 'harq, such as "10%"'),
        ),
    )
    columns = (
        Column("harq_pct", Scope.SETTING, "HARQ", "%", "The probability that a try fails."),
        Column("harq_delay_ms", Scope.SETTING, "HARQ delay", "ms", "The time between two tries."),
        Column(
            "harq_delayed_pct",
            Scope.FLOW,
            "Delayed by HARQ",
            "% of packets",
            "The packets that were repeated, or waited for one that was.",
        ),
        Column(
            "harq_wait_mean_ms",
            Scope.FLOW,
            "Mean HARQ wait",
            "ms",
            "The mean delay that this added, over all packets. It is in no queuing delay.",
        ),
    )

    failure_pct: float
    retry_ms: int

    @classmethod
    def at(cls, site: Site) -> Self | None:
        point = site.point
        if not site.is_tested or not point["harq"]:
            return None
        return cls(float(point["harq"]), point["harq_delay"])

    @property
    def longest_delay_ms(self) -> float:
        return (TRIES - 1) * self.retry_ms + RECOVERY_MS

    def options(self, replay: Replay) -> dict[str, int]:
        return {
            "failure_ppb": round(self.failure_pct * PPB_PER_PCT),
            "seed": replay.seed(self.name),
            "tries": TRIES,
            "retry_ms": self.retry_ms,
            "recovery_ms": RECOVERY_MS,
        }

    def settings(self) -> dict[str, float]:
        return {"harq_pct": self.failure_pct, "harq_delay_ms": self.retry_ms}

    def metrics(self, passage: Passage) -> dict[str, float]:
        waits = passage.waits
        return {"harq_delayed_pct": waits.delayed_pct, "harq_wait_mean_ms": waits.mean_ms}

    def notes(self) -> list[str]:
        return [
            "Link-layer retransmission delays packets after the queue, so the RTT shows it and "
            "the queuing delay does not: see harq_wait_mean_ms."
        ]

    def counted_twice(self, site: Site) -> Iterator[str]:
        again = "link-layer retransmission, and `harq` adds more on top of them."
        if site.has_recorded_rate and site.rate_trace.resolution == "per-packet":
            yield f"a per-packet recording already holds the stalls of {again}"
        if site.has_recorded_delay:
            yield f"a measured RTT already holds the waits for {again}"
