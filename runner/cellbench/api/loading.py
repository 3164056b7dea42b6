"""Opens results that are there already. None of it needs a guest."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from cellbench.report.presented import Results
from cellbench.results.report_files import PAGE
from cellbench.results.store import INDEX, RUNS, Store
from cellbench.support.errors import BadInput


def load(folder: str | PathLike[str]) -> Results:
    """Opens the results of an earlier run."""
    return Results(Path(folder))


def latest(
    suits: Callable[[Results], object] = bool, folder: str | PathLike[str] = "results"
) -> Results | None:
    """The newest results in `folder` that have a summary and that suit; None if there are none."""
    # A folder's index says when it was last run. One that has lost it goes by its runs.
    marks = {runs.parent: runs for runs in Path(folder).glob(f"*/{RUNS}")}
    marks |= {index.parent: index for index in Path(folder).glob(f"*/{INDEX}")}
    newest_first = sorted(marks.values(), key=lambda path: -path.stat().st_mtime_ns)
    opened = (
        Results(mark.parent)
        for mark in newest_first
        if mark.name == INDEX or Store(mark.parent).find_index().index
    )
    return next((each for each in opened if len(each.summary) and suits(each)), None)


def save_report(results: Results, folder: str | PathLike[str]) -> Path:
    """Writes the page, figures and tables of joined or narrowed results. Returns the page."""
    from cellbench.report.write import write_report

    target = Path(folder)
    is_a_report = (target / PAGE).exists() and not any(
        (target / each).exists() for each in (INDEX, RUNS)
    )
    if target.is_file() or (any(target.glob("[!.]*")) and not is_a_report):
        raise BadInput(f"{target} holds other files than a saved report. Name a new folder.")
    target.mkdir(parents=True, exist_ok=True)
    return write_report(results, target)
