"""Changes in plain words and as a table's cells. Each is a row of `Change.as_row` and a column."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cellbench.analysis.changes import MEAN_DELAY, OF_BULK, Verdict
from cellbench.analysis.columns import has_several_flows
from cellbench.analysis.lower_bounds import MEAN_COMPLETION, OF_COMPLETION
from cellbench.analysis.metrics_of_answer import WIRED_DELAY
from cellbench.analysis.paired import SEEDS
from cellbench.report.wording.sentences import (
    MOST_DIGITS,
    adjectives_of,
    as_shown,
    noun_of,
    percent,
    signed_percent,
    unit_of,
    with_digits,
)
from cellbench.report.words import counted, listed

Row = dict[Any, Any]


@dataclass(frozen=True)
class Framing:
    """The words that say what is compared with what."""

    subject: str  # "With CUBIC, 32p"
    against: str  # "than 10p"
    between: str  # "With CUBIC, from 10p to 32p"


def signed(pct: float) -> str:
    if math.isnan(pct):
        return "–"
    return "from 0" if math.isinf(pct) else signed_percent(1 + pct / 100)


def _interval(row: Row) -> str:
    return (
        ""
        if math.isnan(row["low_pct"])
        else f"{signed(row['low_pct'])} to {signed(row['high_pct'])}"
    )


def _has_percent(row: Row) -> bool:
    """A percentage of a percentage would be misread, and one of 0 is none."""
    return bool(row["before"] > 0 and row["after"] >= 0 and unit_of(row["column"]) != "%")


def _is_bound(row: Row) -> bool:
    return bool(row["is_before_bound"] or row["is_after_bound"])


def support(row: Row) -> str:
    """What a change rests on, in brackets after a space, or nothing."""
    parts = []
    if not _has_percent(row):
        amounts = (each + unit_of(row["column"]) for each in reversed(_shown_means(row)))
        parts.append(" against ".join(amounts))
    elif row["verdict"] == Verdict.UNCLEAR:
        parts.append(signed(row["change_pct"]))
    if row["verdict"] == Verdict.TIE:
        parts = ["under 1%"]
    elif row["is_one_sample"]:
        parts.append("one sample")
    elif _has_percent(row) and (interval := _interval(row)):
        parts.append(f"95% interval {interval}")
    if row["verdict"] == Verdict.UNCLEAR and row["is_in_every_unit"]:
        parts.append(f"though {'higher' if row['change_pct'] > 0 else 'lower'} every time")
    if row["is_before_bound"] and row["is_after_bound"]:
        parts.append("going by lower bounds")
    if _is_bound(row):
        is_time = row["column"] in OF_COMPLETION
        parts.append("some transfers did not finish" if is_time else "packets were still queued")
    if row["left_out"]:
        parts.append(f"in {row['pairs']} of {row['pairs'] + row['left_out']} repeats")
    return f" ({'; '.join(parts)})" if parts else ""


def _by_bounds(row: Row) -> str:
    """The words before a change's size. The gap can only widen if the larger mean is too low."""
    sides = ("before", "after") if row["after"] > row["before"] else ("after", "before")
    lower, higher = (bool(row[f"is_{side}_bound"]) for side in sides)
    return "" if lower == higher else "at least " if higher else "at most "


def phrase(row: Row) -> str:
    """A change that has a direction, like "completes 14% sooner" or "has 3.0% more throughput"."""
    is_higher, column = bool(row["after"] > row["before"]), row["column"]
    size = _by_bounds(row) + f"{percent(1 + row['change_pct'] / 100)} "
    size *= _has_percent(row)
    if column in MEAN_COMPLETION:
        return f"completes {size}{('sooner', 'later')[is_higher]}"
    return f"has {size}{adjectives_of(column)[not is_higher]} {noun_of(column)}"


def _why_unknown(row: Row) -> str:
    if not row["pairs"]:
        return "in each repeat, one of the two is missing or only a lower bound"
    if row["column"] in OF_COMPLETION:
        return "transfers that did not finish could change the order"
    return "packets that were still queued at the end could change the order"


def sentence(rows: Sequence[Row], framing: Framing) -> str:
    """Says what changed clearly, then what did not, and then what cannot be compared."""
    clear = [row for row in rows if row["verdict"] in (Verdict.HIGHER, Verdict.LOWER)]
    level = [row for row in rows if row["verdict"] in (Verdict.TIE, Verdict.UNCLEAR)]
    said, others = [], []
    if clear:
        first, *rest = clear
        parts = [f"{phrase(first)} {framing.against}{support(first)}"]
        parts += [phrase(row) + support(row) for row in rest]
        if all(part.startswith("has ") for part in parts):
            parts[1:] = [part.removeprefix("has ") for part in parts[1:]]
        said.append(f"{framing.subject} {', and '.join(parts)}.")
    if level:
        names = [f"in {noun_of(row['column'])}{support(row)}" for row in level]
        others.append(f"there is no clear difference {listed(names, 'or', len(names))}.")
    others += [
        f"{noun_of(row['column'])} cannot be compared: {_why_unknown(row)}."
        for row in rows
        if row["verdict"] == Verdict.UNKNOWN
    ]
    between = framing.between + "," * (not level)
    for words in others:
        said.append(words[0].upper() + words[1:] if said else f"{between} {words}")
    return " ".join(said)


def _basis(rows: Sequence[Row]) -> str:
    """What the intervals of one group's changes rest on."""
    known = [row for row in rows if row["n"] and row["verdict"] != Verdict.UNKNOWN]
    sampled = [row for row in known if not row["is_one_sample"]]
    if not sampled:
        return "One sample gives no interval. Add repeats or traces to get one." * bool(known)
    row = max(sampled, key=lambda each: each["n"])
    size = "up to " * any(each["n"] < row["n"] for each in known) + counted(
        row["n"], row["unit"][:-1]
    )
    if not any(_interval(each) or each["verdict"] == Verdict.UNCLEAR for each in sampled):
        return f"This rests on {size}, which give no interval."
    limits = {SEEDS: ", and hold for one start in the trace only"}
    limits["repeats"] = " of one recording, and hold for that one only"
    return f"Intervals are paired, over {size}{limits.get(row['unit'], '')}."


def notes(rows: Sequence[Row], runs: pd.DataFrame) -> list[str]:
    """What one group's changes rest on, and what their metrics cover."""
    said, columns = [_basis(rows)], {row["column"] for row in rows}
    if has_several_flows(runs) and columns & OF_BULK.keys():
        said.append("Throughput and delay are those of the flow under test.")
    if runs[WIRED_DELAY].notna().any() and MEAN_DELAY in columns:
        said.append("The queuing delay is that of the wired queue and the cell's together.")
    return list(filter(None, said))


def _shown_means(row: Row) -> list[str]:
    """The two means, with the digits that it takes for them to give the change."""
    for digits in range(3, MOST_DIGITS + 1):
        if not math.isfinite(row["change_pct"]) or not row["before"]:
            break
        before, after = (as_shown(row[side], digits) for side in ("before", "after"))
        if signed(100 * (after - before) / abs(before)) == signed(row["change_pct"]):
            break
    return [with_digits(row[side], digits) for side in ("before", "after")]


def number_cells(row: Row) -> list[str]:
    """The two means, the change and its interval."""
    before, after = _shown_means(row)
    means = ["≥ " * row["is_before_bound"] + before, "≥ " * row["is_after_bound"] + after]
    return [*means, signed(row["change_pct"]), _interval(row) or "–"]
