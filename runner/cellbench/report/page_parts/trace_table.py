"""The page's table of traces and algorithms, with its cells in each metric that it offers."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from cellbench.analysis.calls import FRAME_DELAYS, FRAMES_LATE
from cellbench.analysis.columns import under_test
from cellbench.analysis.flows_beside import UDP_DELAY
from cellbench.analysis.lower_bounds import COMPLETION_TIMES, DELAYS, MEAN_COMPLETION, is_cut_short
from cellbench.analysis.measured import Measured
from cellbench.analysis.metrics_of_answer import Key
from cellbench.analysis.tails import DOUBLED_OF, is_beside_open_loop
from cellbench.report.answer import Answer
from cellbench.report.page_parts.trace_means import PLACE, TraceMeans, label_in
from cellbench.report.words import number
from cellbench.support.round_robin import round_robin

ALWAYS_OFFERED = ["throughput_mbps", "queue_delay_mean_ms", "queue_delay_p95_ms", "retransmit_pct"]
LOWER_IS_BETTER = {
    *DELAYS,
    *COMPLETION_TIMES,
    *MEAN_COMPLETION,
    *DOUBLED_OF.values(),
    "retransmit_pct",
}
LOWER_IS_BETTER |= {"transfers_unfinished", "video_stall_s", "video_stalls", "video_startup_s"}
LOWER_IS_BETTER |= {*FRAME_DELAYS, FRAMES_LATE, "frames_lost_pct", UDP_DELAY}
HIGHER_IS_BETTER = {"throughput_mbps", "throughput_norm", "goodput_mbps", "total_goodput_mbps"}
HIGHER_IS_BETTER |= {"jain", "utilisation", "video_mbps", "transfers_done"}
# A cell's shade is the number of these factors by which it is behind the best of its row.
SHADES = (1.01, 1.05, 1.25, 2, 5)
LEGEND = ("under 1.01", "1.01–1.05", "1.05–1.25", "1.25–2", "2–5", "5 or more")


class Cell(NamedTuple):
    text: str
    value: float | None
    shade: int | None


@dataclass(frozen=True)
class Row:
    number: int  # among the rows of all tables
    place: Key  # its case, setting, group and trace
    trace: str  # as it is shown
    tied: list[str]  # the recommended algorithm, and those that tie with it
    runs: Counter[str]  # by algorithm
    failed: Counter[str]
    cut_short: set[str]  # the algorithms whose completion time is only a lower bound

    def for_script(self) -> dict[str, str]:
        title = "; ".join(filter(None, (self.place[0], self.trace, self.place[1])))
        return {"title": title, "trace": self.trace, "recommended": "".join(self.tied[:1])}


@dataclass(frozen=True)
class Metric:
    column: str
    label: str
    lowest: bool | None  # None if neither way is better
    cells: list[list[Cell]]  # by row and algorithm


@dataclass(frozen=True)
class TraceTable:
    case: str
    algorithms: list[str]
    rows: list[Row]
    metrics: list[Metric]
    left_out: int  # rows

    @property
    def settings(self) -> list[str]:
        return list(dict.fromkeys(row.place[1] for row in self.rows))

    @property
    def has_groups(self) -> bool:
        return len({row.place[2] for row in self.rows}) > 1

    def for_script(self) -> dict[str, Any]:
        metrics = [vars(each) for each in self.metrics]
        return {"algorithms": self.algorithms, "metrics": metrics}


def is_lower_better(column: str, answer: Answer) -> bool | None:
    choice, objective = answer.recommendation, answer.recommendation.objective
    if choice.lacks_objective or (choice.workload.is_idle and column not in objective.columns):
        return None
    if column == objective.column:
        return objective.lowest
    if column in LOWER_IS_BETTER or column in HIGHER_IS_BETTER:
        return column in LOWER_IS_BETTER
    return next((each.lowest for each in objective.conditions if each.column == column), None)


def _times_behind(value: float, best: float) -> float:
    """The factor between a value and the best, which is infinite if just one of them is 0."""
    low, high = sorted((value, best))
    return 1 if low == high else high / low if low > 0 else math.inf


def _cell(row: Row, name: str, column: str, trace_means: TraceMeans, lowest: bool | None) -> Cell:
    comparison, trace = row.place[:3], row.place[3]
    means = trace_means.of(comparison, column).get(trace, {})
    if name not in means:
        has_failed = row.failed[name] == row.runs[name] > 0
        return Cell("failed" if has_failed else "–", None, None)
    bounded = set(trace_means.bounded(comparison, column).get(trace, ()))
    bounded |= row.cut_short if column in MEAN_COMPLETION else set()
    text = "≥ " * (name in bounded) + number(means[name])
    best = (min if lowest else max)(means, key=means.__getitem__)
    if lowest is None or len(means) < 2 or best in bounded:  # a lower bound cannot be ahead
        return Cell(text, means[name], None)
    return Cell(text, means[name], bisect_right(SHADES, _times_behind(means[name], means[best])))


def _metrics(
    rows: list[Row], algorithms: list[str], answers: list[Answer], trace_means: TraceMeans
) -> list[Metric]:
    """The objective's columns, then those of the answers' tables. Empty ones are left out."""
    wanted = [
        (each, answer)
        for answer in answers
        if not answer.recommendation.lacks_objective
        for each in answer.recommendation.objective.columns
    ]
    for answer in answers:
        # Beside a call, flow 0's queuing delay would pass for the call's.
        hidden = DELAYS if answer.recommendation.has_call else []
        usual = [each for each in ALWAYS_OFFERED if each not in hidden]
        wanted += [(each, answer) for each in (*answer.table.columns, *usual)]
    metrics: dict[str, Metric | None] = {"algorithm": None}
    for column, answer in wanted:
        if column in metrics or (column in MEAN_COMPLETION and metrics.keys() & MEAN_COMPLETION):
            continue
        lowest = is_lower_better(column, answer)
        means = [trace_means.of(row.place[:3], column).get(row.place[3], {}) for row in rows]
        cells = [
            [_cell(row, name, column, trace_means, lowest) for name in algorithms] for row in rows
        ]
        is_needed = any(means) or column == ALWAYS_OFFERED[0]  # so that failures show in any case
        metrics[column] = (
            Metric(column, label_in(answers, column), lowest, cells) if is_needed else None
        )
    return list(filter(None, metrics.values()))


def _chosen_places(firsts: pd.DataFrame, most_cells: int) -> list[Key]:
    """The rows that fit, in the experiment's order. Each trace gets one before any gets two."""
    cells = Counter(firsts[[*PLACE, "algorithm"]].drop_duplicates()[PLACE].itertuples(False, None))
    by_trace, kept = defaultdict(list), set()
    for place in cells:
        by_trace[place[0], place[3]].append(place)
    for place in round_robin(by_trace.values()):
        if (most_cells := most_cells - cells[place]) < 0:
            break
        kept.add(place)
    return [place for place in cells if place in kept]


def trace_tables(
    results: Measured, answers: list[Answer], trace_means: TraceMeans, most_cells: int
) -> list[TraceTable]:
    """A table for each case."""
    firsts = under_test(results.runs)

    def counts(runs: pd.DataFrame) -> dict[Key, Counter[str]]:
        counted: dict[Key, Counter[str]] = defaultdict(Counter)
        for *place, name in runs[[*PLACE, "tested"]].itertuples(index=False):
            counted[tuple(place)][name] += 1
        return counted

    runs, failed = counts(firsts), counts(firsts[firsts["status"] != "ok"])
    cut_short = counts(
        results.runs[is_cut_short(results.runs) & ~is_beside_open_loop(results.runs)]
    )
    synthetic = set(firsts["trace"][firsts["synthetic"]])
    tied = {each.comparison: each.recommendation.tied for each in answers}
    cases = defaultdict(list)
    for position, place in enumerate(_chosen_places(firsts, most_cells)):
        trace = place[3] + " (SYNTHETIC)" * (place[3] in synthetic)
        marks = runs[place], failed[place], set(cut_short[place])
        cases[place[0]].append(Row(position, place, trace, tied[place[:3]], *marks))
    tables = []
    for case, rows in cases.items():
        algorithms = list(dict.fromkeys(name for row in rows for name in row.runs))
        own = [answer for answer in answers if answer.case == case]
        left_out = sum(place[0] == case for place in runs) - len(rows)
        metrics = _metrics(rows, algorithms, own, trace_means)
        tables.append(TraceTable(case, algorithms, rows, metrics, left_out))
    return tables
