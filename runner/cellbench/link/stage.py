"""What every stage of the path is. docs/architecture.md has a guide to adding one.

`cellbench --help` loads every stage for its keys. So that it stays quick, a stage imports numpy,
and what needs numpy, only inside its functions.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

from cellbench.declarations.column import Column, Scope
from cellbench.declarations.key import Key
from cellbench.declarations.point import Point
from cellbench.support.digest import digest

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cellbench.link.interruptions import Interruptions
    from cellbench.traces.model import Channel, Steps, Trace


@dataclass(frozen=True)
class Site:
    """One direction of a planned run, in which a stage is to stand."""

    point: Point  # has the value of each key
    trace: Trace
    is_upward: bool
    is_tested: bool  # the data of the flow under test goes this way
    carries_data: bool  # the downlink always counts as doing so
    rate_bps: Steps | None  # None: an uplink that is generated, and never the bottleneck
    delay_ms: Steps
    bdp_bytes: float | None  # None: the flows differ in RTT, and bdp_rtt is not set

    @property
    def channel(self) -> Channel:
        """What the trace holds for this direction."""
        return self.trace.up if self.is_upward else self.trace.down

    @property
    def is_cellreplay(self) -> bool:
        return self.trace.down.light is not None

    @property
    def rate_trace(self) -> Trace:
        """The trace that gives this direction its capacity."""
        from cellbench.traces.model import Trace

        uplink = self.point["uplink"] if self.is_upward else None
        return uplink if isinstance(uplink, Trace) else self.trace

    @property
    def has_recorded_rate(self) -> bool:
        """Whether the capacity varies as it was recorded, rather than being written down."""
        varies = self.rate_bps is not None and not self.rate_bps.is_constant
        return varies and self.rate_trace.resolution != "exact"

    @property
    def has_recorded_delay(self) -> bool:
        """Whether the delay is the trace's own, rather than that of the key `rtt`."""
        return self.delay_ms in (self.trace.down.delay_ms, self.trace.up.delay_ms)


@dataclass(frozen=True)
class Replay:
    """One direction of a run that is about to start."""

    is_upward: bool
    run_seed: int
    offset_ms: int  # where in each trace the run starts
    duration_ms: int
    warm_up_ms: int
    downlink_delay_ms: Steps
    longest_own_delay_ms: int  # that any flow adds to this direction's
    generated_budget_bytes: int  # of a generated uplink, in each millisecond
    interruptions: Interruptions | None  # by handovers

    def seed(self, *stream: str) -> int:
        """A seed of 32 bits for this direction. A stage gets its own by giving its name."""
        return int(digest(str(self.run_seed), "up" if self.is_upward else "down", *stream)[:8], 16)


class Waits(Protocol):
    """How long packets waited in a stage. Each value is NaN if none left it."""

    @property
    def mean_ms(self) -> float: ...
    @property
    def p95_ms(self) -> float: ...
    @property
    def longest_ms(self) -> float: ...
    @property
    def delayed_pct(self) -> float: ...


@dataclass(frozen=True)
class Passage:
    """How one flow's packets fared in a stage, from the end of the warm-up to that of the run."""

    drops: int  # in the direction of its data
    waits: Waits  # in a WaitingStage; in both directions, if the stage stands in both
    run_seed: int
    from_ms: int
    until_ms: int
    merged_segments: float  # by GRO, into the mean packet of its data; NaN if none was counted


@dataclass(frozen=True)
class Stage(ABC):
    """A stage's settings. Every field is part of the identity of a run."""

    name: ClassVar[str]  # that of its stage_ops in kernel/link/stages/
    keys: ClassVar[tuple[Key, ...]] = ()
    columns: ClassVar[tuple[Column, ...]] = ()
    is_in_cell: ClassVar[bool] = False  # rather than in the network that leads to it
    is_at_receiver: ClassVar[bool] = False  # and so comes last in either direction
    measures_acks: ClassVar[bool] = False  # its columns are also for flows that go the other way

    @classmethod
    @abstractmethod
    def at(cls, site: Site) -> Self | None:
        """The stage that the keys ask for here, if any. Raises BadInput for keys that conflict."""

    @abstractmethod
    def options(self, replay: Replay) -> dict[str, int]:
        """The value of each option that the C side declares."""

    def settings(self) -> dict[str, float]:
        """The values of its columns whose scope is SETTING."""
        return {}

    def metrics(self, passage: Passage) -> dict[str, float]:
        """The values of its columns whose scope is FLOW."""
        return {}

    def declared(self, values: dict[str, float], scope: Scope) -> dict[str, float]:
        """Returns the values, after checking that they are those of its columns in this scope."""
        names = {column.name for column in self.columns if column.scope is scope}
        if values.keys() != names:
            raise TypeError(f"the stage {self.name} declares {sorted(names)}, but gives {values}")
        return values

    def notes(self) -> list[str]:
        """What the console and the report should say about an experiment that has it."""
        return []

    def counted_twice(self, site: Site) -> Iterator[str]:
        """Yields a warning for each way in which the trace already holds what this stage adds."""
        return iter(())

    @property
    def most_queued_bytes(self) -> int:
        """The limit of its queue, if it has one."""
        return 0

    @property
    def longest_delay_ms(self) -> float:
        """The longest time that it adds to a packet's journey, apart from queuing."""
        return 0


class WaitingStage(Stage):
    """A stage whose C side uses kernel/link/waiting.h, and so logs each packet's wait."""


class VaryingStage(Stage):
    """A stage whose C side is given a number for each millisecond."""

    @abstractmethod
    def series(self, replay: Replay, first_ms: int, count: int) -> NDArray[Any]:
        """The whole numbers for `count` milliseconds of the run, from `first_ms` on."""

    def more_series(
        self, replay: Replay, chunks: Sequence[tuple[int, int]]
    ) -> Mapping[str, Iterable[NDArray[Any]]]:
        """Further numbers, by the name of their file. Each chunk is a `first_ms` and a `count`."""
        return {}
