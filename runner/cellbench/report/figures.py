"""The headline figure: normalised throughput against normalised queuing delay."""

from collections.abc import Iterable
from itertools import cycle
from pathlib import Path
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib import rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cellbench.algorithms.catalog import catalog
from cellbench.analysis import by_recording

MAX_FIGURES = 24
# Okabe and Ito's colours, which the colour-blind can tell apart; markers do the same in grey.
STYLES = {
    "cubic": ("#D55E00", "s"),
    "bbr": ("#0072B2", "o"),
    "bbr2": ("#009E73", "^"),
    "adaptive": ("#E69F00", "D"),
    "bbr2plus": ("#CC79A7", "P"),
}
OTHER_COLOURS = ("#56B4E9", "#333333", "#882255", "#999933", "#332288", "#44AA99", "#999999")
OTHER_MARKERS = "vX*<>hp8d"
DELAYS = {"queue_delay_mean_norm": "Mean", "queue_delay_p95_norm": "95th percentile"}

Styles = dict[str, tuple[str, str]]


def _styles(algorithms: Iterable[str]) -> Styles:
    others = zip(cycle(OTHER_COLOURS), cycle(OTHER_MARKERS))
    return {name: STYLES.get(name) or next(others) for name in algorithms}


def _group_title(traces: pd.DataFrame) -> str:
    each = traces.drop_duplicates("trace")
    count, synthetic = each["recording"].nunique(), int(each["synthetic"].sum())
    size = each["trace"].iloc[0] if len(each) == 1 else f"{count} recording{'s' * (count > 1)}"
    if synthetic:
        size = f"{size}, {synthetic} SYNTHETIC" if synthetic < len(each) else f"{size}, SYNTHETIC"
    return f"{each['group'].iloc[0]}\n({size})"


def _draw_panel(axes: Axes, recordings: pd.DataFrame, delay: str, styles: Styles) -> None:
    means = recordings.groupby("algorithm", sort=False)[[delay, "throughput_norm"]].mean()
    look: dict[str, Any] = {
        "palette": {name: colour for name, (colour, _) in styles.items()},
        "markers": {name: marker for name, (_, marker) in styles.items()},
    }
    look |= {"x": delay, "y": "throughput_norm", "hue": "algorithm", "style": "algorithm"}
    if means.notna().all(axis=1).any():
        sns.scatterplot(recordings, **look, s=13, alpha=0.4, linewidth=0, legend=False, ax=axes)
        sns.scatterplot(means.reset_index(), **look, s=62, edgecolor="black", linewidth=0.6, legend=False, ax=axes)

    highest = max(recordings[delay].fillna(1).max(), 2)
    axes.set_xscale("log")
    axes.set_xlim(min(recordings[delay].fillna(1).min(), 1) / highest**0.07, highest**1.07)
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if highest < 150 else (1,)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(ticker.NullFormatter())
    axes.set(xlabel=f"{DELAYS[delay]} queuing delay, normalised", ylabel="Throughput, normalised")
    axes.annotate(
        "better",
        xy=(0.015, 0.985),
        xytext=(15, -11),
        xycoords="axes fraction",
        textcoords="offset points",
        va="center",
        style="italic",
        color="0.25",
        arrowprops={"arrowstyle": "-|>", "color": "0.25", "relpos": (0, 0.5), "shrinkA": 1},
    )


def throughput_delay_figure(traces: pd.DataFrame, title: str = "") -> Figure:
    """For one setting of Results.traces: mean and p95 delay for each group."""
    styles = _styles(traces["algorithm"].unique())
    groups = [rows for _, rows in traces.groupby("group", sort=False)]
    is_single = len(groups) == 1
    size_in = (7, 3.2) if is_single else (max(7, 2.6 * len(groups)), 5.4)
    figure = Figure(size_in, layout="constrained")
    shape = (1, 2) if is_single else (2, len(groups))
    grid = figure.subplots(*shape, squeeze=False).reshape(2, -1)
    for column, rows in zip(grid.T, groups, strict=True):
        recordings = by_recording(rows)
        span = max(1 - recordings["throughput_norm"].fillna(1).min(), 0.05)
        for axes, delay in zip(column, DELAYS, strict=True):
            _draw_panel(axes, recordings, delay, styles)
            axes.set_ylim(1 - 1.07 * span, 1 + 0.18 * span)  # with room for the arrow
            axes.set_yticks([y for y in ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(1 - span, 1) if 1 - 1.07 * span <= y <= 1.001])
        if not is_single:
            column[0].set_title(_group_title(rows))
    for axes in grid[1:].flat if is_single else grid[:, 1:].flat:
        axes.set_ylabel("")
    headings = [_group_title(traces).replace("\n", " ")] if is_single else []
    if heading := "; ".join(filter(None, [*headings, title])):
        figure.suptitle(heading, fontsize="medium")

    handles = [
        Line2D([], [], ls="", color=colour, marker=marker, mec="black", mew=0.6, ms=7)
        for colour, marker in styles.values()
    ]
    names = [catalog()[name].title if name in catalog() else name for name in styles]
    columns = max(1, min(len(names), 90 // (max(map(len, names)) + 4)))
    legend = figure.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False)
    legend.set_title("Large marks: mean of the recordings. Small marks: each recording.", {"size": 7.5})
    return figure


def write_figures(traces: pd.DataFrame, folder: Path) -> list[Path]:
    """A PNG and a PDF for each of the first MAX_FIGURES settings; returns the PNGs."""
    settings = [rows for _, rows in traces.groupby(["case", "setting"], sort=False)]
    # Without parse_math, a name such as $x_1$ stays text. Journals want TrueType fonts.
    style = {**sns.axes_style("whitegrid"), **sns.plotting_context("paper")}
    style |= {"text.parse_math": False, "pdf.fonttype": 42, "grid.color": "0.92", "axes.edgecolor": "0.4"}
    folder.mkdir(exist_ok=True)
    for outdated in folder.glob("throughput-delay*.p[nd][gf]"):
        if outdated.stem.removeprefix("throughput-delay").lstrip("-").isdigit() or outdated.stem == "throughput-delay":
            outdated.unlink()
    written = []
    with rc_context(style):
        for number, rows in enumerate(settings[:MAX_FIGURES], 1):
            title = f"{rows['case'].iloc[0]} {rows['setting'].iloc[0]}".strip()
            path = folder / f"throughput-delay{f'-{number}' if len(settings) > 1 else ''}.png"
            figure = throughput_delay_figure(rows, title)
            figure.savefig(path, dpi=200)
            figure.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})
            written.append(path)
    return written
