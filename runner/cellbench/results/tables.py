"""The table of runs, from a result folder; and tables as CSV."""

from collections import Counter
from pathlib import Path

import pandas as pd

from cellbench.analysis.columns import OF_TRANSFERS, OF_VIDEO, SWEPT
from cellbench.results.store import Json, Store
from cellbench.support.atomic_writes import write_atomically

MEASURED = (
    *("capacity_mbps", "throughput_mbps", "goodput_mbps", "queue_delay_mean_ms"),
    *("queue_delay_p95_ms", "rtt_mean_ms", "retransmit_pct", "drops", "queue_drops"),
    *("random_drops", "packets_sent", "ce_marks", "signal_delay_p95_ms", "queue_wait_at_end_ms"),
    *("longest_outage_ms", "receiver_limited_ms", "sender_limited_ms", "window_s"),
    *("goodput_alone_mbps", *OF_TRANSFERS, *OF_VIDEO),
)
RUN_COLUMNS = (
    *("run", "engine", "trace", "group", "algorithm", "flow", "seed", "rtt_ms", "buffer_bytes"),
    *("loss_pct", "duration_s", *MEASURED, "status", "error", "case", "setting", "against"),
    *("parameters", "repeat", "offset_s", "looped", "recording", "resolution", "synthetic"),
    *("uplink", "reorder", "ce_threshold_ms", "socket_buffers", "added_stage", "caution"),
    *("tested", "flow_name", "kind", "direction", "start_s", "stop_s", "warm_up_s", "queue"),
    *("queue_rules", "ecn", "service", "pacing", "jitter_ms"),
)


def _rivals(names: Counter[str], own: str) -> str:
    counts = names - Counter([own])
    return " ".join(f"{count}×{name}" if count > 1 else name for name, count in counts.items())


def _result(store: Store, entry: Json) -> Json:
    """A run whose harm was asked for is whole only with its solo runs."""
    missing: Json = {"status": "missing"}
    result = store.read_result(entry["columns"]["run"]) or missing
    wanted = {flow["alone"][0] for flow in entry["flows"] if "alone" in flow}
    if result["status"] != "ok" or not wanted:
        return result
    solos = {identity: store.read_result(identity) or missing for identity in sorted(wanted)}
    for identity, solo in solos.items():
        if solo["status"] != "ok":
            error = f"its solo run {identity}: {solo.get('error', 'not done')}"
            return {"status": solo["status"], "error": error}
    for flow, figures in zip(entry["flows"], result["flows"], strict=True):
        identity, index = flow["alone"]
        figures["goodput_alone_mbps"] = solos[identity]["flows"][index]["goodput_mbps"]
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
            figures = result["flows"][index] if result["status"] == "ok" else {}
            rows.append(entry["columns"] | flow | row | figures)
    columns = (name for entry in entries for name in entry["columns"])
    swept = dict.fromkeys(name for name in columns if name.startswith(SWEPT))
    table = pd.DataFrame(rows, columns=[*RUN_COLUMNS, *swept])
    return table.astype(dict.fromkeys((*MEASURED, "buffer_bytes", "ce_threshold_ms"), float))


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A text that a spreadsheet would take for a formula gets an apostrophe in front."""

    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
        return f"'{cell}" if is_formula else cell

    write_atomically(path, table.map(as_text).to_csv(index=False, float_format="%.10g"))
