"""Figures of the trials of a tuning or a search."""

import math

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cellbench.declarations.ranges import Range, Span, shown
from cellbench.optimize.gain import DELAY, THROUGHPUT
from cellbench.optimize.loop import Trial
from cellbench.optimize.tuning import Choice
from cellbench.report.drawing import AXES_IN, COLUMN_IN, DPI, as_files
from cellbench.report.figures.frame import LOG_SPAN, add_legend, finish, keys_of, use_log_scale
from cellbench.report.figures.text import choose_fonts, literal
from cellbench.report.figures.trade_off import point_to_better
from cellbench.report.saved_figures import Drawn
from cellbench.report.styles import styles_of
from cellbench.report.words import label_of

MOST_PANELS, PANELS_IN_A_ROW = 12, 3


def _draw_trials(
    axes: Axes, points: pd.DataFrame, x: str, y: str, chosen: int
) -> list[tuple[str, Artist]]:
    """Draws a dot for each trial, hollow if it misses a condition. Returns the legend's keys."""
    keys: list[tuple[str, Artist]] = []
    meets = points["meets_conditions"]
    for label, rows, face in (
        ("Tried", points[meets], "0.45"),
        ("Misses a condition", points[~meets], "none"),
    ):
        if rows[y].notna().any():
            [dots] = axes.plot(rows[x], rows[y], "o", ms=3, mfc=face, mec="0.45", mew=0.6)
            keys.append((label, dots))
    best = points[points["trial"] == chosen]
    [star] = axes.plot(best[x], best[y], "*", ms=12, c="#F0E442", mec="black", mew=0.7, zorder=4)
    return [*keys, ("Chosen", star)]


def _table(trials: list[Trial]) -> pd.DataFrame:
    return pd.DataFrame(
        {"trial": each.number, "score": each.score.value, "meets_conditions": each.score.counts}
        | {column: each.score.metrics.get(column, math.nan) for column in (THROUGHPUT, DELAY)}
        for each in trials
    )


def on_front(points: pd.DataFrame) -> "pd.Series[bool]":
    """Whether each point has more throughput than all with less delay."""
    known = points.dropna(subset=[DELAY, THROUGHPUT])
    throughputs = known.sort_values([DELAY, THROUGHPUT], ascending=[True, False])[THROUGHPUT]
    return (throughputs > throughputs.cummax().shift(fill_value=-1)).reindex(
        points.index, fill_value=False
    )


def draw_front(choice: Choice) -> Drawn:
    """The candidates' throughput against their delay, beside the other algorithms."""
    figure = Figure((1.5 * COLUMN_IN, 1.6 * AXES_IN), dpi=DPI, layout="constrained")
    axes, points, styles = figure.subplots(), _table(choice.trials), styles_of(choice.others)
    points["on_front"] = on_front(points)
    keys = _draw_trials(axes, points, DELAY, THROUGHPUT, choice.trial.number)
    front = points[points["on_front"]].sort_values(DELAY)
    keys += [("Front", axes.step(front[DELAY], front[THROUGHPUT], "0.2", where="post", lw=0.8)[0])]
    others = pd.DataFrame.from_dict(choice.others, orient="index").reset_index(names="algorithm")
    for row in others.to_dict("records"):
        axes.plot(row[DELAY], row[THROUGHPUT], zorder=3, **styles[row["algorithm"]].marks(ms=7))
    points = pd.concat([points.astype({"trial": "Int64"}), others], ignore_index=True)
    if points[DELAY].max() > LOG_SPAN / 4 * points[DELAY].min() > 0:
        use_log_scale(axes, axes.xaxis, points[DELAY].max() / points[DELAY].min())
    axes.margins(0.08, 0.12)
    point_to_better(axes)
    add_legend(axes, [*keys, *keys_of(choice.others, styles, lines=False)])
    finish(axes, "Means over the training set", label_of(DELAY), label_of(THROUGHPUT))
    return as_files(figure, points, "Throughput against queuing delay of each candidate")


def draw_parameters(choice: Choice, spans: dict[str, Span]) -> Drawn:
    """The objective's column against each parameter."""
    names, points = (
        list(spans)[:MOST_PANELS],
        _table(choice.trials).drop(columns=[THROUGHPUT, DELAY]),
    )
    columns, rows = min(len(names), PANELS_IN_A_ROW), math.ceil(len(names) / PANELS_IN_A_ROW)
    figure = Figure(
        (max(2.3 * columns, COLUMN_IN), 1.9 * rows + 0.5), dpi=DPI, layout="constrained"
    )
    grid = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    for name, axes in zip(names, grid, strict=False):
        span, values = spans[name], [trial.point[name] for trial in choice.trials]
        if isinstance(span, Range):
            places, unit = [float(span.amount(each)) for each in values], span.unit
            if span.is_log:
                use_log_scale(axes, axes.xaxis, float(span.high / span.low))
        else:
            places, unit = [span.values.index(each) for each in values], ""
            axes.set_xticks(range(len(span.values)), [literal(shown(v), 12) for v in span.values])
            axes.margins(x=0.2)
        points[f"parameter_{name}"] = list(map(shown, values))
        keys = _draw_trials(axes, points.assign(x=places), "x", "score", choice.trial.number)
        axes.set_xlabel(literal(name + f" ({unit})" * bool(unit), 34), fontsize="small")
        choose_fonts(axes)
    for axes in grid[len(names) :]:
        axes.remove()
    figure.supylabel(literal(label_of(choice.objective.column), 18 + 16 * rows), fontsize="medium")
    labels, handles = zip(*keys, strict=True)
    figure.legend(
        handles, labels, loc="outside lower center", ncols=3, frameon=False, fontsize="small"
    )
    return as_files(figure, points, "The objective against each parameter of the candidates")


def draw_progress(trials: list[Trial], chosen: int, label: str, scale: float) -> Drawn:
    """Each network's score in the order of the search. `scale` is 100 for a percentage."""
    figure = Figure((1.5 * COLUMN_IN, 1.2 * AXES_IN), dpi=DPI, layout="constrained")
    axes, points = figure.subplots(), _table(trials).drop(columns=[THROUGHPUT, DELAY])
    drawn = points.assign(score=scale * points["score"])
    add_legend(axes, _draw_trials(axes, drawn, "trial", "score", chosen))
    finish(axes, "Each network, on one seed", "Trial", label)
    return as_files(figure, points, "The score of each network of the search")
