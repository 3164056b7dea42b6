"""The headline figure: normalised throughput against normalised queuing delay."""

import re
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
from cellbench.analysis.normalised import by_recording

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
DELAYS = {"queue_delay_mean_norm": "Mean", "queue_delay_p95_norm": "p95"}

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
        sns.scatterplot(
            means.reset_index(),
            **look,
            s=62,
            edgecolor="black",
            linewidth=0.6,
            legend=False,
            ax=axes,
        )

    _scale_axes(axes, recordings, delay)
    axes.set(xlabel=f"{DELAYS[delay]} delay, normalised", ylabel="Throughput, normalised")
    axes.annotate(
        "better",
        xy=(0.015, 0.985),
        xytext=(13, -9),
        xycoords="axes fraction",
        textcoords="offset points",
        va="center",
        style="italic",
        color="0.25",
        arrowprops={"arrowstyle": "-|>", "color": "0.25", "relpos": (0, 0.5), "shrinkA": 1},
    )


def _scale_axes(axes: Axes, recordings: pd.DataFrame, delay: str) -> None:
    delays, throughputs = recordings[delay].fillna(1), recordings["throughput_norm"].fillna(1)
    highest = max(delays.max(), 2)
    axes.set_xscale("log")
    axes.set_xlim(min(delays.min(), 1) / highest**0.07, highest**1.07)
    axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if highest < 150 else (1,)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(ticker.NullFormatter())

    # Nothing lies above 1, which leaves that space to the arrow, and needs no ticks.
    span = max(1 - throughputs.min(), 0.05)
    ticks = ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(1 - span, 1)
    axes.set_yticks([tick for tick in ticks if tick < 1.001])
    axes.set_ylim(1 - 1.07 * span, 1 + 0.18 * span)


def _add_legend(figure: Figure, styles: Styles) -> None:
    handles = [
        Line2D([], [], ls="", color=colour, marker=marker, mec="black", mew=0.6, ms=7)
        for colour, marker in styles.values()
    ]
    names = [catalog()[name].title if name in catalog() else name for name in styles]
    figure.legend(
        handles,
        names,
        title="Delay is queuing delay. Large marks: mean of the recordings. Small marks: each one.",
        title_fontsize="small",
        loc="outside lower center",
        ncols=max(1, 90 // (max(map(len, names)) + 4)),
        frameon=False,
    )


def throughput_delay_figure(traces: pd.DataFrame, title: str = "") -> Figure:
    """For one setting of Results.traces: mean and p95 delay for each group."""
    styles = _styles(traces["algorithm"].unique())
    groups = [rows for _, rows in traces.groupby("group", sort=False)]
    is_single = len(groups) == 1
    size_in = (7, 3.2) if is_single else (max(7, 2.6 * len(groups)), 5.4)
    figure = Figure(size_in, layout="constrained")
    shape = (1, 2) if is_single else (2, len(groups))
    grid = figure.subplots(*shape, squeeze=False)
    for panels, rows in zip(grid.reshape(2, -1).T, groups, strict=True):
        for axes, delay in zip(panels, DELAYS, strict=True):
            _draw_panel(axes, by_recording(rows), delay, styles)
        panels[0].set_title("" if is_single else _group_title(rows))
    for axes in grid[:, 1:].flat:
        axes.set_ylabel("")
    headings = [_group_title(traces).replace("\n", " ")] if is_single else []
    if heading := "; ".join(filter(None, [*headings, title])):
        figure.suptitle(heading, fontsize="medium")
    _add_legend(figure, styles)
    return figure


def write_figures(traces: pd.DataFrame, folder: Path) -> list[Path]:
    """A PNG and a PDF for each of the first MAX_FIGURES settings; returns the PNGs."""
    folder.mkdir(exist_ok=True)
    for file in folder.iterdir():
        if re.fullmatch(r"throughput-delay(-\d+)?\.(png|pdf)", file.name):
            file.unlink()
    settings = [rows for _, rows in traces.groupby(["case", "setting"], sort=False)]
    style = {**sns.axes_style("whitegrid"), **sns.plotting_context("paper")}
    style |= {"grid.color": "0.92", "axes.edgecolor": "0.4"}
    # Without parse_math, a name such as $x_1$ stays text. Journals want TrueType fonts.
    style |= {"text.parse_math": False, "pdf.fonttype": 42}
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
