"""The data of the page's main figure: a panel for each comparison, in views of four."""

from collections import defaultdict
from typing import Any

from cellbench.analysis.calls import FRAME_DELAY, FRAMES_LATE
from cellbench.analysis.measured import Measured
from cellbench.analysis.metrics_of_answer import AnswerMetrics, Key
from cellbench.analysis.normalised import NORMALISED_OF, absolute
from cellbench.analysis.objectives import COSTS_OF_CALL, Traffic
from cellbench.analysis.tails import DOUBLED_OF, P50, P95, P99
from cellbench.report.answer import Answer
from cellbench.report.page_parts.trace_means import PLACE, Means, TraceMeans, label_in
from cellbench.report.page_parts.trace_table import is_lower_better
from cellbench.report.wording.workloads import shown_numbers
from cellbench.report.words import listed, number

MOST_PANELS = 4
DELAY, THROUGHPUT = "queue_delay_mean_norm", "throughput_norm"


def _points(
    xs: Means, ys: Means, row: int | None, bounded: list[list[str]]
) -> list[dict[str, Any]]:
    """`bounded` has, for each axis, the algorithms whose value is only a lower bound."""
    return [
        {
            "algorithm": name,
            "x": x,
            "y": ys[name],
            "row": row,
            "text": [
                "≥ " * (name in names) + number(own[name])
                for own, names in zip((xs, ys), bounded, strict=True)
            ],
        }
        for name, x in xs.items()
        if name in ys
    ]


def _heights_of_arrivals(answers: list[Answer]) -> list[str]:
    wanted = dict.fromkeys([answers[0].recommendation.objective.column, P95, P99, "retransmit_pct"])
    shown = {column for each in answers for column in each.means} - {P50}
    return [column for column in wanted if column in shown] or [P95]


class FigureData:
    """`rows` numbers the rows of the trace tables. Only their traces can be dots."""

    def __init__(self, results: Measured, trace_means: TraceMeans, rows: dict[Key, int]) -> None:
        self._metrics, self._trace_means = AnswerMetrics(results), trace_means
        self._rows: dict[Key, dict[str, int | None]] = defaultdict(dict)
        for place in results.runs[PLACE].drop_duplicates().itertuples(index=False, name=None):
            self._rows[place[:3]][place[3]] = rows.get(place)

    def _panel(self, answer: Answer, x: str, y: str) -> dict[str, Any]:
        key, rows = answer.comparison, self._rows[answer.comparison]
        if len(rows) == 1:
            x, y = absolute(x), absolute(y)
        means = {column: each.means for column, each in self._metrics.of(key, x, y).items()}
        has_dots = len(rows) > 1 and None not in rows.values()
        xs, ys = (self._trace_means.of(key, column) for column in (x, y))
        only_row = next(iter(rows.values())) if len(rows) == 1 else None
        bounded = [answer.lower_bounds.get(column, []) for column in (x, y)]
        on_traces = [self._trace_means.bounded(key, column) for column in (x, y)]
        return {
            "title": answer.traces,
            "is_of_times": y in DOUBLED_OF and x in DOUBLED_OF,
            "has_bounds": any(bounded),
            "recommended": answer.recommendation.tied,
            "flows": 1 if {x, y} <= DOUBLED_OF.keys() else answer.flows,
            "has_call": answer.recommendation.has_call,
            "labels": [label_in([answer], column) for column in (x, y)],
            "lowest": is_lower_better(y, answer),
            "means": _points(means.get(x, {}), means.get(y, {}), only_row, bounded),
            "dots": [
                point
                for trace, row in (rows.items() if has_dots else ())
                for point in _points(
                    xs.get(trace, {}),
                    ys.get(trace, {}),
                    row,
                    [each.get(trace, []) for each in on_traces],
                )
            ],
        }

    def views(self, answers: list[Answer]) -> list[dict[str, Any]]:
        """The groups of each setting, up to four at a time.

        Where throughput does not decide, the objective's column is offered before it.
        Open-loop transfers have their tail against their median instead, and the traffic beside a
        call has what it gets against the call's delay.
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
                numbers_of_workload = [
                    each for each in shown_numbers(chosen) if each in own[0].means
                ]
                heights = list(dict.fromkeys([*numbers_of_workload, *heights]))
                x = DELAY
                if chosen.traffic is Traffic.ARRIVALS:
                    x, heights = P50, _heights_of_arrivals(own)
                if chosen.has_call:
                    cost, _ = COSTS_OF_CALL[chosen.traffic]
                    x, heights = FRAME_DELAY, [NORMALISED_OF.get(cost, cost), FRAMES_LATE]
                views.append(
                    {
                        "title": "; ".join(filter(None, (*names, some))),
                        "answers": [numbers[each.comparison] for each in own],
                        "heights": [[self._panel(each, x, y) for each in own] for y in heights],
                    }
                )
        return views
