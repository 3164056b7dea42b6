"""Writes a result folder's tables and figures from its stored runs."""

from cellbench.report.figure_files import write_figures
from cellbench.results.load import Results
from cellbench.results.tables import write_csv


def write_report(results: Results) -> None:
    folder = results.folder
    for name in ("runs", "traces", "summary"):
        write_csv(getattr(results, name), folder / f"{name}.csv")
    for name in ("cross_check", "fairness"):
        if len(table := getattr(results, name)):
            write_csv(table, folder / f"{name}.csv")
        else:
            (folder / f"{name}.csv").unlink(missing_ok=True)
    write_figures(results, folder / "figures")
