"""Sentences on what a comparison's metrics cover, and what they leave out."""

from collections.abc import Iterator

from cellbench.analysis.fairness import JAIN_SPAN, SHARE_SPAN
from cellbench.report.scope import Scope
from cellbench.report.wording.sentences import titles
from cellbench.report.words import counted, number


def _span(scope: Scope, columns: list[str]) -> str:
    spans = scope.fairness[columns].dropna()
    if spans.empty:
        return ""
    from_s, until_s = spans.iloc[:, 0].min(), spans.iloc[:, 1]
    # Each run of a program ends at a time of its own.
    until = f"{until_s.max():g} s" if until_s.nunique() == 1 else "the end"
    return f"{from_s:g} s to {until}"


def fairness_times(scope: Scope) -> Iterator[str]:
    """Says which time fairness covers, unless that is the same for all flows."""
    rows = scope.fairness
    if finished := scope.runs_ended_by_finishing:
        some = f" in {finished} of {len(rows)} runs" * (finished < len(rows))
        yield (
            f"Flows end by finishing their transfers{some}, so fairness takes each over its own "
            "lifetime."
        )
    if not scope.is_staggered:
        return
    of_jain = _span(scope, JAIN_SPAN) * bool(rows["jain"].notna().any())
    of_shares = _span(scope, SHARE_SPAN)
    if of_jain and of_jain == of_shares:
        yield f"Jain's index, shares and harm cover {of_jain}, when all flows run."
        return
    if of_jain:
        yield f"Jain's index covers {of_jain}, when all of its TCP flows run."
    if of_shares:
        yield f"Shares and harm cover {of_shares}, when all flows run."
    elif finished < len(rows):
        yield "At no time do all flows run, so there are no shares and no harm."


def lower_bounds(scope: Scope, ranks_completion: bool) -> Iterator[str]:
    """Says which delays and completion times the end of a run cut short."""
    if scope.understated_repeats and not scope.calls:  # frame delays do count what is queued
        some = f" in {scope.understated_repeats} of {counted(scope.repeats, 'repeat')}"
        yield (
            f"Packets were still queued at the end{some * (scope.repeats > 1)}, after waiting up "
            f"to {number(scope.longest_wait_s)} s. The delays in the CSV files leave them out, and "
            "are too low. This answer does not use such delays."
        )
    if scope.cut_short and ranks_completion:
        yield (
            f"With {titles(scope.cut_short)}, the completion time is a lower bound: an unfinished "
            "transfer counts with the time that it had lasted."
        )
