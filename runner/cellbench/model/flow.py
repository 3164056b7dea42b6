"""One flow of a Run, and what it carries."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from cellbench.model.algorithm import Algorithm
from cellbench.model.sizes import ListedSizes, LogNormalSizes

Span = tuple[int, int]  # from and until


@dataclass(frozen=True)
class Transfers:
    """Transfers of one size, one after another, each on a new connection."""

    size_bytes: int
    count: int | None = 1  # None: until the flow stops
    pause_ms: int = 0


@dataclass(frozen=True)
class Arrivals:
    """Open-loop transfers: they arrive at random, whether or not the earlier ones are done."""

    rate_per_s: float
    sizes: LogNormalSizes | ListedSizes
    pool_size: int | None = None  # of persistent connections; None: a new one for each
    stream: str = ""  # with the run's seed and trace, it decides the draws


@dataclass(frozen=True)
class Video:
    ladder_bps: tuple[int, ...]
    segment_ms: int
    buffer_ms: int


@dataclass(frozen=True)
class Datagrams:
    rate_bps: int  # of IP packets


@dataclass(frozen=True)
class Call(Datagrams):
    """A video call, whose frames frames.py draws. Its rate counts their payload."""

    stream: str  # with the run's seed, it decides the frames


Load = Transfers | Arrivals | Video | Datagrams


@dataclass(frozen=True)
class Flow:
    algorithm: Algorithm | None  # None for datagrams
    load: Load | None = None  # None: bulk, as much as TCP will take
    is_upward: bool = False
    start_ms: int = 0
    stop_ms: int | None = None  # None: it lasts to the run's end
    own_rtt_ms: int = 0  # beyond the path's
    cap_bps: int | None = None  # on its pacing rate
    name: str = field(default="", compare=False)

    @property
    def label(self) -> str:
        if self.algorithm:
            return self.algorithm.label
        return "call" if isinstance(self.load, Call) else "udp"

    @property
    def own_delays_ms(self) -> tuple[int, int]:
        """What it adds to the delays of the downlink and of the uplink."""
        return self.own_rtt_ms - self.own_rtt_ms // 2, self.own_rtt_ms // 2


def common_span_ms(flows: Iterable[Flow], warm_up_ms: int, duration_ms: int) -> Span | None:
    """The time after the warm-up in which all of these staggered flows run.

    It is None if there is no such time, or if they all start and stop together.
    """
    spans = {(max(flow.start_ms, warm_up_ms), flow.stop_ms or duration_ms) for flow in flows}
    if len(spans) < 2:
        return None
    from_ms, until_ms = max(start for start, _ in spans), min(stop for _, stop in spans)
    return (from_ms, until_ms) if from_ms < until_ms else None
