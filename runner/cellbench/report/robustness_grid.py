"""The grid of variations and groups, with the winner in each cell, for the page and the console."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from cellbench.analysis.metrics_of_answer import Key
from cellbench.analysis.robustness import Cell, Robustness
from cellbench.report.wording.robustness import sample_words
from cellbench.report.words import counted, title_of

COLUMNS_IN_A_TABLE = 4  # as many as a phone shows
MOST_COLUMNS = 48
UNCLEAR_NOTE = "* Its lead is not clear."
CONTROL_NOTE = (
    'To save time, the variations use a sample of the runs. The row "no change" is that sample as '
    "it was, so read each variation against it."
)


@dataclass(frozen=True)
class Entry:
    text: str
    kind: str = "plain"  # or "holds", "differs" or "absent"
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.text} ({self.detail})" if self.detail else self.text


@dataclass(frozen=True)
class Table:
    titles: list[str]  # of the groups and settings
    rows: list[tuple[str, list[Entry]]]

    @property
    def headers(self) -> list[str]:
        return ["variation", *self.titles]

    @property
    def text_rows(self) -> list[list[str]]:
        return [[label, *map(str, entries)] for label, entries in self.rows]


@dataclass(frozen=True)
class Grid:
    tables: list[Table]
    notes: list[str]


def _winner(algorithm: str, is_clear: bool, kind: str, detail: str = "") -> Entry:
    return Entry(title_of(algorithm) + "*" * (not is_clear) if algorithm else "none", kind, detail)


def _entry(found: Robustness, cell: Cell | None, reasons: list[str]) -> Entry:
    """The cell as it is shown. A new reason for one without a result is added to `reasons`."""
    if cell is None:
        return Entry("as above", "absent")
    if cell.reason:
        if cell.reason not in reasons:
            reasons.append(cell.reason)
        text = "failed" if cell.has_failures else "not run"
        return Entry(text, "absent", f"note {reasons.index(cell.reason) + 1}")
    changed, traces = cell.changed_traces, found.sample.traces
    part = f"changes {changed} of {traces} traces" * (changed < traces)
    differs = cell.winner != found.recommendation.recommended
    kind = "holds" if cell.holds else "differs" if differs else "plain"
    return _winner(
        cell.winner,
        cell.is_clear,
        kind,
        sample_words(found.sample) if cell is found.control else part,
    )


def _rows(columns: Sequence[Robustness], reasons: list[str]) -> Iterator[tuple[str, list[Entry]]]:
    answers = [each.recommendation for each in columns]
    yield "the answer", [_winner(each.recommended, each.is_clear, "plain") for each in answers]
    if any(each.control for each in columns):
        yield "no change", [_entry(each, each.control, reasons) for each in columns]
    for cells in zip(*(each.cells for each in columns), strict=True):
        # The longer words, like "at least 1% loss", are true of every column.
        words = max((cell.words for cell in cells), key=len)
        yield words, [_entry(*pair, reasons) for pair in zip(columns, cells, strict=True)]
    counts = (
        f"{each.held} of {each.variations}" if each.recommendation.recommended else "–"
        for each in columns
    )
    yield "holds in", list(map(Entry, counts))


def robustness_grid(
    found: Mapping[Key, Robustness], titles: Mapping[Key, str], most: int = MOST_COLUMNS
) -> Grid:
    """The grid of the first `most` groups and settings. It has no tables without robustness."""

    def title(key: Key) -> str:
        return titles[key] + ", SYNTHETIC" * found[key].is_synthetic

    shown, tables = list(found)[:most], []
    reasons: list[str] = []
    for first in range(0, len(shown), COLUMNS_IN_A_TABLE):
        keys = shown[first : first + COLUMNS_IN_A_TABLE]
        rows = _rows([found[key] for key in keys], reasons)
        tables.append(Table(list(map(title, keys)), list(rows)))
    entries = (entry for table in tables for _, row in table.rows for entry in row)
    notes = [UNCLEAR_NOTE] * any(entry.text.endswith("*") for entry in entries)
    notes += [f"Note {number}: {reason}" for number, reason in enumerate(reasons, 1)]
    notes += [CONTROL_NOTE] * any(found[key].control for key in shown)
    if left_out := len(found) - len(shown):
        notes.append(f"robustness.csv has {counted(left_out, 'more column')} of this grid.")
    return Grid(tables, notes)
