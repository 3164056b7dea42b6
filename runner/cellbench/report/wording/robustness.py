"""Robustness in sentences: how far an answer holds, and what an experiment is about to run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cellbench.analysis.recommendation import Obstacle
from cellbench.analysis.robustness import Cell, Robustness, Sample
from cellbench.report.words import counted, listed, title_of

if TYPE_CHECKING:  # the planner needs Linux, and reading results does not
    from cellbench.experiment.plan import Plan

MOST_NAMED = 4  # variations with one outcome


def sample_words(sample: Sample) -> str:
    traces = f"{sample.traces} of {sample.of_traces} traces" * (sample.traces < sample.of_traces)
    return " on ".join(filter(None, ("the first repeat" * sample.is_first_repeat_only, traces)))


def _outcome(cell: Cell) -> str:
    if not cell.winner:
        return "none can be recommended"
    title = title_of(cell.winner)
    return f"use {title}" if cell.is_clear else f"{title} leads, but not clearly"


def _exceptions(cells: Sequence[Cell]) -> Iterator[str]:
    """Yields a clause for each outcome, with the clear ones first."""
    by_outcome = defaultdict(list)
    for cell in sorted(cells, key=lambda cell: (not cell.is_clear, not cell.winner)):
        by_outcome[_outcome(cell)].append(cell.words)
    for outcome, words in by_outcome.items():
        if len(words) > MOST_NAMED:
            words[MOST_NAMED - 1 :] = [f"{len(words) - MOST_NAMED + 1} other changes"]
        yield f"with {listed(words, 'or')}, {outcome}"


def _opening(found: Robustness) -> str:
    variations = counted(found.variations, "variation")
    if found.recommendation.recommended:
        opening = f"Holds in {found.held} of {variations}"
    else:
        with_winner = sum(bool(cell.winner) for cell in found.counted)
        opening = f"There is a recommendation in {with_winner} of {variations}"
    if not found.control or not found.control_disagrees:
        traces, of_traces = found.sample.traces, found.sample.of_traces
        return opening + f", run on {traces} of the {of_traces} traces" * (traces < of_traces)
    winner = found.control.winner
    outcome = f"{title_of(winner)} leads" if winner else "none can be recommended"
    sample = sample_words(found.sample)
    return f"{opening}, run on only {sample}, where {outcome} even with no change"


def holds_sentence(found: Robustness) -> str:
    """Says how many variations keep the recommendation, and what to use in the others."""
    if found.recommendation.obstacle in (Obstacle.NO_RESULTS, Obstacle.ONE_ALGORITHM):
        return ""
    failed = sum(cell.has_failures for cell in found.cells)
    failures = f" Left out for runs that failed or are not done: {counted(failed, 'variation')}."
    if not found.variations:
        return "No variation has a result." + failures * bool(failed)
    # What the same sample gives with no change is not due to a variation.
    usual = {found.recommendation.recommended, *([found.control.winner] if found.control else [])}
    others = [cell for cell in found.counted if cell.winner not in usual]
    return "; ".join([_opening(found), *_exceptions(others)]) + "." + failures * bool(failed)


def planned_lines(plan: "Plan") -> list[str]:
    """Says how many runs robustness adds to a plan, and which variations it leaves out."""
    if not plan.variations:
        return []
    count = sum(not each.is_left_unchanged for each in plan.varied_runs)
    groups: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for each in plan.variations:
        if each["reason"]:
            name = "; ".join(filter(None, (each["case"], each["group"])))
            groups[each["words"], each["reason"]][name] = None
    return [
        f"{counted(count, 'more run')} for robustness.",
        *(
            f"  Not with {words} on {listed(list(names))}. {reason}"
            for (words, reason), names in groups.items()
        ),
    ]
