"""What algorithms, columns and sets of runs are called, the same in every output."""

import math
import tomllib
from functools import cache
from typing import Any

import pandas as pd

from cellbench.analysis.columns import SWEPT, swept_columns
from cellbench.analysis.winners import TIE
from cellbench.support.paths import data_folder

UNITS = {"mbps": "Mbit/s", "ms": "ms", "s": "s", "pct": "%", "bytes": "bytes"}
OF_BEST_DELAY = "× lowest mean"
# Where a column's own name does not say it well
NAMES = {
    "throughput_norm": ("Throughput", "× highest"),
    "queue_delay_mean_norm": ("Mean queuing delay", OF_BEST_DELAY),
    "queue_delay_p95_norm": ("p95 queuing delay", OF_BEST_DELAY),
    "queue_delay_mean_ms": ("Mean queuing delay", "ms"),
    "queue_delay_p95_ms": ("p95 queuing delay", "ms"),
    "queue_delay_ms": ("Queuing delay", "ms"),
    "rtt_mean_ms": ("Mean RTT", "ms"),
    "rtt_ms": ("RTT", "ms"),
    "rtt": ("Base RTT", ""),
    "min_rtt_ms": ("Minimum RTT", "ms"),
    "retransmit_pct": ("Retransmitted", "% of bytes"),
    "bw_mbps": ("Bandwidth estimate", "Mbit/s"),
    "bw_lo_mbps": ("bw_lo", "Mbit/s"),
    "cwnd": ("Congestion window", "packets"),
    "in_flight": ("In flight", "packets"),
    "inflight_hi": ("inflight_hi", "packets"),
    "inflight_lo": ("inflight_lo", "packets"),
    "pacing_gain": ("Pacing gain", "×"),
    "retransmissions": ("Retransmissions", "packets per interval"),
    "drops": ("Drops", "packets"),
    "flow_name": ("Flows", ""),
    "lead_pct": ("Median lead", "%"),
    "right": ("Of which won", ""),
    "jain": ("Jain's index", "1 = equal"),
    "utilisation": ("Utilisation", "× capacity"),
    "share": ("Share", "× total"),
    "completion_s": ("Completion time", "s"),
    "completion_mean_s": ("Mean completion time", "s"),
    "completion_p95_s": ("p95 completion time", "s"),
    "transfers_done": ("Transfers done", "count"),
    "transfers_unfinished": ("Unfinished", "count"),
    "video_quality": ("Video quality", "mean rung"),
    "video_mbps": ("Video bitrate", "Mbit/s"),
    "video_switches": ("Switches", "count"),
    "video_stalls": ("Stalls", "count"),
    "video_stall_s": ("Time stalled", "s"),
    "video_startup_s": ("Start-up", "s"),
}
OF_FLOWS = {"share": ("Share of", "× total"), "harm": ("Harm to", "× goodput alone")}


@cache
def built_in_titles() -> dict[str, str]:
    """Read here, since the catalog's own module needs the guest's tools, and so Linux."""
    entries = tomllib.loads((data_folder("kernel") / "algorithms/catalog.toml").read_text("utf-8"))
    return {name: entry["title"] for name, entry in entries.items()}


def title_of(algorithm: str) -> str:
    return "tie" if algorithm == TIE else built_in_titles().get(algorithm, algorithm)


def name_and_unit(column: str) -> tuple[str, str]:
    column = column.removeprefix(SWEPT)
    figure, _, flows = column.partition("_")
    if column in NAMES:
        return NAMES[column]
    if figure in OF_FLOWS and flows:
        return f"{OF_FLOWS[figure][0]} {flows}", OF_FLOWS[figure][1]
    stem, _, last = column.rpartition("_")
    if last in ("fast", "mahimahi"):
        name, unit = name_and_unit(stem)
        return name, f"{last}, {unit}"
    name, unit = (stem, UNITS[last]) if stem and last in UNITS else (column, "")
    return name.replace("_", " ").capitalize(), unit


def label_of(column: str, unit: str = "") -> str:
    name, own_unit = ("Link rate", "") if column == "trace" and unit else name_and_unit(column)
    unit = {"bdp": "BDP", "p": "packets"}.get(unit, unit) or own_unit
    return f"{name} ({unit})" if unit else name


def number(value: Any) -> str:
    """Three significant digits or the whole number, and never an exponent."""
    if pd.isna(value):
        return "–"
    if math.isinf(value) or value == 0:
        return f"{value:g}".replace("inf", "∞")
    size = math.floor(math.log10(abs(float(f"{value:.3g}"))))
    return f"{value:.{min(max(0, 2 - size), 3)}f}"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def listed(names: list[str], last_word: str = "and", most: int = 6) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return f" {last_word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def scope_of(runs: pd.DataFrame) -> str:
    """What all of these rows have in common: traces, case and swept values."""

    def shared(column: str) -> str:
        values = runs[column].dropna().unique()
        if len(values) != 1:
            return ""
        return f"{values[0]:.10g}" if isinstance(values[0], float) else str(values[0])

    traces = runs.drop_duplicates("trace")
    synthetic = int(traces["synthetic"].sum())
    size = counted(traces["recording"].nunique(), "recording")
    where = shared("trace") or (f"{shared('group')} ({size})" if shared("group") else size)
    if synthetic:
        where += ", SYNTHETIC" if synthetic == len(traces) else f", {synthetic} SYNTHETIC"
    swept = [f"{n.removeprefix(SWEPT)}={shared(n)}" for n in swept_columns(runs) if shared(n)]
    setting = shared("setting") or " ".join(swept)
    return "; ".join(filter(None, [shared("case"), where, setting]))
