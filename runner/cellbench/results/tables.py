"""The table of runs, from a result folder; and tables as CSV."""

from pathlib import Path

import pandas as pd

from cellbench.results.store import Json, Store, write_atomically

MEASURED = (
    *("capacity_mbps", "throughput_mbps", "goodput_mbps", "queue_delay_mean_ms"),
    *("queue_delay_p95_ms", "rtt_mean_ms", "retransmit_pct", "drops", "queue_drops"),
    *("random_drops", "packets_sent", "ce_marks", "signal_delay_p95_ms", "queue_wait_at_end_ms"),
    *("longest_outage_ms", "receiver_limited_ms", "sender_limited_ms", "window_s"),
)
RUN_COLUMNS = (
    *("run", "engine", "trace", "group", "algorithm", "flow", "seed", "rtt_ms", "buffer_bytes"),
    *("loss_pct", "duration_s", *MEASURED, "status", "error", "case", "setting", "against"),
    *("parameters", "repeat", "offset_s", "looped", "recording", "resolution", "synthetic"),
    *("uplink", "reorder", "ce_threshold_ms", "socket_buffers", "added_stage", "caution"),
)


def runs_table(store: Store, entries: list[Json]) -> pd.DataFrame:
    """A row for each flow of each run. A run that failed, or is not done, has no measurements."""
    rows = []
    for entry in entries:
        result = store.read_result(entry["columns"]["run"]) or {"status": "missing", "flows": []}
        names = [flow["algorithm"] for flow in entry["flows"]]
        for index, flow in enumerate(entry["flows"]):
            row = {"flow": index, "against": " ".join(names[:index] + names[index + 1 :])}
            row |= {"status": result["status"], "error": result.get("error", ""), "caution": ""}
            figures = result["flows"][index] if result["status"] == "ok" else {}
            rows.append(entry["columns"] | flow | row | figures)
    swept = {name: None for entry in entries for name in entry["columns"] if name[:6] == "swept_"}
    table = pd.DataFrame(rows, columns=[*RUN_COLUMNS, *swept])
    return table.astype(dict.fromkeys((*MEASURED, "buffer_bytes", "ce_threshold_ms"), float))


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A text that a spreadsheet would take for a formula gets an apostrophe in front."""

    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{cell}" if is_formula else cell

    write_atomically(path, table.map(as_text).to_csv(index=False, float_format="%.10g"))
