"""Mahimahi's definitions of delay, against the plainest way of computing them."""

import numpy as np
from building import only_run
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from cellbench.guest.abi import PACKET, Fate
from cellbench.measure.histogram import BINS
from cellbench.measure.packet_statistics import PacketStatistics


@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(1, 40)), min_size=1, max_size=60),
    st.integers(1, 9),
)
def test_the_statistics_follow_mahimahis_definitions_in_any_chunks(steps, chunks):
    arrivals = np.cumsum([gap for gap, _ in steps])
    ends = np.maximum.accumulate(arrivals + [wait for _, wait in steps])
    packets = np.array(
        [(0, a, e, 100, 0, Fate.DEPARTED, 0) for a, e in zip(arrivals, ends, strict=True)], PACKET
    )
    statistics = PacketStatistics(only_run(duration=f"{ends[-1]}ms"))
    for chunk in np.array_split(packets, chunks):
        statistics.add(chunk)

    delays = sorted(ends - arrivals)
    signal = sorted(
        ends[arrivals >= now].min() - now for now in range(arrivals[0], arrivals[-1] + 1)
    )
    assert statistics.delays[0].mean_ms == approx(np.mean(delays))
    assert statistics.delays[0].p95_ms == delays[int(0.95 * len(delays))]
    assert statistics.signal_delay_p95_ms(False) == signal[int(0.95 * len(signal))]


@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(1, 40)), min_size=1, max_size=60),
    st.integers(1, 60),
    st.sampled_from([0, BINS - 20]),
)
def test_packets_that_overtake_or_wait_for_minutes_count_alike(steps, chunks, least_ms):
    arrivals = np.cumsum([gap for gap, _ in steps])
    ends = arrivals + [least_ms + wait for _, wait in steps]
    packets = np.zeros(len(steps), PACKET)
    packets["arrival_ms"], packets["end_ms"], packets["fate"] = arrivals, ends, Fate.DEPARTED
    statistics = PacketStatistics(only_run(duration=f"{ends.max()}ms"), overtaking_ms=40)
    for chunk in np.array_split(packets[ends.argsort()], chunks):
        statistics.add(chunk)

    times_ms = range(arrivals[0], arrivals[-1] + 1)
    next_ms = [arrivals[arrivals >= now][0] for now in times_ms]
    signal = sorted(
        ends[arrivals == at].min() - now for now, at in zip(times_ms, next_ms, strict=True)
    )
    assert statistics.delays[0].p95_ms == sorted(ends - arrivals)[int(0.95 * len(steps))]
    assert statistics.signal_delay_p95_ms(False) == signal[int(0.95 * len(signal))]
