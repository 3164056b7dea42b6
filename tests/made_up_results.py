"""Results made of given or random numbers, in place of runs."""

import math
from pathlib import Path

import pandas as pd

import cellbench
from cellbench.results.columns import MEASURED

STORED = cellbench.load(Path(__file__).parent / "fixtures/format-1")


def rows_of(mbps, ms, unit="trace", **columns):
    """Each algorithm has a list of values, one for each recording or repeat.

    Any other column has one value, or a dict with a value or a list for each algorithm.
    """
    usual = STORED.runs.iloc[0].to_dict() | {"group": "g"}
    for name in mbps:
        for index, (rate, delay) in enumerate(zip(mbps[name], ms[name], strict=True)):
            about = (
                {"seed": index}
                if unit == "seed"
                else dict.fromkeys(("trace", "recording"), f"t{index}")
            )
            about |= {"algorithm": name, "tested": name, "run": f"{name}{index}"}
            about["status"] = "failed" if math.isnan(rate) else "ok"
            metrics = {"throughput_mbps": rate, "goodput_mbps": rate, "queue_delay_mean_ms": delay}
            own = {key: v[name] if isinstance(v, dict) else v for key, v in columns.items()}
            own = {key: v[index] if isinstance(v, list) else v for key, v in own.items()}
            unmeasured = dict.fromkeys(MEASURED, math.nan) if math.isnan(rate) else {}
            yield usual | about | metrics | own | unmeasured


def results_of(*rows, objective=None):
    results = STORED.with_runs(pd.DataFrame(rows))
    return results.with_objective(objective) if objective else results
