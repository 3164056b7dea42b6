"""CellReplay's link, which takes the bottleneck's place when the trace is one of its recordings."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from cellbench.declarations.column import Column, Scope
from cellbench.link.bottleneck import NO_LIMIT_BYTES, Bottleneck, Queue, buffer_of
from cellbench.link.sizes import CELLREPLAY_MTU_BYTES
from cellbench.link.stage import Replay, Site

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cellbench.traces.light import LightService
    from cellbench.traces.model import Steps

_QUEUES = ("droptail", "drophead", "infinite")
_IN_BYTES = 1500  # a trace's opportunity in this many parts, so that each is one byte


@dataclass(frozen=True, kw_only=True)
class CellReplay(Bottleneck):
    """Its rate is the heavy one. It holds the base delay, so the delay stage adds only jitter."""

    name = "cellreplay"
    keys = ()
    columns = (
        Column(
            "cellreplay_idle_ms",
            Scope.SETTING,
            "CellReplay idle timer",
            "ms",
            "On a [CellReplay link](cellreplay.md), the pause that ends a burst.",
        ),
    )

    delay_ms: Steps  # of a burst that begins in each millisecond
    light: LightService

    @classmethod
    def at(cls, site: Site) -> Self | None:
        if not (light := site.channel.light):
            return None
        _refuse_other_links(site)
        kind = site.point["queue"]
        buffer = buffer_of(site, "buffer", is_ignored=kind == "infinite")
        queue = Queue("drophead") if kind == "drophead" else Queue()
        return cls(site.rate_bps, buffer, queue, delay_ms=site.delay_ms, light=light)

    @property
    def longest_delay_ms(self) -> float:
        correction_ms = max(self.light.corrections_ms, default=0)
        return float(self.delay_ms.values.max()) + self.light.longest_train_ms + abs(correction_ms)

    @property
    def train_numbers(self) -> int:
        """The length of the file `trains`, which the guest keeps in its memory."""
        return int(self.light.sizes.sum()) + len(self.light.trains)

    def options(self, replay: Replay) -> dict[str, int]:
        return {
            "idle_ms": self.light.idle_ms,
            "train_numbers": self.train_numbers,
            "limit_bytes": self.buffer.bytes or NO_LIMIT_BYTES,
            "limit_packets": self.buffer.packets or 0,
            "drops_head": self.queue.kind == "drophead",
            "drops_block_light_lane": False,
        }

    def more_series(
        self, replay: Replay, chunks: Sequence[tuple[int, int]]
    ) -> Mapping[str, Iterable[NDArray[Any]]]:
        """Two tables, and what a burst would take from them in each millisecond.

        `trains` has each train's size and then its offsets, and `train_places` points into it.
        """
        import numpy as np

        from cellbench.traces.model import Steps

        light = self.light
        firsts = light.sizes.cumsum() - light.sizes
        places = Steps.of(light.ends_ms, firsts + np.arange(len(firsts)))
        spans = [(replay.offset_ms + first_ms, count) for first_ms, count in chunks]
        return {
            "trains": [np.insert(np.concatenate(light.trains), firsts, light.sizes)],
            "corrections": [light.whole_corrections_ms()],
            "train_places": (places.each_ms(*span) for span in spans),
            "delays": (self.delay_ms.each_ms(*span).round() for span in spans),
        }

    @property
    def _parts(self) -> int:
        return _IN_BYTES

    @property
    def _part_bytes(self) -> int:
        return 1

    def settings(self) -> dict[str, float]:
        return {"cellreplay_idle_ms": self.light.idle_ms}

    def notes(self) -> list[str]:
        return [
            "A CellReplay recording is replayed by CellReplay's rules, with an MTU of "
            f"{CELLREPLAY_MTU_BYTES}. Its authors tested CellReplay on web pages, video start-up "
            "and downloads of up to 10 MB, and not on a comparison of congestion control.",
            "On a CellReplay link, rtt_ms is the mean over the recording. Each burst keeps the "
            "base delay of its start, and a flow that never pauses is one burst. Capacity and a "
            "bdp are those of the heavy trace. Light service comes on top, so utilisation can "
            "exceed 1.",
        ]


def _refuse_other_links(site: Site) -> None:
    """Refuses the keys that ask for a link that CellReplay's rules do not describe."""
    point = site.point
    reasons = {
        "queue": point["queue"] not in _QUEUES and f"has only the queues {', '.join(_QUEUES)}",
        "service": point["service"] == "smooth" and "serves only in slots",
        "ce_threshold": point["ce_threshold"] and "cannot mark ECN",
        "reorder": point["reorder"] and not point["jitter"] and "lets no packet overtake",
        "handover": point["handover"] and "would go on serving light packets through a handover",
        "uplink_grant": point["uplink_grant"] and "has the waits for grants in its light service",
    }
    for key, reason in reasons.items():
        if reason:
            raise point.refusal(key, refusal_text(site.trace.name, reason))


def refusal_text(trace_name: str, reason: str) -> str:
    """Why a key is refused, and the fix. `reason` completes "its link ..."."""
    return (
        f"{trace_name} is a CellReplay recording, whose link {reason}. "
        "Remove this key, or use its file down-heavy-pdo as the trace, for its capacity alone."
    )
