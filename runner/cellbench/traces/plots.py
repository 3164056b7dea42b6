"""A trace over time: in characters for a terminal, and as a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cellbench.support.errors import BadInput
from cellbench.traces.model import Trace
from cellbench.traces.outages import outages
from cellbench.traces.series import bin_means, cut, means_between

MAX_PICTURE_TRACES = 12
_HEIGHT = 8
_MARGIN = 9
_PICTURE_BINS = 1500


def terminal_plot(trace: Trace, width: int, unicode: bool) -> list[str]:
    """Draws the rate as lines of text.

    Each column is the mean over its stretch of time, and is blank only if that is 0.
    """
    blocks = " ▁▂▃▄▅▆▇█" if unicode else " .:#"
    grades, columns = len(blocks) - 1, max(20, width - _MARGIN - 2)
    rates_mbps = means_between(trace.rate_bps, np.linspace(0, trace.duration_ms, columns + 1)) / 1e6
    heights = np.ceil((rates_mbps / rates_mbps.max() * _HEIGHT * grades).round(6)).astype(int)
    labels = {_HEIGHT - 1: f"{rates_mbps.max():.4g}", _HEIGHT // 2: "Mbit/s", 0: "0"}
    lines = [
        f"{labels.get(row, ''):>{_MARGIN}} |"
        + "".join(blocks[grade] for grade in np.clip(heights - row * grades, 0, grades))
        for row in reversed(range(_HEIGHT))
    ]
    end = f"{trace.duration_ms / 1000:.10g} s"
    return [*lines, f"{'':>{_MARGIN}}  0{end:>{columns - 1}}"]


def save_picture(traces: Sequence[Trace], path: Path) -> None:
    """Saves a figure with a panel for each series of each downlink, and the outages shaded."""
    from matplotlib.figure import Figure  # slow to load, and seldom needed

    if len(traces) > MAX_PICTURE_TRACES:
        raise BadInput(
            f"Too many traces for a picture. Add @first={MAX_PICTURE_TRACES} to the name."
        )
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise BadInput(f"{path}: a picture's name ends in .png, .svg or .pdf.")
    panels = [
        (trace, cut(steps, 0, trace.duration_ms), label, scale)
        for trace in traces
        for steps, label, scale in (
            (trace.rate_bps, "Rate (Mbit/s)", 1e6),
            (trace.down.delay_ms, "One-way delay (ms)", 1),
            (trace.down.loss_pct, "Loss (%)", 1),
        )
        if steps
    ]
    figure = Figure(figsize=(10, 2.4 * len(panels)), layout="constrained")
    for axes, (trace, steps, label, scale) in zip(
        figure.subplots(len(panels), squeeze=False)[:, 0], panels, strict=True
    ):
        edges_ms, values, time_label = np.r_[0, steps.ends_ms], steps.values, "Time (s)"
        if len(values) > _PICTURE_BINS or trace.resolution == "per-packet":
            bin_ms = min(100 * -(-steps.period_ms // (100 * _PICTURE_BINS)), steps.period_ms)
            values = bin_means(steps, bin_ms)
            edges_ms = bin_ms * np.arange(len(values) + 1)
            time_label += f", in bins of {bin_ms} ms"
        axes.stairs(values / scale, edges_ms / 1000, baseline=None)
        for start_ms, end_ms in outages(trace.rate_bps):
            axes.axvspan(start_ms / 1000, end_ms / 1000, color="tab:red", alpha=0.15, linewidth=0)
        axes.set(xlabel=time_label, ylabel=label, xlim=(0, trace.duration_ms / 1000))
        axes.set_ylim(0, 1.05 * values.max() / scale or 1)
        title = trace.name + (" (synthetic)" if trace.synthetic else "")
        axes.set_title(title, loc="left", parse_math=False)
    try:
        figure.savefig(path, dpi=120)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None
