"""cellbench tune and search."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cellbench.cli.key_flags import values_of, with_key_flags
from cellbench.cli.options import AsJson, Jobs, Out, Quiet, Scheduler, Verbose, flag, print_json
from cellbench.cli.sysctl_flag import Sysctls
from cellbench.experiment.command_keys import NOT_FOR_A_SEARCH, SEARCH_KEYS, TUNE_KEYS
from cellbench.experiment.keys import KEYS
from cellbench.experiment.read import SEARCH, TUNE
from cellbench.support.messages import log

if TYPE_CHECKING:
    from cellbench.api.optimizing import Outcome


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        log.warning("Stopped. Finished runs are kept, and the same command does the rest.")
        raise


def _finish(outcome: "Outcome", as_json: bool, own: dict[str, object], has_failures: bool) -> None:
    from cellbench.report.summary import show_summary

    summary = outcome.summary
    if as_json:
        words = {name: getattr(summary, name) for name in ("headline", "sentences", "cautions")}
        print_json({"folder": str(outcome.folder), **words, **own})
    else:
        show_summary(summary)
    log.info(f"\nOpen {outcome.folder}/report.html. Its tables and figures are beside it.")
    raise typer.Exit(1 if has_failures else 0)


@with_key_flags([*TUNE_KEYS.values(), *KEYS.values()])
def tune(
    file: Annotated[Path, typer.Argument(help="An experiment in TOML, with a table 'tune'.")],
    out: Out = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
    sysctl: Sysctls = None,
    **flags: list[str] | None,
) -> None:
    """Find an algorithm's best parameters on some recordings, and test them on others.

    Example: cellbench tune tune-bbr2plus --budget 20 --out tuning
    """
    from cellbench.api.optimizing import Where, read_for
    from cellbench.api.tuning import tune_experiment

    experiment = read_for(TUNE, file, values_of(flags, sysctl), flag)
    with _resumable():
        tuning = tune_experiment(experiment, Where(out, jobs, scheduler))
    own = {"parameters": tuning.parameters, "carries_over": tuning.carries_over}
    _finish(tuning, as_json, own, bool(len(tuning.results.failures) or len(tuning.harm.failures)))


@with_key_flags([*SEARCH_KEYS.values(), *(KEYS[k] for k in KEYS if k not in NOT_FOR_A_SEARCH)])
def search(
    file: Annotated[
        Path | None, typer.Argument(help="An objective and bounds in TOML. Flags can say the same.")
    ] = None,
    out: Out = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
    sysctl: Sysctls = None,
    **flags: list[str] | None,
) -> None:
    """Find the network on which an algorithm does worst, and confirm, shrink and explain it.

    A range like 0%..2%, or a list, varies a key of the path too.

    Example: cellbench search --algorithm bbr --reference cubic --out worst
    """
    from cellbench.api.optimizing import Where, read_for
    from cellbench.api.searching import search_experiment

    experiment = read_for(SEARCH, file, values_of(flags, sysctl), flag)
    with _resumable():
        found = search_experiment(experiment, Where(out, jobs, scheduler))
    numbers = {"score": found.score, "low": found.low, "high": found.high}
    own = {name: None if math.isnan(each) else each for name, each in numbers.items()}
    _finish(found, as_json, {"network": found.network, **own}, bool(len(found.results.failures)))
