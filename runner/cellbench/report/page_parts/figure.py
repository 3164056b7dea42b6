"""The data of the page's throughput–delay figure: a panel for each comparison, in views of four."""

from collections import defaultdict
from typing import Any

from cellbench.analysis.measured import Measured
from cellbench.analysis.metrics_of_answer import AnswerMetrics, Key
from cellbench.analysis.normalised import NORMALISED_OF, absolute
from cellbench.analysis.objectives import Traffic
from cellbench.report.answer import Answer
from cellbench.report.page_parts.trace_means import PLACE, Means, TraceMeans, label_in
from cellbench.report.page_parts.trace_table import is_lower_better
from cellbench.report.words import listed, number

MOST_PANELS = 4
DELAY, THROUGHPUT = "queue_delay_mean_norm", "throughput_norm"


def _points(xs: Means, ys: Means, row: int | None) -> list[dict[str, Any]]:
    return [
        {
            "algorithm": name,
            "x": x,
            "y": ys[name],
            "row": row,
            "text": [number(x), number(ys[name])],
        }
        for name, x in xs.items()
        if name in ys
    ]


class FigureData:
    """`rows` numbers the rows of the trace tables. Only their traces can be dots."""

    def __init__(self, results: Measured, trace_means: TraceMeans, rows: dict[Key, int]) -> None:
        self._metrics, self._trace_means = AnswerMetrics(results), trace_means
        self._rows: dict[Key, dict[str, int | None]] = defaultdict(dict)
        for place in results.runs[PLACE].drop_duplicates().itertuples(index=False, name=None):
            self._rows[place[:3]][place[3]] = rows.get(place)

    def _panel(self, answer: Answer, y: str) -> dict[str, Any]:
        key, x, rows = answer.comparison, DELAY, self._rows[answer.comparison]
        if len(rows) == 1:
            x, y = absolute(x), absolute(y)
        means = {
            column: {name: float(values.mean()) for name, values in each.values.items()}
            for column, each in self._metrics.of(key, x, y).items()
        }
        has_dots = len(rows) > 1 and None not in rows.values()
        xs, ys = (self._trace_means.of(key, column) for column in (x, y))
        only_row = next(iter(rows.values())) if len(rows) == 1 else None
        return {
            "title": answer.traces,
            "recommended": answer.recommendation.tied,
            "flows": answer.flows,
            "labels": [label_in([answer], column) for column in (x, y)],
            "lowest": is_lower_better(y, answer),
            "means": _points(means.get(x, {}), means.get(y, {}), only_row),
            "dots": [
                point
                for trace, row in (rows.items() if has_dots else ())
                for point in _points(xs.get(trace, {}), ys.get(trace, {}), row)
            ],
        }

    def views(self, answers: list[Answer]) -> list[dict[str, Any]]:
        """The groups of each setting, up to four at a time.

        Where throughput does not decide, the objective's column is offered before it.
        """
        numbers = {answer.comparison: position for position, answer in enumerate(answers)}
        settings = defaultdict(list)
        for answer in answers:
            settings[answer.case, answer.setting].append(answer)
        views = []
        for names, groups in settings.items():
            for first in range(0, len(groups), MOST_PANELS):
                own = groups[first : first + MOST_PANELS]
                some = listed([each.traces for each in own]) * (len(groups) > MOST_PANELS)
                chosen, heights = own[0].recommendation, [THROUGHPUT]
                column = chosen.objective.column
                is_drawn = absolute(column) in NORMALISED_OF
                if chosen.traffic is not Traffic.BULK and not is_drawn:
                    heights.insert(0, column)
                views.append(
                    {
                        "title": "; ".join(filter(None, (*names, some))),
                        "answers": [numbers[each.comparison] for each in own],
                        "heights": [[self._panel(each, y) for each in own] for y in heights],
                    }
                )
        return views
