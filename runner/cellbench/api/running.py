"""What a program calls. The command line is a thin caller of the same."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from cellbench.analysis.selections import plan_expectations
from cellbench.experiment.plan import plan_experiment
from cellbench.experiment.read import Experiment, read_experiment
from cellbench.experiment.write import resolved_toml
from cellbench.report.console import describe_plan
from cellbench.report.presented import Results
from cellbench.results.store import store_for
from cellbench.scheduling.index import index_of
from cellbench.scheduling.perform import check_means, perform, set_up
from cellbench.support.atomic_writes import write_atomically


def run(
    file: str | PathLike[str] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    cases: Sequence[str] = (),
    quick: bool = False,
    **keys: object,
) -> Results:
    """Runs an experiment: a file, the experiment's keys as arguments, or a file changed by them.

    A table of the file is a dict: `variant={"mine": {"base": "bbr2", "beta": "20%"}}`.
    Results go to `out`, by default a folder under results/. Runs that are there already are kept.
    `scheduler` is the address of a Dask cluster to do the runs.
    Failed runs raise nothing: see `Results.failures`.
    """
    experiment = read_experiment(Path(file) if file else None, keys, cases, is_quick=quick)
    return run_experiment(experiment, Path(out) if out else None, jobs, scheduler)


def run_experiment(
    experiment: Experiment, out: Path | None, jobs: int | None, scheduler: str | None = None
) -> Results:
    store = store_for(experiment.name, out)
    plan = plan_experiment(experiment)
    expectations, experiment = plan_expectations(experiment, plan)
    check_means(plan, jobs, scheduler)
    describe_plan(plan)
    set_up(plan)
    index = index_of(plan) | {"expectations": expectations}
    with store.lock():
        store.write_index(index)
        write_atomically(store.folder / "experiment.toml", resolved_toml(experiment))
        perform(plan, store, jobs, scheduler)
        from cellbench.report.write import write_report  # seconds to load; bad input need not wait

        results = Results(store.folder)
        write_report(results)
    return results
