"""The files beside the page: figures, spreadsheets and LaTeX."""

import csv
import re
from itertools import combinations

import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image
from pytest import approx
from reports import TRACE, VARIANT

import cellbench
from cellbench.report.console import show_results
from cellbench.report.figures.text import literal
from cellbench.report.latex import escaped

pytestmark = pytest.mark.guest


def test_names_stay_text_in_spreadsheets_and_on_the_console(awkward, capsys):
    cells = set()
    for path in awkward.folder.rglob("*.csv"):
        with path.open(newline="", encoding="utf-8") as file:
            cells |= {cell for row in csv.reader(file) for cell in row}
    assert {f"'{VARIANT}", f"'{TRACE}"} <= cells
    assert not any(cell.startswith("=") for cell in cells)
    show_results(awkward)
    shown = capsys.readouterr().out
    assert f"All flows together: {TRACE}; buffer=20KB loss=0%" in shown
    assert re.search(rf"(?m)^{re.escape(VARIANT)} +[01]\.\d{{3}} ", shown)


def test_names_stay_text_in_latex(awkward):
    table = (awkward.folder / "summary.tex").read_text("utf-8")
    assert "\n" + r"={[}red{]}\$x\_1\$ 5\% \textless{}script\textgreater{}網Я & " in table
    assert escaped("\\input{x} & a^~--\n") == (
        r"\textbackslash{}input\{x\} \& a\textasciicircum{}\textasciitilde{}-{}-{} "
    )
    row = next(line for line in table.splitlines() if line.startswith("BBRv2 &"))
    expected = awkward.summary.query("algorithm == 'bbr2'")["throughput_mbps"].iloc[0]
    assert float(row.split("&")[1]) == approx(expected, rel=5e-3)


def test_a_letter_that_no_font_has_is_spelled_out():
    assert literal("a\U000e0041$") == r"a[U+E0041]\$"


def test_each_figure_is_a_pdf_and_a_png_of_column_width_with_its_data(plain, awkward):
    for png in (*plain.folder.glob("figures/*.png"), *awkward.folder.glob("figures/*.png")):
        with Image.open(png) as image:
            assert image.width == 3.4 * 300
        assert b"/Type3" not in png.with_suffix(".pdf").read_bytes()
        assert len(pd.read_csv(png.with_suffix(".csv")))
    points = pd.read_csv(plain.folder / "figures/throughput-delay.csv")
    means = points[points["recording"].isna()]
    assert means["throughput_norm"].tolist() == approx(plain.summary["throughput_norm"].tolist())


FIGURES = {
    "throughput_delay": lambda r, ax: r.where(buffer="1MB", loss="0%").plot.throughput_delay(ax),
    "timeline": lambda r, ax: r.where(buffer="1MB", loss="0%").plot.timeline("cwnd", ax),
    "shares": lambda r, ax: r.where(buffer="1MB", loss="0%", algorithm=VARIANT).plot.shares(ax),
    "sweep": lambda r, ax: r.where(loss="0%").plot.sweep("buffer", "jain", ax, baseline="bbr2"),
    "named": lambda r, ax: r.plot.sweep("setting", ax=ax),
    "heatmap": lambda r, ax: r.plot.heatmap("buffer", "loss", VARIANT, ax=ax),
    "winners": lambda r, ax: r.plot.winners("buffer", "loss", ax=ax),
    "distribution": lambda r, ax: (one := r.where(buffer="1MB", loss="2%")).plot.distribution(
        "rtt_ms", ax, table=one.samples()
    ),
    "density": lambda r, ax: r.where(buffer="1MB", loss="2%", algorithm="bbr2").plot.density(
        "rtt_ms", "in_flight", ax
    ),
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", FIGURES)
def test_a_figure_draws_on_given_axes_with_units_and_no_label_on_another(awkward, name):
    figure = Figure((4.25, 4.25), layout="constrained")  # a column, at Matplotlib's 10 points
    axes = figure.subplots()
    assert len(FIGURES[name](awkward, axes))
    figure.draw_without_rendering()
    assert re.search(r"\(.+\)", axes.get_ylabel().replace("\n", " "))
    assert name == "named" or re.search(r"\(.+\)", axes.get_xlabel())
    assert all(part in axes.get_title() for part in (r"\$\frac\$", "網"))

    texts = [axes.title, axes.xaxis.label, axes.yaxis.label, *axes.texts]
    texts += axes.get_legend().findobj(Text) if axes.get_legend() else []
    for axis in (axes.xaxis, axes.yaxis):
        low, high = axis.get_view_interval()
        texts += [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
    boxes = [(text.get_text(), text.get_window_extent()) for text in texts if text.get_text()]
    assert [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)] == []
    assert [words for words, box in boxes if box.x0 < 0 or box.x1 > figure.bbox.x1] == []


def test_an_algorithm_keeps_its_style_in_any_part_of_the_results(plain):
    def styles(results):
        results.plot.throughput_delay(axes := Figure().subplots())
        keys = zip(axes.get_legend().texts, axes.get_legend().legend_handles, strict=True)
        return {text.get_text(): (key.get_color(), key.get_marker()) for text, key in keys}

    every = styles(plain)
    assert styles(plain.where(algorithm="vegas")) == {"Vegas": every["Vegas"]}
    assert [len(set(each)) for each in zip(*every.values(), strict=True)] == [4, 4]


def test_a_figure_never_silently_averages_over_settings(awkward):
    with pytest.raises(cellbench.BadInput, match=r'results.where\(loss="0%"\)'):
        awkward.plot.sweep("buffer", ax=Figure().subplots())
