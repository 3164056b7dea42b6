"""Normalisation and the cross-check, on tables small enough to work out by hand."""

import math

import numpy as np
import pandas as pd
from pytest import approx

from cellbench.analysis.cross_check import agreement, compare_engines
from cellbench.analysis.normalised import normalise, summarise
from cellbench.results.columns import RUN_COLUMNS


def table(*rows, **columns):
    names = [
        "trace",
        "seed",
        "algorithm",
        "throughput_mbps",
        "queue_delay_mean_ms",
        "queue_delay_p95_ms",
    ]
    runs = pd.DataFrame(rows, columns=names).reindex(columns=[each.name for each in RUN_COLUMNS])
    usual = {"flow": 0, "case": "", "setting": "", "group": "g", "resolution": "1s", "run": "r"}
    usual |= {"synthetic": False, "looped": False, "recording": runs["trace"].str[0]}
    status = np.where(runs["throughput_mbps"].isna(), "failed", "ok")
    return runs.assign(**usual | {"status": status} | columns)


def summary_of(*rows):
    return summarise(normalise(table(*rows))).set_index("algorithm")


def test_repeats_are_averaged_first_and_p95_is_over_the_lowest_mean():
    """On x, a has 8 Mbit/s, 20 ms, 60 ms and b has 4, 10, 30. On y, b is faster and a quicker."""
    summary = summary_of(
        *[("x", 1, "a", 6, 30, 70), ("x", 2, "a", 10, 10, 50)],
        *[("x", 1, "b", 7, 10, 30), ("x", 2, "b", 1, 10, 30)],
        *[("y", 1, "a", 75, 5, 10), ("y", 1, "b", 100, 20, 25)],
    )
    assert summary["throughput_norm"].tolist() == [(1 + 0.75) / 2, (0.5 + 1) / 2]
    assert summary["queue_delay_mean_norm"].tolist() == [(2 + 1) / 2, (1 + 4) / 2]
    assert summary["queue_delay_p95_norm"].tolist() == [(6 + 2) / 2, (3 + 5) / 2]
    assert summary["throughput_norm_sd"]["b"] == approx(0.5 / math.sqrt(2))


def test_windows_of_one_recording_count_as_one():
    rows = [(trace, 1, "a", 10, 1, 1) for trace in ("x1", "x2", "x3", "y")]
    rows += [(trace, 1, "b", 2, 1, 1) for trace in ("x1", "x2", "x3")] + [("y", 1, "b", 10, 1, 1)]
    row = summary_of(*rows).loc["b"]
    assert (row["throughput_norm"], row["recordings"], row["traces"]) == (approx(0.6), 2, 4)


def test_a_failed_run_takes_its_repeat_from_every_algorithm():
    """Otherwise a would be averaged over a fast and a slow stretch, and b over the slow one."""
    nan = math.nan
    summary = summary_of(
        *[("x", 1, "a", 2, 1, 1), ("x", 2, "a", 20, 1, 1)],
        *[("x", 1, "b", 2, 1, 1), ("x", 2, "b", nan, nan, nan)],
        *[("x", 1, "never", nan, nan, nan), ("x", 2, "never", nan, nan, nan)],
    )
    assert summary["throughput_norm"].to_dict() == {"a": 1, "b": 1}
    assert summary["runs"].tolist() == [1, 1]


def test_delivering_nothing_earns_no_delay():
    nan = math.nan
    summary = summary_of(
        *[("x", 1, "a", 4, 500, 900), ("x", 1, "b", 0, nan, nan)],
        *[("y", 1, "a", 4, 10, 10), ("y", 1, "b", 4, 20, 20)],
        *[("z", 1, "a", 0, nan, nan), ("z", 1, "b", 0, nan, nan)],
    )
    assert summary["throughput_norm"].tolist() == [1, 0.5]
    assert summary["queue_delay_mean_ms"].tolist() == [10, 20]
    assert summary["runs_without_delay"].tolist() == [2, 2]


def test_engines_disagree_beyond_2_percent_or_10_percent_and_1_ms():
    def agree(goodput_mbps, delay_ms, reference_ms):
        rows = [("x", 1, "a", 1, delay_ms, 0), ("x", 1, "a", 1, reference_ms, 0)]
        columns = {"engine": ["fast", "mahimahi"], "goodput_mbps": [goodput_mbps, 10]}
        return compare_engines(table(*rows, **columns, loss_pct=0, duration_s=1))["agree"].item()

    assert agree(10.19, 109, 100)
    assert agree(10, 2.9, 2)
    assert not agree(10.21, 100, 100)
    assert not agree(10, 111, 100)
    assert not agree(10, math.nan, 100)


def test_engines_that_are_far_apart_on_noisy_repeats_are_not_said_to_agree():
    def word(*fast_ms):
        delays_ms = [*fast_ms, 144, 144]
        rows = [("x", seed % 2, "a", 1, delay_ms, 0) for seed, delay_ms in enumerate(delays_ms)]
        columns = {"engine": ["fast"] * 2 + ["mahimahi"] * 2, "loss_pct": 0, "duration_s": 1}
        return agreement(compare_engines(table(*rows, **columns))).item()

    assert [word(100, 180), word(10, 134), word(70, 74)] == ["yes", "unclear", "NO"]
