"""Writes each figure as PDF and PNG, with its data as CSV, unless those files are up to date."""

import json
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path

from cellbench.analysis.measured import Measured
from cellbench.report.checksums import code_checksum, run_files_checksum
from cellbench.report.drawing_pool import draw_all
from cellbench.report.gallery import Panel, Wanted, wanted_figures
from cellbench.report.saved_figures import (
    HEADLINE,
    RECORD,
    Drawn,
    Saved,
    read_record,
    remove_figures,
)
from cellbench.results.tables import write_csv
from cellbench.support.atomic_writes import write_atomically
from cellbench.support.digest import digest, sha256_of

MOST_SIDE_BY_SIDE = 4


def _by_name(wanted: list[Wanted]) -> dict[str, list[Wanted]]:
    """Several of one kind are numbered. throughput-delay then has the first setting's groups."""
    totals, seen, figures = Counter(each.kind for each in wanted), Counter[str](), {}
    for each in wanted:
        seen[each.kind] += 1
        figures[each.kind + f"-{seen[each.kind]}" * (totals[each.kind] > 1)] = [each]
    if totals[HEADLINE] > 1:
        groups = [each for each in wanted if each.comparison[:2] == wanted[0].comparison[:2]]
        figures[HEADLINE] = groups[:MOST_SIDE_BY_SIDE]
    return figures


def _input_checksum(panel: Panel, of_run: Callable[[str], str]) -> str:
    """A checksum of all that a panel is drawn from."""
    results, runs = panel.results, panel.results.runs
    asked = panel.plot, panel.arguments, results.algorithms, results.index.get("objectives")
    rows = (digest(repr(row)) for row in runs.itertuples(index=False, name=None))
    return digest(
        code_checksum(), repr((asked, list(runs))), *rows, *map(of_run, runs["run"].unique())
    )


def _files_checksum(png: Path) -> str:
    return digest(*(sha256_of(png.with_suffix(suffix)) for suffix in (".png", ".pdf", ".csv")))


def write_figure(drawn: Drawn, png: Path) -> None:
    png.write_bytes(drawn.png)
    png.with_suffix(".pdf").write_bytes(drawn.pdf)
    write_csv(drawn.data, png.with_suffix(".csv"))


def write_figures(results: Measured, folder: Path, jobs: int | None = None) -> list[Saved]:
    """Leaves in the folder the figures that the results call for, and no others of ours."""

    @cache
    def of_run(run: str) -> str:
        return run_files_checksum(results.run_folder(run))

    def key_of(name: str) -> str:
        return digest(*inputs[name], _files_checksum(folder / f"{name}.png"))

    folder.mkdir(exist_ok=True)
    figures, record = _by_name(list(wanted_figures(results))), read_record(folder)
    panels = {name: [each.panel for each in wanted] for name, wanted in figures.items()}
    inputs = {name: [_input_checksum(each, of_run) for each in panels[name]] for name in figures}
    descriptions = {name: record[key] for name in figures if (key := key_of(name)) in record}
    remove_figures(folder, kept=descriptions)
    outdated = {name: panels[name] for name in figures if name not in descriptions}
    drawn = draw_all(outdated, jobs) if outdated else {}
    for name, each in drawn.items():
        write_figure(each, folder / f"{name}.png")
        descriptions[name] = each.description
    # One that lacks letters is drawn again next time, when their font may be there.
    final = [name for name in figures if not (name in drawn and drawn[name].lacks_letters)]
    if final:
        record = {key_of(name): descriptions[name] for name in final}
        write_atomically(folder / RECORD, json.dumps(record))
    return [
        Saved(first.kind, folder / f"{name}.png", descriptions[name])
        for name, (first, *_) in figures.items()
    ]
