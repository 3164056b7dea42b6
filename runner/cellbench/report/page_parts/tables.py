"""The page's tables, as text that is ready to be shown."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from cellbench import analysis
from cellbench.analysis.calls import FRAME_DELAYS, FRAMES_LATE, OF_CALL_ALONE, has_stuck_frames
from cellbench.analysis.columns import COMPARISON, OF_VIDEO, swept_columns, under_test
from cellbench.analysis.cross_check import agreement
from cellbench.analysis.lower_bounds import is_cut_short
from cellbench.analysis.measured import Measured
from cellbench.analysis.pooled import BOUND_FLAG_OF
from cellbench.analysis.tails import P50, P95
from cellbench.report.answer import Answer
from cellbench.report.overviews import fairness_means, means_by_flow_name, with_cautions
from cellbench.report.presented import Results
from cellbench.report.words import heading_of, name_and_unit, number, title_of
from cellbench.support.errors import SetupError

_OF_CALLS = [*FRAME_DELAYS, FRAMES_LATE, "frames_lost_pct", "frames_stuck_pct", *OF_CALL_ALONE]
MOST_ROWS = 400
MOST_FAILURES = 50
MOST_LETTERS = 500  # of a cell, since an error may quote a whole log
FEWEST_KEYS_FOR_A_TREE = 3  # fewer fit a heatmap


@dataclass(frozen=True)
class Column:
    name: str
    unit: str = ""
    is_number: bool = False


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    rows: list[tuple[list[str], bool]]  # the cells, and whether the row is highlighted as bad
    note: str = ""

    def __bool__(self) -> bool:
        return bool(self.rows)


def table_of(
    frame: pd.DataFrame,
    rest_in: str,
    is_bad: "pd.Series[bool] | None" = None,
    most: int = MOST_ROWS,
    digits: int = 3,
    is_bound: dict[str, "pd.Series[bool]"] | None = None,
) -> Table:
    """Formats a DataFrame for the page.

    Empty columns are left out. Bad rows come first, so that the row limit cuts the others.
    `is_bound` says, by column, which values are only lower bounds.
    """
    frame = frame.assign(is_bad=False if is_bad is None else is_bad)
    shown = frame.sort_values("is_bad", ascending=False, kind="stable")[:most]
    columns, cells = [], []
    for name, values in shown.drop(columns="is_bad").items():
        is_the_only_group = name == "group" and "setting" in frame and frame["group"].nunique() == 1
        if values.isna().all() or (values == "").all() or is_the_only_group:
            continue
        is_number = pd.api.types.is_numeric_dtype(values) and values.dtype != bool
        heading, unit = name_and_unit(str(name))
        columns.append(Column(heading_of(heading), unit, is_number))
        if values.dtype == bool:
            cells.append(["yes" if value else "no" for value in values])
        elif pd.api.types.is_float_dtype(values):
            marks: Any = (is_bound or {}).get(str(name), {})
            cells.append(
                ["≥ " * bool(marks.get(row)) + number(v, digits) for row, v in values.items()]
            )
        else:
            words = title_of if name in ("algorithm", "winner") else str
            cells.append([words(value)[:MOST_LETTERS] for value in values.fillna("")])
    rows = list(zip(map(list, zip(*cells, strict=True)), shown["is_bad"], strict=True))
    note = f"{len(frame) - most:,} more rows are in {rest_in}." * (len(frame) > most)
    return Table(columns, rows, note)


def answer_table(answer: Answer) -> Table:
    """The means that an answer's sentences use."""
    table = answer.table
    is_bound = {name: table["algorithm"].isin(each) for name, each in answer.lower_bounds.items()}
    return table_of(table, "`Answer.table`", digits=4, is_bound=is_bound)


def tree(results: Measured) -> Table:
    """Returns the decision tree's rules for each case with more dimensions than a heatmap has."""
    trees = []
    for case, runs in results.runs.groupby("case", sort=False):
        keys = [name for name in (*swept_columns(runs), "trace") if runs[name].nunique() > 1]
        has_rivals = results.traces.duplicated([*COMPARISON, "trace"])[
            results.traces["case"] == case
        ]
        if len(keys) >= FEWEST_KEYS_FOR_A_TREE and has_rivals.any():
            try:
                trees.append(analysis.decision_tree(runs, "throughput_mbps").assign(case=case))
            except SetupError as error:
                return Table([], [], str(error))
    return table_of(
        pd.concat(trees or [pd.DataFrame()], ignore_index=True), "analysis.decision_tree"
    )


def _expectations(results: Measured) -> Table:
    table = results.expectations
    if table.empty:
        return Table([], [])
    measured = table["measured"].map(lambda value: "none" if pd.isna(value) else f"{value:.6g}")
    return table_of(table.assign(measured=measured), "expectations.csv", ~table["held"])


def _cross_check(results: Measured) -> Table:
    table = results.cross_check
    metrics = [name for name in table.columns if name.endswith(("_fast", "_mahimahi"))]
    about = [
        "duration_s",
        "repeats",
        "case",
        "trace",
        *["synthetic"] * bool(table["synthetic"].any()),
    ]
    shown = table[["algorithm", "agree", *metrics, *about]].astype({"duration_s": str})
    shown = shown.assign(agree=agreement(table))
    return table_of(shown, "cross_check.csv", ~table["within_bounds"])


def _completions(results: Measured) -> pd.DataFrame:
    """The transfers' means. Where any is only a lower bound, the bounds stand for all times."""
    times = (
        ["completion_at_least_s"]
        if is_cut_short(results.runs).any()
        else ["completion_mean_s", P50, P95]
    )
    return means_by_flow_name(
        results, "transfer", [*times, "transfers_done", "transfers_unfinished"]
    )


def _by_size(results: Results) -> Table:
    table = results.completion_by_size
    is_bound = {column: table[flag] for column, flag in BOUND_FLAG_OF.items()}
    hidden = [*BOUND_FLAG_OF.values(), *["flow_name"] * (table["flow_name"].nunique() == 1)]
    return table_of(table.drop(columns=hidden), "completion_by_size.csv", is_bound=is_bound)


def _calls(results: Measured) -> Table:
    """The calls' means. A frame delay is a lower bound if it is one in any run."""
    runs = results.runs.assign(stuck=has_stuck_frames(results.runs).astype(float))
    table = means_by_flow_name(results.with_runs(runs), "call", [*_OF_CALLS, "stuck"])
    is_bound = {} if table.empty else dict.fromkeys(FRAME_DELAYS, table.pop("stuck") > 0)
    return table_of(table, "runs.csv", is_bound=is_bound)


def _traces(results: Measured) -> Table:
    traces = results.runs.groupby("trace", sort=False).agg(
        group=("group", "first"),
        resolution=("resolution", "first"),
        synthetic=("synthetic", "any"),
        looped=("looped", "any"),
    )
    stored = (results.index["traces"][name] for name in traces.index)
    traces["checksum"] = [each.get("content_checksum", each["checksum"]) for each in stored]
    paths = under_test(results.runs).groupby("trace", sort=False)[["rtt_ms", "loss_pct"]]
    traces = traces.join(paths.first().where(paths.nunique() == 1))  # a swept one is left empty
    return table_of(
        traces.reset_index(), "results.json", traces["synthetic"].reset_index(drop=True)
    )


def all_tables(results: Results) -> dict[str, Table]:
    about = ["case", "setting", "trace", "engine", "seed", "run"]
    failures = pd.concat([results.failures, results.varied_failures], ignore_index=True)
    failures = failures.reindex(columns=["algorithm", "error", "variation", *about])
    failures = failures.replace({"error": {"": "not done"}})
    cautions = with_cautions(results)
    return {
        "tree": tree(results),
        "fairness": table_of(fairness_means(results), "fairness.csv"),
        "completion": table_of(_completions(results), "runs.csv"),
        "by_size": _by_size(results),
        "call": _calls(results),
        "video": table_of(means_by_flow_name(results, "video", OF_VIDEO), "runs.csv"),
        "expectations": _expectations(results),
        "cross_check": _cross_check(results),
        "failures": table_of(failures, "runs.csv", most=MOST_FAILURES),
        "cautions": table_of(
            cautions[["algorithm", "caution", *about]], "runs.csv", most=MOST_FAILURES
        ),
        "traces": _traces(results),
    }
