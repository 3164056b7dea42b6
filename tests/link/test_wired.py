"""The wired bottleneck."""

import re

import numpy as np
import pytest
from building import FLOOD
from pytest import approx

from cellbench import BadInput

NARROW = {"traces": "48Mbit/s", "wired": "6Mbit/s", "duration": "3s", "warm_up": "1s"}


@pytest.mark.parametrize("keys", [{}, {"engine": "mahimahi"}, {"service": "smooth"}], ids=str)
@pytest.mark.parametrize("buffer", ["50p", "76KB"])
def test_it_drops_half_of_twice_its_rate_and_has_a_delay_of_its_own(run, keys, buffer):
    """A packet takes 2 ms, and finds 49 in the queue and one in transit: 102 ms in all."""
    [row] = run(FLOOD, wired_buffer=buffer, **NARROW, **keys).runs.itertuples()
    assert row.drops == row.wired_drops == approx(1000, abs=1)
    assert row.throughput_mbps == approx(6 * 1504 / 1500)
    # In exact time, a packet that comes just after one has left is dropped, or not, by a hair.
    assert row.wired_queue_delay_mean_ms == approx(102, abs=1 if "service" in keys else 0)
    assert row.wired_queue_delay_p95_ms == 102
    assert row.queue_delay_mean_ms <= 1
    assert (row.wired_mbps, row.capacity_mbps) == (6, approx(48.128))


def test_a_rate_need_not_be_whole_packets_in_a_millisecond(run):
    keys = NARROW | {"wired": "7.7Mbit/s", "duration": "31s", "wired_buffer": "unlimited"}
    [row] = run(FLOOD, **keys).runs.itertuples()
    assert row.throughput_mbps == approx(7.7 * 1504 / 1500, rel=1e-4)
    assert (row.drops, np.isnan(row.wired_buffer_bytes)) == (0, True)


def test_a_wire_that_is_fast_enough_changes_nothing(run):
    off, on = run(algorithms="cubic", wired=["off", "40Gbit/s"], buffer="50p").runs.itertuples()
    assert on.wired_queue_delay_mean_ms == 0
    assert (on.goodput_mbps, on.drops) == (off.goodput_mbps, off.drops)
    assert on.queue_delay_mean_ms == off.queue_delay_mean_ms


def test_each_flow_has_its_own_drops_and_delay(run):
    toml = 'flow.a = { udp = "1Mbit/s", stop = "1s" }\nflow.b = { udp = "12Mbit/s", start = "2s" }'
    a, b = run(toml, wired="6Mbit/s", traces="48Mbit/s").runs.itertuples()
    assert (a.wired_drops, a.wired_queue_delay_mean_ms) == (0, 2)
    assert b.wired_drops > 1000
    assert b.wired_queue_delay_p95_ms == 134  # 100 KB is 66 packets


def test_the_answer_goes_by_both_queues(run):
    """In the cell, neither algorithm queues. CUBIC fills the wired queue."""
    keys = NARROW | {"wired_buffer": "500KB", "duration": "20s"}
    results = run(algorithms=["cubic", "bbr"], **keys)
    cubic, bbr = results.runs.itertuples()
    [answer] = results.answers
    assert cubic.queue_delay_mean_ms == approx(bbr.queue_delay_mean_ms, abs=0.01)
    assert "use BBR." in answer.headline
    stated_ms = re.search(r"less queuing delay \(([\d.]+) ms", str(answer))[1]
    assert float(stated_ms) == approx(bbr.wired_queue_delay_mean_ms + 1, rel=0.01)
    assert "the wired queue and the cell's together" in str(answer)
    assert results.summary["trace_note"].str.contains("the cell's alone").all()


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"wired_buffer": "1MB"}, "wired_buffer: this would be ignored.*set wired"),
        ({"wired": "1Mbit/s", "wired_buffer": "1KB"}, "wired_buffer: .*less than one packet"),
        ({"wired": "1Mbit/s", "wired_buffer": "2bdp"}, "wired_buffer: .*the wire's or the cell's"),
        ({"wired": "1Mbit/s", "direction": "up", "uplink": "1Mbit/s"}, "wired: an upload"),
    ],
)
def test_bad_keys_are_refused(plan, keys, complaint):
    with pytest.raises(BadInput, match=complaint):
        plan(**keys)
