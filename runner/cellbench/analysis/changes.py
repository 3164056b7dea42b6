"""How one algorithm's metric changes from one set of runs to another, paired by trace and seed."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum, auto
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cellbench.analysis.calls import FRAME_DELAY, FRAME_DELAYS, has_stuck_frames
from cellbench.analysis.columns import first_rows, under_test
from cellbench.analysis.intervals import mean_interval, ratio_interval
from cellbench.analysis.lower_bounds import (
    DELAYS,
    OF_COMPLETION,
    is_cut_short,
    understates_delay,
)
from cellbench.analysis.measured import Measured
from cellbench.analysis.metrics_of_answer import WIRED_DELAY, measured_for_answer
from cellbench.analysis.normalised import absolute
from cellbench.analysis.objectives import COSTS_OF_CALL, Traffic
from cellbench.analysis.paired import Evidence, evidence
from cellbench.analysis.ranking import TIE_PCT
from cellbench.analysis.recommendation import Recommendation
from cellbench.analysis.tails import (
    DOUBLED_OF,
    is_beside_open_loop,
    is_material,
    is_open_loop_bound,
)

THROUGHPUT, MEAN_DELAY = "throughput_mbps", "queue_delay_mean_ms"
OF_BULK = {THROUGHPUT: False, MEAN_DELAY: True}  # whether lower is better
_OF_UNITS = ["trace", "seed", "recording", "offset_s", "repeat", "trace_varies"]


def compared_columns(choice: Recommendation) -> dict[str, bool | None]:
    """The columns to compare, and whether lower is better in each, if that is known.

    No column is normalised, since two sets of runs share no best. Those of a bulk flow include
    throughput and delay, since either alone misleads. Beside a call, they include what the other
    traffic gets.
    """
    if choice.lacks_objective:
        return dict.fromkeys([*sorted(choice.workload.columns), *OF_BULK])
    objective = choice.objective
    of_conditions = {absolute(each.column): each.lowest for each in objective.conditions}
    own = {absolute(objective.column): objective.lowest}
    usual = OF_BULK if choice.traffic is Traffic.BULK else {}
    if choice.has_call:
        usual = dict([(FRAME_DELAY, True), COSTS_OF_CALL[choice.traffic]])
    return {**own, **usual, **of_conditions, **own}


class RunValues:
    """Each run's value of any column, as an answer takes it. A run is its row of flow 0."""

    def __init__(self, results: Measured) -> None:
        runs = results.runs
        self.firsts = under_test(runs)
        self._run = first_rows(runs)
        # As a setting of its own, a run keeps its value whatever the other algorithms lack.
        self._apart = results.with_runs(runs.assign(setting=self._run))
        self._gathered: dict[str, pd.DataFrame] = {}

    def _values(self, column: str) -> "pd.Series[float]":
        if column not in self._apart.runs and column not in self._apart.fairness:
            return pd.Series(dtype=float)
        table, flow = measured_for_answer(self._apart, column)
        if "flow" in table:
            kinds = table["kind"][table[column].notna()]
            table = table[table["kind"].isin(kinds)] if flow is None else under_test(table)
        values = table[column].astype(float).replace([np.inf, -np.inf], np.nan)
        flows = values.groupby(table["setting"])
        return flows.mean().where(flows.count() == flows.size())

    def _bounds(self, column: str, values: "pd.Series[float]") -> "pd.Series[float]":
        runs, firsts = self._apart.runs, self.firsts
        if column in OF_COMPLETION:
            runs = runs[~is_beside_open_loop(runs)]
            is_bound = is_cut_short(runs) | is_open_loop_bound(runs, column)
            as_measured = runs[column].groupby(self._run).mean()
            return values.fillna(as_measured).where(is_bound.groupby(self._run).any())
        if column in FRAME_DELAYS:
            return values.where(has_stuck_frames(runs).groupby(self._run).any())
        if column not in DELAYS:
            return values * np.nan
        at_least = firsts[column]
        if column == MEAN_DELAY:
            with_queued_ms = firsts["queue_delay_with_queued_ms"].fillna(at_least)
            at_least = with_queued_ms + firsts[WIRED_DELAY].fillna(0)
        return at_least.where(understates_delay(firsts))

    def of(self, column: str) -> pd.DataFrame:
        """Each run's `value`, if an answer uses it, and its lower `bound`, if no more is known.

        A time of open-loop transfers also has its `doubled` twin.
        """
        if column not in self._gathered:
            values = self._values(column).reindex(self.firsts.index)
            own = self.firsts[_OF_UNITS].assign(value=values, bound=self._bounds(column, values))
            doubled = self._values(DOUBLED_OF[column]) if column in DOUBLED_OF else np.nan
            self._gathered[column] = own.assign(doubled=doubled)
        return self._gathered[column]

    @cached_property
    def total_mbps(self) -> "pd.Series[float]":
        """The throughput of all of each run's flows."""
        return self._apart.runs[THROUGHPUT].groupby(self._run).sum()


class Verdict(StrEnum):
    HIGHER = auto()
    LOWER = auto()
    TIE = auto()  # the means are within 1%
    UNCLEAR = auto()  # the interval includes no change
    UNKNOWN = auto()  # there are no values, or lower bounds could hide the opposite


@dataclass(frozen=True)
class Change:
    evidence: Evidence | None  # with the values "before" and "after"
    left_out: int  # pairs in which either run has no value
    is_before_bound: bool = False  # its mean is only a lower bound
    is_after_bound: bool = False
    gap_with_left_out: float = math.nan  # after − before, with left-out values at their bounds
    # The means before and after, if each unfinished open-loop transfer takes as long again
    doubled: tuple[float, float] | None = None

    def _mean(self, side: str) -> float:
        return float(self.evidence.values[side].mean()) if self.evidence else math.nan

    @cached_property
    def before(self) -> float:
        return self._mean("before")

    @cached_property
    def after(self) -> float:
        return self._mean("after")

    @property
    def pct(self) -> float:
        """The change in percent of the mean before. From 0, any change is infinite."""
        gap = self.after - self.before
        if self.before:
            return 100 * gap / abs(self.before)
        return math.copysign(math.inf, gap) if gap else 0

    @cached_property
    def _interval_pct(self) -> tuple[float, float]:
        if not self.evidence:
            return math.nan, math.nan
        _, low, high = ratio_interval(self.evidence.values["after"], self.evidence.values["before"])
        return 100 * (low - 1), 100 * (high - 1)

    @property
    def may_be_noise(self) -> bool:
        """Whether there is an interval, and it includes no change."""
        low, high = self._interval_pct
        if math.isnan(low) and self.evidence:  # a ratio needs values above 0
            values = self.evidence.values
            _, low, high = mean_interval(values["after"] - values["before"])
        return low <= 0 <= high

    @property
    def is_in_every_unit(self) -> bool:
        """Whether every recording or repeat changes in the direction of the mean."""
        if not self.evidence:
            return False
        gaps = self.evidence.values["after"] - self.evidence.values["before"]
        return bool((gaps > 0).all() or (gaps < 0).all())

    @property
    def verdict(self) -> Verdict:
        if not self.evidence:
            return Verdict.UNKNOWN
        if abs(self.pct) < TIE_PCT:
            return Verdict.UNKNOWN if self.is_before_bound or self.is_after_bound else Verdict.TIE
        is_higher = self.pct > 0
        could_catch_up = self.is_before_bound if is_higher else self.is_after_bound
        if self.doubled:
            could_catch_up = self.doubled[not is_higher] >= max(self.before, self.after)
        if could_catch_up or self.gap_with_left_out * self.pct < 0:
            return Verdict.UNKNOWN
        if self.may_be_noise:
            return Verdict.UNCLEAR
        return Verdict.HIGHER if is_higher else Verdict.LOWER

    def as_row(self) -> dict[str, Any]:
        """Its columns in a table. A lower bound has no interval, and an unknown change no size."""
        is_exact = not (self.is_before_bound or self.is_after_bound)
        is_known, found = self.verdict is not Verdict.UNKNOWN, self.evidence
        low_pct, high_pct = self._interval_pct if is_exact and is_known else (math.nan, math.nan)
        return {
            "before": self.before,
            "after": self.after,
            "change_pct": self.pct if is_known else math.nan,
            "low_pct": low_pct,
            "high_pct": high_pct,
            "verdict": str(self.verdict),
            "n": found.count if found else 0,
            "unit": found.unit if found else "",
            "is_one_sample": bool(found and found.is_one_sample),
            "is_in_every_unit": self.is_in_every_unit,
            "pairs": int(found.repeats) if found else 0,
            "left_out": self.left_out,
            "is_before_bound": self.is_before_bound,
            "is_after_bound": self.is_after_bound,
        }


def at_bounds(values: pd.DataFrame) -> pd.DataFrame:
    """Rows of `RunValues.of`, with each value that was left out at its lower bound."""
    return values.assign(value=values["value"].fillna(values["bound"]))


def _with_doubled(change: Change, doubled: Evidence | None) -> Change:
    """Judges open-loop transfers by their means, since one run's lower bound may weigh little."""
    if not doubled:
        return change
    before, after = (float(doubled.values[side].mean()) for side in ("before", "after"))
    return replace(
        change,
        is_before_bound=change.is_before_bound or is_material(change.before, before),
        is_after_bound=change.is_after_bound or is_material(change.after, after),
        doubled=(
            math.inf if change.is_before_bound else before,
            math.inf if change.is_after_bound else after,
        ),
    )


def changes(before: pd.DataFrame, after: pd.DataFrame, ids: "pd.Series[int]") -> dict[int, Change]:
    """The change in each set of pairs that share an id.

    The nth rows of the three arguments are one pair, and the tables' come from `RunValues.of`.
    """
    before, after = before.reset_index(drop=True), after.reset_index(drop=True)
    ids = ids.reset_index(drop=True)
    is_kept = before["value"].notna() & after["value"].notna()
    pairs = before[_OF_UNITS].assign(case=ids, setting="", group="")
    both = pd.concat(
        pairs.assign(algorithm=name, value=side["value"], doubled=side["doubled"])[is_kept]
        for name, side in (("before", before), ("after", after))
    ).reset_index(drop=True)
    has_twin = both["doubled"].notna().groupby(both["case"]).transform("any")
    both["doubled"] = both["doubled"].fillna(both["value"]).where(has_twin)
    found, doubled = (
        {each.about["case"]: each for each in evidence(both, column)}
        for column in ("value", "doubled")
    )

    def has_open_bound(side: pd.DataFrame) -> "pd.Series[bool]":
        return (is_kept & side["bound"].notna() & side["doubled"].isna()).groupby(ids).any()

    gaps = at_bounds(after)["value"] - at_bounds(before)["value"]
    facts = pd.DataFrame(
        {
            "left_out": (~is_kept).groupby(ids).sum(),
            "is_before_bound": has_open_bound(before),
            "is_after_bound": has_open_bound(after),
            "gap": gaps.groupby(ids).mean().where((gaps.notna() & ~is_kept).groupby(ids).any()),
        }
    )
    return {
        number: _with_doubled(Change(found.get(number), *own), doubled.get(number))
        for number, *own in facts.itertuples()
    }
