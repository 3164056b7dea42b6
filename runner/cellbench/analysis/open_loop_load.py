"""How many open-loop transfers each run has, and how much of the link they ask for."""

from dataclasses import dataclass

import pandas as pd

from cellbench.analysis.tails import is_beside_open_loop, is_open_loop

HEAVY_LOAD = 0.8  # of the capacity; it counts payload, and headers add to that
# A run has a backlog if so many of its transfers, and such a share of them, are unfinished.
BACKLOG_TRANSFERS, BACKLOG_SHARE = 10, 0.2


@dataclass(frozen=True)
class Load:
    """The open-loop transfers of one comparison's completed runs."""

    flow_name: str  # of the flows that the answer is about
    fewest: int  # transfers of any of those
    most: int
    backlog_repeats: int
    heavy_repeats: int  # in which the load is near or above the capacity
    heaviest: float  # ÷ the capacity
    has_other_transfers: bool  # which an answer's completion times leave out

    @property
    def is_too_high(self) -> bool:
        """Whether more transfers, or a longer run, could only add to a backlog."""
        return bool(self.heavy_repeats or self.backlog_repeats)


def narrowest_mbps(runs: pd.DataFrame) -> "pd.Series[float]":
    """The rate of each flow's narrowest bottleneck."""
    return runs[["capacity_mbps", "wired_mbps", "policer_mbps"]].min(axis=1)


def load_of(runs: pd.DataFrame) -> Load | None:
    """The load in one comparison's rows of `runs`, or None without open-loop transfers."""
    flows = runs[is_open_loop(runs) & (runs["status"] == "ok")]
    if flows.empty:
        return None
    # Each flow's rate is over its own lifetime, and flows need not overlap.
    lifetime_s = flows["stop_s"] - flows[["start_s", "warm_up_s"]].max(axis=1)
    spread_mbps = flows["offered_mbps"] * lifetime_s / (flows["duration_s"] - flows["warm_up_s"])
    links = [flows[name] for name in ("tested", "trace", "seed", "direction")]
    offered_mbps = spread_mbps.groupby(links).transform("sum").clip(lower=flows["offered_mbps"])
    capacity_mbps = narrowest_mbps(flows)
    loads = offered_mbps / capacity_mbps.where(capacity_mbps > 0)
    is_beside = is_beside_open_loop(runs)
    own = flows[~is_beside[flows.index]]
    left, counts = own["transfers_unfinished"], own["transfers_done"] + own["transfers_unfinished"]
    has_backlog = left >= (BACKLOG_SHARE * counts).clip(lower=BACKLOG_TRANSFERS)
    return Load(
        flow_name=own["flow_name"].iloc[0],
        fewest=int(counts.min()),
        most=int(counts.max()),
        backlog_repeats=len(own[has_backlog].drop_duplicates(["trace", "seed"])),
        heavy_repeats=len(flows[loads >= HEAVY_LOAD].drop_duplicates(["trace", "seed"])),
        heaviest=float(loads.max()),
        has_other_transfers=bool(runs["transfers_done"][is_beside].notna().any()),
    )
