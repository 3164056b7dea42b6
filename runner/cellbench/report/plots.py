"""Every figure, as `Results.plot` offers it."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cellbench import analysis
from cellbench.analysis.calls import FRAME_DELAY, FRAMES_LATE
from cellbench.analysis.columns import (
    COMPARISON,
    OF_CALLS,
    column_of,
    has_several_flows,
    key_of_column,
    swept_columns,
    under_test,
)
from cellbench.analysis.measured import Measured, first_repeat
from cellbench.analysis.metrics_of_answer import AnswerMetrics
from cellbench.analysis.normalised import NORMALISED, NORMALISED_OF, by_recording
from cellbench.analysis.objectives import COSTS_OF_CALL, traffic_of
from cellbench.analysis.paired import Flow
from cellbench.analysis.pooled import pools, tail_curve
from cellbench.analysis.tails import DOUBLED_OF, is_open_loop_bound
from cellbench.analysis.variants import PARAMETER, name_without
from cellbench.analysis.workloads import workload_of
from cellbench.model.columns import OF_BEST_DELAY, SWEPT
from cellbench.model.user_columns import PROBE
from cellbench.report.figures import call, distributions, over_time, sweeps, tails, trade_off
from cellbench.report.figures.frame import finish
from cellbench.report.styles import styles_of
from cellbench.report.words import (
    label_of,
    listed,
    name_and_unit,
    scope_of,
    title_of,
)
from cellbench.support.errors import BadInput

MAX_STEPS = 500  # of a distribution's curve
DENSITY_BINS = 40


def _or_new(axes: Axes | None) -> Axes:
    if axes is not None:
        return axes
    from matplotlib import pyplot  # only a caller with no axes wants a window or a notebook's cell

    return pyplot.subplots(figsize=(5.5, 4.2), layout="constrained")[1]


def _parameters(keys: tuple[str, ...]) -> list[str]:
    return [key for key in keys if key.startswith(PARAMETER)]


def _require_any(table: pd.DataFrame, what: str) -> pd.DataFrame:
    if table.empty:
        raise BadInput(f"No run here has a value of {what}, so there is nothing to draw.")
    return table


class Plots:
    """Each method draws on `ax`, or on a new figure, and returns the numbers that it drew.

    No method silently averages over settings: narrow the results with `where` first.
    """

    def __init__(self, results: Measured) -> None:
        self._results, self._runs = results, under_test(results.runs)
        self._styles = styles_of(results.algorithms)

    def _require_one(self, *columns: str, apart_from: tuple[str, ...] = ()) -> None:
        """Refuses runs that differ in more than the figure shows."""
        for column in dict.fromkeys(["case", *swept_columns(self._runs), "setting", *columns]):
            each = self._runs.groupby(list(apart_from) or np.zeros(len(self._runs)), dropna=False)
            if column not in apart_from and each[column].nunique().max() > 1:
                values = [f'"{value}"' for value in self._runs[column].dropna().unique()]
                key = column.removeprefix(SWEPT)
                raise BadInput(
                    f"These results differ in {key}: {listed(values)}. "
                    f"Choose one first: results.where({key}={values[0]})"
                )

    def _title(self, column: str, flow: Flow = 0, runs: pd.DataFrame | None = None) -> str:
        """Returns the figure's title, which names the flow if only some of the flows are drawn."""
        scope = scope_of(self._runs if runs is None else runs)
        if (
            flow is None
            or not has_several_flows(self._results.runs)
            or column in self._results.fairness
        ):
            return scope
        if flow == 0 and column in OF_CALLS:
            return f"{scope}; the call"
        return f"{scope}; {'flow under test' if flow == 0 else f'flow {flow}'}"

    def _keys(self, *names: str) -> tuple[str, ...]:
        keys = tuple(column_of(self._runs, name) for name in names)
        of_settings = tuple(key for key in keys if key not in _parameters(keys))
        self._require_one("group", apart_from=of_settings)
        return keys

    def _means(
        self, column: str, keys: tuple[str, ...], baseline: str | None, flow: Flow
    ) -> tuple[pd.DataFrame, str, str]:
        """The table, the column of it to draw, and that column's label."""
        table, parameters = self._results.table_with(column, flow), _parameters(keys)
        by = [key for key in keys if key in table and key not in parameters]
        if baseline is None:
            drawn = analysis.means(table, column, by=by, flow=flow)
            statistic, label = "mean", label_of(column)
            if column in DOUBLED_OF and is_open_loop_bound(table, column).any():
                label = label_of(column, "s, at least")
        else:
            drawn = analysis.ratios(table, column, baseline, by=by, flow=flow)
            statistic, label = "ratio", label_of(column, f"× {title_of(baseline)}")
        return self._with_parameters(_require_any(drawn, column), parameters), statistic, label

    def _with_parameters(self, table: pd.DataFrame, parameters: list[str]) -> pd.DataFrame:
        """Adds these parameters' values, and `line`: each algorithm's name without them."""
        if not parameters:
            return table
        values = self._runs.groupby("algorithm")[parameters].first()
        table = table.join(values, on="algorithm")
        is_swept = table[parameters].notna().all(axis=1)
        _require_any(table[is_swept], " and ".join(map(key_of_column, parameters)))
        lines = table["algorithm"].map(lambda name: name_without(name, parameters))
        return table.assign(line=lines.where(is_swept, table["algorithm"]))

    def throughput_delay(self, ax: Axes | None = None) -> pd.DataFrame:
        """Normalised throughput against normalised queuing delay, for one group and setting."""
        self._require_one("group")
        means = _require_any(self._results.summary, "throughput").assign(recording="")
        points = pd.concat([means, by_recording(self._results.traces)], ignore_index=True)
        points = points[[*COMPARISON, "algorithm", "recording", *NORMALISED]]
        too_low = int(means["runs_understating_delay"].sum())
        ax, caveats = _or_new(ax), means["trace_note"].iloc[0]
        trade_off.draw_trade_off(ax, points, self._styles, too_low, caveats)
        if not workload_of(self._runs):  # which may be better served with more delay
            trade_off.point_to_better(ax)
        labels = label_of("queue_delay_ms", OF_BEST_DELAY), label_of("throughput_norm")
        finish(ax, self._title("throughput_norm", runs=self._results.traces), *labels)
        return points

    def timeline(
        self, column: str = "throughput_mbps", ax: Axes | None = None, *, points: int = 150
    ) -> pd.DataFrame:
        """A column of the time series for each algorithm's flow 0, in one repeat of one trace.

        Intervals are joined to at most `points`. Rates have the capacity shaded behind them.
        A probe is drawn for the algorithms that set it.
        """
        self._require_one("trace")
        runs = first_repeat(self._runs)
        lines = [
            under_test(self._results.series(run, points)).assign(algorithm=algorithm)
            for run, algorithm in zip(runs["run"], runs["algorithm"], strict=True)
        ]
        table = pd.concat(lines, ignore_index=True)
        is_probe = column_of(table, column).startswith(PROBE)
        if is_probe:
            table = table[table.groupby("algorithm")[column].transform("count") > 0]
            if table.empty:
                raise BadInput(f"Only a competing flow sets {column}. It is in Results.series.")
        shaded = ["capacity_mbps"] * (column.endswith("_mbps") and not is_probe)
        table = table[list(dict.fromkeys(["algorithm", "time_s", column, *shaded]))]
        over_time.draw_timeline(ax := _or_new(ax), table, column, self._styles)
        finish(ax, self._title(column, runs=runs), "Time (s)", label_of(column))
        return table

    def shares(self, ax: Axes | None = None, *, points: int = 100) -> pd.DataFrame:
        """Each named set of flows' share of the throughput over time, in one run."""
        self._require_one("trace", "algorithm")
        first = first_repeat(self._runs)
        run = first["run"].iloc[0]
        series = self._results.series(run, points)
        flows = self._results.runs[self._results.runs["run"] == run]
        table = analysis.shares_over_time(series, flows)
        over_time.draw_shares(ax := _or_new(ax), table, self._styles)
        finish(ax, scope_of(first), "Time (s)", "Share of throughput (× total)")
        return table

    def sweep(
        self,
        key: str,
        column: str = "throughput_mbps",
        ax: Axes | None = None,
        *,
        baseline: str | None = None,
        flow: Flow = 0,
    ) -> pd.DataFrame:
        """Each algorithm's mean, or ratio to a baseline, over a swept key, "trace" or "case".

        Over a variant's swept parameter, each variant is a line, and other algorithms are level.
        """
        [key] = keys = self._keys(key)
        table, statistic, label = self._means(column, keys, baseline, flow)
        x_label = sweeps.draw_sweep(ax := _or_new(ax), table, key, statistic, self._styles)
        finish(ax, self._title(column, flow), x_label, label)
        return table

    def heatmap(
        self,
        x: str,
        y: str,
        algorithm: str,
        column: str = "throughput_mbps",
        ax: Axes | None = None,
        *,
        baseline: str | None = None,
        flow: Flow = 0,
    ) -> pd.DataFrame:
        """One algorithm's mean, or ratio to a baseline, over two keys.

        Either may be a swept parameter, and `algorithm` is then the variant's name without it.
        """
        x, y = keys = self._keys(x, y)
        table, statistic, label = self._means(column, keys, baseline, flow)
        if _parameters(keys):
            table = table.dropna(subset=_parameters(keys))
        is_chosen = table["line" if _parameters(keys) else "algorithm"] == algorithm
        table = _require_any(table[is_chosen], f"{column} for {algorithm}")
        labels = sweeps.draw_heatmap(ax := _or_new(ax), table, x, y, statistic, label)
        finish(ax, f"{title_of(algorithm)}; {self._title(column, flow)}", *labels)
        return table

    def winners(
        self, x: str, y: str, column: str = "throughput_mbps", ax: Axes | None = None
    ) -> pd.DataFrame:
        """The algorithm with the highest mean, over two keys."""
        x, y = keys = self._keys(x, y)
        if parameters := _parameters(keys):
            raise BadInput(
                f"Each value of {key_of_column(parameters[0])} is an algorithm of its own, and so "
                "has no winner. Use `sweep` or `heatmap`."
            )
        table = analysis.winners(self._results.table_with(column), column, by=keys)
        table = _require_any(table, f"{column} for two algorithms")
        labels = sweeps.draw_winners(ax := _or_new(ax), table, x, y, self._styles)
        finish(ax, f"{name_and_unit(column)[0]}; {self._title(column)}", *labels)
        return table

    def distribution(
        self, column: str, ax: Axes | None = None, *, table: pd.DataFrame | None = None
    ) -> pd.DataFrame:
        """Each algorithm's cumulative distribution over the runs of one setting.

        Or over the rows of a `table`, such as `samples()` or `transfers()`. An infinite value,
        such as an unfinished transfer's time, counts but is never reached.
        """
        self._require_one()
        rows, what = (self._results.table_with(column), "runs") if table is None else (table, "all")
        if table is None and "flow" in rows:
            rows = under_test(rows)
        curves = []
        for algorithm, values in rows.groupby("algorithm", sort=False)[column_of(rows, column)]:
            counts = values.value_counts(normalize=True).sort_index()
            steps = counts.cumsum().drop(np.inf, errors="ignore")
            kept = np.unique(np.linspace(0, len(steps) - 1, min(len(steps), MAX_STEPS)).round())
            curve = steps.iloc[kept.astype(int)].rename("fraction").reset_index()
            curves.append(curve.assign(algorithm=algorithm)[["algorithm", column, "fraction"]])
        drawn = _require_any(pd.concat(curves or [pd.DataFrame()], ignore_index=True), column)
        distributions.draw_distribution(ax := _or_new(ax), drawn, column, self._styles)
        title = (
            scope_of(self._runs) if "flow" in rows and rows["flow"].any() else self._title(column)
        )
        finish(ax, title, label_of(column), f"At or below (fraction of {what})")
        return drawn

    def tail(self, ax: Axes | None = None, *, flow: str | None = None) -> pd.DataFrame:
        """The share of the open-loop transfers that take at least each time, pooled over the runs.

        `flow` is a flow's name. Without one, it is the first that has `arrivals`.
        """
        self._require_one("group")
        curves = [tail_curve(pool) for pool in pools(self._results)]
        table = _require_any(pd.concat(curves or [pd.DataFrame()]), "open-loop transfers")
        name = flow or table["flow_name"].iloc[0]
        drawn = _require_any(table[table["flow_name"] == name], f"open-loop transfers in {name}")
        tails.draw_tails(ax := _or_new(ax), drawn, self._styles)
        title = self._title("completion_s", name)
        finish(ax, title, label_of("completion_s"), "Take at least so long (%)")
        return drawn.reset_index(drop=True)

    def call(self, ax: Axes | None = None) -> pd.DataFrame:
        """What the traffic beside a call gets, against the call's p95 frame delay."""
        self._require_one("group")
        key, metrics = tuple(self._runs[COMPARISON].iloc[0]), AnswerMetrics(self._results)
        cost, _ = COSTS_OF_CALL[traffic_of(self._results.runs)]
        if self._runs["trace"].nunique() > 1:
            cost = NORMALISED_OF.get(cost, cost)
        found = metrics.of(key, FRAME_DELAY, FRAMES_LATE, cost)
        means = pd.DataFrame({column: each.means for column, each in found.items()})
        means = means.reindex(columns=[FRAME_DELAY, FRAMES_LATE, cost]).dropna(subset=FRAME_DELAY)
        points = _require_any(means.reset_index(names="algorithm"), "frame delay")
        caveats = "Some values are lower bounds. " * bool(metrics.bounded(key, *found))
        caveats += self._results.summary["trace_note"].iloc[0]
        call.draw_call(ax := _or_new(ax), points, cost, self._styles, caveats)
        finish(ax, scope_of(self._runs), label_of(FRAME_DELAY), label_of(cost))
        return points

    def density(self, x: str, y: str, ax: Axes | None = None) -> pd.DataFrame:
        """How often two columns of the time series went together, for one algorithm."""
        self._require_one("algorithm")
        samples = self._results.samples()
        pairs = samples[[column_of(samples, x), column_of(samples, y)]].replace(np.inf, np.nan)
        pairs = _require_any(pairs.dropna(), f"both {x} and {y}")
        counts, x_edges, y_edges = np.histogram2d(pairs[x], pairs[y], DENSITY_BINS)
        column, row = np.indices(counts.shape).reshape(2, -1)
        edges = {"x_from": x_edges[column], "x_to": x_edges[column + 1]}
        edges |= {"y_from": y_edges[row], "y_to": y_edges[row + 1]}
        table = pd.DataFrame(edges | {"samples": counts.ravel()})
        distributions.draw_density(ax := _or_new(ax), table)
        title = f"{title_of(samples['algorithm'].iloc[0])}; {self._title(x)}"
        finish(ax, title, label_of(x), label_of(y))
        return table
