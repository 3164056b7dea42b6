"""Random loss: independent, in bursts, or in outages."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self

from cellbench.declarations.key import Key, Need, Role, Values
from cellbench.declarations.point import Point
from cellbench.declarations.values import OneOf, or_off, packets, time_ms
from cellbench.link.stage import Replay, Site, VaryingStage
from cellbench.support.units import parse_percent

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from cellbench.traces.model import Steps, Trace

CERTAIN_PPB = 10**9
PPB_PER_PCT = CERTAIN_PPB / 100
_AN_OUTAGE = Need(lambda keys: keys["outage"], 'an outage, such as "1s"')


def _keeps_own_loss(keys: Values, trace: Trace) -> bool:
    own_pct = (trace.up if keys["direction"] == "up" else trace.down).loss_pct
    return keys["loss"] is None and own_pct is not None and bool(own_pct.values.any())


@dataclass(frozen=True)
class Bursts:
    """Gilbert and Elliott's bad state. How often it begins follows from the mean loss."""

    mean_packets: float
    loss_pct: float

    @property
    def highest_mean_loss_pct(self) -> float:
        """The mean loss if a burst begins again one packet after each has ended."""
        return self.loss_pct * self.mean_packets / (self.mean_packets + 1)

    def start_pct(self, mean_loss_pct: NDArray[Any]) -> NDArray[Any]:
        """The probability that a burst begins at a packet, which gives this mean loss.

        The bad state's share of packets is start / (start + end), and its length is 1 / end.
        """
        share = mean_loss_pct / self.loss_pct
        start_pct: NDArray[Any] = 100 / self.mean_packets * share / (1 - share)
        return start_pct


@dataclass(frozen=True)
class Outages:
    """The path alternates between on and off, and loses every packet while it is off."""

    on_ms: int
    off_ms: int
    is_random: bool  # the lengths are exponential, with those means

    def is_off(self, replay: Replay, first_ms: int, count: int) -> NDArray[Any]:
        """Whether the path is off in each of these milliseconds."""
        import numpy as np

        switches_ms = _switch_times_ms(self, replay.run_seed, replay.duration_ms)
        return np.asarray(switches_ms.searchsorted(first_ms + np.arange(count), "right") % 2 == 1)


@lru_cache(os.cpu_count() or 1)  # each run that is being set up asks again for each of its chunks
def _switch_times_ms(outages: Outages, seed: int, duration_ms: int) -> NDArray[Any]:
    """The times at which the path goes off and on again, until past the end of the run."""
    import numpy as np

    # Unlike Generator, RandomState draws the same in every version of numpy.
    random, ends_ms = np.random.RandomState(seed), [np.zeros(1, np.int64)]
    means_ms = np.tile([outages.on_ms, outages.off_ms], 256)
    while ends_ms[-1][-1] <= duration_ms:
        lengths_ms = random.exponential(means_ms) if outages.is_random else means_ms
        ends_ms.append(ends_ms[-1][-1] + np.rint(lengths_ms).astype(np.int64).cumsum())
    return np.concatenate(ends_ms[1:])


@dataclass(frozen=True)
class Loss(VaryingStage):
    name = "loss"
    keys = (
        Key(
            "loss",
            Role.PATH,
            parse_percent,
            None,
            "Random loss of data. Default: the trace's, else 0%.",
            "It comes before the queue, and replaces a trace's own loss in both directions.",
            examples=("0%",),
        ),
        Key(
            "loss_burst",
            Role.PATH,
            or_off(packets(10**6, is_whole=False)),
            None,
            "The mean length of a burst of loss, like 4p.",
            "This is Gilbert–Elliott loss, whose good state loses nothing. The mean stays "
            "`loss`, or the trace's own loss, which must then be constant, as on `rail`.",
            examples=("4p",),
            needs=Need(lambda keys: keys["loss"], 'loss, such as "1%"', _keeps_own_loss),
        ),
        Key(
            "loss_in_burst",
            Role.PATH,
            parse_percent,
            "100%",
            "The share of a burst's packets that is lost.",
            needs=Need(lambda keys: keys["loss_burst"], 'a loss_burst, such as "4p"'),
        ),
        Key(
            "ack_loss",
            Role.PATH,
            parse_percent,
            None,
            "Random loss on the way back, like 1%.",
            examples=("1%",),
        ),
        Key(
            "outage",
            Role.PATH,
            or_off(time_ms(1)),
            None,
            "The mean time for which the path is off, like 1s.",
            "It loses all that comes meanwhile, which counts as `random_drops`.",
            examples=("1s",),
        ),
        Key(
            "outage_gap",
            Role.PATH,
            time_ms(1),
            "10s",
            "The mean time between outages.",
            needs=_AN_OUTAGE,
        ),
        Key(
            "outage_timing",
            Role.PATH,
            OneOf("random", "fixed"),
            "random",
            "How outages and their gaps vary.",
            "Random lengths are exponential, as in `mm-onoff`.",
            needs=_AN_OUTAGE,
        ),
    )

    loss_pct: Steps
    bursts: Bursts | None = None
    outages: Outages | None = None

    @classmethod
    def at(cls, site: Site) -> Self:
        from cellbench.traces.model import Steps

        point = site.point
        given_pct = point["loss"] if site.is_tested else point["ack_loss"]
        is_replaced = given_pct is not None or point["loss"] is not None
        own_pct = None if is_replaced else site.channel.loss_pct
        loss_pct = own_pct or Steps.constant(float(given_pct or 0))
        if not site.is_tested:
            return cls(loss_pct)
        return cls(loss_pct, _bursts(site, loss_pct), _outages(point))

    def options(self, replay: Replay) -> dict[str, int]:
        bursts = self.bursts
        return {
            "seed": replay.seed(),
            # On a downlink the delay comes first, and as it changed it would shift the loss.
            "goes_by_entry": not replay.is_upward,
            "burst_end_ppb": round(CERTAIN_PPB / bursts.mean_packets) if bursts else 0,
            "burst_loss_ppb": round(bursts.loss_pct * PPB_PER_PCT) if bursts else 0,
        }

    def series(self, replay: Replay, first_ms: int, count: int) -> NDArray[Any]:
        """The probability of a loss, or that a burst begins, in parts per billion."""
        loss_pct = self.loss_pct.each_ms(replay.offset_ms + first_ms, count)
        if self.bursts:
            loss_pct = self.bursts.start_pct(loss_pct)
        if self.outages:
            loss_pct[self.outages.is_off(replay, first_ms, count)] = 100
        return (loss_pct * PPB_PER_PCT).round()


def _bursts(site: Site, loss_pct: Steps) -> Bursts | None:
    point = site.point
    if not point["loss_burst"] or not loss_pct.values.any():
        return None
    if not loss_pct.is_constant:
        raise point.refusal(
            "loss_burst",
            f"the loss of {site.trace.name} changes over time, and bursts that outlast a change "
            'would not keep its mean. Leave that trace out, or set loss, such as "1%".',
        )
    bursts = Bursts(point["loss_burst"], float(point["loss_in_burst"]))
    if loss_pct.values.max() >= bursts.highest_mean_loss_pct:
        raise point.refusal(
            "loss_burst",
            f"such bursts lose less than {bursts.highest_mean_loss_pct:.3g}% of all packets. "
            "Give less loss, longer bursts, or a higher loss_in_burst.",
        )
    return bursts


def _outages(point: Point) -> Outages | None:
    if not point["outage"]:
        return None
    return Outages(point["outage_gap"], point["outage"], point["outage_timing"] == "random")
