"""What the sender was doing while the link's capacity went unused."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd

from cellbench.traces.model import OPPORTUNITY_BPS, Trace

FULL_WINDOW = 0.9  # TCP waits for room for a whole burst, so a full window is seldom quite full
MEANS = ["cwnd", "bdp_packets", "pacing_rate_mbps", "capacity_mbps", "bw_mbps"]
MEANS += ["min_rtt_ms", "base_rtt_ms"]


class State(Enum):
    """A sample has the first of these that fits."""

    TIMEOUT = auto()
    PROBE_RTT = auto()
    RECEIVER = auto()
    RECOVERY = auto()
    WINDOW = auto()
    PACING = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Part:
    state: State
    share: float  # of the unused capacity
    means: dict[str, float]  # of MEANS, weighted by the unused capacity; NaN if there is none


def with_path(samples: pd.DataFrame, trace: Trace) -> pd.DataFrame:
    """Adds the rate and base RTT at each interval's end, and the packets that fill the path."""
    assert trace.down.delay_ms
    last_ms = np.rint(1000 * samples["time_s"].to_numpy()).astype(int) - 1
    rtt_ms = 2 * trace.down.delay_ms.each_ms(0, int(last_ms.max()) + 1)[last_ms]
    rate_bps = trace.rate_bps.each_ms(0, int(last_ms.max()) + 1)[last_ms]
    bdp_packets = rate_bps * rtt_ms / OPPORTUNITY_BPS
    return samples.assign(rate_mbps=rate_bps / 1e6, base_rtt_ms=rtt_ms, bdp_packets=bdp_packets)


def parts_of_unused(samples: pd.DataFrame) -> list[Part]:
    """Divides the unused capacity by the sender's state in each sample, the largest part first."""
    unused = (samples["capacity_mbps"] - samples["throughput_mbps"]).clip(lower=0)
    fits = {
        State.TIMEOUT: samples["tcp_state"] == "loss",
        State.PROBE_RTT: samples["mode"] == "PROBE_RTT",
        State.RECEIVER: samples["receiver_limited_ms"] > 0,
        State.RECOVERY: samples["tcp_state"] == "recovery",
        State.WINDOW: samples["in_flight"] >= np.floor(FULL_WINDOW * samples["cwnd"]),
        State.PACING: samples["pacing_rate_mbps"] < samples["capacity_mbps"],
    }
    states = np.select(list(fits.values()), [state.value for state in fits], State.OTHER.value)
    parts = []
    for state in State:
        if (weights := unused[states == state.value]).sum() > 0:
            rows = samples[states == state.value]
            means = {name: float(np.average(rows[name], weights=weights)) for name in MEANS}
            parts.append(Part(state, float(weights.sum() / unused.sum()), means))
    return sorted(parts, key=lambda part: -part.share)
