"""The bottleneck: the trace's capacity, and the queue in front of it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from cellbench.declarations import values
from cellbench.declarations.key import Key, Need, Role
from cellbench.declarations.point import Point
from cellbench.declarations.values import OneOf, or_off, time_ms
from cellbench.link.sizes import PACKET_BYTES, full_packet_bytes, size_in_bytes
from cellbench.link.stage import Replay, Site, VaryingStage

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from cellbench.link.interruptions import Interruptions
    from cellbench.traces.model import Steps

# In the order of enum queue_kind. With no limit, the first is Mahimahi's `infinite`.
MAHIMAHI_QUEUES = ("droptail", "drophead", "codel", "pie")
LINUX_QUEUES = ("fq_codel", "cake")
AQM_TIMES_MS = {"codel": (5, 100), "pie": (15, 150), "fq_codel": (5, 100), "cake": (5, 100)}
NO_LIMIT_BYTES = 2**32 - 1
CAKE_INTERVAL_WRAPS_MS = 2**32 / 10**6  # it spaces its drops by 32 bits of nanoseconds
SMOOTH_PARTS = 32  # smooth service is laid out in these parts of an opportunity, of 47 bytes
_QUEUE_NAMES = ("droptail", "drophead", "infinite", "codel", "pie", *LINUX_QUEUES)
_QUEUE_NOTES = {
    "codel": "The queue codel is Mahimahi's CoDel, not Linux's, which is in fq_codel.",
    "pie": "The queue pie is Mahimahi's PIE, not Linux's.",
}
_AN_AQM = Need(lambda keys: keys["queue"] in AQM_TIMES_MS, 'a queue such as "codel"')


@dataclass(frozen=True)
class Buffer:
    """The limit of a queue. With neither field set, it is unlimited."""

    bytes: int | None = None
    packets: int | None = None
    packet_bytes: int = PACKET_BYTES  # of a full one

    @property
    def size_bytes(self) -> int | None:
        return self.packets * self.packet_bytes if self.packets else self.bytes


@dataclass(frozen=True)
class Queue:
    kind: str = "droptail"
    target_ms: int = 0  # for PIE, qdelay_ref
    interval_ms: int = 0  # for PIE, max_burst


@dataclass(frozen=True)
class Bottleneck(VaryingStage):
    name = "bottleneck"
    is_in_cell = True
    keys: ClassVar[tuple[Key, ...]] = (
        Key(
            "buffer",
            Role.PATH,
            values.buffer_size,
            "1.5MB",
            "The size of the bottleneck's queue, like 150KB, 100p, 2bdp or unlimited.",
            examples=("100p", "2bdp", "unlimited"),
        ),
        Key(
            "queue",
            Role.PATH,
            OneOf(*_QUEUE_NAMES, mm_codel="codel", mm_pie="pie"),
            "droptail",
            "The bottleneck's queue. fq_codel and cake are Linux's, and the others Mahimahi's.",
            "See [queues](flows.md#queues).",
        ),
        Key(
            "queue_target",
            Role.PATH,
            time_ms(1, 10_000),
            None,
            "The target delay of an AQM. Default: 5ms; for pie, 15ms.",
            examples=("5ms", "15ms"),
            needs=_AN_AQM,
        ),
        Key(
            "queue_interval",
            Role.PATH,
            time_ms(1, 60_000),
            None,
            "The interval of an AQM. Default: 100ms; for pie, 150ms.",
            "cake raises it to twice the target if it is less, and a note then says so.",
            examples=("100ms", "150ms"),
            needs=_AN_AQM,
        ),
        Key(
            "ce_threshold",
            Role.PATH,
            or_off(values.time_us(1)),
            None,
            "Use ECN, and mark each packet that waited longer than this, like 2ms.",
            examples=("2ms",),
        ),
        Key(
            "service",
            Role.PATH,
            OneOf("slots", "smooth"),
            "slots",
            "Serve once a millisecond, as mm-link does, or give each packet its own time.",
            "See [service](flows.md#service).",
        ),
        Key(
            "burst",
            Role.PATH,
            or_off(values.size_bytes(10**9)),
            None,
            "The size of smooth service's token bucket, like 1MB.",
            "It begins empty.",
            examples=("1MB",),
            needs=Need(lambda keys: keys["service"] == "smooth", 'service = "smooth"'),
        ),
    )

    rate_bps: Steps | None  # None: an uplink that is generated, and never the bottleneck
    buffer: Buffer = Buffer()
    queue: Queue = Queue()
    is_smooth: bool = False  # rather than served in slots of a millisecond
    burst_bytes: int = 0
    ce_threshold_us: int = 0

    @classmethod
    def at(cls, site: Site) -> Self | None:
        if site.is_cellreplay:
            return None
        point, is_smooth = site.point, site.point["service"] == "smooth"
        if site.rate_bps is None:
            return cls(None, is_smooth=is_smooth)
        threshold_us = point["ce_threshold"] or 0
        if 0 < threshold_us < 1000 and not is_smooth:
            reason = "in slots every packet waits 1 ms, so all would be marked."
            raise point.refusal("ce_threshold", f'{reason} Give more, or set service = "smooth".')
        return cls(
            site.rate_bps,
            buffer_of(site, "buffer", is_ignored=point["queue"] == "infinite"),
            _queue(point),
            is_smooth,
            burst_bytes=(point["burst"] or 0) if is_smooth else 0,
            ce_threshold_us=threshold_us if site.carries_data else 0,
        )

    def notes(self) -> list[str]:
        if (kind := self.queue.kind) == "cake":
            return list(self._cake_notes())
        return [_QUEUE_NOTES[kind]] if kind in _QUEUE_NOTES else []

    def _cake_notes(self) -> Iterator[str]:
        """Says where Linux's CAKE departs from the settings that it is given."""
        target_ms, given_ms = self.queue.target_ms, self.queue.interval_ms
        interval_ms = max(given_ms, 2 * target_ms)
        if interval_ms > given_ms:
            yield (
                f"The queue cake runs with an interval of {interval_ms} ms, not {given_ms} ms: "
                f"Linux raises it to twice the target of {target_ms} ms."
            )
        if interval_ms > CAKE_INTERVAL_WRAPS_MS:
            yield (
                f"The queue cake cannot keep to an interval of {interval_ms} ms: it "
                f"spaces its drops as for {interval_ms % CAKE_INTERVAL_WRAPS_MS:.0f} ms. "
                f"The longest that it keeps to is {int(CAKE_INTERVAL_WRAPS_MS)} ms."
            )
        if self.buffer.packets:
            yield (
                "The queue cake limits only bytes. It takes each packet of the buffer as "
                f"{PACKET_BYTES} bytes, so it holds more of any smaller ones."
            )

    @property
    def most_queued_bytes(self) -> int:
        return self.buffer.size_bytes or NO_LIMIT_BYTES

    def options(self, replay: Replay) -> dict[str, int]:
        kind = self.queue.kind  # one of Linux's takes the place of a drop-tail queue
        return {
            "queue.kind": 0 if kind in LINUX_QUEUES else MAHIMAHI_QUEUES.index(kind),
            "queue.target_ms": self.queue.target_ms,
            "queue.interval_ms": self.queue.interval_ms,
            "queue.limit_bytes": self.buffer.bytes or NO_LIMIT_BYTES,
            "queue.limit_packets": self.buffer.packets or 0,
            "queue.seed": (replay.seed() + 1) % 2**32,
            "burst_bytes": self.burst_bytes,
            "ce_threshold_us": self.ce_threshold_us,
        }

    def series(self, replay: Replay, first_ms: int, count: int) -> NDArray[Any]:
        """The budget of each millisecond, in bytes."""
        import numpy as np

        # Smooth service spends a budget in the millisecond that follows, and none follows the last.
        end_ms = first_ms + self.is_smooth
        if self.rate_bps is None:
            budgets = np.full(count, replay.generated_budget_bytes)
        else:
            budgets = self.budgets(replay.offset_ms, end_ms, count)
        budgets[replay.duration_ms + 1 - end_ms :] = 0
        return lapsed(budgets, end_ms, replay.interruptions)

    @property
    def _parts(self) -> int:
        """Into how many parts each of the trace's opportunities is divided."""
        return SMOOTH_PARTS if self.is_smooth else 1

    @property
    def _part_bytes(self) -> int:
        return PACKET_BYTES // self._parts

    def budgets(self, offset_ms: int, first_ms: int, count: int) -> NDArray[np.int64]:
        """The bytes offered in the millisecond that ends at each of these times of a run.

        Those at time 0 count as none: no packet can have arrived before them.
        """
        from cellbench.traces.model import opportunities

        assert self.rate_bps is not None
        counts = opportunities(self.rate_bps, offset_ms + first_ms - 1, count, self._parts)
        if not first_ms:
            counts[0] = 0
        return counts * self._part_bytes

    def offered_bytes(self, from_ms: int, until_ms: int) -> int:
        """The bytes offered between two times of the trace."""
        from cellbench.traces.model import opportunities_before

        assert self.rate_bps is not None
        before, by_end = (
            opportunities_before(self.rate_bps, time_ms, self._parts)
            for time_ms in (from_ms, until_ms)
        )
        return (by_end - before) * self._part_bytes


def lapsed(
    budgets: NDArray[np.int64], first_end_ms: int, interruptions: Interruptions | None
) -> NDArray[np.int64]:
    """The budgets without those of interrupted milliseconds. The first ends at this time."""
    if interruptions:
        budgets[interruptions.cover(first_end_ms - 1, len(budgets))] = 0
    return budgets


def buffer_of(site: Site, key: str, is_ignored: bool = False) -> Buffer:
    size = site.point[key]
    if size.unit == "unlimited" or is_ignored:
        return Buffer()
    packet_bytes = full_packet_bytes(site)
    too_small = f"less than one packet of {packet_bytes}, so nothing would get through."
    size_bytes = size_in_bytes(site, key, packet_bytes, f'{too_small} Give "1p" or more.')
    if size.unit == "p":
        return Buffer(packets=int(size.amount), packet_bytes=packet_bytes)
    return Buffer(bytes=size_bytes)


def _queue(point: Point) -> Queue:
    if (kind := point["queue"]) not in AQM_TIMES_MS:
        return Queue("droptail" if kind == "infinite" else kind)
    target_ms, interval_ms = AQM_TIMES_MS[kind]
    return Queue(kind, point["queue_target"] or target_ms, point["queue_interval"] or interval_ms)
