"""A trace in memory: for each direction, a rate, a delay and a loss that vary in steps."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cellbench.support.digest import digest
from cellbench.traces.light import LightService

# A delivery opportunity stands for 1500 bytes, so one each millisecond is 12 Mbit/s.
OPPORTUNITY_BPS = 12_000_000
MAX_PERIOD_MS = 24 * 3_600_000
MAX_DELAY_MS = 60_000
STAND_IN_PREFIX = "stand-in/"  # of the name, group and recording of a stand-in


@dataclass(frozen=True, eq=False)
class Steps:
    """A value that holds from one end (at first, 0) to the next, and loops at the last."""

    ends_ms: NDArray[np.int64]
    values: NDArray[np.float64]

    def __post_init__(self) -> None:
        if not 0 < len(self.ends_ms) == len(self.values) or (self.lengths_ms <= 0).any():
            raise ValueError("steps need a value each, and ends that rise from above 0")

    @classmethod
    def of(cls, ends_ms: ArrayLike, values: ArrayLike) -> "Steps":
        return cls(np.asarray(ends_ms, np.int64), np.asarray(values, np.float64))

    @classmethod
    def constant(cls, value: float) -> "Steps":
        return cls.of([1], [value])

    @property
    def period_ms(self) -> int:
        return int(self.ends_ms[-1])

    @property
    def lengths_ms(self) -> NDArray[np.int64]:
        return np.diff(self.ends_ms, prepend=0)

    @cached_property
    def mean(self) -> float:
        return float((self.values * self.lengths_ms).sum()) / self.period_ms

    @cached_property
    def whole_totals(self) -> NDArray[np.int64]:
        """The sum of the rounded values of every millisecond, up to each end."""
        return (np.rint(self.values).astype(np.int64) * self.lengths_ms).cumsum()

    @cached_property
    def is_constant(self) -> bool:
        return bool((self.values == self.values[0]).all())

    @cached_property
    def checksum(self) -> str:
        return digest(self.ends_ms.tobytes(), self.values.tobytes())

    def each_ms(self, start_ms: int, count: int) -> NDArray[np.float64]:
        """The value in each of `count` milliseconds from `start_ms` on, looping."""
        if self.is_constant:
            return np.full(count, self.values[0])
        times_ms = np.arange(start_ms, start_ms + count) % self.period_ms
        return self.values[np.searchsorted(self.ends_ms, times_ms, side="right")]


def _credit_before(rate_bps: Steps, time_ms: int) -> int:
    """Returns the rate summed over every millisecond up to `time_ms`, looping.

    The sum is in whole bits per second times milliseconds, so a long trace gathers no rounding
    error.
    """
    periods, into_period_ms = divmod(time_ms, rate_bps.period_ms)
    step = int(np.searchsorted(rate_bps.ends_ms, into_period_ms, side="right"))
    unused_ms = int(rate_bps.ends_ms[step]) - into_period_ms
    totals, rate = rate_bps.whole_totals, round(float(rate_bps.values[step]))
    return periods * int(totals[-1]) + int(totals[step]) - rate * unused_ms


def opportunities_before(rate_bps: Steps, time_ms: int, parts: int = 1) -> int:
    """How many of `opportunities` fall after time 0, up to and including time_ms."""
    return _credit_before(rate_bps, time_ms) // (OPPORTUNITY_BPS // parts)


def opportunities(rate_bps: Steps, start_ms: int, count: int, parts: int = 1) -> NDArray[np.int64]:
    """The delivery opportunities, or parts of one, at each time start_ms + 1 to start_ms + count.

    Fractions of a packet are carried from time 0 on, across loops too.
    """
    unit = OPPORTUNITY_BPS // parts
    credit = np.empty(count + 1, np.int64)
    credit[0] = _credit_before(rate_bps, start_ms) % unit
    credit[1:] = np.rint(rate_bps.each_ms(start_ms, count))
    return np.asarray(np.diff(credit.cumsum() // unit))


@dataclass(frozen=True)
class Channel:
    """One direction. What a trace does not record is None; each series loops on its own."""

    rate_bps: Steps | None = None
    delay_ms: Steps | None = None  # one way
    loss_pct: Steps | None = None
    light: LightService | None = None  # a trace has it in both directions or in neither


@dataclass(frozen=True)
class MeanPath:
    """One base round trip and one loss, which stand for a whole recording."""

    rtt_ms: float
    loss_pct: float


# Where a delay or a loss is from, if it was not recorded packet by packet with the rates.
Origin = Literal["", "borrowed", "pings"]


@dataclass(frozen=True)
class Trace:
    name: str
    down: Channel  # always has a rate
    up: Channel = field(default_factory=Channel)
    format: str = ""
    group: str = "ungrouped"
    recording: str = ""  # windows of one recording share it; empty means the trace's own name
    recording_checksum: str = ""  # of the whole recording; empty if its label alone identifies it
    resolution: str = "per-packet"  # or the sampling interval, such as "1s"; "exact" for rates
    synthetic: bool = False  # a stand-in, drawn from a model
    shapes_uplink: bool = False  # the uplink's rate is part of the profile, not an extra
    reorders: bool = False  # a fall in its delay lets packets overtake, unless `reorder` is given
    rtt_origin: Origin = ""
    loss_origin: Origin = ""
    pings: MeanPath | str = "it holds no pings"  # for @measured, or why that cannot be used
    operator: str = ""
    place: str = ""
    citation: str = ""
    files: tuple[Path, ...] = ()  # the user's files that it was read from
    notes: tuple[str, ...] = ()  # what was assumed, and warnings; always shown to the user

    @property
    def rate_bps(self) -> Steps:
        assert self.down.rate_bps is not None
        return self.down.rate_bps

    @property
    def duration_ms(self) -> int:
        return self.rate_bps.period_ms

    @property
    def mean_mbps(self) -> float:
        return self.rate_bps.mean / 1e6
