"""A result folder, opened. This needs no guest."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from cellbench.analysis.cross_check import compare_engines
from cellbench.analysis.normalised import normalise, summarise
from cellbench.engines.execute import SERIES
from cellbench.errors import BadInput
from cellbench.results.store import INDEX, Store
from cellbench.results.tables import runs_table


class Results:
    """The tables of one experiment, made from its stored runs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._store = Store(folder)
        index = self._store.read_index()
        try:
            main = [entry for entry in index["runs"] if not entry["cross_check"]]
            reruns = [entry for entry in index["runs"] if entry["cross_check"]]
            self.runs = runs_table(self._store, main)
            self.cross_check_runs = runs_table(self._store, reruns)
        except (LookupError, TypeError, ValueError):
            raise BadInput(
                f"{folder / INDEX} or a run's record is damaged. Run the experiment again."
            ) from None

    @cached_property
    def traces(self) -> pd.DataFrame:
        """A row for each trace, setting and algorithm, normalised."""
        return normalise(self.runs)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each group, setting and algorithm."""
        return summarise(self.traces)

    @cached_property
    def cross_check(self) -> pd.DataFrame:
        """The two engines side by side; empty unless the experiment set cross_check."""
        return compare_engines(self.cross_check_runs)

    @property
    def failures(self) -> pd.DataFrame:
        """The runs that failed or are not done."""
        runs = pd.concat([self.runs, self.cross_check_runs], ignore_index=True)
        return runs[(runs["status"] != "ok") & (runs["flow"] == 0)]

    def run_folder(self, run: str) -> Path:
        """Holds the run's log, time series, and any capture or link log."""
        return self._store.run_folder(run)

    def series(self, run: str) -> pd.DataFrame:
        """One run over time; `run` is its id in the table of runs."""
        path = self.run_folder(run) / SERIES
        if not path.is_file():
            raise BadInput(f"The run {run} has no time series in {self.folder}. Set `interval`.")
        return pd.read_parquet(path)
