"""Each algorithm's mean on each trace, as an answer takes it."""

from functools import cache

from cellbench.analysis.columns import COMPARISON
from cellbench.analysis.measured import Measured
from cellbench.analysis.metrics_of_answer import (
    MEAN_DELAYS,
    AnswerMetrics,
    Key,
    measured_for_answer,
)
from cellbench.analysis.paired import evidence
from cellbench.report.answer import Answer
from cellbench.report.wording.worst_trace import WorstTrace
from cellbench.report.words import label_of

PLACE = [*COMPARISON, "trace"]
Means = dict[str, float]  # by algorithm


class TraceMeans:
    """The means of any column, by comparison and trace. Each column is gathered once."""

    def __init__(self, results: Measured) -> None:
        self._results, self._metrics = results, AnswerMetrics(results)
        self.of = cache(self._means)
        self.bounded = cache(self._metrics.bounded_on_traces)

    def _means(self, comparison: Key, column: str) -> dict[str, Means]:
        found = self._metrics.split(comparison, column, "trace")
        return {trace: each.means for trace, each in found.items()}

    def worst_seed(self, place: Key, name: str, worst: WorstTrace) -> int | None:
        """The repeat of a trace in which an algorithm is furthest behind its rival."""
        column, rival = worst.column, worst.rival
        table, flow = measured_for_answer(self._results, column)
        rows = table[(table[PLACE] == list(place)).all(axis=1)]
        behind = {
            each.about["seed"]: each.values[name].mean() - each.values[rival].mean()
            for each in evidence(rows, column, ["seed"], flow)
            if {name, rival} <= each.values.keys()
        }
        return (max if worst.lowest else min)(behind, key=behind.__getitem__, default=None)


def label_in(answers: list[Answer], column: str) -> str:
    """A column's label, which says if the answers add a wired queue, or have only a lower bound."""
    tabled = {name for answer in answers for name in answer.table.columns}
    if column in MEAN_DELAYS and any(name.startswith("both_queues") for name in tabled):
        return label_of(column.replace("queue", "both_queues"))
    is_bound = column == "completion_mean_s" and "completion_at_least_s" in tabled
    return label_of("completion_at_least_s" if is_bound else column)
