"""The time series that the page draws, packed to fit a file that can be mailed."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
from jinja2.utils import htmlsafe_json_dumps
from numpy.typing import NDArray

from cellbench.analysis.columns import done_under_test, under_test
from cellbench.analysis.intervals import Values
from cellbench.analysis.measured import Measured, first_repeat
from cellbench.analysis.series_file import states_seen
from cellbench.model.run_files import SERIES
from cellbench.model.user_columns import PROBE
from cellbench.report.page_parts.packing import packed_json
from cellbench.report.page_parts.trace_means import PLACE
from cellbench.report.page_parts.trace_table import Row
from cellbench.report.words import label_of, number
from cellbench.support.round_robin import round_robin

SHOWN = ("throughput_mbps", "queue_delay_ms")
INTERNALS = ["cwnd", "ssthresh", "in_flight", "rtt_ms", "pacing_rate_mbps", "bw_mbps", "min_rtt_ms"]
INTERNALS += ["pacing_gain", "inflight_hi", "inflight_lo"]
EXACT = ("time_s", "drops", "retransmissions", "timeouts")
READ = [*EXACT, *SHOWN, *INTERNALS]
TOTALS = ("throughput_mbps", "queue_delay_mean_ms", "queue_delay_p95_ms", "retransmit_pct")
OF_RUNS = [*PLACE, *TOTALS, "run", "flow", "status", "algorithm", "direction", "caution"]
OF_RUNS += ["seed", "offset_s", "looped", "warm_up_s"]
LABELS = {name: label_of(name) for name in (*SHOWN, *INTERNALS, *TOTALS)}
# PROBE_BW is shown by its phases, and TCP's other states are no sign of congestion.
HIDDEN_STATES = ("PROBE_BW", "open", "disorder")
MOST_POINTS, FEWEST_POINTS = 3000, 100
MOST_RUNS = 600  # each is a file to read
BYTES_PER_POINT = 20  # of one run in all its columns, once packed; a guess that errs high


def _text(values: Values) -> str:
    """The values as a JSON list, in which a missing or infinite one is null."""
    return pd.Series(values).to_json(orient="records", double_precision=6)


def _rounded(values: Values) -> str:
    """The same with three significant digits, which pack far better."""
    with np.errstate(divide="ignore", invalid="ignore"):
        scale = 10 ** (2 - np.floor(np.log10(np.where(values > 0, values, 1))))
        return _text(np.round(values * scale) / scale)


def _significant(values: Values) -> str:
    """The same with seven, for a probe, whose size and sign may be any."""
    return f"[{','.join(f'{each:.7g}' if np.isfinite(each) else 'null' for each in values)}]"


def _spans(is_seen: NDArray[np.bool]) -> list[int]:
    """The first step of each stretch, and the step after it, in turn."""
    return list(map(int, np.flatnonzero(np.diff(is_seen, prepend=False, append=False))))


def _line(results: Measured, run: dict[Any, Any], series: pd.DataFrame) -> dict[str, Any]:
    is_own = series["flow"].to_numpy() == 0
    probes = [name for name in series.columns if name.startswith(PROBE)]
    read = [*series.columns.intersection(READ), *probes]
    own = {name: series[name].to_numpy()[is_own] for name in read}
    states = states_seen(results.run_folder(run["run"]) / SERIES, own["time_s"])
    values = {
        name: (_text if name in EXACT else _significant if name in probes else _rounded)(each)
        for name, each in own.items()
        if not np.isnan(each).all()
    }
    if not is_own.all():
        flows = results.runs[results.runs["run"] == run["run"]]
        beside = flows["flow"][(flows["flow"] > 0) & (flows["direction"] == run["direction"])]
        if len(others := series[series["flow"].isin(beside)]):
            total_mbps = others.groupby("time_s")["throughput_mbps"].sum()
            values["others_mbps"] = _rounded(total_mbps.to_numpy())
    return {
        "algorithm": run["algorithm"],
        "values": values,
        "states": {k: _spans(v) for k, v in states.items() if k not in HIDDEN_STATES},
        "totals": [number(run[name]) for name in TOTALS],
        "caution": run["caution"],
    }


def _note(first: dict[Any, Any], seeds: list[int], is_worst: bool, step_s: float) -> str:
    notes = ["This is the only repeat."]
    if len(seeds) > 1:
        why = ", where the recommended algorithm was furthest behind" * is_worst
        which = f"Repeat {seeds.index(first['seed']) + 1} of {len(seeds)}{why}."
        notes = [which, "Cells and sentences have the mean of the repeats."]
    start = f"from {first['offset_s']:g} s into the trace{', which loops' * bool(first['looped'])}"
    notes.append(f"Seed {first['seed']}, {start}, in steps of {step_s:g} s.")
    if first["warm_up_s"]:
        notes.append(f"The tables leave out the first {first['warm_up_s']:g} s.")
    return " ".join(notes)


def _scene(results: Measured, runs: pd.DataFrame, points: int) -> tuple[dict[str, Any], float]:
    """The lines of one repeat and the capacity behind them, and their step in seconds."""
    lines, longest = [], pd.DataFrame({"time_s": [0.0]})
    for run in runs.to_dict("records"):
        series = results.series(run["run"], points)
        lines.append(_line(results, run, series))
        if series["time_s"].iloc[-1] > longest["time_s"].iloc[-1]:
            longest = under_test(series)
    ends_s, capacity_mbps = (longest[name].to_numpy() for name in ("time_s", "capacity_mbps"))
    link = {"time_s": _text(ends_s), "capacity_mbps": _rounded(capacity_mbps)}
    return {"lines": lines, "link": link}, ends_s[0]


def timelines(
    results: Measured, rows: list[Row], worst_seeds: dict[int, int], budget_bytes: int
) -> dict[int, dict[str, Any]]:
    """The packed timeline of each row of the trace tables, as far as they fit.

    Rows in `worst_seeds` show that repeat and are packed first. Then every trace gets a timeline
    before any gets a second.
    """
    runs_of = dict(iter(under_test(results.runs)[OF_RUNS].groupby(PLACE, sort=False)))
    by_trace = defaultdict(list)
    for row in rows:
        by_trace[row.place[0], row.place[3]].append(row)
    runs_wanted = min(sum(len(row.runs) for row in rows), MOST_RUNS)
    points = budget_bytes // BYTES_PER_POINT // max(1, runs_wanted)
    points = max(FEWEST_POINTS, min(points, MOST_POINTS))

    scenes, runs_read = {}, 0
    for row in sorted(round_robin(by_trace.values()), key=lambda x: x.number not in worst_seeds):
        every = runs_of[row.place]
        done = done_under_test(every)
        if is_worst := row.number in worst_seeds:
            done = done[done["seed"] == worst_seeds[row.number]]
        if (done := done[[results.has_series(run) for run in done["run"]]]).empty:
            continue
        runs = first_repeat(done)
        if (runs_read := runs_read + len(runs)) > MOST_RUNS:
            break
        scene, step_s = _scene(results, runs, points)
        scene["note"] = _note(
            runs.iloc[0].to_dict(), list(every["seed"].unique()), is_worst, step_s
        )
        entry = {"packed": packed_json(scene), "algorithms": runs["algorithm"].tolist()}
        if (budget_bytes := budget_bytes - len(htmlsafe_json_dumps({row.number: entry}))) < 0:
            break
        scenes[row.number] = entry
    return scenes
