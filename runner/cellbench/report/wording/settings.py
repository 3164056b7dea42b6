"""The comparison of a sweep's values in plain words, for each case and group."""

from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from cellbench.analysis.changes import Verdict
from cellbench.analysis.measured import Measured
from cellbench.analysis.settings import ABOUT, RENAMED
from cellbench.report.wording.changes import Framing, Row, notes, number_cells, sentence
from cellbench.report.words import label_of, listed, scope_of, title_of
from cellbench.support.round_robin import round_robin

MOST_SENTENCES = 6  # of one case and group
MOST_ROWS = 400  # of all groups' tables together
_TEXTS = ["Algorithm", "Held fixed", "Value", "Baseline", "Metric"]
_NUMBERS = ["Baseline's mean", "Value's mean", "Change", "95% interval"]
_VERDICTS = {Verdict.TIE: "under 1%", Verdict.UNCLEAR: "not clear"}
_VERDICTS |= {Verdict.UNKNOWN: "cannot be compared"}


@dataclass(frozen=True)
class SettingAnswer:
    """How the swept values compare in one case and group."""

    case: str
    group: str
    title: str
    sentences: list[str]
    notes: list[str]  # what they rest on, and what they leave out
    headings: list[tuple[str, bool]]  # of the table, and whether each column holds numbers
    rows: list[list[str]]
    rows_left_out: int

    def __str__(self) -> str:
        return "\n  ".join((f"{self.title}:", *self.sentences, *self.notes))


def _framing(row: Row, is_only_key: bool) -> Framing:
    algorithm, held, key = title_of(row["algorithm"]), row["held"], row["key"]
    key = key.removeprefix("sysctl.net.ipv4.")  # the title has the whole name
    # Under a title that names the key, 32p says enough, but 76 or true does not.
    is_bare = is_only_key and row["is_choice"] and row["value"][:1].isdigit()
    is_bare = is_bare and not (row["value"].isdigit() or row["baseline"].isdigit())
    value, baseline = (f"{key}=" * (not is_bare) + row[name] for name in ("value", "baseline"))
    context = f"With {algorithm}{f' at {held}' * bool(held)},"
    between = f"{context} from {baseline} to {value}"
    if row["is_choice"]:
        return Framing(f"{context} {value}", f"than {baseline}", between)
    subject = f"With {held}, " * bool(held) + algorithm
    return Framing(subject, f"at {value} than at {baseline}", between)


def _largest_clear_pct(rows: list[Row]) -> float:
    clear = (row for row in rows if row["verdict"] in (Verdict.HIGHER, Verdict.LOWER))
    return float(max((abs(row["change_pct"]) for row in clear), default=0))


def _worth_saying(contrasts: list[list[Row]]) -> list[list[Row]]:
    """All, if they are few; or else the largest clear changes of each key and algorithm in turn."""
    if len(contrasts) <= MOST_SENTENCES:
        return contrasts
    by_key: dict[str, dict[str, list[list[Row]]]] = defaultdict(lambda: defaultdict(list))
    for rows in sorted(
        contrasts, key=lambda rows: (not rows[0]["is_choice"], -_largest_clear_pct(rows))
    ):
        by_key[rows[0]["key"]][rows[0]["algorithm"]].append(rows)
    in_turn = round_robin(round_robin(of_key.values()) for of_key in by_key.values())
    return list(in_turn)[:MOST_SENTENCES]


def _note_on_picking(count: int) -> list[str]:
    words = f"These are {MOST_SENTENCES} of {count:,} comparisons, and not typical ones."
    return [f"{words} All are in settings.csv."] * (count > MOST_SENTENCES)


def _cells(row: Row) -> list[str]:
    about = [title_of(row["algorithm"]), row["held"], f"{row['key']}={row['value']}"]
    verdict = _VERDICTS.get(row["verdict"]) or str(row["verdict"])
    verdict += ", one sample" * bool(row["is_one_sample"] and row["verdict"] != Verdict.UNKNOWN)
    return [*about, row["baseline"], label_of(row["column"]), *number_cells(row), verdict]


def _answer(table: pd.DataFrame, runs: pd.DataFrame, most_rows: int) -> SettingAnswer:
    rows, contrasts = table.to_dict("records"), defaultdict(list)
    for row in rows:
        contrasts[tuple(row[name] for name in ABOUT)].append(row)
    keys = list(table["key"].unique())
    sentences = [
        sentence(each, _framing(each[0], len(keys) == 1))
        for each in _worth_saying(list(contrasts.values()))
    ]
    headings = [(name, name in _NUMBERS) for name in (*_TEXTS, *_NUMBERS, "Difference")]
    cells = [_cells(row) for row in rows[:most_rows]]
    shown = [index for index in range(len(headings)) if any(each[index] for each in cells)]
    return SettingAnswer(
        case=rows[0]["case"],
        group=rows[0]["group"],
        title=f"{scope_of(runs)}; the values of {listed(keys)}",
        sentences=sentences,
        notes=notes(rows, runs) + _note_on_picking(len(contrasts)),
        headings=[headings[index] for index in shown],
        rows=[[each[index] for index in shown] for each in cells],
        rows_left_out=len(rows) - len(cells),
    )


def setting_sentences(results: Measured, settings: pd.DataFrame) -> list[SettingAnswer]:
    """The words for a table from `compare_settings`. Print one to read it."""
    as_changes = settings.rename(columns={new: old for old, new in RENAMED.items()})
    groups = as_changes.groupby(["case", "group"], sort=False)
    runs = dict(iter(results.runs.groupby(["case", "group"])))
    return [_answer(table, runs[names], MOST_ROWS // groups.ngroups) for names, table in groups]
