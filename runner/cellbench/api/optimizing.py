"""What `tune` and `search` share: their arguments, their folder and workers, and their outcome."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import pandas as pd

from cellbench.api.running import own_folders, run_experiment
from cellbench.experiment.command_keys import SEARCH_KEYS, TUNE_KEYS, VARIABLE
from cellbench.experiment.read import TUNE, Experiment, read_experiment
from cellbench.guest.interface import Guest
from cellbench.optimize.runner import Runner
from cellbench.report.presented import Results
from cellbench.report.summary import Summary, render_summary
from cellbench.results.store import Store
from cellbench.scheduling.perform import workers


@dataclass(frozen=True)
class Where:
    """Where the results go, and where the runs are done."""

    out: Path | None
    jobs: int | None
    scheduler: str | None

    @contextmanager
    def runner(self, experiment: Experiment, guest: Guest, store: Store) -> Iterator[Runner]:
        store.own_folders = own_folders(experiment)
        with workers(guest, store, self.jobs, self.scheduler) as do_runs:
            yield Runner(guest, store, do_runs, self.jobs)

    def run(self, experiment: Experiment, folder: Path) -> Results:
        """Makes an ordinary result folder, without saved figures."""
        return run_experiment(experiment, folder, self.jobs, self.scheduler, figures=False)


@dataclass(frozen=True)
class Outcome:
    """Print it to read its answer. A notebook shows its report."""

    folder: Path
    summary: Summary = field(repr=False)
    trials: pd.DataFrame = field(repr=False)  # as in trials.csv
    results: Results = field(repr=False)  # of tuned.toml or worst.toml

    def __str__(self) -> str:
        return str(self.summary)

    def _repr_html_(self) -> str:
        return render_summary(self.summary, self.folder, is_cell=True)


def read_for(
    command: str,
    file: str | PathLike[str] | None,
    keys: Mapping[str, object],
    place_of: Callable[[str], str] = str,
) -> Experiment:
    """Reads the experiment of a call or a command. Keys of the command's table go into that."""
    names = [*TUNE_KEYS] if command == TUNE else [*SEARCH_KEYS, *VARIABLE]
    table, own = keys.get(command, {}), {name: keys[name] for name in keys if name in names}
    others = {name: keys[name] for name in keys if name not in names}
    overrides = others | {command: table | own if isinstance(table, dict) else table}
    return read_experiment(
        Path(file) if file else None,
        overrides,
        place_of=lambda name: place_of(name.removeprefix(f"{command}.")),
        command=command,
    )
