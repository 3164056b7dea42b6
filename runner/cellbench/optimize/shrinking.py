"""Shrinks a network to the fewest steps and the roundest numbers that keep its score."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from cellbench.declarations.ranges import Range
from cellbench.optimize.network_scores import NetworkScores
from cellbench.optimize.networks import Knob, Network, Space, Step
from cellbench.optimize.scores import Score

MOST_STEPS_FOR_PAIRS = 8
SCREENED_TO = 2  # of several networks, so many of the best on one seed are run on all seeds


def _with_steps(network: Network, positions: Sequence[int]) -> Network:
    return replace(network, steps=tuple(network.steps[each] for each in positions))


def _one_step_fewer(network: Network, space: Space) -> Iterator[Network]:
    """Yields the network without each step, and then with its time given to a neighbour."""
    count, span = len(network.steps), space.of_step["length"]
    for gone in range(count):
        kept = [each for each in range(count) if each != gone]
        yield _with_steps(network, kept)
        if not isinstance(span, Range):
            continue
        for heir in ((gone - 1) % count, (gone + 1) % count):
            length = span.nearest(sum(span.amount(network.steps[n].length) for n in (gone, heir)))
            yield _with_steps(network.with_value(Knob("length", (heir,)), length), kept)


def _fewer_steps(network: Network, space: Space) -> Iterator[list[Network]]:
    """Yields lists of networks with as many steps, the fewest first."""
    count = len(network.steps)
    for size in (1, 2) if count <= MOST_STEPS_FOR_PAIRS else (1,):
        if size < count - 1:
            yield [_with_steps(network, each) for each in combinations(range(count), size)]
    if count > 1:
        yield list(_one_step_fewer(network, space))


def _alike(network: Network, name: str) -> list[Network]:
    """The networks in which all steps have the rate, delay or length of one."""
    knob = Knob(name, tuple(range(len(network.steps))))
    return [network.with_value(knob, getattr(step, name)) for step in network.steps]


@dataclass
class _Shrinker:
    scores: NetworkScores
    seeds: Sequence[int]
    share: float
    original: Score
    lasting: Score  # what is left of it later in a run
    network: Network

    def take_best(self, networks: Sequence[Network]) -> bool:
        """Goes on with the best of these that keeps the score, and says whether one does."""
        space = self.scores.task.space
        new = [
            each for each in dict.fromkeys(networks) if each != self.network and space.allows(each)
        ]
        if len(new) > SCREENED_TO:
            at_first = dict(zip(new, self.scores.of(new, self.seeds[:1]), strict=True))
            new = sorted(new, key=lambda each: at_first[each].rank)[:SCREENED_TO]
        scored = dict(zip(new, self.scores.of(new, self.seeds), strict=True))
        for network in sorted(new, key=lambda each: scored[each].rank):
            if scored[network].keeps(self.share, self.original):
                lasting = self.scores.lasting({network: scored[network]}, self.seeds)[network]
                if lasting.keeps(self.share, self.lasting):
                    self.network = network
                    return True
        return False

    def simplify(self) -> None:
        space = self.scores.task.space
        while any(map(self.take_best, _fewer_steps(self.network, space))):
            pass
        for name in Step._fields:
            self.take_best(_alike(self.network, name))
        for knob in space.free_knobs(self.network):
            for value in space.span(knob).rounder(self.network.value(knob)):
                if self.take_best([self.network.with_value(knob, value)]):
                    break


def shrink(network: Network, scores: NetworkScores, seeds: Sequence[int], share: float) -> Network:
    """The simplest network found that keeps this share of the score, in the mean of the seeds."""
    [original] = scores.of([network], seeds)
    lasting = scores.lasting({network: original}, seeds)[network]
    shrinker, before = _Shrinker(scores, seeds, share, original, lasting, network), None
    while shrinker.network != before:
        before = shrinker.network
        shrinker.simplify()
    network, length = shrinker.network, scores.task.space.of_step["length"]
    if len(network.steps) == 1:  # whose length makes no difference
        roundest = [*length.rounder(network.steps[0].length), network.steps[0].length][0]
        return network.with_value(Knob("length", (0,)), roundest)
    return network
