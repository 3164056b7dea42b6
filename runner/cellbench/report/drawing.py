"""Draws a report's figures as PDF and PNG, at the width of a paper's column."""

import io
import pickle
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pandas as pd
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from cellbench.report.figures.text import lacks_letters, slim_font
from cellbench.report.gallery import Panel
from cellbench.report.plots import Plots
from cellbench.report.saved_figures import Drawn

COLUMN_IN = 3.4
AXES_IN = 2.45  # with the labels of x, and without title and legend
DPI = 300
STYLE = {
    **dict.fromkeys(("axes.labelcolor", "text.color", "xtick.color", "ytick.color"), "0.15"),
    "axes.axisbelow": True,
    "axes.edgecolor": "0.4",
    "axes.grid": True,
    "font.size": 8,
    "grid.color": "0.92",
    "lines.solid_capstyle": "round",
    "patch.edgecolor": "white",
    "patch.force_edgecolor": True,
    "pdf.fonttype": 42,  # journals want TrueType fonts
    "xtick.bottom": False,
    "ytick.left": False,
}


def _title_and_legend_dots(axes: Axes) -> float:
    return sum(part.get_window_extent().height for part in (axes.title, axes.get_legend()) if part)


def _draw_panel(panel: Panel, axes: Axes) -> pd.DataFrame:
    plot = getattr(Plots(panel.results), panel.plot)
    options = {} if panel.table is None else {"table": panel.table}
    data: pd.DataFrame = plot(*panel.arguments, ax=axes, **options)
    return data


def _draw(panels: list[Panel]) -> Drawn:
    layout = ConstrainedLayoutEngine()
    rows, columns = (2, 2) if len(panels) == 4 else (1, len(panels))  # four in a row are too small
    figure = Figure((COLUMN_IN * columns, AXES_IN * rows), dpi=DPI, layout=layout)
    grid = figure.subplots(rows, columns, squeeze=False)
    data = pd.concat([_draw_panel(*each) for each in zip(panels, grid.flat, strict=True)])
    extra_dots = sum(max(map(_title_and_legend_dots, row)) for row in grid)
    figure.set_figheight(AXES_IN * rows + extra_dots / DPI)
    # Laid out once, rather than again for each format.
    layout.execute(figure)
    figure.set_layout_engine(None)
    first = grid[0, 0]
    return as_files(
        figure, data, f"{first.get_ylabel()} against {first.get_xlabel()}: {first.get_title()}"
    )


def as_files(figure: Figure, data: pd.DataFrame, words: str) -> Drawn:
    """A finished figure, with the numbers that it shows and a description."""
    figure.savefig(png := io.BytesIO(), format="png", pil_kwargs={"compress_level": 3})
    figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    description = " ".join(words.replace(r"\$", "$").split())
    return Drawn(png.getvalue(), pdf.getvalue(), data, description, lacks_letters(figure))


@contextmanager
def report_style() -> Iterator[None]:
    """The user's settings of Matplotlib do not count here, so all processes draw alike."""
    with (
        style.context("default"),
        slim_font() as families,
        style.context(STYLE | {"font.family": families}),
    ):
        yield


def draw(figures: Iterable[list[Panel]]) -> Iterator[Drawn]:
    with report_style():
        yield from map(_draw, figures)


if __name__ == "__main__":  # a helper of drawing_pool.py
    pickle.dump(list(draw(pickle.load(sys.stdin.buffer))), sys.stdout.buffer)
