"""The table of runs, from a result folder; and tables as CSV."""

from collections import Counter
from pathlib import Path

import pandas as pd

from cellbench.results.columns import MEASURED, RUN_COLUMNS, STAGE_SETTINGS
from cellbench.results.index_format import solo_ids
from cellbench.results.store import Json, Store
from cellbench.support.atomic_writes import write_atomically


def _rivals(names: Counter[str], own: str) -> str:
    counts = names - Counter([own])
    return " ".join(f"{count}×{name}" if count > 1 else name for name, count in counts.items())


def _result(store: Store, entry: Json) -> Json:
    """The run's record. One whose harm was asked for is whole only with its solo runs."""
    missing: Json = {"status": "missing"}
    result = store.read_result(entry["columns"]["run"]) or missing
    wanted = solo_ids(entry)
    if result["status"] != "ok" or not wanted:
        return result
    solos = {identity: store.read_result(identity) or missing for identity in wanted}
    for identity, solo in solos.items():
        if solo["status"] != "ok":
            error = f"its solo run {identity}: {solo.get('error', 'not done')}"
            return {"status": solo["status"], "error": error}
    for flow, metrics in zip(entry["flows"], result["flows"], strict=True):
        identity, index = flow["alone"]
        alone = solos[identity]["flows"][index]
        metrics["goodput_alone_mbps"] = alone["goodput_mbps"]
        metrics["competing_goodput_alone_mbps"] = alone.get("competing_goodput_mbps")
        metrics["frame_delay_p95_alone_ms"] = alone.get("frame_delay_p95_ms")
        metrics["frames_late_alone_pct"] = alone.get("frames_late_pct")
    return result


def runs_table(store: Store, entries: list[Json]) -> pd.DataFrame:
    """A row for each flow of each run. A run that failed, or is not done, has no measurements."""
    rows = []
    for entry in entries:
        result = _result(store, entry)
        names = Counter(flow["algorithm"] for flow in entry["flows"])
        for index, flow in enumerate(entry["flows"]):
            row = {"flow": index, "against": _rivals(names, flow["algorithm"])}
            row |= {"status": result["status"], "error": result.get("error", ""), "caution": ""}
            metrics = result["flows"][index] if result["status"] == "ok" else {}
            rows.append(entry["columns"] | flow | row | metrics)
    # A stored value that is not declared, as from a later version, is kept and not dropped.
    columns = [*(column.name for column in RUN_COLUMNS), *(name for row in rows for name in row)]
    table = pd.DataFrame(rows, columns=[name for name in dict.fromkeys(columns) if name != "alone"])
    optional_settings = ("buffer_bytes", "ce_threshold_ms", *(each.name for each in STAGE_SETTINGS))
    numbers = table[list(dict.fromkeys((*MEASURED, *optional_settings)))].astype(float)
    # The copy joins the columns again, or pandas would warn of a fragmented table.
    return pd.concat([table.drop(columns=numbers.columns), numbers], axis=1)[table.columns].copy()


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Writes a table. Text that a spreadsheet would take for a formula gets an apostrophe first."""

    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{cell}" if is_formula else cell

    write_atomically(path, table.map(as_text).to_csv(index=False, float_format="%.10g"))
