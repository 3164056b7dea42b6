"""Link-layer retransmission."""

import numpy as np
import pytest
from building import FLOOD, logs_of, only_run
from pytest import approx

pytestmark = pytest.mark.guest


def blocks(harq, udp="12Mbit/s", **keys):
    """The log of the stage, which stands fourth: behind delay, loss and bottleneck."""
    run = only_run(traces="24Mbit/s", flow={"f": {"udp": udp}}, harq=harq, **keys)
    return logs_of(run, "down.3")[0]


def test_when_block_0_fails_once_blocks_0_to_8_leave_at_8_ms():
    log = blocks("0.2%", duration="5s")
    waits_ms = (log["end_ms"] - log["arrival_ms"]).astype(int)
    first = np.flatnonzero(waits_ms)[0]
    assert waits_ms[first : first + 10].tolist() == [8, 7, 6, 5, 4, 3, 2, 1, 0, 0]
    assert len(set(log["end_ms"][first : first + 9])) == 1


def test_on_a_busy_link_61_pct_are_delayed(run):
    """A block leaves at once if none of the last 8 failed once, of the 8 before twice, and so on.

    That is (0.9 × 0.99 × 0.999)⁸ × 0.9999⁵⁰ = 38.9%.
    """
    [row] = run(FLOOD, harq="10%", traces="24Mbit/s", duration="120s").runs.itertuples()
    assert row.harq_delayed_pct == approx(61.1, abs=1.5)
    assert (row.drops, row.queue_delay_mean_ms, row.capacity_mbps) == (0, 1, approx(24.064))


def test_k_failures_cost_k_repeats_and_four_cost_three_and_50_ms():
    """A packet each 100 ms never waits for another. Each try fails with a probability of 1/2."""
    log = blocks("50%", udp="120kbit/s", harq_delay="10ms", duration="400s")
    waits_ms, counts = np.unique(log["end_ms"] - log["arrival_ms"], return_counts=True)
    assert waits_ms.tolist() == [0, 10, 20, 30, 80]
    assert counts / len(log) == approx([1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 16], abs=0.02)


@pytest.mark.parametrize("service", ["slots", "smooth"])
def test_no_packet_overtakes_and_those_of_a_millisecond_share_a_fate(service):
    log = blocks("30%", udp="24Mbit/s", service=service, duration="2s")
    assert (np.diff(log["order"].astype(int)) == 1).all()
    assert log["wait_us"].max() >= 16_000
    if service == "slots":
        assert len(set(log[["arrival_ms", "end_ms"]].tolist())) == len(set(log["arrival_ms"]))


def test_tcp_sees_a_longer_round_trip_and_no_loss(run):
    results = run(algorithms="cubic", pacing_cap="8Mbit/s", harq=["off", "10%"], duration="20s")
    off, on = results.runs.itertuples()
    assert on.retransmit_pct < 0.05
    assert on.goodput_mbps == approx(off.goodput_mbps, rel=0.02)
    assert on.rtt_mean_ms - off.rtt_mean_ms == approx(on.harq_wait_mean_ms, abs=1.5)
    assert on.harq_wait_mean_ms > 2


def test_the_acks_of_a_long_stall_do_not_fill_the_generated_uplink(run):
    """100 ms of data draw 50 ACKs at once, and one opportunity carries only 26."""
    keys = {"harq": "1%", "harq_delay": "100ms", "traces": "12Mbit/s", "buffer": "unlimited"}
    [row] = run(algorithms="cubic", duration="8s", **keys).runs.itertuples()
    assert (row.status, row.goodput_mbps > 6) == ("ok", True)
