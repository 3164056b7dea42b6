"""What becomes of a comparison if some algorithms' unfinished transfers take as long again."""

from collections.abc import Iterator
from dataclasses import replace

from cellbench.analysis.paired import Evidence
from cellbench.analysis.ranking import TIE_PCT, Ranking
from cellbench.analysis.tails import MATERIAL_PCT, is_material


def bounded_in(found: Evidence, doubled: Evidence | None, pct: float = MATERIAL_PCT) -> list[str]:
    """The algorithms whose mean is only a lower bound."""
    return [
        name
        for name, values in (doubled.values if doubled else {}).items()
        if name in found.values and is_material(found.values[name].mean(), values.mean(), pct)
    ]


def lead_may_be_lost(times: Ranking, doubled: Evidence | None) -> bool:
    """Whether an algorithm with the shortest time could fall behind another."""
    return doubled is not None and any(
        doubled.values[name].mean() * (1 - TIE_PCT / 100) > times.mean[other]
        for name in set(times.tied) & set(bounded_in(times.evidence, doubled))
        for other in times.order
        if other != name
    )


def with_some_doubled(
    found: dict[str, Evidence], doubled: dict[str, Evidence], pct: float
) -> Iterator[dict[str, Evidence]]:
    """Yields the evidence at the extremes for each algorithm: it alone doubled, and all others.

    Both arguments are by column. Only means that would grow by more than `pct` are doubled.
    """
    bounded = {column: bounded_in(found[column], doubled[column], pct) for column in doubled}
    names = frozenset(name for each in bounded.values() for name in each)
    extremes = {names, *(side for name in names for side in (frozenset([name]), names - {name}))}
    for slower in filter(None, extremes):
        varied = dict(found)
        for column, own in bounded.items():
            longer = doubled[column].of(slower.intersection(own)).values
            varied[column] = replace(found[column], values=found[column].values | longer)
        yield varied
