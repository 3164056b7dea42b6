"""Uplink grants."""

import numpy as np
import pytest
from building import logs_of, only_run
from pytest import approx

pytestmark = pytest.mark.guest


def grants(uplink, udp="6Mbit/s", **keys):
    """When packets that go up from 1 ms on leave the stage, and how many at each time."""
    flow = {"udp": udp, "direction": "up", "start": "1ms"}
    keys = {"uplink_grant": "10ms", "uplink": uplink, "duration": "50ms"} | keys
    [log] = logs_of(only_run(flow={"f": flow}, **keys), "up.1")
    times_ms, counts = np.unique(log["end_ms"], return_counts=True)
    return dict(zip(times_ms.tolist(), counts.tolist(), strict=True))


@pytest.mark.parametrize("service", ["slots", "smooth"])
def test_nine_leave_at_18_ms_and_then_five_each_10_ms(service):
    """Packets come at 1, 3, 5... ms. That of 1 ms asks at 10, and that of 19 ms at 20."""
    assert grants("240Mbit/s", service=service) == {18: 9, 28: 5, 38: 5, 48: 5}


def test_the_delay_of_a_grant_can_be_set():
    assert grants("240Mbit/s", uplink_grant_delay="2ms") == {12: 6, 22: 5, 32: 5, 42: 5}


def test_while_the_queue_is_not_empty_packets_need_no_grant():
    """The uplink is as fast as the flow, so the first nine keep its queue from emptying."""
    assert grants("6Mbit/s") == {18: 9} | dict.fromkeys(range(19, 50, 2), 1)


def test_five_acks_free_ten_packets_at_once():
    """CUBIC does not pace, so once it fills the link its data comes in the bursts of its ACKs."""
    keys = {"uplink_grant": "10ms", "duration": "6s", "socket_buffers": "400KB"}
    run = only_run(**keys)
    [acks, data] = logs_of(run, "up.0", "down")
    _, per_grant = np.unique(acks["end_ms"][acks["end_ms"] > 3000], return_counts=True)
    arrivals_ms = np.unique(data["arrival_ms"][data["arrival_ms"] > 3000])
    assert np.median(per_grant) == 5
    assert set(np.diff(arrivals_ms) % 10) == {0}


def test_the_wait_of_the_acks_is_in_the_round_trip_and_in_a_column(run):
    keys = {"algorithms": "cubic", "pacing_cap": "6Mbit/s", "duration": "10s"}
    off, on = run(uplink_grant=["off", "10ms"], **keys).runs.itertuples()
    assert (on.uplink_grant_ms, on.uplink_grant_delay_ms) == (10, 8)
    assert np.isnan(off.uplink_grant_wait_mean_ms)
    assert 4 < on.uplink_grant_wait_mean_ms < 18
    assert on.rtt_mean_ms - off.rtt_mean_ms == approx(on.uplink_grant_wait_mean_ms, abs=2)
