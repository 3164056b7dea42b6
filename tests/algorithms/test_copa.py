"""Copa against the arithmetic of its rules. There are no numbers of the original to hold it to.

The link is 12 Mbit/s with 50 ms, so a packet in the queue is a millisecond of delay.
"""

import re

import numpy as np
import pytest
from own_code import log_of, series_of

PLAIN = 'variant.plain = { base = "copa", switching = false }'
LINK = {"rtt": "50ms", "buffer": "100p", "duration": "30s", "warm_up": "5s"}


def mean_queue_packets(runs):
    return (runs["queue_delay_mean_ms"] * runs["throughput_mbps"]).sum() / 12.032


def test_one_step(run, edited_copy):
    """With 50 packets and a least RTT of 50 ms, 2 ms of queue is below the target, and 3 above."""
    start = "	BUILD_BUG_ON(sizeof(struct copa)"
    say = """pr_info("step %d %d %d %llu\\n", is_below_target(50 << 16, 2, 50000, 50000),
        is_below_target(50 << 16, 2, 52000, 50000), is_below_target(50 << 16, 2, 53000, 50000),
        step_for(50 << 16, 1, 2));"""
    results = run(algorithms=edited_copy("copa", "steps", start, say + start), duration="1s")
    assert re.search("step .*", log_of(results))[0] == "step 1 1 0 2621"


def test_one_flow_fills_the_link_and_its_queue_swings_every_few_round_trips(run):
    results = run(PLAIN, algorithms="plain", interval="5ms", **LINK)
    assert results.runs["throughput_mbps"][0] >= 0.95 * 12
    assert mean_queue_packets(results.runs) <= 7

    series = series_of(results, "plain").query("time_s > 5")
    spectrum = np.abs(np.fft.rfft(series["queue_bytes"] - series["queue_bytes"].mean()))
    period_s = 1 / np.fft.rfftfreq(len(series), 0.005)[spectrum.argmax()]
    assert 4 <= period_s / (series["probe_min_rtt_us"].min() / 1e6) <= 7
    assert "no numbers of the original" in results.index["notes"][0]


@pytest.mark.parametrize("flows", [2, 4, 10])
def test_each_flow_queues_a_few_packets(run, flows):
    runs = run(PLAIN, algorithms="plain", flows=flows, **LINK).runs
    assert 1.5 * flows <= mean_queue_packets(runs) <= 4 * flows + 3


@pytest.mark.parametrize("algorithm", ["copa", "plain"])
def test_random_loss_hardly_lowers_its_throughput(run, algorithm):
    runs = run(PLAIN, algorithms=algorithm, loss=["1%", "5%"], **LINK).runs
    assert runs["throughput_mbps"].min() >= 0.85 * 12


def test_against_cubic_switching_more_than_doubles_its_share(run):
    results = run(PLAIN, algorithms=["copa", "plain"], against="cubic", **LINK)
    mbps = results.runs.query("flow == 0").set_index("algorithm")["throughput_mbps"]
    assert mbps["copa"] > 2 * mbps["plain"]
    own = series_of(results, "copa").query("flow == 0")
    assert own["probe_is_competitive"].mean() > 0.5
    assert own["probe_inverse_delta"].min() == 2 < own["probe_inverse_delta"].max()


def test_a_timeout_starts_it_again_from_two_packets(one_run):
    keys = {"traces": "12Mbit/s:2s 0Mbit/s:1s 12Mbit/s:7s", "buffer": "10p", "interval": "5ms"}
    _, series = one_run(algorithms="copa", rtt="50ms", duration="10s", **keys)
    assert series["timeouts"].sum() > 0
    assert series["cwnd"].loc[2.5:3.2].min() <= 2
    assert series["throughput_mbps"].loc[8:].mean() > 11


def test_heavy_loss_holds_it_back_at_a_policer(one_run):
    """There is no delay to see, so without that rule its window would double without end."""
    row, series = one_run(algorithms="copa", traces="100Mbit/s", policer="2Mbit/s", **LINK)
    assert row.goodput_mbps > 1.5
    assert series["cwnd"].loc[5:].median() < 40


def test_its_window_does_not_grow_while_it_is_not_used(one_run):
    _, series = one_run(algorithms="copa", pacing_cap="1Mbit/s", **LINK)
    assert series["cwnd"].max() <= 24  # the first window was full, and Linux allows twice that


def test_as_its_note_says_it_needs_smooth_service_on_a_fast_link(run):
    results = run(
        algorithms="copa", traces="100Mbit/s", service=["slots", "smooth"], duration="20s"
    )
    in_slots_mbps, smooth_mbps = results.runs["throughput_mbps"]
    assert in_slots_mbps < 80 < 95 < smooth_mbps
    assert 'set service = "smooth"' in results.index["notes"][0]
