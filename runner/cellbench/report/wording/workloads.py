"""Sentences on a workload's own numbers, and on one that leaves the link idle."""

from collections.abc import Iterator

from cellbench.analysis.metrics_of_answer import LINK_USE
from cellbench.analysis.paired import Evidence
from cellbench.analysis.recommendation import Obstacle, Recommendation
from cellbench.analysis.workloads import IDLE
from cellbench.model.user_columns import METRICS_FILE, never_written, user_columns
from cellbench.report.wording.sentences import each_with, unit_of, with_digits
from cellbench.report.words import counted, listed, title_of

MOST_SHOWN = 6  # of its numbers, besides the objective's


def shown_numbers(choice: Recommendation) -> list[str]:
    """The workload's own columns that stand beside the answer."""
    named = user_columns(choice.objective.columns)
    return list(dict.fromkeys([*named, *choice.workload.columns[:MOST_SHOWN]]))


def why_workload_gives_none(choice: Recommendation) -> str:
    """Completes "No recommendation: ...", if the reason lies with the workload."""
    columns = choice.workload.columns
    if choice.obstacle is Obstacle.NEEDS_OBJECTIVE and columns:
        return (
            "only you know which of the workload's own numbers decides. Add a line like "
            f'objective = "min {columns[0]}" if less is better, or "max {columns[0]}" if more is'
        )
    if choice.obstacle is Obstacle.NEEDS_OBJECTIVE:
        return (
            "the workload leaves the link idle, so throughput and queuing delay do not say how "
            f"well it is served. Let it write its own numbers to $CELLBENCH_OUT/{METRICS_FILE}, "
            'such as load_s, and add a line like objective = "min user_load_s"'
        )
    if choice.obstacle is not Obstacle.NOT_MEASURED:
        return ""
    for column in user_columns(choice.objective.columns):
        if choice.workload.lacking.get(column):
            return f"not every run has {column}, and those without it may be the worst"
    return ""


def misspelling(choice: Recommendation) -> str:
    """Says that the objective names a number that no run wrote, or nothing."""
    written = choice.workload.columns
    unknown = (each for each in user_columns(choice.objective.columns) if each not in written)
    column = next(unknown, "")
    return f"the objective names {column}, but {never_written(column, written)}" * bool(column)


class WorkloadWords:
    def __init__(self, choice: Recommendation, found: dict[str, Evidence]) -> None:
        self._choice, self._workload = choice, choice.workload
        self._means = {column: each.means for column, each in found.items()}

    def _numbers(self) -> Iterator[str]:
        for column in filter(self._means.get, shown_numbers(self._choice)):
            parts = [
                f"{with_digits(mean, 3)}{unit_of(column)} with {title_of(name)}"
                for name, mean in self._means[column].items()
            ]
            yield f"The mean of {column} is {listed(parts, most=len(parts))}."

    def _idleness(self) -> Iterator[str]:
        if use := self._means.get(LINK_USE):
            use_pct = {name: 100 * share for name, share in use.items()}
            yield f"The link is filled to {each_with(use_pct, '%')}."
        if idle_pct := self._means.get(IDLE):
            yield f"The program's idle time is {each_with(idle_pct, '%')}."

    def facts(self) -> Iterator[str]:
        choice = self._choice
        if choice.obstacle:
            yield from self._numbers()
        if self._workload.is_idle and choice.lacks_objective:
            yield from self._idleness()
        if others := set(self._workload.columns) - set(shown_numbers(choice)):
            yield f"summary.csv has {len(others)} more of the workload's numbers."
        if self._workload and (choice.lacks_objective or misspelling(choice)):
            yield (
                "To judge these same runs by an objective, use `cellbench report FOLDER "
                '--objective "..."`, or `results.with_objective("...")` in Python.'
            )

    def caveats(self) -> Iterator[str]:
        """Says whose runs lack a number. Columns that the same runs lack share a sentence."""
        columns_of: dict[str, list[str]] = {}
        for column in shown_numbers(self._choice):
            parts = [
                f"{count} of {counted(total, 'run')} of {title_of(name)}"
                for name, (count, total) in self._workload.lacking.get(column, {}).items()
            ]
            if parts:
                columns_of.setdefault(listed(parts), []).append(column)
        for runs, columns in columns_of.items():
            yield (
                f"There is no {listed(columns, 'or')} in {runs}. An algorithm has a mean only if "
                "all its runs have the number, so write it even when the work does not finish."
            )
