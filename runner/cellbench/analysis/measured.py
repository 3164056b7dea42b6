"""Reads a result folder into tables. This needs no guest, and so works on any system."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from cellbench.analysis.calls import with_calls_on_flow_0
from cellbench.analysis.columns import (
    COMPARISON,
    OF_CALLS,
    algorithms_of,
    column_of,
    done_under_test,
    first_rows,
    holds,
    swept_columns,
    under_test,
    with_flow_columns,
)
from cellbench.analysis.cross_check import compare_engines
from cellbench.analysis.fairness import RUN, fairness, shares
from cellbench.analysis.lower_bounds import with_lower_bound_cautions, without_lower_bounds
from cellbench.analysis.normalised import ABSOLUTE, NORMALISED, normalise, normalise_runs, summarise
from cellbench.analysis.objectives import refuse_unknown_columns
from cellbench.analysis.older import corrected
from cellbench.analysis.over_time import without_warm_up
from cellbench.analysis.paired import Flow, means, ratios
from cellbench.analysis.series_file import read_coarsely
from cellbench.analysis.tails import ARRIVALS, has_no_arrivals
from cellbench.analysis.verdicts import verdicts
from cellbench.analysis.workloads import whole_or_empty, written_columns
from cellbench.experiment.objective import parse_objective
from cellbench.model.run_files import SERIES, TRANSFERS
from cellbench.model.user_columns import is_user_column, never_written, user_columns
from cellbench.results.index_format import varied_entries
from cellbench.results.store import INDEX, Json, Store
from cellbench.results.tables import runs_table
from cellbench.support.errors import BadInput, at, suggest


def completed(runs: pd.DataFrame) -> pd.DataFrame:
    """Returns flow 0's rows of the completed runs, and raises BadInput if there are none."""
    done = done_under_test(runs)
    if done.empty:
        raise BadInput("None of these runs was completed. See `failures`.")
    return done


def first_repeat(runs: pd.DataFrame) -> pd.DataFrame:
    """Flow 0's rows in the first of the repeats that most algorithms completed."""
    done = completed(runs)
    seed = done.groupby("seed", sort=False).size().idxmax()
    return done[done["seed"] == seed].drop_duplicates("algorithm")


class Measured:
    """The tables of one experiment, made from its stored runs.

    `runs` has a row for each flow of each run. Flow 0 is the one under test.
    """

    def __init__(self, folder: Path) -> None:
        self._read_runs(folder, Store(folder).read_index())

    @classmethod
    def of_index(cls, folder: Path, index: Json) -> Self:
        """The tables of some of a folder's runs, which an index in memory lists."""
        results = object.__new__(cls)
        results._read_runs(folder, index)
        return results

    def _read_runs(self, folder: Path, index: Json) -> None:
        self.folder, self.index, store = folder, index, Store(folder)
        self.folders = [folder]  # several, once joined
        try:
            main = [entry for entry in self.index["runs"] if not entry["cross_check"]]
            reruns = [entry for entry in self.index["runs"] if entry["cross_check"]]
            runs = with_flow_columns(runs_table(store, main))
            self.runs = with_lower_bound_cautions(corrected(runs, self._read))
            self.cross_check_runs = runs_table(store, reruns)
            self._varied_runs = runs_table(store, varied_entries(self.index))
        except (LookupError, TypeError, ValueError):
            raise BadInput(
                f"{folder / INDEX} or a run's record is damaged. Run the experiment again."
            ) from None
        # Those of the whole experiment, so that an algorithm keeps its style in any subset.
        self.algorithms = algorithms_of(self.runs)

    def with_runs(self, runs: pd.DataFrame) -> Self:
        """The same results with other rows of `runs`; every table is made anew from them."""
        other = object.__new__(type(self))
        vars(other).update({k: v for k, v in vars(self).items() if not hasattr(type(self), k)})
        # Expectations name runs by their row in the whole table, so they no longer apply.
        other.index = self.index | {"expectations": []}
        other.runs = runs.reset_index(drop=True)
        return other

    def with_objective(self, objective: str) -> Self:
        """The same results with another objective, like "max throughput_norm", in every case."""
        with at("objective"):
            parsed = parse_objective(objective)
            written = written_columns(self.runs)
            refuse_unknown_columns(parsed, set(self.runs["flow_name"]), bool(written))
            for column in user_columns(parsed.columns):
                if column not in written:
                    raise BadInput(never_written(column, written))
        other = self.with_runs(self.runs)
        other.index = self.index | {"objectives": dict.fromkeys(self.runs["case"], str(parsed))}
        return other

    def where(self, **wanted: object) -> Self:
        """The runs with these values, such as `where(loss="2%", algorithm=["bbr", "bbr2"])`.

        A name is a column of `runs`, a swept key or a variant's swept parameter. Normalised
        metrics are then relative to the best of the algorithms that are left.
        """
        runs = self.runs
        for name, value in wanted.items():
            column = runs[column_of(runs, name)]
            firsts = column.loc[first_rows(runs)]
            values = list(value) if isinstance(value, list | tuple | set) else [value]
            is_wanted = np.zeros(len(runs), bool)
            for each in values or [None]:
                if not (has_it := holds(firsts, each)).any():
                    hint = suggest(str(each), set(map(str, firsts.dropna())))
                    raise BadInput(f"No run has {name} = {each!r}. {hint}")
                is_wanted |= has_it.to_numpy()
            runs = runs[is_wanted]
        return self.with_runs(runs)

    @cached_property
    def traces(self) -> pd.DataFrame:
        """A row for each trace, setting and algorithm, normalised."""
        return normalise(self.runs)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each group, setting and algorithm."""
        return summarise(self.traces)

    @cached_property
    def fairness(self) -> pd.DataFrame:
        """A row for each run with several flows: Jain's index, utilisation, shares and harm."""
        return fairness(self.runs)

    @cached_property
    def shares(self) -> pd.DataFrame:
        """A row for each `flow_name` of each run with several flows."""
        return shares(self.runs)

    @cached_property
    def cross_check(self) -> pd.DataFrame:
        """The two engines side by side; empty unless the experiment set cross_check."""
        return compare_engines(self.cross_check_runs)

    @cached_property
    def expectations(self) -> pd.DataFrame:
        """A row for each setting of each [expect.NAME]: what was measured, and whether it held."""
        return verdicts(
            self.index.get("expectations", []),
            self.runs,
            self._series_column,
        )

    @property
    def failures(self) -> pd.DataFrame:
        """The runs that failed or are not done."""
        reruns = [self.cross_check_runs] if len(self.cross_check_runs) else []
        runs = pd.concat([self.runs, *reruns], ignore_index=True)
        return under_test(runs[runs["status"] != "ok"])

    @property
    def variations(self) -> list[dict[str, str]]:
        """What `robustness` planned for each group and setting, with a `reason` if it is not run.

        Joined results have none, since no part was varied with the others' algorithms and traces.
        """
        has_some = "robustness" in self.index and len(self.folders) == 1
        return list(self.index["robustness"]["variations"]) if has_some else []

    @cached_property
    def varied_runs(self) -> pd.DataFrame:
        """The runs for `robustness`, like `runs`, with their `variation` and `unchanged_run`.

        Only a completed run of `runs` has its variations here.
        """
        varied = self._varied_runs.copy()
        if varied.empty or not self.variations:
            return varied[:0].assign(variation="", variation_keys="", unchanged_run="")
        slot = [*COMPARISON, "trace", "tested", "unchanged_run"]
        done = done_under_test(self.runs).rename(columns={"run": "unchanged_run"})
        varied = with_flow_columns(varied).merge(done[slot].drop_duplicates())
        return with_lower_bound_cautions(varied)

    @property
    def varied_failures(self) -> pd.DataFrame:
        """The runs for `robustness` that failed or are not done."""
        return under_test(self.varied_runs[self.varied_runs["status"] != "ok"])

    @cached_property
    def _normalised_runs(self) -> pd.DataFrame:
        return normalise_runs(self.runs)

    @cached_property
    def for_verdicts(self) -> Self:
        """The same results without the delays and completion times that are only lower bounds."""
        return self.with_runs(without_lower_bounds(self.runs))

    def __repr__(self) -> str:
        runs = under_test(self.runs)
        where = ", ".join(map(str, self.folders))
        return f"<Results in {where}: {len(runs)} runs, {len(self.failures)} failed>"

    def table_with(self, column: str, flow: Flow = 0) -> pd.DataFrame:
        """The table of single runs in which a metric such as "jain" is found."""
        if flow == 0 and column in NORMALISED + ABSOLUTE:
            return self._normalised_runs
        if flow == 0 and column in OF_CALLS:
            return with_calls_on_flow_0(self.runs)
        if column in self.runs:
            return whole_or_empty(self.runs, column) if is_user_column(column) else self.runs
        if column not in self.fairness:
            known = [*NORMALISED, *self.runs.select_dtypes("number"), *self.fairness]
            raise BadInput(f'There is no column "{column}". {suggest(column, map(str, known))}')
        return self.fairness

    def means(self, column: str, *, flow: Flow = 0) -> pd.DataFrame:
        """Any metric's mean and 95% interval, for each group, setting and algorithm."""
        return means(self.table_with(column, flow), column, flow=flow)

    def ratios(self, column: str, baseline: str, *, flow: Flow = 0) -> pd.DataFrame:
        """Any metric relative to the baseline algorithm's, with a paired 95% interval."""
        return ratios(self.table_with(column, flow), column, baseline, flow=flow)

    def run_folder(self, run: str) -> Path:
        """Returns the folder that holds the run's log, time series, and any capture or link log."""
        folders = [Store(folder).run_folder(run) for folder in self.folders]
        return next((each for each in folders if (each / SERIES).exists()), None) or next(
            filter(Path.is_dir, folders), folders[0]
        )

    def _read(
        self, run: str, name: str, read: Callable[[Path], pd.DataFrame] = pd.read_parquet
    ) -> pd.DataFrame:
        path = self.run_folder(run) / name
        try:
            return read(path)
        except (OSError, ValueError):
            raise BadInput(
                f"{path} is damaged. Delete its folder, and run the experiment again."
            ) from None

    def has_series(self, run: str) -> bool:
        return (self.run_folder(run) / SERIES).is_file()

    def series(self, run: str, points: int | None = None) -> pd.DataFrame:
        """One run over time, a row for each flow and interval; `run` is its id in `runs`.

        With `points`, intervals are joined to at most so many, and a long run takes little memory.
        """
        if not self.has_series(run):
            raise BadInput(f"The run {run} has no time series in {self.folder}. Set `interval`.")
        if points:
            return self._read(run, SERIES, partial(read_coarsely, most_points=points))
        return self._read(run, SERIES)

    def _series_column(self, run: str, column: str) -> pd.DataFrame | None:
        read = partial(pd.read_parquet, columns=list({"flow", "time_s", column}))
        return self._read(run, SERIES, read) if self.has_series(run) else None

    def _labelled(self, parts: dict[str, pd.DataFrame], flows: pd.DataFrame) -> pd.DataFrame:
        about = dict.fromkeys(
            [*RUN, *swept_columns(flows), "flow", "flow_name", "kind", "algorithm", "warm_up_s"]
        )
        rows = pd.concat(parts, names=["run"]).reset_index(level=0)
        return flows[list(about)].merge(rows, on=["run", "flow"])

    def samples(self) -> pd.DataFrame:
        """Flow 0's time series of all completed runs as one table, without their warm-ups."""
        flows = completed(self.runs)
        parts = {
            run: without_warm_up(under_test(self.series(run)), warm_up_s)
            for run, warm_up_s in zip(flows["run"], flows["warm_up_s"], strict=True)
        }
        return self._labelled(parts, flows)

    def transfers_of(self, run: str) -> pd.DataFrame:
        """One run's transfers and video segments as they are stored, with those of the warm-up."""
        return self._read(run, TRANSFERS)

    def transfers(self) -> pd.DataFrame:
        """A row for each transfer or video segment that began after the warm-up.

        The completion time of an unfinished one is infinite.
        """
        flows = self.runs[
            (self.runs["status"] == "ok")
            & ~has_no_arrivals(self.runs)
            & self.runs["kind"].isin(["transfer", ARRIVALS, "video"])
        ]
        if flows.empty:
            return pd.DataFrame(columns=[*COMPARISON, "kind", "algorithm", "end_s", "completion_s"])
        table = self._labelled(
            {run: self.transfers_of(run) for run in flows["run"].unique()}, flows
        )
        table = table[table["start_s"] >= table["warm_up_s"]]
        return table.assign(completion_s=(table["end_s"] - table["start_s"]).fillna(np.inf))
