"""cellbench run and report."""

import inspect
import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cellbench.cli.options import AsJson, Quiet, flag, print_json, split_list
from cellbench.experiment.keys import KEYS, Key
from cellbench.experiment.schema import examples
from cellbench.support.errors import BadInput
from cellbench.support.messages import log
from cellbench.support.terminal import results_console
from cellbench.support.units import TRUTHS

if TYPE_CHECKING:
    from cellbench.experiment.read import Experiment
    from cellbench.report.presented import Results


Check = Annotated[
    bool, typer.Option("--check", help="Exit with status 1 unless every expectation holds.")
]


def _refuse_idle_check(check: bool, expectation_count: int) -> None:
    if check and not expectation_count:
        raise BadInput("--check: nothing is expected. Add an [expect.NAME] to the experiment.")


def _as_json(results: "Results") -> dict[str, object]:
    names = ("summary", "cross_check", "failures", "expectations")
    tables = {name: getattr(results, name) for name in names}
    return {"folder": str(results.folder)} | {
        name: json.loads(table.to_json(orient="records", double_precision=15))
        for name, table in tables.items()
    }


def _finish(results: "Results", as_json: bool, check: bool) -> None:
    from cellbench.report.console import show_results

    if as_json:
        print_json(_as_json(results))
    else:
        show_results(results)
    log.info(f"\nOpen {results.folder}/report.html. Tables and figures are beside it.")
    if (results.runs["status"] == "failed").all():
        log.warning("Every run failed. To check this machine: cellbench doctor")
    is_missed = check and not results.expectations["held"].all()
    raise typer.Exit(1 if len(results.failures) or is_missed else 0)


def _dry_run(
    experiment: "Experiment",
    out: Path | None,
    jobs: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    from cellbench.analysis.selections import plan_expectations
    from cellbench.experiment.plan import plan_experiment
    from cellbench.report.console import describe_plan, list_plan
    from cellbench.results.store import store_for
    from cellbench.scheduling.estimate import estimate
    from cellbench.scheduling.perform import check_means

    store, plan = store_for(experiment.name, out), plan_experiment(experiment)
    plan_expectations(experiment, plan)
    check_means(plan, jobs, scheduler)
    describe_plan(plan)
    expected = estimate(plan, store, jobs)
    if as_json:
        print_json(asdict(expected))
    else:
        list_plan(plan)
        results_console.print(f"\n{expected.describe()}")
    if scheduler:
        log.warning("That time is for this machine alone. The cluster was not asked.")


def run(
    file: Annotated[Path | None, typer.Argument(help="An experiment in TOML.")] = None,
    out: Annotated[Path | None, typer.Option(help="Default: a folder in results/.")] = None,
    jobs: Annotated[
        int | None,
        typer.Option(help="The most runs at once. Default: what cores and memory allow."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send the runs to this Dask cluster.")
    ] = None,
    case: Annotated[list[str] | None, typer.Option(help="Run only these cases.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Apply the file's quick table.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check and list the runs; estimate time and disk.")
    ] = False,
    check: Check = False,
    as_json: AsJson = False,
    quiet: Quiet = False,
    **flags: list[str] | None,
) -> None:
    """Run an experiment: a file, flags, or a file changed by flags. Commas make a sweep.

    With neither a file nor --traces, it runs the default experiment.

    Example: cellbench run --traces my.down --algorithms cubic,bbr2 --rtt 40ms
    """
    from cellbench.experiment.read import read_experiment

    overrides = {
        name: [item for text in given for item in split_list(text)]
        for name, given in flags.items()
        if given
    }
    cases = [name for text in case or () for name in text.split(",")]
    experiment = read_experiment(file, overrides, cases, flag, quick)
    _refuse_idle_check(check, len(experiment.expectations))
    if dry_run:
        _dry_run(experiment, out, jobs, scheduler, as_json)
        return

    from cellbench.api.running import run_experiment

    try:
        results = run_experiment(experiment, out, jobs, scheduler)
    except KeyboardInterrupt:
        log.warning("Stopped. Finished runs are kept, and the same command does the rest.")
        raise
    _finish(results, as_json, check)


def _completions(key: Key, typed: str) -> list[str]:
    """Values for the shell to offer after the last comma."""
    values = [str(each).lower() if isinstance(each, bool) else str(each) for each in examples(key)]
    if key.name in ("algorithms", "against"):
        from cellbench.algorithms.catalog import catalog

        values = list(catalog())
    earlier = typed[: typed.rfind(",") + 1]
    return [earlier + value for value in values]


def _option(key: Key) -> inspect.Parameter:
    default = ",".join(key.default) if isinstance(key.default, list) else key.default
    text = f"{key.help} Default: {default}." if default else key.help
    spellings = dict.fromkeys([flag(key.name), f"--{key.name}"])
    option = typer.Option(
        None,
        *spellings,
        help=text,
        metavar="VALUE",
        rich_help_panel="Keys",
        autocompletion=lambda incomplete: _completions(key, incomplete),
    )
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(key.name, kind, default=option, annotation=list[str] | None)


# Each key of an experiment is a flag too.
_fixed = list(inspect.signature(run).parameters.values())[:-1]
run.__signature__ = inspect.Signature([*_fixed, *map(_option, KEYS.values())])  # type: ignore[attr-defined]


def with_switch_values(arguments: list[str]) -> list[str]:
    """Lets a true-or-false key stand alone: --pcap means --pcap true."""
    switches = {key.name for key in KEYS.values() if key.default is False}
    completed = []
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        is_switch = argument.startswith("--") and argument[2:].replace("-", "_") in switches
        has_value = following.split(",")[0].lower() in TRUTHS
        completed += [argument, "true"] if is_switch and not has_value else [argument]
    return completed


def report(
    folder: Annotated[Path, typer.Argument(help="A result folder.")],
    check: Check = False,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """Make the tables and figures again from a folder's stored runs.

    Example: cellbench report results/default
    """
    from cellbench.results.store import Store

    store = Store(folder)
    store.read_index()  # so that no lock is left in a folder that is not ours
    from cellbench.api.loading import load
    from cellbench.report.write import write_report

    with store.lock():
        results = load(folder)
        _refuse_idle_check(check, len(results.expectations))
        write_report(results)
    _finish(results, as_json, check)
