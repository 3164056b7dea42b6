"""Opens results that are there already. None of it needs a guest."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from cellbench.report.presented import Results
from cellbench.results.store import INDEX
from cellbench.support.errors import BadInput


def load(folder: str | PathLike[str]) -> Results:
    """Opens the results of an earlier run."""
    return Results(Path(folder))


def latest(
    suits: Callable[[Results], object] = bool, folder: str | PathLike[str] = "results"
) -> Results | None:
    """The newest results in `folder` that have a summary and that suit; None if there are none."""
    indexes = sorted(Path(folder).glob(f"*/{INDEX}"), key=lambda path: -path.stat().st_mtime_ns)
    opened = (Results(index.parent) for index in indexes)
    return next((each for each in opened if len(each.summary) and suits(each)), None)


def save_report(results: Results, folder: str | PathLike[str]) -> Path:
    """Writes the page, figures and tables of joined or narrowed results. Returns the page."""
    from cellbench.report.write import PAGE, write_report

    target = Path(folder)
    is_a_report = (target / PAGE).exists() and not (target / INDEX).exists()
    if target.is_file() or (any(target.glob("[!.]*")) and not is_a_report):
        raise BadInput(f"{target} holds other files than a saved report. Name a new folder.")
    target.mkdir(parents=True, exist_ok=True)
    return write_report(results, target)
