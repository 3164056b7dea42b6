"""Generic receive offload (GRO): a receiver that merges segments, and so sends fewer ACKs."""

from dataclasses import dataclass
from typing import Self

from cellbench.declarations.column import Column, Scope
from cellbench.declarations.key import Key, Need, Role
from cellbench.declarations.values import or_off, time_us, truth
from cellbench.link.stage import Passage, Replay, Site, Stage

LONGEST_FLUSH_MS = 100


@dataclass(frozen=True)
class Gro(Stage):
    name = "gro"
    is_at_receiver = True
    keys = (
        Key(
            "gro",
            Role.PATH,
            truth,
            False,
            "Whether a receiver merges the TCP segments that reach it together, as GRO does.",
            "It then sends fewer ACKs. See [GRO](path.md#a-receiver-with-gro).",
        ),
        Key(
            "gro_flush",
            Role.PATH,
            or_off(time_us(0, LONGEST_FLUSH_MS)),
            None,
            "How long the receiver holds a segment for more to come, like 2ms.",
            examples=("2ms",),
            needs=Need(lambda keys: keys["gro"], "gro = true"),
        ),
    )
    columns = (
        Column(
            "gro_flush_ms",
            Scope.SETTING,
            "GRO flush time",
            "ms",
            "How long the receiver holds a segment for more to come. It is empty without `gro`.",
        ),
        Column(
            "gro_segments_mean",
            Scope.FLOW,
            "Segments merged by GRO",
            "segments",
            "The mean number of segments in a packet of data that the receiving TCP was given. "
            "It is 1 if GRO merged none.",
        ),
    )

    flush_us: int

    @classmethod
    def at(cls, site: Site) -> Self | None:
        """It stands in both directions, since a program may send data either way."""
        point = site.point
        if not point["gro"]:
            return None
        flush_us = point["gro_flush"] or 0
        if flush_us % 1000 and point["service"] != "smooth":
            raise point.refusal(
                "gro_flush",
                'in slots, time passes in whole milliseconds. Give a time like "1ms", or set '
                'service = "smooth".',
            )
        return cls(flush_us)

    @property
    def longest_delay_ms(self) -> float:
        return self.flush_us / 1000

    def options(self, replay: Replay) -> dict[str, int]:
        return {"flush_us": self.flush_us, "warm_up_ms": replay.warm_up_ms}

    def settings(self) -> dict[str, float]:
        return {"gro_flush_ms": self.flush_us / 1000}

    def metrics(self, passage: Passage) -> dict[str, float]:
        return {"gro_segments_mean": passage.merged_segments}

    def notes(self) -> list[str]:
        if self.flush_us:
            return [
                "Data waits for up to gro_flush at the receiver, so the RTT shows that wait and "
                "the queuing delay does not."
            ]
        return [
            "Without gro_flush, GRO merges only segments that arrive at the same moment, which "
            "on a steady link takes slots and over 12 Mbit/s: see gro_segments_mean."
        ]
