"""Draws how many transfers take longer than each time, on axes that spread the tail out."""

import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from cellbench.analysis.pooled import least_for
from cellbench.analysis.tails import is_material
from cellbench.report.figures.frame import add_legend, keys_of, use_log_scale
from cellbench.report.styles import Styles
from cellbench.report.words import counted

PERCENTS = {"median": 50, "p95": 95, "p99": 99}
LEAST_SHOWN_S = 0.001  # a transfer that arrived at the very end has lasted next to nothing


def draw_tails(axes: Axes, curves: pd.DataFrame, styles: Styles) -> None:
    """Draws a complementary CDF for each algorithm, from the rows of `tail_curve`."""
    count = int(curves["transfers"].max())
    levels = {name: 1 - pct / 100 for name, pct in PERCENTS.items() if count >= least_for(pct)}
    for name, rows in curves.groupby("algorithm", sort=False):
        style, fractions = styles[str(name)], rows["fraction"].to_numpy()
        times_s, doubled_s = (
            rows[each].clip(lower=LEAST_SHOWN_S).to_numpy()
            for each in ("completion_s", "completion_doubled_s")
        )
        axes.plot(times_s, fractions, **style.line(marker=""))
        axes.fill_betweenx(fractions, times_s, doubled_s, color=style.colour, alpha=0.15, lw=0)
        marked = [abs(fractions - level).argmin() for level in levels.values()]
        axes.plot(times_s[marked], fractions[marked], **style.marks(ms=4))
    # The axis starts with the quickest few in a hundred, since the youngest are unfinished.
    shown = curves[(curves["fraction"] < 0.99) | (curves["transfers"] == 1)]
    lowest_s = max(shown["completion_s"].min(), LEAST_SHOWN_S) / 1.2
    highest_s = max(shown["completion_doubled_s"].max() * 1.2, 3 * lowest_s)
    use_log_scale(axes, axes.xaxis, highest_s / lowest_s)
    least = curves["fraction"].min()
    axes.set(xlim=(lowest_s, highest_s), yscale="log", ylim=(least / 1.3, 1.3))
    axes.yaxis.set_major_formatter(lambda fraction, _: f"{100 * fraction:.10g}")
    axes.yaxis.set_minor_locator(ticker.NullLocator())
    for name, level in levels.items():
        axes.axhline(level, color="0.6", lw=0.5, zorder=1)
        place = axes.get_yaxis_transform()
        axes.text(0.99, level, name, transform=place, ha="right", va="bottom", size="x-small")
    note = f"All runs pooled: {counted(count, 'transfer')} for each algorithm."
    if is_material(curves["completion_s"], curves["completion_doubled_s"]).any():
        note += "\nShaded: if unfinished transfers take as long again."
    add_legend(axes, keys_of(curves["algorithm"], styles, lines=True), note)
