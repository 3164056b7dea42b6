"""What every stage of the path is. docs/architecture.md has a guide to adding one.

`cellbench --help` loads every stage for its keys. So that it stays quick, a stage imports numpy,
and what needs numpy, only inside its functions.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from cellbench.declarations.column import Column, Scope
from cellbench.declarations.key import Key
from cellbench.declarations.point import Point
from cellbench.support.digest import digest

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cellbench.traces.model import Steps, Trace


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


@dataclass(frozen=True)
class Replay:
    """One direction of a run that is about to start."""

    is_upward: bool
    run_seed: int
    offset_ms: int  # where in each trace the run starts
    duration_ms: int
    downlink_delay_ms: Steps
    longest_own_delay_ms: int  # that any flow adds to this direction's
    generated_budget_bytes: int  # of a generated uplink, in each millisecond

    def seed(self, *stream: str) -> int:
        """A seed of 32 bits for this direction. A stage gets its own by giving its name."""
        return int(digest(str(self.run_seed), "up" if self.is_upward else "down", *stream)[:8], 16)


@dataclass(frozen=True)
class Stage(ABC):
    """A stage's settings. Every field is part of the identity of a run."""

    name: ClassVar[str]  # that of its stage_ops in kernel/link/stages/
    keys: ClassVar[tuple[Key, ...]] = ()
    columns: ClassVar[tuple[Column, ...]] = ()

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

    def metrics(self, drops: int) -> dict[str, float]:
        """The values of its columns whose scope is FLOW, given its drops of a flow's packets."""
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

    @property
    def longest_delay_ms(self) -> float:
        """The longest time that it adds to a packet's journey, apart from queuing."""
        return 0


class VaryingStage(Stage):
    """A stage whose C side is given a number for each millisecond."""

    @abstractmethod
    def series(self, replay: Replay, first_ms: int, count: int) -> NDArray[Any]:
        """The whole numbers for `count` milliseconds of the run, from `first_ms` on."""
