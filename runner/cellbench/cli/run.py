"""cellbench run, report and build."""

import inspect
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cellbench.experiment.keys import KEYS, Key
from cellbench.units import TRUTHS

if TYPE_CHECKING:
    from cellbench.results.load import Results


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _split(text: str) -> list[str]:
    """At commas, except inside brackets or the name of a file."""
    pieces, items = re.split(r",(?![^()]*\))", text), []
    while pieces:
        longest_first = range(len(pieces), 1, -1)
        count = next((n for n in longest_first if os.access(",".join(pieces[:n]), os.F_OK)), 1)
        items.append(",".join(pieces[:count]).strip())
        pieces = pieces[count:]
    return items


def _finish(results: "Results") -> None:
    from cellbench.report.console import show_results
    from cellbench.terminal import say

    show_results(results)
    say(f"\nTables and figures are in {results.folder}.")
    raise typer.Exit(1 if len(results.failures) else 0)


def run(
    file: Annotated[Path | None, typer.Argument(help="An experiment in TOML.")] = None,
    out: Annotated[Path | None, typer.Option(help="Default: a folder in results/.")] = None,
    jobs: Annotated[int | None, typer.Option(help="Runs at once. Default: the cores.")] = None,
    case: Annotated[list[str] | None, typer.Option(help="Run only these cases.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and list the runs.")] = False,
    **flags: list[str] | None,
) -> None:
    """Run an experiment: a file, flags, or a file changed by flags. Commas make a sweep.

    With neither a file nor --traces, it runs the default experiment.

    Example: cellbench run --traces my.down --algorithms cubic,bbr2 --rtt 40ms
    """
    from cellbench.experiment.read import read_experiment

    overrides = {
        name: [item for text in given for item in _split(text)]
        for name, given in flags.items()
        if given
    }
    cases = [name for text in case or () for name in text.split(",")]
    experiment = read_experiment(file, overrides, cases, _flag)

    from cellbench.api import run_experiment
    from cellbench.experiment.plan import plan_experiment
    from cellbench.report.console import describe_plan, list_plan

    if dry_run:
        plan = plan_experiment(experiment)
        describe_plan(plan)
        list_plan(plan)
    else:
        _finish(run_experiment(experiment, out, jobs))


def _option(key: Key) -> inspect.Parameter:
    default = ",".join(key.default) if isinstance(key.default, list) else key.default
    text = f"{key.help} Default: {default}." if default else key.help
    spellings = dict.fromkeys([_flag(key.name), f"--{key.name}"])
    option = typer.Option(None, *spellings, help=text, metavar="VALUE", rich_help_panel="Keys")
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


def report(folder: Annotated[Path, typer.Argument(help="A result folder.")]) -> None:
    """Make the tables and figures again from a folder's stored runs."""
    from cellbench.api import load
    from cellbench.report.write import write_report

    results = load(folder)
    write_report(results)
    _finish(results)


def build() -> None:
    """Build the guest and every built-in algorithm, and fetch Mahimahi. Runs do so as needed."""
    from cellbench.algorithms.catalog import catalog
    from cellbench.algorithms.parameters import parameters_of
    from cellbench.engines.execute import ENGINES, apparatus_id
    from cellbench.guest.kernel import kernel
    from cellbench.terminal import say

    for engine in ENGINES.values():
        engine.set_up()
    apparatus_id()
    for entry in catalog().values():
        parameters_of(entry.algorithm())
    say(f"The guest is ready: Linux {kernel().version}.")
