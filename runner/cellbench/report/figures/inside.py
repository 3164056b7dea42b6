"""One run from the inside: the link, the sender's estimates and its state, over one time axis."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cellbench.model.user_columns import PROBE
from cellbench.report.drawing import COLUMN_IN, DPI, as_files
from cellbench.report.figures.frame import LOG_SPAN, use_log_scale
from cellbench.report.figures.text import choose_fonts, literal
from cellbench.report.saved_figures import Drawn

MOST_PROBES = 3
SMOOTHED_SAMPLES = 5
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7")
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1, 1, 1)))
# For each panel, the column that is shaded and then those that are lines, with their names
PANELS = {
    "Throughput\n(Mbit/s)": {
        "rate_mbps": "Link rate",
        "throughput_mbps": "Throughput",
        "reference_mbps": "The reference's",
    },
    "Sender's rates\n(Mbit/s)": {
        "rate_mbps": "Link rate",
        "bw_mbps": "Bandwidth estimate",
        "pacing_rate_mbps": "Pacing rate",
    },
    "Window (packets)": {
        "bdp_packets": "Rate × base RTT",
        "cwnd": "cwnd",
        "in_flight": "In flight",
        "inflight_hi": "inflight_hi",
        "ssthresh": "ssthresh",
    },
    "RTT (ms)": {"base_rtt_ms": "Base RTT", "rtt_ms": "Smoothed RTT", "min_rtt_ms": "Minimum RTT"},
}


def _draw_panel(axes: Axes, series: pd.DataFrame, names: dict[str, str], has_shade: bool) -> None:
    lines = dict(names)
    if has_shade:
        label = lines.pop(shaded := next(iter(names)))
        axes.fill_between(
            series["time_s"], series[shaded], step="pre", color="0.86", lw=0, label=label
        )
    for (column, label), colour, dashes in zip(lines.items(), cycle(COLOURS), cycle(DASHES)):
        if series[column].notna().any():
            axes.plot(series["time_s"], series[column], c=colour, ls=dashes, lw=0.8, label=label)
    if has_shade:
        values = series[list(names)].where(series[list(names)] > 0)
        low, high = values.quantile(0.1).min(), values.max().max()
        if high > LOG_SPAN * low:
            use_log_scale(axes, axes.yaxis, high / low)
            axes.set_ylim(low / 2, high * 1.5)
        else:
            axes.set_ylim(bottom=0)
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")


def _states(series: pd.DataFrame) -> dict[str, "pd.Series[bool]"]:
    seen = {name: series["mode"] == name for name in ("STARTUP", "DRAIN", "PROBE_RTT")}
    seen |= {"Probing up": series["phase"] == "UP", "Drops": series["drops"] > 0}
    seen |= {"Fast recovery": series["tcp_state"] == "recovery"}
    seen |= {"After a timeout": series["tcp_state"] == "loss"}
    return {name: each for name, each in seen.items() if each.any()}


def draw_inside(series: pd.DataFrame, title: str, warm_up_s: float) -> Drawn:
    """`series` is that of one flow, with the path's columns and any reference's throughput."""
    series = series.replace(np.inf, np.nan)  # a bound that is not set
    series = series.reindex(columns=list(dict.fromkeys([*series, "reference_mbps"])))
    # A slow step carries only a packet or two in one sample.
    rates = ["throughput_mbps", "reference_mbps"]
    series[rates] = series[rates].rolling(SMOOTHED_SAMPLES, center=True, min_periods=1).mean()
    panels = {k: v for k, v in PANELS.items() if series[list(v)[1:]].notna().any(axis=None)}
    probes = [name for name in series.columns if name.startswith(PROBE)][:MOST_PROBES]
    panels |= {literal(name, 18): {name: name} for name in probes}
    states = _states(series)
    heights_in = [1.15] * len(panels) + [0.16 * len(states) + 0.05] * bool(states)
    figure = Figure((2.1 * COLUMN_IN, sum(heights_in) + 0.9), dpi=DPI, layout="constrained")
    grid = figure.subplots(len(heights_in), sharex=True, height_ratios=heights_in)
    for axes, (label, names) in zip(grid, panels.items(), strict=False):
        _draw_panel(axes, series, names, has_shade=label in PANELS)
        axes.set_ylabel(label)
    for row, is_seen in enumerate(states.values()):
        grid[-1].fill_between(
            series["time_s"],
            row - 0.35,
            row + 0.35,
            is_seen | is_seen.shift(-1, fill_value=False),
            color="0.3",
            lw=0.2,
        )
    if states:
        grid[-1].set_yticks(range(len(states)), list(states), fontsize="small")
        grid[-1].set_ylim(len(states) - 0.5, -0.5)
    grid[0].set_title(literal(title, 90), fontsize="medium")
    grid[-1].set_xlim(0, series["time_s"].max())
    grid[-1].set_xlabel(
        "Time (s)" + ". The score counts from the dotted line on." * bool(warm_up_s)
    )
    for axes in grid:
        axes.axvline(warm_up_s, color="black", ls=":", lw=0.9)
        choose_fonts(axes)
    drawn = dict.fromkeys(["time_s", *(column for names in panels.values() for column in names)])
    data = series[[*drawn, "mode", "phase", "tcp_state", "drops"]].dropna(axis=1, how="all")
    return as_files(figure, data.astype(object), title)
