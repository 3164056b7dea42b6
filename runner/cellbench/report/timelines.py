"""The time series that the page draws, cut to fit a file that can be mailed."""

import json
import math
from typing import Any

import pandas as pd

from cellbench.analysis.columns import COMPARISON, done_under_test, under_test
from cellbench.analysis.measured import Measured, first_repeat
from cellbench.report.words import label_of
from cellbench.support.round_robin import round_robin

SHOWN = ("throughput_mbps", "queue_delay_ms")
INTERNALS = ("cwnd", "in_flight", "rtt_ms", "pacing_rate_mbps", "retransmissions", "bw_mbps")
BOUNDS = ("min_rtt_ms", "pacing_gain", "inflight_hi", "inflight_lo")
COLUMNS = (*SHOWN, *INTERNALS, *BOUNDS)
MOST_POINTS, FEWEST_POINTS = 300, 60
MOST_RUNS = 600  # each is a file to read
MOST_LINES = 12
BYTES_PER_POINT = 60  # of one run, in all its columns


def _packed(values: "pd.Series[float]") -> str:
    """Joins the values with commas. A missing or infinite value is left empty."""
    return ",".join(f"{value:.4g}" if math.isfinite(value) else "" for value in values.tolist())


def _states(series: pd.DataFrame) -> list[list[Any]]:
    """BBR's phase or mode, or else TCP's state, as [first index, name] at each change."""
    names = ["phase", "mode", "tcp_state"]
    states = [
        next((each for each in row if isinstance(each, str)), "")
        for row in zip(*(series[name].tolist() for name in names), strict=True)
    ]
    return [[at, name] for at, name in enumerate(states) if not at or name != states[at - 1]]


def _scene(results: Measured, runs: pd.DataFrame, points: int) -> dict[str, Any]:
    lines, longest = [], pd.DataFrame()
    for run, algorithm in zip(runs["run"][:MOST_LINES], runs["algorithm"], strict=False):
        series = under_test(results.series(run, points))
        values = {name: _packed(series[name]) for name in COLUMNS}
        kept = {name: text for name, text in values.items() if text.strip(",")}
        times_s = ",".join(f"{time_s:.10g}" for time_s in series["time_s"].tolist())
        lines.append(
            {"algorithm": algorithm, "times": times_s, "values": kept, "states": _states(series)}
        )
        longest = series if len(series) > len(longest) else longest
    first = runs.iloc[0]
    about = [f"Seed {first['seed']}, from {first['offset_s']:g} s into the trace"]
    about += ["which loops"] * bool(first["looped"])
    about += [f"in steps of {longest['time_s'].iloc[0]:g} s"]
    notes = [f"{', '.join(about)}."]
    notes += [f"The tables leave out the first {first['warm_up_s']:g} s."] * bool(
        first["warm_up_s"]
    )
    notes += ["Lines are of the flow under test; others share the link."] * bool(first["against"])
    notes += [f"Only the first {MOST_LINES} algorithms are drawn."] * (len(runs) > MOST_LINES)
    return {
        "comparison": first[COMPARISON].tolist(),
        "trace": first["trace"] + " (SYNTHETIC)" * bool(first["synthetic"]),
        "note": " ".join(notes),
        "times": ",".join(f"{time_s:.10g}" for time_s in longest["time_s"].tolist()),
        "capacity": _packed(longest["capacity_mbps"]),
        "lines": lines,
    }


def timelines(results: Measured, budget_bytes: int) -> dict[str, Any]:
    """A scene for each trace in each setting. Every trace gets one before any gets a second."""
    done = done_under_test(results.runs)
    scene_ids = done.groupby([*COMPARISON, "trace"], sort=False).ngroup()
    firsts = done.assign(scene_id=scene_ids).drop_duplicates("scene_id")
    by_trace = [
        rows["scene_id"].tolist() for _, rows in firsts.groupby(["case", "trace"], sort=False)
    ]
    runs_wanted = len(by_trace) * min(done["algorithm"].nunique(), MOST_LINES)
    points = budget_bytes // BYTES_PER_POINT // max(1, min(runs_wanted, MOST_RUNS))
    points = max(FEWEST_POINTS, min(points, MOST_POINTS))

    scenes, runs_read = {}, 0
    for scene_id in round_robin(by_trace):
        runs = first_repeat(done[scene_ids == scene_id])
        runs_read += min(len(runs), MOST_LINES)
        if runs_read > MOST_RUNS:
            break
        if all(map(results.has_series, runs["run"])):
            scene = _scene(results, runs, points)
            if (budget_bytes := budget_bytes - len(json.dumps(scene))) < 0:
                break
            scenes[scene_id] = scene
    return {
        "scenes": [scenes[scene_id] for scene_id in sorted(scenes)],
        "left_out": len(firsts) - len(scenes),
        "labels": {name: label_of(name) for name in COLUMNS},
        "internals": [*INTERNALS, *BOUNDS],
    }
