"""The report of a tuning or a search: one text, laid out as a page, a file and on the console."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cellbench.report.console import show_table
from cellbench.report.figure_files import write_figure
from cellbench.report.page import picture_of, templates
from cellbench.report.page_parts.tables import Column, Table
from cellbench.report.saved_figures import Drawn, Saved
from cellbench.report.words import heading_of, name_and_unit
from cellbench.results.report_files import ANSWER, FIGURES, PAGE
from cellbench.support.atomic_writes import write_atomically
from cellbench.support.terminal import results_console


@dataclass(frozen=True)
class Section:
    title: str
    sentences: list[str]
    table: Table | None = None
    figure: str = ""  # its name
    link: str = ""  # a page that says more
    is_detail: bool = False  # it is left off the console


@dataclass(frozen=True)
class Summary:
    title: str
    headline: str
    sentences: list[str]
    cautions: list[str]
    sections: list[Section] = field(repr=False)

    def __str__(self) -> str:
        return "\n  ".join([self.headline, *self.sentences, *self.cautions])


def heading(column: str) -> str:
    """A metric's name for `text_table`."""
    name, unit = name_and_unit(column)
    return f"{heading_of(name)}\n{unit}"


def text_table(headings: Sequence[str], rows: Iterable[Sequence[str]], texts: int = 1) -> Table:
    """A table whose first `texts` columns hold text. A heading has any unit on its second line."""
    parts = (each.partition("\n") for each in headings)
    columns = [Column(name, unit, n >= texts) for n, (name, _, unit) in enumerate(parts)]
    return Table(columns, [(list(row), False) for row in rows])


def show_summary(summary: Summary) -> None:
    results_console.print(str(summary))
    for section in (each for each in summary.sections if not each.is_detail):
        if table := section.table:
            headings = [f"{each.name}\n{each.unit}".strip() for each in table.columns]
            texts = sum(not each.is_number for each in table.columns)
            show_table(section.title, headings, [cells for cells, _ in table.rows], texts)
        else:
            results_console.print(f"\n{section.title}")
        for sentence in section.sentences:
            results_console.print(f"  {sentence}")


def _as_text(summary: Summary) -> str:
    parts = [str(summary)]
    for section in summary.sections:
        lines = [section.title, *section.sentences]
        if table := section.table:
            lines += [" | ".join(f"{c.name} {c.unit}".strip() for c in table.columns)]
            lines += [" | ".join(cells) for cells, _ in table.rows]
        parts.append("\n  ".join(lines))
    return "\n\n".join(parts) + "\n"


def render_summary(summary: Summary, folder: Path, is_cell: bool = False) -> str:
    """The page, or its content for a notebook's cell, with the figures that the folder holds."""
    files = {each.figure: folder / FIGURES / f"{each.figure}.png" for each in summary.sections}
    pictures = {
        each.figure: picture_of(Saved(each.figure, files[each.figure], each.title))
        for each in summary.sections
        if files[each.figure].is_file()
    }
    template = templates().get_template("summary.html")
    return template.render(summary=summary, pictures=pictures, is_cell=is_cell)


def write_summary(summary: Summary, figures: dict[str, Drawn], folder: Path) -> None:
    (folder / FIGURES).mkdir(exist_ok=True)
    for name, drawn in figures.items():
        write_figure(drawn, folder / FIGURES / f"{name}.png")
    write_atomically(folder / ANSWER, _as_text(summary))
    write_atomically(folder / PAGE, render_summary(summary, folder))
