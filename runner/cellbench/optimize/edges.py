"""Finds how far each number of a finding can move, by itself, before the finding is gone."""

from collections.abc import Sequence
from dataclasses import dataclass

from cellbench.declarations.ranges import Range, Value
from cellbench.optimize.network_scores import NetworkScores
from cellbench.optimize.networks import Knob, Network

KEPT_SHARE = 0.5  # with less of its score, a finding is gone
BISECTIONS = 4


@dataclass
class Edge:
    """The way from a knob's value to one end of its range, or to another choice."""

    knob: Knob
    holds_at: Value  # the furthest value that was tried and kept the score
    to_try: Value | None
    gone_at: Value | None = None  # the nearest that did not
    unknown_at: Value | None = None  # one that gave no score


def edges_of(network: Network, scores: NetworkScores, seeds: Sequence[int]) -> list[Edge]:
    """Tries the ends of each knob's span, and bisects towards those that lose the finding."""
    space, [original] = scores.task.space, scores.of([network], seeds)
    edges = [
        Edge(knob, network.value(knob), end)
        for knob in space.free_knobs(network)
        for end in space.span(knob).ends
        if end != network.value(knob)
    ]
    for _ in range(1 + BISECTIONS):
        open_edges = [edge for edge in edges if edge.to_try is not None]
        tried = [network.with_value(edge.knob, edge.to_try) for edge in open_edges]
        for edge, score in zip(open_edges, scores.of(tried, seeds), strict=True):
            value, edge.to_try = edge.to_try, None
            if score.error:
                edge.unknown_at = value
                continue
            if score.keeps(KEPT_SHARE, original):
                edge.holds_at = value
            else:
                edge.gone_at = value
            if edge.gone_at is not None and isinstance(span := space.span(edge.knob), Range):
                middle = span.middle(edge.holds_at, edge.gone_at)
                edge.to_try = None if middle in (edge.holds_at, edge.gone_at) else middle
    return edges
