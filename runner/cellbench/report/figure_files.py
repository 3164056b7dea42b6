"""Writes each figure as PDF and PNG at the width of a paper's column, with its data as CSV."""

from collections import Counter
from pathlib import Path

import pandas as pd
import seaborn as sns
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from cellbench.analysis.measured import Measured
from cellbench.report.figures.text import slim_font
from cellbench.report.gallery import Wanted, wanted_figures
from cellbench.report.saved_figures import HEADLINE, Saved
from cellbench.results.tables import write_csv

COLUMN_IN = 3.4
AXES_IN = 2.45  # with the labels of x, and without title and legend
DPI = 300
MOST_SIDE_BY_SIDE = 4


def _title_and_legend_dots(axes: Axes) -> float:
    return sum(part.get_window_extent().height for part in (axes.title, axes.get_legend()) if part)


def _save(panels: list[Wanted], png: Path) -> Saved:
    layout = ConstrainedLayoutEngine()
    rows, columns = (2, 2) if len(panels) == 4 else (1, len(panels))  # four in a row are too small
    figure = Figure((COLUMN_IN * columns, AXES_IN * rows), dpi=DPI, layout=layout)
    grid = figure.subplots(rows, columns, squeeze=False)
    data = pd.concat([panel.draw(axes) for panel, axes in zip(panels, grid.flat, strict=True)])
    extra_dots = sum(max(map(_title_and_legend_dots, row)) for row in grid)
    figure.set_figheight(AXES_IN * rows + extra_dots / DPI)
    # Laid out once, rather than again for each format.
    layout.execute(figure)
    figure.set_layout_engine(None)
    figure.savefig(png, pil_kwargs={"compress_level": 3})
    figure.savefig(png.with_suffix(".pdf"), metadata={"CreationDate": None})
    write_csv(data, png.with_suffix(".csv"))
    first = grid[0, 0]
    words = f"{first.get_ylabel()} against {first.get_xlabel()}: {first.get_title()}"
    description = " ".join(words.replace(r"\$", "$").split())
    return Saved(panels[0].kind, panels[0].comparison, png, description)


def write_figures(results: Measured, folder: Path) -> list[Saved]:
    """Draws the figures that the results call for.

    Several of one kind are numbered. throughput-delay then has the first setting's groups.
    """
    folder.mkdir(exist_ok=True)
    style = {**sns.axes_style("whitegrid"), "grid.color": "0.92", "axes.edgecolor": "0.4"}
    # Journals want TrueType fonts.
    style |= {"font.size": 8, "pdf.fonttype": 42}
    style |= {"text.usetex": False, "text.parse_math": True}
    wanted = list(wanted_figures(results))
    totals, seen, saved = Counter(each.kind for each in wanted), Counter[str](), []
    with slim_font() as families, rc_context(style | {"font.family": families}):
        for each in wanted:
            seen[each.kind] += 1
            number = f"-{seen[each.kind]}" * (totals[each.kind] > 1)
            saved.append(_save([each], folder / f"{each.kind}{number}.png"))
        if totals[HEADLINE] > 1:
            groups = [each for each in wanted if each.comparison[:2] == wanted[0].comparison[:2]]
            saved.append(_save(groups[:MOST_SIDE_BY_SIDE], folder / f"{HEADLINE}.png"))
    return saved
