"""One direction of a run's path: its stages, in the order in which a packet meets them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from cellbench.link import stages
from cellbench.link.bottleneck import Bottleneck
from cellbench.link.cellreplay import CellReplay
from cellbench.link.delay import Delay
from cellbench.link.handover import Handover
from cellbench.link.loss import Loss
from cellbench.link.stage import Site, Stage

if TYPE_CHECKING:
    from cellbench.traces.model import Steps

Kind = TypeVar("Kind", bound=Stage)


@dataclass(frozen=True)
class Direction:
    stages: tuple[Stage, ...]

    def _only(self, kind: type[Kind]) -> Kind:
        [stage] = (stage for stage in self.stages if isinstance(stage, kind))
        return stage

    @property
    def delay(self) -> Delay:
        return self._only(Delay)

    @property
    def loss(self) -> Loss:
        return self._only(Loss)

    @property
    def bottleneck(self) -> Bottleneck:
        return self._only(Bottleneck)

    @property
    def cellreplay(self) -> CellReplay | None:
        return self.bottleneck if isinstance(self.bottleneck, CellReplay) else None

    @property
    def base_delay_ms(self) -> "Steps":
        return (self.cellreplay or self.delay).delay_ms

    @property
    def handover(self) -> Handover | None:
        return next((stage for stage in self.stages if isinstance(stage, Handover)), None)

    @property
    def longest_delay_ms(self) -> float:
        return sum(stage.longest_delay_ms for stage in self.stages)

    def with_stage(self, new: Stage) -> "Direction":
        """The same direction, with this stage in the place of the one of its kind."""
        return Direction(tuple(new if type(old) is type(new) else old for old in self.stages))


def direction_at(site: Site) -> Direction:
    """Makes the stages that the keys ask for, and puts them in order.

    ACKs meet the cell first, and then, as in nested shells, the network's stages in reverse. Data
    that goes up is lost or limited before the cell, as on the downlink, and its delay comes last.
    """
    made = [stage for kind in stages.STAGES if (stage := kind.at(site))]
    if site.is_upward and site.carries_data:
        made.sort(key=lambda stage: isinstance(stage, Delay))
    elif site.is_upward:
        network = [stage for stage in reversed(made) if not stage.is_in_cell]
        made = [stage for stage in made if stage.is_in_cell] + network
    return Direction(tuple(sorted(made, key=lambda stage: stage.is_at_receiver)))
