"""What all figures share: legend, scales, title and labels."""

import math
from collections.abc import Iterable

from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from cellbench.report.figures.text import choose_fonts, literal
from cellbench.report.styles import Styles
from cellbench.report.words import title_of

LEGEND_LETTERS = 56  # what fits a column
MOST_KEYS = 40
LOG_SPAN = 20  # values further apart than this factor get a logarithmic axis


def keys_of(algorithms: Iterable[str], styles: Styles, lines: bool) -> list[tuple[str, Artist]]:
    options = {name: styles[name].line() if lines else styles[name].marks() for name in algorithms}
    return [(title_of(name), Line2D([], [], **each)) for name, each in options.items()]


def add_legend(axes: Axes, keys: list[tuple[str, Artist]], note: str = "") -> None:
    """Adds a legend below the axes, where it hides no data."""
    if not keys:
        return
    if len(keys) > MOST_KEYS:
        keys, note = keys[:MOST_KEYS], f"{note} Not listed: {len(keys) - MOST_KEYS} more."
    labels = [literal(label, LEGEND_LETTERS - 8) for label, _ in keys]
    rows = math.ceil(len(keys) / max(1, (LEGEND_LETTERS + 4) // (max(map(len, labels)) + 6)))
    tick_lines = (
        max((tick.get_text().count("\n") for tick in axes.get_xticklabels()), default=0) + 1
    )
    below_in = (10 + 1.2 * axes.xaxis.label.get_fontproperties().get_size() * (tick_lines + 1)) / 72
    figure = axes.get_figure(root=True)
    assert figure is not None
    axes.legend(
        [handle for _, handle in keys],
        labels,
        title="\n".join(literal(part, LEGEND_LETTERS + 6) for part in note.splitlines()) or None,
        title_fontsize="x-small",
        fontsize="small",
        loc="upper center",
        bbox_to_anchor=(0.45, 0),
        bbox_transform=axes.transAxes + ScaledTranslation(0, -below_in, figure.dpi_scale_trans),
        ncols=math.ceil(len(keys) / rows),
        borderaxespad=0,
        columnspacing=1,
        handletextpad=0.5,
        frameon=False,
    )


def use_log_scale(axes: Axes, axis: Axis, span: float) -> None:
    """Makes the axis logarithmic, with plain numbers as labels, few enough to fit a column."""
    axes.set(**{"xscale" if axis is axes.xaxis else "yscale": "log"})
    axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if span < 150 else (1,), numticks=7))
    axis.set_major_formatter("{x:.10g}")
    axis.set_minor_locator(ticker.NullLocator())


def finish(axes: Axes, title: str, x_label: str, y_label: str) -> None:
    axes.set_title(literal(title, 48), fontsize="medium")
    axes.set(xlabel=literal(x_label), ylabel=literal(y_label, 34))
    choose_fonts(axes)
