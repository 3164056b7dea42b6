"""A run over time: a row for each flow and interval. model/columns.py declares its columns."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cellbench.guest.abi import SAMPLE, Records
from cellbench.measure.observed import UDP_OVERHEAD_BYTES
from cellbench.measure.packet_statistics import PacketStatistics
from cellbench.model.columns import SERIES
from cellbench.model.run import Run

TCP_STATES = ("open", "disorder", "cwr", "recovery", "loss")
MODES = ("STARTUP", "DRAIN", "PROBE_BW", "PROBE_RTT")
PHASES = ("UP", "DOWN", "CRUISE", "REFILL", "PRE_UP", "GUARD", "POST_UP", "DOWN_SLIGHTLY")
STARTUP, DRAIN, PROBE_BW, PROBE_RTT = range(4)
V2_RECORD_BYTES = 52
REPORTS_V2_MODE = 0x80
MBPS_PER_BYTE_PER_S = 8e-6
TCP_COUNTS = ["cwnd", "in_flight", "retransmissions", "receiver_limited_ms"]


@cache
def _categories(names: tuple[str, ...]) -> "pd.CategoricalDtype[Any]":
    return pd.CategoricalDtype(list(names))


def _names(codes: NDArray[np.generic], names: tuple[str, ...], valid: NDArray[np.bool]) -> object:
    numbers = np.where(valid, codes.astype(int), -1)
    return pd.Categorical.from_codes(numbers, dtype=_categories(names))


def _bbr_columns(samples: Records) -> dict[str, object]:
    is_bbr, is_v2 = samples["bbr_bytes"] > 0, samples["bbr_bytes"] == V2_RECORD_BYTES
    pacing_gain, cwnd_gain = samples["pacing_gain"] / 256, samples["cwnd_gain"] / 256
    # BBRv1 reports neither mode nor phase, but each has its own gains.
    v1_mode = np.select(
        [(pacing_gain > 2) | (pacing_gain == 0), cwnd_gain > 2, cwnd_gain == 1],
        [STARTUP, DRAIN, PROBE_RTT],
        PROBE_BW,
    )
    v1_phase = np.select([pacing_gain > 1, pacing_gain < 1], [0, 1], 2)
    # The record numbers BBRv2's phases from 4, and leaves those of BBRv2+ to its detail.
    v2_phase = np.where(samples["phase"], samples["phase"] - 4, samples["variant_detail"] & 7)
    mode = np.where(is_v2, samples["mode"], v1_mode)

    def bound(field: str, scale: float = 1) -> object:
        """One of BBRv2's bounds. One that is not set is infinite."""
        is_set = samples[field] != np.iinfo(samples[field].dtype).max
        return np.where(is_v2, np.where(is_set, samples[field] * float(scale), np.inf), np.nan)

    return {
        "mode": _names(mode, MODES, is_bbr),
        "phase": _names(np.where(is_v2, v2_phase, v1_phase), PHASES, is_bbr & (mode == PROBE_BW)),
        "fell_back_to_v2": samples["variant_detail"] & REPORTS_V2_MODE > 0,
        "bw_mbps": np.where(is_bbr, samples["bw"] * MBPS_PER_BYTE_PER_S, np.nan),
        "max_bw_mbps": bound("max_bw", MBPS_PER_BYTE_PER_S),
        "min_rtt_ms": np.where(is_bbr, samples["min_rtt_us"] / 1000, np.nan),
        "pacing_gain": np.where(is_bbr, pacing_gain, np.nan),
        "cwnd_gain": np.where(is_bbr, cwnd_gain, np.nan),
        "bw_lo_mbps": bound("bw_lo", MBPS_PER_BYTE_PER_S),
        "inflight_lo": bound("inflight_lo"),
        "inflight_hi": bound("inflight_hi"),
        "extra_acked": bound("extra_acked"),
    }


def _capacity_bytes(run: Run, ends_ms: NDArray[np.int64]) -> NDArray[np.float64]:
    """The bytes that the link offered, by flow and interval."""
    totals = np.zeros((2, len(ends_ms)))
    for is_upward in run.data_directions:
        for first_ms, budgets in run.all_budgets(is_upward):
            interval = (np.maximum(first_ms + np.arange(len(budgets)), 1) - 1) // ends_ms[0]
            sums = np.bincount(interval - interval[0], budgets)
            totals[int(is_upward), interval[0] : interval[-1] + 1] += sums
    return totals[[int(flow.is_upward) for flow in run.flows]]


def time_series(run: Run, packets: PacketStatistics, root: Path) -> pd.DataFrame:
    """The run's time series, in order of flow and then of time."""
    grid = np.fromfile(root / "flows.samples", SAMPLE).reshape(-1, len(run.flows)).T
    samples, ends_ms = grid.ravel(), grid[0]["time_ms"].astype(np.int64)
    mbps_per_byte = 8 / 1000 / np.diff(ends_ms, prepend=0)
    connected = samples["cwnd"] > 0

    def growth(field: str) -> NDArray[np.int64]:
        return np.asarray(np.diff(grid[field].astype(np.int64), prepend=0), np.int64)

    def unless_zero(field: str, scale: float) -> object:
        return np.where(samples[field], samples[field] * scale, np.nan)

    is_udp = np.array([[flow.algorithm is None] for flow in run.flows])
    datagram_bytes = packets.departed_bytes - UDP_OVERHEAD_BYTES * packets.departed_packets
    received_bytes = np.where(is_udp, datagram_bytes, growth("received_bytes"))
    queue_bytes = (packets.accepted_bytes - packets.departed_bytes).cumsum(axis=1)
    departures = np.where(packets.departed_packets, packets.departed_packets, np.nan)
    columns = {
        "time_s": samples["time_ms"] / 1000,
        "flow": samples["flow"].astype(np.int64),
        "capacity_mbps": (_capacity_bytes(run, ends_ms) * mbps_per_byte).ravel(),
        "throughput_mbps": (packets.departed_bytes * mbps_per_byte).ravel(),
        "goodput_mbps": (received_bytes * mbps_per_byte).ravel(),
        "queue_bytes": queue_bytes.ravel().astype(np.int64),
        "queue_delay_ms": (packets.delay_sum_ms / departures).ravel(),
        "rtt_ms": unless_zero("srtt_us", 1e-3),
        "cwnd": samples["cwnd"].astype(np.int64),
        "pacing_rate_mbps": unless_zero("pacing_bytes_per_s", MBPS_PER_BYTE_PER_S),
        "in_flight": samples["in_flight"].astype(np.int64),
        "retransmissions": growth("retransmitted").ravel(),
        "receiver_limited_ms": growth("receiver_limited_ms").ravel(),
        "tcp_state": _names(samples["tcp_state"], TCP_STATES, connected),
    }
    series = pd.DataFrame(columns | _bbr_columns(samples))
    if differing := set(series) ^ {column.name for column in SERIES}:
        raise TypeError(f"the time series and its declared columns differ in {differing}")
    if is_udp.any():
        series[TCP_COUNTS] = series[TCP_COUNTS].mask(series["flow"].map(pd.Series(is_udp[:, 0])))
    if run.program:  # nothing is known of its sockets
        unknown = ["goodput_mbps", *TCP_COUNTS]
        series[unknown] = series[unknown].where(series["flow"] > 0)
    return series
