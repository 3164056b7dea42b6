"""The headline figure beside a call: what the other traffic gets, against the call's delay."""

import pandas as pd
from matplotlib.axes import Axes

from cellbench.analysis.calls import FRAME_DELAY
from cellbench.model.frames import LATE_MS
from cellbench.report.figures.frame import LOG_SPAN, add_legend, keys_of, use_log_scale
from cellbench.report.styles import Styles


def draw_call(axes: Axes, points: pd.DataFrame, cost: str, styles: Styles, caveats: str) -> None:
    """Draws a mark for each algorithm, from its row of `points`."""
    for row in points.to_dict("records"):
        axes.plot(row[FRAME_DELAY], row[cost], **styles[row["algorithm"]].marks(ms=7), zorder=3)
    axes.axvline(LATE_MS, color="0.5", lw=0.8, ls="--")
    lowest_ms, highest_ms = min(points[FRAME_DELAY].min(), LATE_MS), points[FRAME_DELAY].max()
    if lowest_ms > 0 and (span := max(highest_ms, LATE_MS) / lowest_ms) > LOG_SPAN:
        use_log_scale(axes, axes.xaxis, span)
    else:
        axes.set_xlim(0, 1.08 * max(highest_ms, LATE_MS))
    axes.set_ylim(0, 1.1 * points[cost].max() or 1)
    note = f"The delay is the call's. Beyond the line, a frame is late.\n{caveats}"
    add_legend(axes, keys_of(points["algorithm"], styles, lines=False), note.strip())
