"""Two result folders, paired run by run, and what changed for each algorithm."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from cellbench.analysis.changes import Change, RunValues, at_bounds, changes, compared_columns
from cellbench.analysis.columns import COMPARISON, under_test
from cellbench.analysis.differences import differences
from cellbench.analysis.measured import Measured
from cellbench.analysis.metrics_of_answer import Key
from cellbench.analysis.recommendation import recommend
from cellbench.analysis.same_traces import stored_traces, with_shared_names
from cellbench.experiment.objective import Objective
from cellbench.support.errors import BadInput

ENTRY = [*COMPARISON, "tested"]  # one algorithm in one comparison
_SLOT = [*ENTRY, "trace", "seed"]

Place = tuple[str, ...]  # the values of ENTRY, and then a trace, or "" for all of them


def _slots(before: Measured, after: Measured) -> pd.DataFrame:
    """A row for each run of either folder, with its row, id and status in each that has it."""
    first, second = (
        under_test(side.runs)[[*_SLOT, "run", "status"]].reset_index(names="row")
        for side in (before, after)
    )
    slots = first.merge(second, how="outer", on=_SLOT, suffixes=("_before", "_after"))
    return slots.sort_values(["row_before", "row_after"], ignore_index=True)


def _what_each_lacks(slots: pd.DataFrame) -> Iterator[str]:
    for column in ("case", "setting", "group", "tested", "trace", "seed"):
        first, second = (
            list(map(str, slots[column][slots[f"row_{side}"].notna()].unique()))
            for side in ("before", "after")
        )
        if set(first).isdisjoint(second):
            name = "algorithm" if column == "tested" else column
            one, other = (names[0] or "(none)" for names in (first, second))
            yield f" One has the {name} {one}, and the other {other}."


class BeforeAfter:
    """The runs that two folders share: those of one algorithm, setting, trace and seed."""

    def __init__(self, before: Measured, after: Measured) -> None:
        stored_traces([before, after])
        self.before, self.after = with_shared_names([before, after])
        self.slots = slots = _slots(self.before, self.after)
        was_done = slots["status_before"] == "ok"
        if not was_done.any():
            raise BadInput(f"No run in {before.folder} was completed. Run its experiment again.")
        if not (was_done & slots["row_after"].notna()).any():
            raise BadInput(
                f"{before.folder} and {after.folder} have no algorithm on the same trace, setting "
                f"and seed.{next(_what_each_lacks(slots), '')} Run one experiment into both."
            )
        is_paired = was_done & (slots["status_after"] == "ok")
        self.pairs = slots[is_paired].astype({"row_before": int, "row_after": int})
        self.pairs = self.pairs.reset_index(drop=True)
        self.values = RunValues(self.before), RunValues(self.after)
        self.recommendations = recommend(self.before), recommend(self.after)
        self.entries: list[Place] = list(dict.fromkeys(self.pairs[ENTRY].itertuples(False, None)))
        self.objectives = {key: self._objective(key) for key in (e[:-1] for e in self.entries)}
        self._changes: dict[tuple[str, bool, bool], dict[Place, Change]] = {}

    def _objective(self, key: Key) -> Objective:
        first, second = (each[key] for each in self.recommendations)
        is_set = any(
            side.index.get("objectives", {}).get(key[0]) for side in (self.before, self.after)
        )
        # The default for one kind of traffic is written in two ways, by the number of traces.
        is_alike = (first.traffic, first.has_call) == (second.traffic, second.has_call)
        if is_set and self.lacks_objective(key):
            raise BadInput("Only one of the folders has an objective. Give one with --objective.")
        if first.objective != second.objective and (is_set or not is_alike):
            raise BadInput(
                f'{self.before.folder} has the objective "{first.objective}", and '
                f'{self.after.folder} has "{second.objective}". Choose one with --objective.'
            )
        return first.objective

    def columns(self, key: Key) -> dict[str, bool | None]:
        """The columns that are compared here, and whether lower is better in each, if known."""
        choices = [each[key] for each in self.recommendations]
        sides = [each for each in choices if each.lacks_objective] or choices[:1]
        return dict(pair for each in sides for pair in compared_columns(each).items())

    def lacks_objective(self, key: Key) -> bool:
        """Whether a workload has no objective to say which change is for the better."""
        return any(each[key].lacks_objective for each in self.recommendations)

    def sides(self, column: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The column's values before and after, with a row for each of `pairs`."""
        first, second = (
            values.of(column).loc[self.pairs[rows]].reset_index(drop=True)
            for values, rows in zip(self.values, ("row_before", "row_after"), strict=True)
        )
        return first, second

    def changes(
        self, column: str, *, by_trace: bool = False, counts_bounds: bool = False
    ) -> dict[Place, Change]:
        """Each algorithm's change. With `counts_bounds`, no lower bound is left out."""
        if (asked := (column, by_trace, counts_bounds)) not in self._changes:
            places = self.pairs[ENTRY].assign(trace=self.pairs["trace"] if by_trace else "")
            ids, unique = pd.MultiIndex.from_frame(places).factorize()
            before, after = (
                map(at_bounds, self.sides(column)) if counts_bounds else self.sides(column)
            )
            found = changes(before, after, pd.Series(ids))
            self._changes[asked] = {place: found[number] for number, place in enumerate(unique)}
        return self._changes[asked]

    def trace_changes(
        self, entry: Place, column: str, counts_bounds: bool = False
    ) -> dict[str, Change]:
        """One algorithm's change on each trace, if it has several."""
        if len(traces := self._traces[entry]) < 2:
            return {}
        found = self.changes(column, by_trace=True, counts_bounds=counts_bounds)
        return {trace: found[*entry, trace] for trace in traces}

    @cached_property
    def _traces(self) -> dict[Place, list[str]]:
        return {
            tuple(map(str, entry)): list(traces.unique())
            for entry, traces in self.pairs.groupby(ENTRY)["trace"]
        }

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each group, setting, algorithm and column, with the change."""
        about = [*COMPARISON, "algorithm", "column", "lower_is_better"]
        rows = [
            [*entry, column, lowest, *self.changes(column)[*entry, ""].as_row().values()]
            for entry in self.entries
            for column, lowest in self.columns(entry[:-1]).items()
        ]
        return pd.DataFrame(rows, columns=[*about, *Change(None, 0).as_row()])

    @cached_property
    def unpaired(self) -> pd.DataFrame:
        """The runs that are not compared, with the `reason` for each."""
        before, after = (
            self.slots[f"status_{side}"].fillna("absent") for side in ("before", "after")
        )
        reasons = pd.Series("", self.slots.index).case_when(
            [
                ((before == "ok") & (after == "absent"), "only_before"),
                (before.isin(["ok", "absent"]) & (after != "ok"), "failed_after"),
                (before == "absent", "only_after"),
                (before != "ok", "failed_before"),
            ]
        )
        table = self.slots[_SLOT].assign(reason=reasons)[reasons != ""]
        return table.rename(columns={"tested": "algorithm"})

    @cached_property
    def differences(self) -> list[str]:
        """Sentences on what was set up otherwise in the runs that both have."""
        return differences(self.before, self.after, self.pairs)
