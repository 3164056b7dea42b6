"""The open-loop transfers of many runs taken together: by size, and as a distribution."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cellbench.analysis.columns import COMPARISON, first_rows
from cellbench.analysis.intervals import Values
from cellbench.analysis.measured import Measured
from cellbench.analysis.normalised import paired_runs
from cellbench.analysis.tails import PERCENTILES, has_no_arrivals, is_material, is_open_loop
from cellbench.measure.completions import times_at_least_s
from cellbench.measure.percentile import LEAST_FOR_P99, position_of

POOL = [*COMPARISON, "flow_name", "algorithm"]
ALL_SIZES = "all"
MOST_BYTES = {"up to 10 KB": 1e4, "10 to 100 KB": 1e5, "100 KB to 1 MB": 1e6, "over 1 MB": math.inf}
PCT_OF = dict(zip(PERCENTILES, (50, 95, 99), strict=True))
BOUND_FLAG_OF = {column: f"is_p{pct}_bound" for column, pct in PCT_OF.items()}
CURVE_POINTS = 200


def least_for(pct: int) -> int:
    """The fewest transfers that leave as many beyond this percentile as a p99 needs."""
    return LEAST_FOR_P99 // (100 - pct)


@dataclass(frozen=True)
class Pool:
    """One algorithm's transfers in the flows of one name, over a comparison's paired runs."""

    about: dict[str, Any]
    times_s: Values  # of an unfinished one, the time that it had lasted
    is_unfinished: NDArray[np.bool_]
    sizes_bytes: Values

    def rising_s(self, chosen: NDArray[np.bool_] | slice = slice(None)) -> tuple[Values, Values]:
        """The times in order; and the same if each unfinished transfer takes as long again."""
        times_s = self.times_s[chosen]
        return np.sort(times_s), np.sort(times_s * (1 + self.is_unfinished[chosen]))


def _counted(results: Measured, flow: dict[Any, Any]) -> Values:
    """The times, whether they are unfinished, and the sizes of a flow's transfers, as rows."""
    table = results.transfers_of(flow["run"])
    starts_s, ends_s, sizes = (
        table[name].to_numpy(float) for name in ("start_s", "end_s", "bytes")
    )
    counts = (table["flow"].to_numpy() == flow["flow"]) & (starts_s >= flow["warm_up_s"])
    # A program can end the run before the flow's stop.
    until_s = starts_s[counts & np.isnan(ends_s)].min(initial=np.inf) + flow["transfer_cut_off_s"]
    times_s = times_at_least_s(starts_s, ends_s, until_s)
    return np.stack([times_s, np.isnan(ends_s), sizes])[:, counts]


def pools(results: Measured) -> Iterator[Pool]:
    """Yields one pool at a time, so that only its transfers are in memory."""
    runs = results.runs
    is_paired = first_rows(runs).isin(paired_runs(runs).index)
    flows = runs[is_open_loop(runs) & ~has_no_arrivals(runs) & is_paired]
    flows = flows[[*POOL, "run", "flow", "warm_up_s", "transfer_cut_off_s"]].assign(
        algorithm=flows["tested"]
    )
    for names, own in flows.groupby(POOL, sort=False):
        times_s, is_unfinished, sizes = np.hstack(
            [_counted(results, flow) for flow in own.to_dict("records")]
        )
        yield Pool(dict(zip(POOL, names, strict=True)), times_s, is_unfinished > 0, sizes)


def _row(pool: Pool, size: str, chosen: NDArray[np.bool_]) -> dict[str, Any]:
    (times_s, doubled_s), count = pool.rising_s(chosen), int(chosen.sum())
    row = pool.about | {"size": size, "transfers": count}
    row["transfers_unfinished"] = int(pool.is_unfinished[chosen].sum())
    for column, pct in PCT_OF.items():
        row |= {column: math.nan, BOUND_FLAG_OF[column]: False}
        if count >= least_for(pct):
            at = position_of(pct, count)
            row |= {
                column: times_s[at],
                BOUND_FLAG_OF[column]: is_material(times_s[at], doubled_s[at]),
            }
    return row


def completion_by_size(results: Measured) -> pd.DataFrame:
    """A row for each comparison, flow name, class of size and algorithm.

    Where all transfers fall in one class, there is only the row for all sizes.
    """
    rows, sizes = [], [ALL_SIZES, *MOST_BYTES]
    for pool in pools(results):
        classes = np.searchsorted(list(MOST_BYTES.values()), pool.sizes_bytes)
        rows.append(_row(pool, ALL_SIZES, np.ones(len(classes), bool)))
        if len(present := np.unique(classes)) > 1:
            rows += [_row(pool, sizes[1 + each], classes == each) for each in present]
    columns = [*POOL[:-1], "size", "algorithm", "transfers", "transfers_unfinished"]
    table = pd.DataFrame(rows, columns=[*columns, *PERCENTILES, *BOUND_FLAG_OF.values()])
    flows = table.groupby(POOL[:-1], sort=False).ngroup()
    return table.iloc[np.lexsort([table["size"].map(sizes.index), flows])].reset_index(drop=True)


def tail_curve(pool: Pool) -> pd.DataFrame:
    """Times, and the fraction of the transfers that took at least so long, densest in the tail."""
    (times_s, doubled_s), count = pool.rising_s(), len(pool.times_s)
    steps = np.geomspace(1, count, CURVE_POINTS), np.linspace(1, count, CURVE_POINTS // 2)
    slowest = np.unique(np.concatenate(steps).round().astype(int))[::-1]
    return pd.DataFrame(
        pool.about
        | {"completion_s": times_s[-slowest], "completion_doubled_s": doubled_s[-slowest]}
        | {"fraction": slowest / count, "transfers": count}
    )
