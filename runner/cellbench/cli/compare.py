"""cellbench compare."""

from pathlib import Path
from typing import Annotated

import typer

from cellbench.cli.options import AsJson, Quiet, Verbose, print_json
from cellbench.support.errors import at
from cellbench.support.units import parse_percent, parse_quantity


def _limit_pct(text: str) -> float:
    with at("--fail-on"):
        # A delay can grow by more than 100%, which a share cannot.
        has_unit = text.strip().endswith("%")
        return float(parse_quantity(text, {"%": 1}, ("%",)) if has_unit else parse_percent(text))


def compare(
    before: Annotated[Path, typer.Argument(help="The result folder to compare with.")],
    after: Annotated[Path, typer.Argument(help="The result folder with the change.")],
    fail_on: Annotated[
        str | None,
        typer.Option(
            metavar="PERCENT",
            help="Exit with status 1 if the objective is clearly worse by more than this, like 5%, "
            "or if a run is lost.",
        ),
    ] = None,
    objective: Annotated[
        str | None,
        typer.Option(help="What to go by, like 'max throughput_mbps'. Default: the folders' own."),
    ] = None,
    as_json: AsJson = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
) -> None:
    """Say what changed between two result folders. It runs nothing, and writes nothing.

    Example: cellbench compare results/main results/mine --fail-on 5%
    """
    limit_pct = None if fail_on is None else _limit_pct(fail_on)

    from cellbench.analysis.before_after import BeforeAfter
    from cellbench.analysis.measured import Measured
    from cellbench.analysis.regressions import Gate
    from cellbench.report.compared import comparison_as_json, show_comparison

    sides = [Measured(before), Measured(after)]
    if objective is not None:
        sides = [side.with_objective(objective) for side in sides]
    compared = BeforeAfter(*sides)
    gate = None if limit_pct is None else Gate(compared, limit_pct)
    if as_json:
        print_json(comparison_as_json(compared, gate))
    else:
        show_comparison(compared, gate)
    raise typer.Exit(1 if gate and not gate.has_passed else 0)
