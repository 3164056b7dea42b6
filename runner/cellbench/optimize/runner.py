"""Runs many small experiments into one store, and measures them in one table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from cellbench.analysis.columns import swept_columns
from cellbench.analysis.measured import Measured
from cellbench.engines.execute import ENGINES
from cellbench.experiment.changing import settings_of
from cellbench.experiment.inputs import refuse_changed
from cellbench.experiment.plan import Plan
from cellbench.experiment.read import Experiment
from cellbench.guest.interface import Guest
from cellbench.results.store import Store
from cellbench.scheduling.index import entry_of
from cellbench.scheduling.local import run_here
from cellbench.scheduling.perform import DoRuns, costs_of, distinct_runs, missing_runs
from cellbench.scheduling.planning import checked_plan
from cellbench.support.errors import BadInput


def pooled(results: Measured) -> Measured:
    """The results with one comparison for each case, in which each recording counts once.

    Groups are joined, and a trace in another setting is like another window of its recording.
    """
    runs = results.runs.drop(columns=swept_columns(results.runs))
    traces = (runs["trace"] + " " + runs["setting"]).str.strip()
    return results.with_runs(runs.assign(trace=traces, setting="", group=""))


@dataclass(frozen=True)
class Batch:
    results: Measured  # pooled; each experiment is the case named by its position
    refusals: dict[int, str]  # by position, of those that could not be planned


class Runner:
    def __init__(self, guest: Guest, store: Store, do_runs: DoRuns, jobs: int | None) -> None:
        self._guest, self._store, self._do_runs, self._jobs = guest, store, do_runs, jobs
        self._tried: set[str] = set()  # a run that failed is tried once for each command

    def on_this_machine(self) -> "Runner":
        do_runs = partial(run_here, self._guest, self._store, self._jobs)
        return Runner(self._guest, self._store, do_runs, self._jobs)

    def _plan(self, experiment: Experiment, case: str) -> Plan:
        plan = checked_plan(experiment, self._guest)
        for planned in plan.runs:
            planned.labels["case"] = case
        return plan

    def refusal(self, experiment: Experiment, engine: str) -> str | None:
        """Why another engine than the experiment's cannot run it, if it cannot."""
        first = checked_plan(experiment, self._guest).runs[0].run
        return ENGINES[engine].refusal(replace(first, engine=engine))

    def measure(self, experiments: Sequence[Experiment]) -> Batch:
        """Does the runs of these experiments that are not stored."""
        plan, refusals = Plan(), {}
        for position, experiment in enumerate(experiments):
            try:
                plan.runs += self._plan(experiment, str(position)).runs
            except BadInput as error:
                refusals[position] = str(error)
            # Or the trials before and after an edit would be compared as those of one algorithm.
            folders = {
                experiment.folder,
                *(each.folder for each in settings_of(experiment).values()),
            }
            refuse_changed(start for folder in folders for start in folder.starts.values())
        runs = distinct_runs(plan, self._guest)
        new = {identity: runs[identity] for identity in runs if identity not in self._tried}
        self._tried |= new.keys()
        if missing := missing_runs(new, self._store):
            self._do_runs({each: missing[each] for each in costs_of(missing)}, lambda _: None)
        entries = [entry_of(each, self._guest) for each in plan.runs if not each.is_solo]
        return Batch(pooled(Measured.of_index(self._store.folder, {"runs": entries})), refusals)
