"""A run over time: a row for each flow and interval. model/columns.py declares its columns."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cellbench.guest.abi import SAMPLE, TCP_STATES, Records
from cellbench.measure.interval_sums import ROWS_PER_CHUNK, IntervalSums, read_rows
from cellbench.measure.observed import UDP_OVERHEAD_BYTES
from cellbench.measure.packet_statistics import PACKET_SUMS
from cellbench.measure.probes import read_probes
from cellbench.model.columns import SERIES
from cellbench.model.run import Run

MODES = ("STARTUP", "DRAIN", "PROBE_BW", "PROBE_RTT")
PHASES = ("UP", "DOWN", "CRUISE", "REFILL", "PRE_UP", "GUARD", "POST_UP", "DOWN_SLIGHTLY")
STARTUP, DRAIN, PROBE_BW, PROBE_RTT = range(4)
V2_RECORD_BYTES = 52
REPORTS_V2_MODE = 0x80
MBPS_PER_BYTE_PER_S = 8e-6
CAPACITY_SUMS = np.dtype([("offered_bytes", "f8")])
TCP_COUNTS = ["cwnd", "in_flight", "retransmissions", "receiver_limited_ms", "timeouts"]
UNSET_SSTHRESH = 0x7FFFFFFF
TIMEOUTS_WRAP_AT = 1 << 16

Columns = dict[str, Any]  # arrays of NumPy or Arrow


def _names(codes: NDArray[np.generic], names: tuple[str, ...], valid: NDArray[np.bool]) -> object:
    return pa.DictionaryArray.from_arrays(codes.astype(np.int8), pa.array(names), mask=~valid)


def _bbr_columns(samples: Records) -> Columns:
    is_bbr, is_v2 = samples["bbr_bytes"] > 0, samples["bbr_bytes"] == V2_RECORD_BYTES
    pacing_gain, cwnd_gain = samples["pacing_gain"] / 256, samples["cwnd_gain"] / 256
    # BBRv1 reports neither mode nor phase, but each has its own gains.
    v1_mode = np.select(
        [(pacing_gain > 2) | (pacing_gain == 0), cwnd_gain > 2, cwnd_gain == 1],
        [STARTUP, DRAIN, PROBE_RTT],
        PROBE_BW,
    )
    v1_phase = np.select([pacing_gain > 1, pacing_gain < 1], [0, 1], 2)
    # The record numbers BBRv2's four phases from 4. Its 0 is an unknown phase, unless our BBRv2+
    # has put one of its own four in the detail.
    reported, detail = samples["phase"].astype(int), samples["variant_detail"] & 7
    is_of_v2, is_of_plus = (reported >= 4) & (reported < 8), (reported == 0) & (detail >= 4)
    v2_phase = np.select([is_of_v2, is_of_plus], [reported - 4, detail], -1)
    phase = np.where(is_v2, v2_phase, v1_phase)
    mode = np.where(is_v2, samples["mode"], v1_mode)

    def bound(field: str, scale: float = 1) -> object:
        """One of BBRv2's bounds. One that is not set is infinite."""
        is_set = samples[field] != np.iinfo(samples[field].dtype).max
        return np.where(is_v2, np.where(is_set, samples[field] * float(scale), np.inf), np.nan)

    return {
        "mode": _names(mode, MODES, is_bbr & (mode < len(MODES))),
        "phase": _names(phase, PHASES, is_bbr & (mode == PROBE_BW) & (phase >= 0)),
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


def packet_sums(run: Run, interval_ms: int, root: Path) -> IntervalSums:
    """The file that PacketStatistics fills, and from which the time series is then written."""
    return IntervalSums(root / "packets.sums", PACKET_SUMS, len(run.flows), interval_ms)


def _capacity_sums(run: Run, is_upward: bool, interval_ms: int, root: Path) -> IntervalSums:
    """The bytes that the link offered in each interval."""
    sums = IntervalSums(root / f"capacity.{is_upward:d}.sums", CAPACITY_SUMS, 1, interval_ms)
    sums.clear(run.duration_ms)
    for first_ms, budgets in run.all_budgets(is_upward):
        times_ms = first_ms + np.arange(len(budgets))
        sums.add(times_ms, np.zeros_like(times_ms), offered_bytes=budgets)
    return sums


@dataclass(frozen=True)
class _Chunk:
    """Some flows in some intervals. Each array is by flow and interval."""

    flows: slice
    sums: Records
    samples: Records
    before: Records  # the one sample of each flow that came last before these
    capacity_bytes: NDArray[np.float64]
    queue_bytes: NDArray[np.float64]
    probes: dict[str, NDArray[np.float64]]  # by column, and flat


def _chunks(run: Run, interval_ms: int, root: Path) -> Iterator[_Chunk]:
    """Yields several whole flows at a time, or else parts of one."""
    flow_count, interval_count = len(run.flows), math.ceil(run.duration_ms / interval_ms)
    packets = packet_sums(run, interval_ms, root)
    capacities = {way: _capacity_sums(run, way, interval_ms, root) for way in run.data_directions}
    flows_at_once = max(1, ROWS_PER_CHUNK // interval_count)
    for first_flow in range(0, flow_count, flows_at_once):
        flows = slice(first_flow, first_flow + flows_at_once)
        ways = [flow.is_upward for flow in run.flows[flows]]
        samples, queue_bytes = np.zeros((len(ways), 1), SAMPLE), np.zeros((len(ways), 1))
        for first in range(0, interval_count, ROWS_PER_CHUNK):
            span = slice(first, min(first + ROWS_PER_CHUNK, interval_count))
            before, sums = samples[:, -1:], packets.read(flows, span)
            samples = read_rows(root / "flows.samples", SAMPLE, flow_count, flows, span)
            growth_bytes = sums["accepted_bytes"] - sums["departed_bytes"]
            queue_bytes = queue_bytes[:, -1:] + growth_bytes.cumsum(axis=1)
            offered = {way: each.read(slice(1), span)[0] for way, each in capacities.items()}
            capacity_bytes = np.array([offered[way]["offered_bytes"] for way in ways])
            probes = read_probes(root, flow_count, flows, span)
            yield _Chunk(flows, sums, samples, before, capacity_bytes, queue_bytes, probes)


def _rows(run: Run, chunk: _Chunk) -> pa.Table:
    samples = chunk.samples.ravel()
    connected = samples["cwnd"] > 0

    def growth(field: str) -> NDArray[np.int64]:
        totals, before = (each[field].astype(np.int64) for each in (chunk.samples, chunk.before))
        return np.asarray(np.diff(totals, prepend=before), np.int64)

    def unless_zero(field: str, scale: float) -> object:
        return np.where(samples[field], samples[field] * scale, np.nan)

    mbps_per_byte = 8 / 1000 / growth("time_ms")
    is_udp = np.array([flow.algorithm is None for flow in run.flows])
    departed_bytes, departed = chunk.sums["departed_bytes"], chunk.sums["departed_packets"]
    datagram_bytes = departed_bytes - UDP_OVERHEAD_BYTES * departed
    received_bytes = np.where(is_udp[chunk.flows, None], datagram_bytes, growth("received_bytes"))
    departures = np.where(departed, departed, np.nan)
    ssthresh = np.where(samples["ssthresh"] < UNSET_SSTHRESH, samples["ssthresh"], np.inf)
    series: Columns = {
        "time_s": samples["time_ms"] / 1000,
        "flow": samples["flow"].astype(np.int64),
        "capacity_mbps": (chunk.capacity_bytes * mbps_per_byte).ravel(),
        "throughput_mbps": (departed_bytes * mbps_per_byte).ravel(),
        "goodput_mbps": (received_bytes * mbps_per_byte).ravel(),
        "queue_bytes": chunk.queue_bytes.ravel().astype(np.int64),
        "queue_delay_ms": (chunk.sums["wait_us"] / 1000 / departures).ravel(),
        "rtt_ms": unless_zero("srtt_us", 1e-3),
        "cwnd": samples["cwnd"].astype(np.int64),
        "pacing_rate_mbps": unless_zero("pacing_bytes_per_s", MBPS_PER_BYTE_PER_S),
        "in_flight": samples["in_flight"].astype(np.int64),
        "retransmissions": growth("retransmitted").ravel(),
        "receiver_limited_ms": growth("receiver_limited_ms").ravel(),
        "tcp_state": _names(samples["tcp_state"], TCP_STATES, connected),
        **_bbr_columns(samples),
        "drops": chunk.sums["drops"].ravel().astype(np.int64),
        "timeouts": growth("timeouts").ravel() % TIMEOUTS_WRAP_AT,
        "ssthresh": np.where(connected, ssthresh, np.nan),
    }
    if differing := set(series) ^ {column.name for column in SERIES}:
        raise TypeError(f"the time series and its declared columns differ in {differing}")
    is_of_program = (samples["flow"] == 0) & bool(run.program)  # nothing is known of its sockets
    series["goodput_mbps"][is_of_program] = np.nan
    if is_udp.any() or run.program:
        has_no_socket = is_udp[samples["flow"]] | is_of_program
        series |= {name: np.where(has_no_socket, np.nan, series[name]) for name in TCP_COUNTS}
    # Arrow alone takes a third of the time that pandas does. NaN is stored as null.
    series |= chunk.probes
    return pa.table({name: pa.array(each, from_pandas=True) for name, each in series.items()})


def write_time_series(run: Run, interval_ms: int, root: Path, path: Path) -> None:
    """Writes the run's time series a chunk at a time, in order of flow and then of time."""
    tables = (_rows(run, chunk) for chunk in _chunks(run, interval_ms, root))
    first = next(tables)
    with path.open("wb") as file, pq.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
