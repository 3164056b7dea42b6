"""Reads runs.csv back, and makes an index of it for a folder whose runs hold no copy of theirs."""

import csv
import re
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from cellbench.model.columns import OF_SOLO_RUNS, SWEPT
from cellbench.model.user_columns import user_columns
from cellbench.results.columns import MEASURED
from cellbench.results.index_format import FORMAT_VERSION, RUN_ID, is_index, varied_entries
from cellbench.results.report_files import RUNS_CSV
from cellbench.support.digest import digest

NOT_IN_TABLE = (
    "the versions, checksums and citations, and any cross-check, robustness or expectations"
)
_OUTCOME = {"flow", "against", "status", "error", "caution", *MEASURED}
_OUTCOME -= {column.name for column in OF_SOLO_RUNS}  # the table does not name those runs
# These stay text, even where they look like a number.
_NAMES = {"run", "trace", "group", "recording", "case", "setting", "uplink", "tested"}
_NAMES |= {"algorithm", "parameters", "flow_name"}

Row = dict[str, str]


def _rows(folder: Path, name: str = RUNS_CSV) -> list[Row]:
    try:
        with (folder / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))
    except (OSError, ValueError, csv.Error):
        return []


def finished_in_table(folder: Path) -> set[str]:
    """The ids of the runs whose numbers the folder's runs.csv shows."""
    return {row.get("run", "") for row in _rows(folder) if row.get("status") == "ok"}


def varied_in_table(folder: Path, index: dict[str, Any]) -> set[str]:
    """The ids of the index's runs of those variations that the folder's robustness.csv shows."""
    shown = {row.get("variation") for row in _rows(folder, "robustness.csv")}
    varied = (entry["columns"] for entry in varied_entries(index))
    # A table that was saved again without that column, as with semicolons, may show any of them.
    return {columns["run"] for columns in varied if shown & {columns["variation"], None}}


def _value(name: str, cell: str) -> object:
    cell = re.sub(r"^'(?=[=+\-@\t\r])", "", cell)  # the guard against spreadsheets' formulas
    if name in _NAMES:
        return cell
    words = {"": None, "True": True, "False": False}
    is_quantity = name.endswith(("_s", "_ms", "_pct")) and not name.startswith(SWEPT)
    for number in (float,) if is_quantity else (int, float):
        with suppress(ValueError):
            return number(cell)
    return words.get(cell, cell)


def _entry(rows: list[Row]) -> dict[str, Any]:
    outcome = _OUTCOME.union(user_columns(rows[0]))
    flows = [{k: _value(k, cell) for k, cell in row.items() if k not in outcome} for row in rows]
    columns = flows[0]
    own = {name for name in columns if any(flow[name] != columns[name] for flow in flows)}
    own |= {"algorithm", "parameters"}
    return {
        "columns": {name: value for name, value in columns.items() if name not in own},
        "flows": [{name: value for name, value in flow.items() if name in own} for flow in flows],
        "cross_check": False,
    }


def _split_into_runs(rows: list[Row]) -> list[list[Row]]:
    """A run's rows begin where its flows' numbers say."""
    by_first_row = groupby(enumerate(rows), lambda pair: pair[0] - int(pair[1]["flow"]))
    return [[row for _, row in pairs] for _, pairs in by_first_row]


def index_from_table(folder: Path, flow_counts: dict[str, int]) -> dict[str, Any] | None:
    """The index that runs.csv implies, or None if that is missing, cut within a run or rearranged.

    `flow_counts` has the number of flows of each finished run.
    """
    rows = _rows(folder)
    if not all(
        None not in (*row, *row.values()) and row.get("flow", "").isdecimal() for row in rows
    ):
        return None
    runs = _split_into_runs(rows)
    for run in runs:
        run_id = run[0].get("run", "")
        is_whole = run[0]["flow"] == "0" and len(run) == flow_counts.get(run_id, len(run))
        if not (is_whole and re.fullmatch(RUN_ID, run_id) and run[-1]["run"] == run_id):
            return None
    entries = list(map(_entry, runs))
    # Unlike any other folder's, so that `join` takes nothing for the same that may not be.
    unknown = f"unknown-{digest(*(row['run'] for row in rows))[:8]}"
    traces = (entry["columns"].get("trace") for entry in entries)
    index = {
        "format_version": FORMAT_VERSION,
        "cellbench": "of an unknown version",
        "kernel": {"id": unknown, "version": "of an unknown version", "compiler": "an unknown gcc"},
        "notes": [],
        "traces": {name: {"checksum": unknown, "citation": ""} for name in traces},
        "runs": entries,
    }
    return index if is_index(index) else None
