"""cellbench run and report."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cellbench.cli.key_flags import values_of, with_key_flags
from cellbench.cli.options import AsJson, Jobs, Out, Quiet, Scheduler, Verbose, flag, print_json
from cellbench.cli.sysctl_flag import Sysctls
from cellbench.experiment.keys import KEYS
from cellbench.support.errors import BadInput
from cellbench.support.messages import log
from cellbench.support.terminal import results_console

if TYPE_CHECKING:
    from cellbench.experiment.inputs import Inputs
    from cellbench.experiment.plan import Plan
    from cellbench.experiment.read import Experiment
    from cellbench.guest.interface import Guest
    from cellbench.report.presented import Results
    from cellbench.results.store import Store


Check = Annotated[
    bool, typer.Option("--check", help="Exit with status 1 unless every expectation holds.")
]
NoFigures = Annotated[
    bool, typer.Option("--no-figures", help="Write the report without figures, to save seconds.")
]


def _refuse_idle_check(check: bool, expectation_count: int) -> None:
    if check and not expectation_count:
        raise BadInput("--check: nothing is expected. Add an [expect.NAME] to the experiment.")


def _as_json(results: "Results", earlier: list[Path]) -> dict[str, object]:
    names = ["summary", "cross_check", "failures", "expectations"]
    names += ["recommendations", "settings", "robustness", "varied_failures"]
    tables = {name: getattr(results, name) for name in names}
    return {"folder": str(results.folder), "earlier": list(map(str, earlier))} | {
        name: json.loads(table.to_json(orient="records", double_precision=15))
        for name, table in tables.items()
    }


def _finish(results: "Results", as_json: bool, check: bool) -> None:
    from cellbench.report.console import show_results
    from cellbench.results.earlier import earlier_folders

    earlier = earlier_folders(results.folder)
    if as_json:
        print_json(_as_json(results, earlier))
    else:
        show_results(results)
    log.info(f"\nOpen {results.folder}/report.html. Its tables and any figures are beside it.")
    if earlier:
        older = ", and older ones beside that" * (len(earlier) > 1)
        log.info(f"Earlier results of this folder are in {earlier[-1]}{older}.")
    if (results.runs["status"] == "failed").all():
        log.warning("Every run failed. To check this machine: cellbench doctor")
    is_missed = check and not results.expectations["held"].all()
    has_failures = len(results.failures) or len(results.varied_failures)
    raise typer.Exit(1 if has_failures or is_missed else 0)


def _say_what_is_kept(plan: "Plan", inputs: "Inputs", guest: "Guest", store: "Store") -> None:
    from cellbench.experiment.inputs import INPUTS
    from cellbench.results.copies import entries_for
    from cellbench.results.earlier import EARLIER
    from cellbench.results.replacing import foresee_keeping
    from cellbench.scheduling.index import index_of
    from cellbench.scheduling.perform import distinct_runs, missing_runs

    if not store.has_runs():
        return
    if guest.available():
        to_do = missing_runs(distinct_runs(plan, guest), store)
        of_inputs = {INPUTS: entries_for(inputs, store)}
        foresee_keeping(store, index_of(plan, guest) | of_inputs, to_do)
    else:  # a run's id is known only once the guest is built
        log.warning(f"Results that these runs replace would be kept in {store.folder / EARLIER}.")


def _dry_run(
    experiment: "Experiment",
    out: Path | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    from cellbench.api.preparing import prepare
    from cellbench.guest.choose import default_guest
    from cellbench.report.console import describe_plan, list_plan
    from cellbench.results.store import store_for
    from cellbench.scheduling.estimate import estimate
    from cellbench.scheduling.perform import check_scheduling

    store, guest = store_for(experiment.name, out), default_guest()
    _, plan, inputs, _ = prepare(experiment, guest)
    check_scheduling(plan, jobs, scheduler)
    describe_plan(plan)
    _say_what_is_kept(plan, inputs, guest, store)
    expected = estimate(plan, guest, store, jobs)
    if as_json:
        print_json(asdict(expected))
    else:
        list_plan(plan)
        results_console.print(f"\n{expected.describe()}")
    if scheduler:
        log.warning("That estimate is for this machine alone. The cluster was not asked.")


@with_key_flags(KEYS.values())
def run(
    file: Annotated[Path | None, typer.Argument(help="An experiment in TOML.")] = None,
    out: Out = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    case: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Run only these cases.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Apply the file's quick table.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check and list the runs; estimate their cost.")
    ] = False,
    check: Check = False,
    no_figures: NoFigures = False,
    as_json: AsJson = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
    sysctl: Sysctls = None,
    **flags: list[str] | None,
) -> None:
    """Run an experiment: a file, flags, or a file changed by flags. Commas make a sweep.

    With neither a file nor --traces, it runs the default experiment.

    Example: cellbench run --traces my.down --algorithms cubic,bbr2 --rtt 40ms
    """
    from cellbench.experiment.read import read_experiment

    overrides = values_of(flags, sysctl)
    cases = [name for text in case or () for name in text.split(",")]
    experiment = read_experiment(file, overrides, cases, flag, quick)
    _refuse_idle_check(check, len(experiment.expectations))
    if dry_run:
        _dry_run(experiment, out, jobs, scheduler, as_json)
        return

    from cellbench.api.running import run_experiment

    try:
        results = run_experiment(experiment, out, jobs, scheduler, not no_figures)
    except KeyboardInterrupt:
        log.warning("Stopped. Finished runs are kept, and the same command does the rest.")
        raise
    _finish(results, as_json, check)


def report(
    folder: Annotated[Path, typer.Argument(help="A result folder.")],
    objective: Annotated[
        str | None,
        typer.Option(help="What to go by, like 'min user_load_s'. Default: the folder's own."),
    ] = None,
    check: Check = False,
    no_figures: NoFigures = False,
    as_json: AsJson = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Make the tables and figures again from a folder's stored runs.

    Example: cellbench report results/default
    """
    from cellbench.results.store import Store

    store = Store(folder)
    store.readable_index()  # so that no lock is left in a folder that is not ours
    from cellbench.api.loading import load
    from cellbench.report.write import write_report
    from cellbench.results.replacing import keep_fuller_tables, repair_index

    with store.lock("Report on a copy of it, or open it in Python with cellbench.load."):
        repair_index(store)
        results = load(folder)
        results = results if objective is None else results.with_objective(objective)
        _refuse_idle_check(check, len(results.expectations))
        keep_fuller_tables(store, results.index)
        write_report(results, figures=not no_figures)
    _finish(results, as_json, check)
