"""The headline figure: normalised throughput against normalised queuing delay."""

import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from cellbench.report.figures.frame import add_legend, keys_of, use_log_scale
from cellbench.report.styles import Styles
from cellbench.report.words import counted

MEAN, P95, THROUGHPUT = "queue_delay_mean_norm", "queue_delay_p95_norm", "throughput_norm"


def _scale(axes: Axes, points: pd.DataFrame, means: pd.DataFrame) -> None:
    delays = pd.concat([points[MEAN], means[P95]]).fillna(1)
    lowest, highest = min(delays[delays > 0].min(), 1), max(delays.max(), 2)
    use_log_scale(axes, axes.xaxis, highest / lowest)
    axes.set_xlim(lowest / highest**0.07, highest**1.07)

    # Nothing lies above 1, which leaves that space to the arrow, and needs no ticks.
    span = max(1 - points[THROUGHPUT].fillna(1).min(), 0.05)
    ticks = ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(1 - span, 1)
    axes.set_yticks([tick for tick in ticks if tick < 1.001])
    axes.set_ylim(1 - 1.07 * span, 1 + 0.18 * span)


def draw_trade_off(
    axes: Axes, points: pd.DataFrame, styles: Styles, too_low: int, caveats: str
) -> None:
    """Draws throughput against delay.

    `points` has a row for each algorithm's mean, with no `recording`, and for each recording.
    In `too_low` of the runs, the delay is understated.
    """
    means, each = points[points["recording"] == ""], points[points["recording"] != ""]
    has_several = len(each) > len(means)
    for name, own in each.groupby("algorithm", sort=False) if has_several else ():
        style = styles[str(name)]
        faint = {"c": style.colour, "marker": style.marker, "alpha": 0.4, "linewidth": 0}
        axes.scatter(own[MEAN], own[THROUGHPUT], s=11, **faint)  # type: ignore[arg-type]
    for row in means.to_dict("records"):
        style, height = styles[row["algorithm"]], row[THROUGHPUT]
        whisker = [row[MEAN], row[P95]], [height, height]
        axes.plot(*whisker, color=style.colour, lw=1.1, marker="|", markevery=[1], mew=1.1)
        axes.plot(row[MEAN], height, **style.marks(ms=7), zorder=3)
    _scale(axes, points, means)

    note = "Mark: mean delay. End of line: p95." + " Faint: each recording." * has_several
    if too_low:
        note += f" Delay is too low in {counted(too_low, 'run')}: packets were still queued."
    add_legend(axes, keys_of(means["algorithm"], styles, lines=False), f"{note}\n{caveats}".strip())
    if means[[MEAN, THROUGHPUT]].isna().any(axis=1).all():
        reason = "Nothing to draw: an algorithm delivered\nnothing, or had no delay to divide by."
        axes.text(0.5, 0.5, reason, ha="center", va="center", transform=axes.transAxes)


def point_to_better(axes: Axes) -> None:
    """Draws an arrow towards more throughput and less delay."""
    axes.annotate(
        "better",
        xy=(0.015, 0.985),
        xytext=(13, -8),
        xycoords="axes fraction",
        textcoords="offset points",
        va="center",
        color="0.25",
        arrowprops={"arrowstyle": "-|>", "color": "0.25", "relpos": (0, 0.5), "shrinkA": 1},
    )
