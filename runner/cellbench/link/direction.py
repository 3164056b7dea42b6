"""One direction of a Run's path."""

from dataclasses import dataclass, fields

from cellbench.traces.model import Steps

# Mahimahi counts a packet as its IP length plus 4, so a full one, like an opportunity, is 1504.
PACKET_BYTES = 1504
# In the order of kernel/link/options.h. With no limit, the first is Mahimahi's `infinite`.
MAHIMAHI_QUEUES = ("droptail", "drophead", "codel", "pie")
LINUX_QUEUES = ("fq_codel", "cake")


@dataclass(frozen=True)
class Buffer:
    """With neither limit, it is unlimited."""

    bytes: int | None = None
    packets: int | None = None

    @property
    def size_bytes(self) -> int | None:
        return self.packets * PACKET_BYTES if self.packets else self.bytes


@dataclass(frozen=True)
class Queue:
    kind: str = "droptail"
    target_ms: int = 0  # for PIE, qdelay_ref
    interval_ms: int = 0  # for PIE, max_burst


@dataclass(frozen=True)
class Jitter:
    mean_us: int
    spread_us: int


@dataclass(frozen=True)
class Bursts:
    """Gilbert and Elliott's bad state. How often it begins follows from the mean loss."""

    mean_packets: float
    loss_pct: float

    @property
    def highest_mean_loss_pct(self) -> float:
        """When a burst begins again one packet after each has ended."""
        return self.loss_pct * self.mean_packets / (self.mean_packets + 1)


@dataclass(frozen=True)
class Outages:
    """The path is on and then off by turns, and loses every packet while it is off."""

    on_ms: int
    off_ms: int
    is_random: bool  # the lengths are exponential, with those means


@dataclass(frozen=True)
class Direction:
    rate_bps: Steps | None  # None: an uplink that is generated, and never the bottleneck
    delay_ms: Steps
    loss_pct: Steps
    buffer: Buffer
    queue: Queue = Queue()
    jitter: Jitter | None = None
    bursts: Bursts | None = None
    outages: Outages | None = None

    @property
    def longest_delay_ms(self) -> float:
        return float(self.delay_ms.values.max()) + (self.jitter.mean_us / 500 if self.jitter else 0)

    def describe(self) -> str:
        values = [getattr(self, each.name) for each in fields(self)]
        return str([each.checksum if isinstance(each, Steps) else each for each in values])
