"""Draws a metric over one swept key, or over two."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colors
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from cellbench.analysis.columns import amounts, in_order, key_of_column
from cellbench.analysis.paired import SEEDS
from cellbench.analysis.variants import PARAMETER
from cellbench.analysis.winners import TIE
from cellbench.experiment.sysctl_keys import SYSCTL_KEYS
from cellbench.report.figures.frame import LOG_SPAN, add_legend, keys_of, use_log_scale
from cellbench.report.figures.text import literal
from cellbench.report.styles import Style, Styles
from cellbench.report.words import label_of, number, title_of

AXIS_LETTERS = 46  # of tick labels, across a column
MAX_TICKS = 8
MAX_WRITTEN = (7, 9)  # columns and rows of cells that have room for a number
TIED = Style("#DDDDDD", "_", ())


def _ticks(values: list[Any], letters: int | None = None) -> tuple[list[int], list[str], str]:
    """Returns the tick positions, labels and unit for values drawn at equal steps."""
    numbers, unit = amounts(values) or ({}, "")
    labels = [f"{numbers[value]:.5g}" if numbers else str(value) for value in values]
    positions = list(range(0, len(values), math.ceil(len(values) / MAX_TICKS)))
    width = (letters or AXIS_LETTERS // len(positions) - 1) if not numbers else AXIS_LETTERS
    return positions, [literal(labels[position], width) for position in positions], unit


def _lay_out_x(axes: Axes, values: list[Any]) -> tuple[dict[Any, float], str]:
    if found := amounts(values):
        lowest, *_, highest = [*found[0].values()] * 2
        if lowest > 0 and highest / lowest >= LOG_SPAN:
            use_log_scale(axes, axes.xaxis, highest / lowest)
        elif all(float(each).is_integer() for each in found[0].values()):
            axes.locator_params(axis="x", integer=True)
        return found
    positions, labels, _ = _ticks(values)
    axes.set_xticks(positions, labels, fontsize="small")
    axes.set_xlim(-0.5, len(values) - 0.5)
    return {value: position for position, value in enumerate(values)}, ""


def _label(key: str, unit: str) -> str:
    """An axis's label. A module's parameter and a sysctl keep their own spelling."""
    if key_of_column(key) in SYSCTL_KEYS:
        return SYSCTL_KEYS[key_of_column(key)].name
    if key.startswith(PARAMETER):
        return key_of_column(key) + f" ({unit})" * bool(unit)
    return label_of(key, unit)


def _draw_levels(
    axes: Axes, table: pd.DataFrame, metric: str, styles: Styles
) -> list[tuple[str, Artist]]:
    """Draws each algorithm as a level line, and returns their keys for the legend."""
    keys: list[tuple[str, Artist]] = []
    for name, level in zip(table["algorithm"], table[metric], strict=True):
        line = axes.axhline(level, **styles[name].line(marker="", lw=0.9, zorder=1.5))
        keys.append((title_of(name), line))
    return keys


def draw_sweep(axes: Axes, table: pd.DataFrame, key: str, metric: str, styles: Styles) -> str:
    """Draws each algorithm's metric over a swept key, and returns the x label.

    Numeric values are joined by lines; named values are separate marks. Over a variant's
    parameter, the column `line` says which rows belong together, and one without a value is level.
    """
    is_level = table[key].isna() & key.startswith(PARAMETER)
    swept = table[~is_level]
    values = in_order(swept[key])
    positions, unit = _lay_out_x(axes, values)
    by = "line" if "line" in table else "algorithm"
    lines = list(swept.assign(x=swept[key].map(positions)).groupby(by, sort=False))
    line_styles = {str(name): styles[rows["algorithm"].iloc[0]] for name, rows in lines}
    for index, (name, rows) in enumerate(lines):
        rows, style = rows.sort_values("x"), line_styles[str(name)]
        if amounts(values):
            axes.plot(rows["x"], rows[metric], **style.line())
        else:
            rows["x"] += 0.6 * ((index + 0.5) / len(lines) - 0.5)
            axes.plot(rows["x"], rows[metric], **style.marks())
        axes.vlines(rows["x"], rows["low"], rows["high"], color=style.colour, lw=0.8, alpha=0.7)
    levels = _draw_levels(axes, table[is_level], metric, styles)

    # The means set the scale: an interval from two repeats can be far wider than all of them.
    finite = table[metric][np.isfinite(table[metric])]
    bottom, top = min(finite.min(), 0), max(finite.max(), 0)
    if top > bottom:
        top = min(np.fmax(top, swept["high"].max()), top + 0.3 * (top - bottom))
        axes.set_ylim(bottom - 0.03 * (top - bottom), top + 0.05 * (top - bottom))
    note = "Bars: 95% intervals." if swept["low"].notna().any() else ""
    if note and (table["unit"] == SEEDS).any():
        note = "Bars: 95% intervals over seeds, for one start in the trace."
    add_legend(axes, keys_of(line_styles, line_styles, lines=True) + levels, note)
    return _label(key, unit)


def _grid(table: pd.DataFrame, x: str, y: str, column: str) -> pd.DataFrame:
    cells = table.pivot(index=y, columns=x, values=column)
    return cells.reindex(index=in_order(table[y]), columns=in_order(table[x]))


def _label_grid(axes: Axes, cells: pd.DataFrame) -> tuple[str, str]:
    x_positions, x_labels, x_unit = _ticks(list(cells.columns))
    y_positions, y_labels, y_unit = _ticks(list(cells.index), 14)
    axes.set_xticks(np.add(x_positions, 0.5), x_labels, rotation=0, fontsize="small")
    axes.set_yticks(np.add(y_positions, 0.5), y_labels, rotation=0, fontsize="small")
    axes.set(xlim=(0, cells.shape[1]), ylim=(0, cells.shape[0]))
    axes.grid(False)
    return _label(str(cells.columns.name), x_unit), _label(str(cells.index.name), y_unit)


def _has_room(cells: pd.DataFrame) -> bool:
    return cells.shape[1] <= MAX_WRITTEN[0] and cells.shape[0] <= MAX_WRITTEN[1]


def draw_heatmap(
    axes: Axes, table: pd.DataFrame, x: str, y: str, metric: str, label: str
) -> tuple[str, str]:
    """Draws a metric over two keys, and returns the x and y labels."""
    import seaborn as sns  # it takes longer to load than most reports take to draw

    cells = _grid(table, x, y, metric).replace(np.inf, np.nan)
    sns.heatmap(
        cells,
        cmap="cividis",  # rises evenly in lightness, so it reads in grey
        annot=cells.map(number) if _has_room(cells) else False,
        fmt="",
        annot_kws={"fontsize": "x-small"},
        cbar_kws={"label": literal(label, 34)},
        xticklabels=False,
        yticklabels=False,
        ax=axes,
    )
    return _label_grid(axes, cells)


def draw_winners(
    axes: Axes, table: pd.DataFrame, x: str, y: str, styles: Styles
) -> tuple[str, str]:
    """Draws the winner in each cell of two keys, and returns the x and y labels."""
    cells, leads_pct = _grid(table, x, y, "winner"), _grid(table, x, y, "lead_pct").to_numpy()
    styles, has_room = {**styles, TIE: TIED}, _has_room(cells)
    tints = np.zeros((*cells.shape, 4))
    for name in table["winner"].unique():
        rows, columns = np.nonzero((cells == name).to_numpy())
        tints[rows, columns] = colors.to_rgba(styles[name].colour, 0.35)
        size = min(5.5, 80 / max(cells.shape))
        axes.plot(columns + 0.5, rows + 0.5 + 0.2 * has_room, **styles[name].marks(ms=size))
        for row, column in zip(rows, columns, strict=True) if has_room and name != TIE else ():
            lead = f"{leads_pct[row, column]:.0f}%".replace("inf%", "∞")
            axes.text(column + 0.5, row + 0.27, lead, ha="center", va="center", size="x-small")
    axes.pcolormesh(tints, edgecolor="white", lw=0.5)
    keys = keys_of([name for name in styles if name in set(table["winner"])], styles, lines=False)
    add_legend(axes, keys, "Highest mean, and its lead on the next. Under 1% is a tie.")
    return _label_grid(axes, cells)
