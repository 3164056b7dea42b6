"""What changed between two result folders, on the console and as JSON."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd
from rich import box
from rich.table import Table

from cellbench.analysis.before_after import BeforeAfter, Place
from cellbench.analysis.changes import Change, Verdict
from cellbench.analysis.columns import COMPARISON
from cellbench.analysis.metrics_of_answer import Key
from cellbench.analysis.normalised import absolute
from cellbench.analysis.regressions import (
    LARGE_PCT,
    Finding,
    Gate,
    Kind,
    is_clearly_worse,
    worse_pct,
)
from cellbench.report.wording import changes as change_words
from cellbench.report.wording.changes import Framing, Row
from cellbench.report.wording.sentences import noun_of
from cellbench.report.words import counted, label_of, listed, scope_of, title_of
from cellbench.support.terminal import print_table, results_console

MOST_LISTED = 50  # comparisons, or lines of one list
_UNPAIRED = {
    "failed_after": "Failed or not done in AFTER",
    "only_before": "Missing from AFTER",
    "failed_before": "Failed or not done in BEFORE",
    "only_after": "New in AFTER",
}
_VERDICTS = {Verdict.TIE: "same", Verdict.UNCLEAR: "unclear", Verdict.UNKNOWN: "unknown"}


def _outcome(row: Row) -> str:
    """The verdict by the objective: better, worse, same, unclear or unknown.

    Without an objective, a change is only higher or lower.
    """
    if row["lower_is_better"] is None:
        return _VERDICTS.get(row["verdict"], str(row["verdict"]))
    is_better = (row["verdict"] == Verdict.LOWER) == row["lower_is_better"]
    return _VERDICTS.get(row["verdict"], "better" if is_better else "worse")


def _against_before(change: Change, column: str) -> str:
    """Like "has 12% less throughput than before (one sample)", whether or not that is clear."""
    as_exact = replace(
        change, is_before_bound=False, is_after_bound=False, gap_with_left_out=0, doubled=None
    )
    is_certain = change.verdict is not Verdict.UNKNOWN
    row = (change if is_certain else as_exact).as_row() | {"column": column}
    row["verdict"] = Verdict.HIGHER if change.pct > 0 else Verdict.LOWER
    if change.may_be_noise and (row["is_before_bound"] or row["is_after_bound"]):
        row |= {"is_before_bound": True, "is_after_bound": True}  # "at least" would promise a gap
    by_bounds = "" if is_certain else ", though lower bounds leave that open"
    return f"{change_words.phrase(row)} than before{change_words.support(row)}{by_bounds}"


class Wording:
    """The sentences on two folders, and on the gate if there is one."""

    def __init__(self, compared: BeforeAfter, gate: Gate | None) -> None:
        self.compared, self.gate = compared, gate
        self.table = compared.table.assign(
            verdict=[_outcome(row) for row in compared.table.to_dict("records")]
        )
        self.rows: dict[Key, dict[str, list[Row]]] = {}
        for row in compared.table.to_dict("records"):
            of_key = self.rows.setdefault(tuple(row[name] for name in COMPARISON), {})
            of_key.setdefault(row["algorithm"], []).append(row)
        both = pd.concat([compared.before.runs, compared.after.runs])
        self._runs = {tuple(map(str, key)): runs for key, runs in both.groupby(COMPARISON)}

    def title(self, key: Key) -> str:
        return scope_of(self._runs[key])

    def objective(self, key: Key) -> str:
        return "" if self.compared.lacks_objective(key) else str(self.compared.objectives[key])

    def _worst_trace(self, entry: Place, row: Row) -> str:
        """Names a large change for the worse on one trace, if the mean does not show one."""
        lowest, column = row["lower_is_better"], row["column"]
        if lowest is None:
            return ""
        changes = self.compared.trace_changes(entry, column)
        worse = {
            k: each for k, each in changes.items() if is_clearly_worse(each, lowest, LARGE_PCT)
        }
        if not worse or _outcome(row) == "worse":
            return ""
        trace = max(worse, key=lambda name: worse_pct(worse[name], lowest))
        return f" On {trace} it {_against_before(worse[trace], column)}."

    def sentences(self, key: Key) -> Iterator[str]:
        for algorithm, rows in self.rows[key].items():
            name = title_of(algorithm)
            words = change_words.sentence(rows, Framing(name, "than before", f"With {name},"))
            words += " That is a trade-off." * ({"better", "worse"} <= set(map(_outcome, rows)))
            yield words + "".join(self._worst_trace((*key, algorithm), row) for row in rows)

    def notes(self, key: Key) -> Iterator[str]:
        rows = [row for each in self.rows[key].values() for row in each]
        yield from change_words.notes(rows, self._runs[key])
        if self.compared.lacks_objective(key):
            yield "To call a change better or worse, this workload needs an --objective."
        elif any(column != absolute(column) for column in self.compared.objectives[key].columns):
            yield "These are absolute means, since each folder is normalised by its own best."

    def recommendation(self, key: Key) -> str:
        before, after = (each[key] for each in self.compared.recommendations)
        was, now = (title_of(each.recommended) for each in (before, after))
        if was == now:
            return f"The recommendation is still {now}." if now else ""
        if not now:
            return f"The recommendation was {was}, and now there is none."
        doubt = ", though not clearly" * (not after.is_clear)
        doubt = f", which ties with {was}" if before.recommended in after.tied else doubt
        if not was:
            return f"There was no recommendation, and now it is {now}{doubt}."
        return f"The recommendation changed from {was} to {now}{doubt}."

    def unpaired(self, runs: pd.DataFrame) -> Iterator[str]:
        for reason, words in _UNPAIRED.items():
            own = runs[runs["reason"] == reason]
            for algorithm, rows in own.groupby("algorithm", sort=False):
                places = (
                    " ".join(filter(None, each))
                    for each in rows[["case", "trace", "setting"]].to_numpy()
                )
                where = listed(list(dict.fromkeys(places)), most=4)
                name = title_of(str(algorithm))
                yield f"{words}: {counted(len(rows), 'run')} of {name}, on {where}."

    def finding(self, found: Finding) -> str:
        name, metric = title_of(found.entry[-1]), noun_of(found.column)
        runs = f"{counted(found.runs, 'run')} of {name}"
        if found.change:
            words = f"on {found.trace}, " * bool(found.trace)
            words += f"{name} {_against_before(found.change, found.column)}"
            words += {
                Kind.WORSE: f", and does not meet {found.condition}" * bool(found.condition),
                Kind.NOT_CLEAR: ", which may be noise. Add repeats",
                Kind.WITHIN_CONDITION: f", but still meets {found.condition}",
                Kind.ONE_TRACE: "",
            }[found.kind]
        elif found.kind is Kind.NO_VALUE:
            words = f"the {metric} is gone from {runs}"
        elif found.kind is Kind.NOT_MEASURED:
            words = f"no run of {name} has a value of {found.column} in both folders"
        else:
            outcome = "cannot be checked. Run for longer" if found.fails else "counts at that bound"
            words = f"in {runs}, the {metric} is only a lower bound, and {outcome}"
        return f"{self.title(found.entry[:-1])}: {words}."

    def gate_lines(self, gate: Gate, fails: bool) -> list[str]:
        lost = self.unpaired(gate.lost) if fails else ()
        found = (self.finding(each) for each in gate.findings if each.fails == fails)
        return list(dict.fromkeys([*lost, *found]))


def _print_list(heading: str, lines: list[str]) -> None:
    if lines:
        results_console.print("\n  ".join([f"\n{heading}", *lines[:MOST_LISTED]]))
    if len(lines) > MOST_LISTED:
        results_console.print(f"  ... and {len(lines) - MOST_LISTED} more, which --json lists.")


def _print_comparison(wording: Wording, key: Key) -> None:
    lines = [*wording.sentences(key), wording.recommendation(key), *wording.notes(key)]
    heading = ", by ".join(filter(None, (wording.title(key), wording.objective(key)))) + ":"
    results_console.print("\n  ".join([f"\n{heading}", *filter(None, lines)]), end="\n\n")
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for header in ("algorithm", "metric", "before", "after", "change", "95% interval", "verdict"):
        is_text = header in ("algorithm", "metric", "verdict")
        table.add_column(header, justify="left" if is_text else "right", overflow="fold")
    for algorithm, rows in wording.rows[key].items():
        for row in rows:
            cells = change_words.number_cells(row)
            table.add_row(algorithm, label_of(row["column"]), *cells, _outcome(row))
    print_table(table)


def show_comparison(compared: BeforeAfter, gate: Gate | None) -> None:
    wording = Wording(compared, gate)
    results_console.print(
        f"BEFORE is {compared.before.folder}, and AFTER is {compared.after.folder}."
    )
    _print_list("What differs:", compared.differences)
    if len(compared.pairs) and not compared.differences:
        results_console.print(
            "The runs that both hold have the same keys, parameters and algorithms."
        )
    for key in list(wording.rows)[:MOST_LISTED]:
        _print_comparison(wording, key)
    if (more := len(wording.rows) - MOST_LISTED) > 0:
        results_console.print(f"\n... and {more} more groups and settings, which --json lists.")
    unpaired = compared.unpaired.drop(gate.lost.index) if gate else compared.unpaired
    _print_list("Not compared:", list(wording.unpaired(unpaired)))
    if gate:
        limit = f"{gate.limit_pct:g}%"
        _print_list("These do not fail the gate, but take note:", wording.gate_lines(gate, False))
        _print_list(f"FAILED, with a limit of {limit}:", wording.gate_lines(gate, True))
        if gate.has_passed:
            pairs = counted(len(compared.pairs), "pair")
            results_console.print(f"\nPassed, with a limit of {limit}, on {pairs} of runs.")


def _records(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records", double_precision=15))


def comparison_as_json(compared: BeforeAfter, gate: Gate | None) -> dict[str, Any]:
    wording, comparisons = Wording(compared, gate), []
    for key in wording.rows:
        before, after = (each[key].recommended for each in compared.recommendations)
        comparisons.append(
            dict(zip(COMPARISON, key, strict=True))
            | {"objective": wording.objective(key)}
            | {"recommended_before": before, "recommended_after": after}
            | {"recommendation_changed": before != after}
            | {"sentences": [*wording.sentences(key), *wording.notes(key)]}
        )
    return {
        "before": str(compared.before.folder),
        "after": str(compared.after.folder),
        "differences": compared.differences,
        "comparisons": comparisons,
        "changes": _records(wording.table),
        "not_compared": _records(compared.unpaired),
        "gate": gate
        and {
            "fail_on_pct": gate.limit_pct,
            "passed": gate.has_passed,
            "failures": wording.gate_lines(gate, True),
            "cautions": wording.gate_lines(gate, False),
        },
    }
