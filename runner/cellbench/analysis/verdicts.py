"""Measures what a folder's expectations name. One with any part missing cannot hold."""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from cellbench.analysis.calls import is_call, without_stuck_delays
from cellbench.analysis.columns import COMPARISON, OF_CALLS, run_numbers, under_test
from cellbench.analysis.fairness import fairness, shares
from cellbench.analysis.lower_bounds import without_lower_bounds
from cellbench.analysis.normalised import NORMALISED, normalise_runs
from cellbench.analysis.over_time import without_warm_up
from cellbench.analysis.workloads import written_columns
from cellbench.declarations.column import Scope
from cellbench.model.user_columns import never_written, user_columns
from cellbench.results.columns import names_of
from cellbench.results.store import Json

OF_ALL_FLOWS, OF_NAMED_FLOWS = names_of(Scope.ALL_FLOWS), names_of(Scope.NAMED_FLOWS)
COLUMNS = {"name": str, "claim": str, "case": str, "expected": str, "measured": float, "held": bool}
COLUMNS |= {"reason": str}
MEETS = {
    "at_least": operator.ge,
    "above": operator.gt,
    "at_most": operator.le,
    "below": operator.lt,
}

SeriesOf = Callable[[str, str], pd.DataFrame | None]  # by a run's id and a column


def _statistic(rows: pd.DataFrame, column: str, statistic: str) -> float:
    if statistic not in ("mean", "variation"):
        return float(rows[column].agg(statistic))
    runs = rows.groupby(["recording", "trace", "run"])[column].mean()
    if statistic == "variation":
        # Like runs must give exactly 0, or a ratio would divide by a rounding error.
        deviation = (runs - runs.iloc[0]).std()
        return float(deviation / runs.mean()) if 0 < runs.mean() < math.inf else math.nan
    # As in the summary, the windows of one recording count as one.
    return float(runs.groupby(["recording", "trace"]).mean().groupby("recording").mean().mean())


class _Measurer:
    def __init__(self, runs: pd.DataFrame, series_of: SeriesOf) -> None:
        self._runs, self._series_of = runs, series_of
        self.written = written_columns(runs)
        self._numbers = run_numbers(runs)

    @cached_property
    def _normalised(self) -> pd.DataFrame:
        """Normalised metrics, but not of a trace on which a run failed: it might have been best."""
        is_ok = self._runs["status"] == "ok"
        trace = [self._runs[name] for name in (*COMPARISON, "trace")]
        return normalise_runs(self._runs[is_ok.groupby(trace).transform("all")])[NORMALISED]

    def _samples(self, flows: pd.DataFrame, metric: Json) -> Iterator[pd.DataFrame]:
        """Yields each run's intervals in the span, but for those without a value."""
        column, (first_ms, last_ms) = metric["column"], metric["during"]
        for run, own in flows.groupby("run"):
            about = own[["recording", "trace", "run", "flow"]]
            series = self._series_of(str(run), column)
            if series is None:
                yield about.assign(**{column: math.nan})
                continue
            from_s = own["warm_up_s"].iloc[0] if first_ms is None else first_ms / 1000
            series = without_warm_up(series, from_s)
            series = series[series["time_s"] <= (last_ms or math.inf) / 1000]
            yield about.merge(series[["flow", column]].dropna(), how="left")

    def _rows(self, runs: pd.DataFrame, metric: Json) -> pd.DataFrame:
        column, name = metric["column"], metric["flow"] or runs["flow_name"].iloc[0]
        if metric["during"]:
            return pd.concat(self._samples(runs[runs["flow_name"] == name], metric))
        if column in OF_CALLS and not metric["flow"]:
            return runs[is_call(runs)]
        if column in OF_ALL_FLOWS:
            return fairness(runs)
        if column in NORMALISED:
            return under_test(runs).join(self._normalised)
        table = shares(runs) if column in OF_NAMED_FLOWS else runs
        return pd.DataFrame(table[table["flow_name"] == name])

    def is_done(self, numbers: Sequence[int]) -> bool:
        return bool((self._runs["status"][self._numbers.isin(numbers)] == "ok").all())

    def metric(self, numbers: Sequence[int], metric: Json) -> float:
        runs = self._runs[self._numbers.isin(numbers)]
        if runs.empty or not self.is_done(numbers):
            return math.nan
        rows = self._rows(runs, metric)
        if rows.empty or metric["column"] not in rows or rows[metric["column"]].isna().any():
            return math.nan
        value = _statistic(rows, metric["column"], metric["statistic"])
        return value if math.isfinite(value) else math.nan

    def measure(self, expectation: Json, check: Json) -> float:
        value = self.metric(check["of"], expectation["figure"])
        if not expectation["over_figure"]:
            return value
        divisor = self.metric(check["over"], expectation["over_figure"])
        return value / divisor if divisor else math.nan


def _reason(expectation: Json, checks: Sequence[Json], with_bounds: _Measurer) -> str:
    """Says why these checks have no value."""
    if not checks:
        return "the experiment has no such runs"
    if not all(with_bounds.is_done(each["of"] + each["over"]) for each in checks):
        return "a run failed or is not done"
    metrics = filter(None, (expectation["figure"], expectation["over_figure"]))
    for column in user_columns(each["column"] for each in metrics):
        if column not in with_bounds.written:
            return never_written(column, with_bounds.written)
    if any(math.isnan(with_bounds.measure(expectation, each)) for each in checks):
        return "it is undefined, or a run that it needs is missing"
    return "a run gives only a lower bound; see its caution"


def _is_shown_by_lower_bound(expectation: Json) -> bool:
    """Whether it asks only that a value is high, which a call's stuck frames cannot undo."""
    is_plain = not expectation["over_figure"] and expectation["figure"]["statistic"] != "variation"
    return is_plain and expectation["bounds"].keys() <= {"at_least", "above"}


def verdicts(expectations: Sequence[Json], runs: pd.DataFrame, series_of: SeriesOf) -> pd.DataFrame:
    """A row for each check of each expectation. `runs` is the folder's whole table, in order."""
    exact = without_lower_bounds(runs)
    usual, from_below = (
        _Measurer(each, series_of) for each in (without_stuck_delays(exact), exact)
    )
    with_bounds, rows = _Measurer(runs, series_of), []
    for expectation in expectations:
        checks = expectation["checks"]
        measurer = from_below if _is_shown_by_lower_bound(expectation) else usual
        measured = [(each["case"], measurer.measure(expectation, each), [each]) for each in checks]
        if measured and (combine := expectation["combine"]):
            value = float(getattr(np, combine)([value for _, value, _ in measured]))
            measured = [(f"{combine} of {len(measured)}", value, checks)]
        for case, value, own in measured or [("no such runs", math.nan, [])]:
            held = all(MEETS[name](value, bound) for name, bound in expectation["bounds"].items())
            reason = _reason(expectation, own, with_bounds) if math.isnan(value) else ""
            verdict = {"case": case, "measured": value, "held": held, "reason": reason}
            rows.append(expectation | verdict)
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)
