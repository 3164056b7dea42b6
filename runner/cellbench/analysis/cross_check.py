"""Compares the results of the two engines."""

import pandas as pd

from cellbench.analysis.columns import done_under_test

# How far the engines may differ: a fraction of Mahimahi's value, but no less than a fixed amount.
ENGINE_BOUNDS = {"goodput_mbps": (0.02, 0.0), "queue_delay_mean_ms": (0.10, 1.0)}
ENGINE_BOUNDS |= {"throughput_mbps": (0.02, 0.0)}  # a workload has no goodput


def compare_engines(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each trace and algorithm that ran on both engines with the same seeds.

    `within_bounds` compares the means alone. `agree` also allows for the spread of the repeats, and
    so is also true where there are too few repeats to tell.
    """
    done = done_under_test(runs)
    row = ["case", "trace", "resolution", "synthetic", "algorithm", "loss_pct", "duration_s"]
    pairs = done[done["engine"] == "fast"].merge(
        done[done["engine"] == "mahimahi"], on=[*row, "seed"], suffixes=("_fast", "_mahimahi")
    )
    groups = [pairs[name] for name in row]
    table = pairs.groupby(groups, sort=False).agg(repeats=("seed", "size"))
    agree, within_bounds = pd.Series(True, table.index), pd.Series(True, table.index)
    for metric, (share, at_least) in ENGINE_BOUNDS.items():
        both = pairs[[f"{metric}_fast", f"{metric}_mahimahi"]]
        table = table.join(both.groupby(groups, sort=False).mean())
        difference = (both.iloc[:, 0] - both.iloc[:, 1]).groupby(groups, sort=False)
        allowed = (share * table[f"{metric}_mahimahi"]).clip(lower=at_least)
        excess = difference.mean().abs() - allowed
        within_bounds &= ~(excess > 0)
        agree &= ~(excess > 2 * difference.sem().fillna(0))
        agree &= table[f"{metric}_fast"].isna() == table[f"{metric}_mahimahi"].isna()
    return table.assign(agree=agree, within_bounds=agree & within_bounds).reset_index()


def agreement(table: pd.DataFrame) -> "pd.Series[str]":
    """Returns "yes", "unclear" or "NO" for each row of `compare_engines`."""
    words = pd.Series("unclear", table.index)
    return words.mask(table["within_bounds"], "yes").mask(~table["agree"], "NO")
