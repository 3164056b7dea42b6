"""Columns that an answer derives for the calls and the UDP flows beside the flow under test."""

import pandas as pd

from cellbench.analysis.calls import FRAME_DELAYS, has_stuck_frames, is_call
from cellbench.analysis.lower_bounds import understates_delay

UDP_DELAY = "udp_delay_p95_ms"  # their p95 queuing delay
_IS_STUCK, _IS_UDP_QUEUED = "has_stuck_frames", "understates_udp_delay"
# For a delay, the column that is 1 where it is only a lower bound
BOUND_FLAGS = dict.fromkeys(FRAME_DELAYS, _IS_STUCK) | {UDP_DELAY: _IS_UDP_QUEUED}
OF_FLOWS_BESIDE = (UDP_DELAY, _IS_STUCK, _IS_UDP_QUEUED)


def flows_beside(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """The completed flows that have this column, with it."""
    is_done = runs["status"] == "ok"
    if column == _IS_STUCK:
        return runs.assign(**{column: has_stuck_frames(runs)})[is_call(runs) & is_done]
    tested_kind = runs["kind"].where(runs["flow"] == 0).ffill()
    values = runs["queue_delay_p95_ms"] if column == UDP_DELAY else understates_delay(runs)
    return runs.assign(**{column: values})[
        (runs["kind"] == "udp") & (tested_kind != "udp") & is_done
    ]
