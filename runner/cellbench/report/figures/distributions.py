"""Draws the distribution of one metric, or the joint density of two."""

import numpy as np
import pandas as pd
from matplotlib import colors
from matplotlib.axes import Axes

from cellbench.report.figures.frame import LOG_SPAN, add_legend, keys_of, use_log_scale
from cellbench.report.styles import Styles

MARKS_PER_LINE = 5


def draw_distribution(axes: Axes, steps: pd.DataFrame, column: str, styles: Styles) -> None:
    """Draws a CDF for each algorithm. `steps` has the `fraction` that is at or below each value."""
    lines = list(steps.groupby("algorithm", sort=False))
    for index, (name, rows) in enumerate(lines):
        style, values, fractions = styles[str(name)], rows[column].to_numpy(), rows["fraction"]
        axes.step([values[0], *values], [0, *fractions], where="post", **style.line(marker=""))
        heights = (np.arange(MARKS_PER_LINE) + (index + 0.5) / len(lines)) / MARKS_PER_LINE
        heights = heights[heights <= fractions.max()]
        axes.plot(values[np.searchsorted(fractions, heights)], heights, **style.marks(ms=4))
    lowest, highest = steps[column].min(), steps[column].max()
    if lowest > 0 and highest / lowest >= LOG_SPAN:
        use_log_scale(axes, axes.xaxis, highest / lowest)
    axes.set_ylim(0, 1.03)
    add_legend(axes, keys_of(steps["algorithm"], styles, lines=True))


def draw_density(axes: Axes, counts: pd.DataFrame) -> None:
    """Draws a 2D histogram. `counts` has a row for each cell, in order of x and then y."""
    x_edges, y_edges = (
        np.append(counts[f"{a}_from"].unique(), counts[f"{a}_to"].max()) for a in "xy"
    )
    cells = counts["samples"].to_numpy().reshape(len(x_edges) - 1, -1).T
    scale = colors.LogNorm(1, max(cells.max(), 10))
    mesh = axes.pcolormesh(x_edges, y_edges, cells, cmap="cividis_r", norm=scale)
    axes.figure.colorbar(mesh, ax=axes, label="Samples (count)", format="{x:.10g}")
    axes.grid(False)
