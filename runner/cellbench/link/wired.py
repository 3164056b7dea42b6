"""A wired bottleneck before the cell, with a drop-tail queue of its own."""

import math
from dataclasses import dataclass
from typing import Self

from cellbench.declarations.column import Column, Scope
from cellbench.declarations.key import Key, Need, Role
from cellbench.declarations.values import buffer_size, or_off, rate_bps
from cellbench.link.bottleneck import NO_LIMIT_BYTES, Buffer, buffer_of
from cellbench.link.stage import Passage, Replay, Site, WaitingStage


@dataclass(frozen=True)
class Wired(WaitingStage):
    name = "wired"
    keys = (
        Key(
            "wired",
            Role.PATH,
            or_off(rate_bps),
            None,
            "The rate of a second bottleneck before the cell, like 100Mbit/s.",
            "See [a wired bottleneck](path.md#a-wired-bottleneck).",
            examples=("100Mbit/s",),
        ),
        Key(
            "wired_buffer",
            Role.PATH,
            buffer_size,
            "100KB",
            "The size of its drop-tail queue, like 100KB, 100p or unlimited.",
            examples=("100p", "unlimited"),
            needs=Need(lambda keys: keys["wired"], 'wired, such as "100Mbit/s"'),
        ),
    )
    columns = (
        Column("wired_mbps", Scope.SETTING, "Wired", "Mbit/s", "The wired bottleneck's rate."),
        Column(
            "wired_buffer_bytes",
            Scope.SETTING,
            "Wired buffer",
            "bytes",
            "The size of its queue. Empty if it is unlimited.",
        ),
        Column(
            "wired_drops",
            Scope.FLOW,
            "Wired drops",
            "packets",
            "Those of `drops` that the wired bottleneck's queue made.",
        ),
        Column(
            "wired_queue_delay_mean_ms",
            Scope.FLOW,
            "Mean wired queuing delay",
            "ms",
            "The mean time that a packet spent at the wired bottleneck. The other queuing delays "
            "are the cell's alone.",
        ),
        Column(
            "wired_queue_delay_p95_ms",
            Scope.FLOW,
            "p95 wired queuing delay",
            "ms",
            "The 95th percentile of those times.",
        ),
    )

    rate_bps: int  # of IP packets
    buffer: Buffer

    @classmethod
    def at(cls, site: Site) -> Self | None:
        point = site.point
        if not site.is_tested or not point["wired"]:
            return None
        if site.is_upward:
            reason = "an upload would meet the wire after the cell, where we cannot measure it."
            raise point.refusal("wired", f'{reason} Remove it, or set direction = "down".')
        if point["wired_buffer"].unit == "bdp":
            reason = "a bdp could mean the wire's or the cell's."
            raise point.refusal("wired_buffer", f'{reason} Give a size like "100KB" or "100p".')
        return cls(point["wired"], buffer_of(site, "wired_buffer"))

    @property
    def most_queued_bytes(self) -> int:
        return self.buffer.size_bytes or NO_LIMIT_BYTES

    def options(self, replay: Replay) -> dict[str, int]:
        limits = {"limit_bytes": self.most_queued_bytes, "limit_packets": self.buffer.packets or 0}
        return limits | {"rate_bps": self.rate_bps}

    def settings(self) -> dict[str, float]:
        size_bytes = self.buffer.size_bytes or math.nan
        return {"wired_mbps": self.rate_bps / 1e6, "wired_buffer_bytes": size_bytes}

    def metrics(self, passage: Passage) -> dict[str, float]:
        return {
            "wired_drops": passage.drops,
            "wired_queue_delay_mean_ms": passage.waits.mean_ms,
            "wired_queue_delay_p95_ms": passage.waits.p95_ms,
        }

    def notes(self) -> list[str]:
        return [
            "Queuing delay, capacity, utilisation and a bdp are those of the cell. The wired "
            "bottleneck before it has a queue of its own: see wired_queue_delay_mean_ms."
        ]
