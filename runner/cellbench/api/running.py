"""Runs an experiment. The command line is a thin caller of the same."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from cellbench.api.preparing import prepare
from cellbench.experiment.file_names import file_names
from cellbench.experiment.inputs import INPUTS, Inputs
from cellbench.experiment.plan import Planned
from cellbench.experiment.read import Experiment, read_experiment
from cellbench.experiment.write import resolved_toml
from cellbench.guest.choose import default_guest
from cellbench.report.console import describe_plan
from cellbench.report.presented import Results
from cellbench.report.saved_figures import remove_figures
from cellbench.report.update import update_report
from cellbench.results.copies import entries_for
from cellbench.results.index_format import read_index_file
from cellbench.results.replacing import keep_fuller_tables, keep_replaced, write_plan
from cellbench.results.report_files import FIGURES, REPORT_FILES
from cellbench.results.store import INDEX, Json, Store, as_stored, store_for
from cellbench.scheduling.index import index_of
from cellbench.scheduling.perform import (
    check_scheduling,
    distinct_runs,
    drop_impossible_cross_check,
    missing_runs,
    perform,
    set_up,
)
from cellbench.support.machine_paths import without_machine_paths


def run(
    file: str | PathLike[str] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cases: Sequence[str] = (),
    quick: bool = False,
    figures: bool = True,
    report: bool = True,
    **keys: object,
) -> Results:
    """Runs an experiment: a file, the experiment's keys as arguments, or a file changed by them.

    A table of the file is a dict: `variant={"mine": {"base": "bbr2", "beta": "20%"}}`.
    Results go to `out`, by default a folder under results/. Runs that are there already are used.
    Finished results that this would replace are first kept in that folder's earlier/.
    `scheduler` is the address of a Dask cluster to do the runs.
    With `figures=False`, the report is written without them, which saves seconds.
    With `report=False`, none is written, and an outdated one is removed: `Results` has the tables.
    Failed runs raise nothing: see `Results.failures`.
    """
    experiment = read_experiment(Path(file) if file else None, keys, cases, is_quick=quick)
    folder = Path(out) if out else None
    return run_experiment(experiment, folder, jobs, scheduler, figures, report)


def own_folders(experiment: Experiment) -> list[Path]:
    starts = (folder.start(name).folder for name, folder in file_names(experiment))
    folders = {Path(), experiment.folder.path, experiment.file.parent, *starts}
    return [folder.absolute() for folder in folders]


def _remove_report(store: Store) -> None:
    for name in REPORT_FILES:
        (store.folder / name).unlink(missing_ok=True)
    remove_figures(store.folder / FIGURES)


def _begin(
    store: Store, index: Json, inputs: Inputs, to_do: dict[str, Planned], will_report: bool
) -> None:
    """Turns the folder over to this experiment. Nothing goes before it has been kept."""
    index = index | {INPUTS: entries_for(inputs, store)} if inputs.files else index
    before = read_index_file(store.folder / INDEX)
    if keep_replaced(store, index, to_do):
        _remove_report(store)  # if the runs are interrupted, it would pass for theirs
    elif not will_report and (to_do or before != as_stored(index)):
        keep_fuller_tables(store, before or index)
        _remove_report(store)
    # A program's old results go first, so that an interruption cannot leave them among new ones.
    for identity, planned in to_do.items():
        if planned.run.program:
            store.forget(identity)
    write_plan(store, index, inputs)
    inputs.files.clear()  # the runs need the memory


def run_experiment(
    experiment: Experiment,
    out: Path | None,
    jobs: int | None,
    scheduler: str | None,
    figures: bool,
    report: bool = True,
) -> Results:
    store, guest = store_for(experiment.name, out), default_guest()
    experiment, plan, inputs, of_index = prepare(experiment, guest)
    check_scheduling(plan, jobs, scheduler)
    drop_impossible_cross_check(plan)
    describe_plan(plan)
    set_up(plan, guest)
    index = index_of(plan, guest) | of_index
    index["experiment"] = resolved_toml(experiment, inputs, store.folder)
    store.own_folders = own_folders(experiment)
    index["notes"] = [without_machine_paths(note, store.own_folders) for note in plan.notes]
    with store.lock():
        _begin(store, index, inputs, missing_runs(distinct_runs(plan, guest), store), report)
        perform(plan, guest, store, jobs, scheduler)
        results = Results(store.folder)
        if report:
            keep_fuller_tables(store, results.index)
            update_report(results, figures, jobs)
    return results
