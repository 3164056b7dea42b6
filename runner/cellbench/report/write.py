"""Writes the tables, the figures and the page from stored runs."""

from pathlib import Path

from cellbench.analysis.columns import has_several_flows
from cellbench.report import figure_files
from cellbench.report.latex import summary_tabular
from cellbench.report.page import render_page
from cellbench.report.presented import Results
from cellbench.report.saved_figures import remove_figures
from cellbench.results.report_files import (
    ANSWER,
    FIGURES,
    OPTIONAL_TABLES,
    PAGE,
    SUMMARY_TEX,
    TABLES,
)
from cellbench.results.tables import write_csv
from cellbench.support.atomic_writes import write_atomically


def _answer_text(results: Results) -> str:
    assumptions = "\n  ".join(("These runs assume:", *results.assumptions))
    parts = (*results.answers, *results.setting_answers, assumptions)
    return "".join(f"{each}\n\n" for each in parts)


def write_report(
    results: Results, folder: Path | None = None, figures: bool = True, jobs: int | None = None
) -> Path:
    """Writes the report into the results' own folder, or the one given. Returns the page."""
    folder = folder or results.folder
    for name in TABLES:
        write_csv(getattr(results, name), folder / f"{name}.csv")
    for name in OPTIONAL_TABLES:
        can_have_rows = name != "fairness" or has_several_flows(results.runs)
        if can_have_rows and len(table := getattr(results, name)):
            write_csv(table, folder / f"{name}.csv")
        else:
            (folder / f"{name}.csv").unlink(missing_ok=True)
    write_atomically(folder / SUMMARY_TEX, summary_tabular(results.summary))
    write_atomically(folder / ANSWER, _answer_text(results))
    if not figures:
        remove_figures(folder / FIGURES)
    saved = figure_files.write_figures(results, folder / FIGURES, jobs) if figures else []
    page = render_page(results, results.answers, saved, folder.resolve().name)
    write_atomically(folder / PAGE, page)
    return folder / PAGE
