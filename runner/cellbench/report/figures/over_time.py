"""Timelines. A value holds for the interval that ends at its time."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from cellbench.model.user_columns import PROBE
from cellbench.report.figures.frame import add_legend, keys_of
from cellbench.report.styles import Style, Styles
from cellbench.report.words import title_of

MARKS_PER_LINE = 6
HATCHES = ("", "////", "....", "\\\\\\\\", "xxxx", "----")
NO_ALGORITHM = Style("#BBBBBB", "", ())


def _from_zero(rows: pd.DataFrame, column: str) -> tuple[list[float], list[float]]:
    return [0, *rows["time_s"]], [rows[column].iloc[0], *rows[column]]


def draw_timeline(axes: Axes, series: pd.DataFrame, column: str, styles: Styles) -> None:
    """Draws a column over time for each algorithm. Capacity is shaded if `series` has it."""
    lines = list(series.groupby("algorithm", sort=False))
    keys = keys_of(series["algorithm"], styles, lines=True)
    if "capacity_mbps" in series:
        capacity = _from_zero(lines[0][1], "capacity_mbps")
        keys.append(("Capacity", axes.fill_between(*capacity, step="pre", color="0.86", lw=0)))
    for index, (name, rows) in enumerate(lines):
        gap = max(1, len(rows) // MARKS_PER_LINE)
        marked = slice(gap * (index + 1) // (len(lines) + 1), None, gap)
        values = rows[column].replace(np.inf, np.nan)  # a bound that is not set
        axes.plot(rows["time_s"], values, **styles[str(name)].line(lw=0.9), markevery=marked)
    axes.set_xlim(0, series["time_s"].max())
    if not column.startswith(PROBE) or series[column].min() >= 0:
        axes.set_ylim(bottom=0)
    add_legend(axes, keys)


def draw_shares(axes: Axes, shares: pd.DataFrame, styles: Styles) -> None:
    keys: list[tuple[str, Artist]] = []
    floor = np.zeros(shares["time_s"].nunique() + 1)
    for (name, rows), hatch in zip(shares.groupby("flow_name", sort=False), cycle(HATCHES)):
        algorithm = rows["algorithm"].fillna("").iloc[0]
        times_s, heights = _from_zero(rows.fillna({"share": 0}), "share")
        colour = styles.get(algorithm, NO_ALGORITHM).colour
        style = {"facecolor": colour, "edgecolor": "white", "lw": 0.4, "hatch": hatch}
        band = axes.fill_between(times_s, floor, floor + heights, step="pre", **style)  # type: ignore[arg-type]
        keys.append((f"{name}: {title_of(algorithm)}" if algorithm else str(name), band))
        floor = floor + heights
    axes.set(xlim=(0, shares["time_s"].max()), ylim=(0, 1))
    add_legend(axes, keys)
