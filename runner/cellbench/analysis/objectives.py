"""The default objective of each kind of traffic, and the columns that any may name."""

import re
from enum import Enum, auto

import pandas as pd

from cellbench.analysis.columns import UDP_KINDS
from cellbench.analysis.normalised import NORMALISED
from cellbench.analysis.tails import is_open_loop
from cellbench.analysis.verdicts import OF_ALL_FLOWS, OF_NAMED_FLOWS
from cellbench.experiment.objective import Objective, parse_objective
from cellbench.model.user_columns import METRICS_FILE, USER, is_user_column
from cellbench.results.columns import MEASURED
from cellbench.support.errors import BadInput, suggest


class Traffic(Enum):
    """What a comparison's TCP flows carry. Where they carry several, the first of these counts."""

    VIDEO = auto()
    ARRIVALS = auto()  # open-loop transfers
    TRANSFERS = auto()
    COMPETING = auto()  # several TCP flows in one direction
    BULK = auto()

    @property
    def is_application_limited(self) -> bool:
        """Whether it sends only what it needs, so that its throughput says little."""
        return self in (Traffic.VIDEO, Traffic.ARRIVALS, Traffic.TRANSFERS)


_DEFAULTS = {
    Traffic.VIDEO: "max video_mbps if video_stall_s <= best + 0.1",  # what a viewer notices
    Traffic.ARRIVALS: "min completion_p95_s",
    Traffic.TRANSFERS: "min completion_mean_s",
    Traffic.COMPETING: "max jain if utilisation >= 0.9 * best",  # idle flows are equal too
    Traffic.BULK: "min queue_delay_mean_norm if throughput_norm >= 0.95 * best",
}
# On one trace this makes the same choice, and a best delay of 0 need not be divided by.
_BULK_ON_ONE_TRACE = "min queue_delay_mean_ms if throughput_mbps >= 0.95 * best"
_BESIDE_CALL = "min frame_delay_p95_ms if frames_late_pct <= best + 1"  # a lost frame has no delay
# What the other traffic may give up for a call, and whether lower is better in that
COSTS_OF_CALL = {
    Traffic.VIDEO: ("video_mbps", False),
    Traffic.ARRIVALS: ("completion_p95_s", True),
    Traffic.TRANSFERS: ("completion_mean_s", True),
    Traffic.COMPETING: ("total_goodput_mbps", False),
    Traffic.BULK: ("throughput_mbps", False),
}


def traffic_of(runs: pd.DataFrame) -> Traffic:
    """The traffic of one comparison's rows of `runs`."""
    if (runs["kind"] == "video").any() or runs["video_mbps"].notna().any():
        return Traffic.VIDEO
    if is_open_loop(runs).any():
        return Traffic.ARRIVALS
    if (runs["kind"] == "transfer").any() or runs["transfers_done"].notna().any():
        return Traffic.TRANSFERS
    is_tcp_beside = ~runs["kind"].isin(UDP_KINDS) & (runs["direction"] == runs["direction"].iloc[0])
    return Traffic.COMPETING if runs["flow"][is_tcp_beside].nunique() > 1 else Traffic.BULK


def default_objective(traffic: Traffic, trace_count: int, has_call: bool = False) -> Objective:
    if has_call:
        return parse_objective(_BESIDE_CALL)
    is_absolute = traffic is Traffic.BULK and trace_count == 1
    return parse_objective(_BULK_ON_ONE_TRACE if is_absolute else _DEFAULTS[traffic])


def metric_and_flow(column: str) -> tuple[str, str]:
    """Splits an objective's column, like "harm_against". Most name no flow, which gives ""."""
    named = re.fullmatch(r"(share|harm)_(.+?)(_lifetime)?", column)
    return (named[1] + (named[3] or ""), named[2]) if named else (column, "")


def refuse_unknown_columns(
    objective: Objective, flow_names: set[str], has_workload: bool = False
) -> None:
    """Any column of a workload's own passes, since only its runs can tell."""
    of_names = [
        f"{metric}_{name}{ending}"
        for metric in ("share", "harm")
        for name in flow_names
        for ending in ("", "_lifetime")
    ]
    known = [*MEASURED, *NORMALISED, *OF_ALL_FLOWS, *of_names]
    for column in objective.columns:
        if column in OF_NAMED_FLOWS:
            metric = column.partition("_")[0]
            names = " or ".join(f"{metric}_{name}" for name in sorted(flow_names))
            raise BadInput(f"{column} is measured for each flow. Write {names}.")
        if column not in known and not is_user_column(column):
            own = f"If your workload writes it to {METRICS_FILE}, it is {USER}{column}. "
            hint = own * has_workload + suggest(column, known)
            raise BadInput(f'there is no metric "{column}". {hint}')
