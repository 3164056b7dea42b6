"""Writes a result folder's tables and figures from its stored runs."""

from cellbench.report.figures import MAX_FIGURES, write_figures
from cellbench.results.load import Results
from cellbench.results.tables import write_csv
from cellbench.terminal import say


def write_report(results: Results) -> None:
    folder = results.folder
    write_csv(results.runs, folder / "runs.csv")
    write_csv(results.traces, folder / "traces.csv")
    write_csv(results.summary, folder / "summary.csv")
    if len(results.cross_check_runs):
        write_csv(results.cross_check, folder / "cross_check.csv")
    else:
        (folder / "cross_check.csv").unlink(missing_ok=True)
    if len(write_figures(results.traces, folder / "figures")) == MAX_FIGURES:
        say(f"Figures stop at {MAX_FIGURES} settings; the tables hold them all.")
