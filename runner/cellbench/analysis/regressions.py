"""The gate of `cellbench compare --fail-on`. docs/comparing.md states its rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property

import numpy as np
import pandas as pd

from cellbench.analysis.before_after import ENTRY, BeforeAfter, Place
from cellbench.analysis.changes import MEAN_DELAY, Change, Verdict
from cellbench.analysis.combine import with_suffix
from cellbench.analysis.conditions import Check
from cellbench.analysis.lower_bounds import OF_COMPLETION
from cellbench.analysis.metrics_of_answer import AnswerMetrics
from cellbench.analysis.normalised import absolute
from cellbench.experiment.objective import Condition
from cellbench.support.errors import BadInput

LARGE_PCT = 25  # one trace that is worse by more fails the gate, however small its part of the mean
_ROUNDING_PCT = 1e-9


class Kind(StrEnum):
    WORSE = auto()
    NO_VALUE = auto()  # runs had a value, and have none
    LOWER_BOUND = auto()  # runs have only a lower bound
    NOT_MEASURED = auto()  # no pair of runs has a value
    NOT_CLEAR = auto()  # worse by more than the limit, but that may be noise
    WITHIN_CONDITION = auto()  # clearly worse by more than the limit, as the objective allows
    ONE_TRACE = auto()  # clearly worse by more than the limit on a trace, but not as a whole


@dataclass(frozen=True)
class Finding:
    """Something that fails the gate, or that the gate lets pass but not in silence."""

    kind: Kind
    fails: bool
    entry: Place
    column: str
    change: Change | None = None
    trace: str = ""
    condition: Condition | None = None
    counts_bounds: bool = False
    runs: int = 0


def worse_pct(change: Change, lowest: bool) -> float:
    return change.pct if lowest else -change.pct


def is_clearly_worse(change: Change, lowest: bool, limit_pct: float) -> bool:
    """Whether the mean is worse by more than the limit, and that cannot be put down to noise."""
    if not (change.evidence and worse_pct(change, lowest) > limit_pct + _ROUNDING_PCT):
        return False
    before, after = change.evidence.values["before"], change.evidence.values["after"]
    # The interval of two or three units is too wide to show even a halving.
    is_in_every_unit = (after - before) * (1 if lowest else -1) > np.abs(before) * limit_pct / 100
    return not change.may_be_noise or bool(is_in_every_unit.all())


class Gate:
    def __init__(self, compared: BeforeAfter, limit_pct: float) -> None:
        if any(map(compared.lacks_objective, compared.objectives)):
            raise BadInput(
                "--fail-on: a workload that writes its own numbers, or leaves the link idle, has "
                "no default objective. Give one, like --objective 'min user_load_s'."
            )
        self._compared, self.limit_pct = compared, limit_pct
        self._gaps_of: dict[str, pd.DataFrame] = {}
        self.findings = [each for entry in compared.entries for each in self._findings(entry)]
        unpaired = compared.unpaired
        self.lost = unpaired[unpaired["reason"].isin(["only_before", "failed_after"])]
        self.has_passed = self.lost.empty and not any(each.fails for each in self.findings)
        unmeasured = {
            each.entry: each.column
            for each in self.findings
            if each.kind is Kind.NOT_MEASURED and not each.condition
        }
        if self.has_passed and len(unmeasured) == len(compared.entries):
            raise BadInput(
                f"--fail-on: no run has a value of {unmeasured[compared.entries[0]]} in both "
                "folders, so nothing can be checked. Choose another --objective."
            )

    @cached_property
    def _of_both(self) -> tuple[AnswerMetrics, AnswerMetrics]:
        """Both folders' algorithms side by side: in their groups, and with each trace a group."""
        before, after = self._compared.before, self._compared.after
        runs = pd.concat([with_suffix(before.runs, "before"), with_suffix(after.runs, "after")])
        apart = runs.assign(group=runs["group"] + "\n" + runs["trace"])
        return AnswerMetrics(before.with_runs(runs)), AnswerMetrics(before.with_runs(apart))

    def _meets(self, condition: Condition | None, entry: Place, trace: str = "") -> bool:
        """Whether the algorithm still meets the condition, against the best of both folders."""
        if condition is None:
            return False
        case, setting, group, algorithm = entry
        key = case, setting, f"{group}\n{trace}" if trace else group
        found = self._of_both[bool(trace)].of(key, condition.column).get(condition.column)
        return found is not None and Check(condition, found).is_met_by(f"{algorithm} (after)")

    def _gaps(self, column: str) -> pd.DataFrame:
        """For each algorithm, how many of its runs are less well known than they were."""
        if column in self._gaps_of:
            return self._gaps_of[column]
        compared, pairs = self._compared, self._compared.pairs
        before, after = compared.sides(column)
        was_known, is_known = (
            side[["value", "bound"]].notna().any(axis=1) for side in (before, after)
        )
        is_bound = after["bound"].notna()
        is_unchecked = is_bound & before["bound"].isna()
        if column in OF_COMPLETION:
            # Open-loop transfers leave a bound now and then, which matters if the mean could fail.
            entries = [pairs[name] for name in ENTRY]
            was_s, now_s = (
                side["doubled"].groupby(entries).transform("mean") for side in (before, after)
            )
            could_fail = is_bound & (now_s > was_s * (1 + self.limit_pct / 100))
            is_unchecked = is_unchecked.where(was_s.isna() | now_s.isna(), could_fail)
            # Two runs that never finish have the same bound, however much slower one is.
            was_mbps = compared.values[0].total_mbps[pairs["row_before"]].to_numpy()
            now_mbps = compared.values[1].total_mbps[pairs["row_after"]].to_numpy()
            is_unchecked |= is_bound & (now_mbps < was_mbps * (1 - self.limit_pct / 100))
        elif column == MEAN_DELAY:  # its bound counts all the waiting within the run
            with_queued_ms = compared.after.runs["queue_delay_with_queued_ms"][pairs["row_after"]]
            is_unchecked &= with_queued_ms.isna().to_numpy()
        counts = pairs[ENTRY].assign(
            lost=was_known & ~is_known,
            unchecked=is_unchecked,
            bound=is_bound,
            known=was_known & is_known,
        )
        return self._gaps_of.setdefault(column, counts.groupby(ENTRY).sum())

    def _changes(
        self,
        entry: Place,
        column: str,
        lowest: bool,
        condition: Condition | None,
        counts_bounds: bool,
    ) -> list[Finding]:
        """Holds the mean against the limit, and then each trace."""
        whole = self._compared.changes(column, counts_bounds=counts_bounds)[*entry, ""]

        def finding(kind: Kind, change: Change, trace: str = "") -> Finding:
            fails = kind is Kind.WORSE
            return Finding(kind, fails, entry, column, change, trace, condition, counts_bounds)

        is_worse = is_clearly_worse(whole, lowest, self.limit_pct)
        if is_worse and not self._meets(condition, entry):
            return [finding(Kind.WORSE, whole)]
        is_over = worse_pct(whole, lowest) > self.limit_pct + _ROUNDING_PCT
        is_better = whole.verdict is (Verdict.LOWER if lowest else Verdict.HIGHER)
        found = []
        for trace, change in self._compared.trace_changes(entry, column, counts_bounds).items():
            is_trace_worse = is_clearly_worse(change, lowest, self.limit_pct)
            if is_trace_worse and not self._meets(condition, entry, trace):
                weighs = is_over and not self._meets(condition, entry)
                fails = weighs or (worse_pct(change, lowest) > LARGE_PCT and not is_better)
                found.append(finding(Kind.WORSE if fails else Kind.ONE_TRACE, change, trace))
        if failing := [each for each in found if each.fails]:
            return failing
        if is_over:
            found.insert(0, finding(Kind.WITHIN_CONDITION if is_worse else Kind.NOT_CLEAR, whole))
        return found

    def _of_column(
        self, entry: Place, column: str, lowest: bool, condition: Condition | None
    ) -> Iterator[Finding]:
        lost, unchecked, bound, known = map(
            int, self._gaps(column).loc[entry, :].to_numpy().ravel()
        )
        found = self._changes(entry, column, lowest, condition, counts_bounds=False)
        is_any_left_out = self._compared.changes(column)[*entry, ""].left_out
        if is_any_left_out and not any(each.fails for each in found):
            at_bounds = self._changes(entry, column, lowest, condition, counts_bounds=True)
            found = [each for each in at_bounds if each.fails] or found
        yield from found
        if lost:
            yield Finding(Kind.NO_VALUE, True, entry, column, runs=lost)
        elif not known:
            yield Finding(Kind.NOT_MEASURED, False, entry, column, condition=condition)
        if bound:
            yield Finding(Kind.LOWER_BOUND, bool(unchecked), entry, column, runs=unchecked or bound)

    def _findings(self, entry: Place) -> Iterator[Finding]:
        objective = self._compared.objectives[entry[:-1]]
        yield from self._of_column(entry, absolute(objective.column), objective.lowest, None)
        for condition in objective.conditions:
            yield from self._of_column(
                entry, absolute(condition.column), condition.lowest, condition
            )
