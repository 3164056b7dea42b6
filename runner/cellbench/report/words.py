"""What algorithms, columns and sets of runs are called, the same in every output."""

import math
import re
from functools import cache
from typing import Any

import pandas as pd

from cellbench.algorithms.catalog import catalog
from cellbench.analysis.columns import swept_columns
from cellbench.analysis.winners import TIE
from cellbench.model.columns import SWEPT
from cellbench.model.user_columns import PROBE, is_user_column
from cellbench.results.columns import ALL_COLUMNS

UNITS = {"mbps": "Mbit/s", "ms": "ms", "s": "s", "pct": "%", "bytes": "bytes"}
NAMES = {column.name: (column.label, column.unit) for column in ALL_COLUMNS}
# Columns that only the report's own tables have, and a swept key
NAMES |= {
    "rtt": ("Base RTT", ""),
    "lead_pct": ("Median lead", "%"),
    "right": ("Of which won", ""),
    "both_queues_delay_mean_ms": ("Mean delay in both queues", "ms"),
    "both_queues_delay_mean_norm": ("Mean delay in both queues", "× lowest mean"),
    "udp_delay_p95_ms": ("p95 queuing delay of UDP", "ms"),
    "completion_s": ("Completion time", "s"),
}
OF_FLOWS = {"share": ("Share of", "× total"), "harm": ("Harm to", "× goodput alone")}


@cache
def built_in_titles() -> dict[str, str]:
    """The title of each built-in algorithm, by name."""
    return {name: entry.title for name, entry in catalog().items()}


def title_of(algorithm: str) -> str:
    return "tie" if algorithm == TIE else built_in_titles().get(algorithm, algorithm)


def name_and_unit(column: str) -> tuple[str, str]:
    column = column.removeprefix(SWEPT)
    metric, _, flows = column.partition("_")
    if column in NAMES:
        return NAMES[column]
    if metric in OF_FLOWS and flows:
        flows = flows.replace("_lifetime", " over its lifetime")
        return f"{OF_FLOWS[metric][0]} {flows}", OF_FLOWS[metric][1]
    if column.startswith(PROBE):
        return column, ""
    stem, _, last = column.rpartition("_")
    if is_user_column(column):  # we do not know what it means, so it keeps its name
        return column, UNITS.get(last, "")
    if last in ("fast", "mahimahi"):
        name, unit = name_and_unit(stem)
        return name, f"{last}, {unit}"
    name, unit = (stem, UNITS[last]) if stem and last in UNITS else (column, "")
    return name.replace("_", " ").capitalize(), unit


def heading_of(name: str) -> str:
    """A column's name, shortened for the head of a table."""
    return re.sub(r"^(Median|p95|p99) completion", r"\1", name).replace(" queuing", "")


def label_of(column: str, unit: str = "") -> str:
    name, own_unit = ("Link rate", "") if column == "trace" and unit else name_and_unit(column)
    unit = {"bdp": "BDP", "p": "packets"}.get(unit, unit) or own_unit
    return f"{name} ({unit})" if unit else name


def number(value: Any, digits: int = 3) -> str:
    """Formats a number with so many significant digits or as a whole, never with an exponent."""
    if pd.isna(value):
        return "–"
    if math.isinf(value) or value == 0:
        return f"{value:g}".replace("inf", "∞")
    size = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:.{min(max(0, digits - 1 - size), 3)}f}"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def listed(names: list[str], last_word: str = "and", most: int = 6) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return f" {last_word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def scope_of(runs: pd.DataFrame) -> str:
    """Says what all of these rows have in common: traces, case and swept values."""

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
