"""Queues and smooth service. test_link_rules.py holds three of Mahimahi's to the real shell."""

import math

import pytest
from pytest import approx

from cellbench.link.bottleneck import LINUX_QUEUES

TWICE_THE_LINK = 'flow.flood.udp = "24Mbit/s"'


@pytest.mark.parametrize(
    ("queue", "delay_ms"),
    [
        # A packet that gets in has 100 ahead of it, which leave at one a millisecond.
        ("droptail", 100),
        # Those ahead of it are served or dropped, at two a millisecond in all.
        ("drophead", 50),
    ],
)
def test_a_full_queue_of_100_packets(run, each_engine, queue, delay_ms):
    keys = {"buffer": "100p", "warm_up": "1s", "duration": "2s", "engine": each_engine}
    [row] = run(TWICE_THE_LINK, queue=queue, **keys).runs.itertuples()
    assert row.queue_delay_mean_ms == approx(delay_ms, abs=1)
    assert row.queue_drops == approx(1000, abs=4)


def test_an_infinite_queue_ignores_the_buffer(run):
    [row] = run(TWICE_THE_LINK, queue="infinite", buffer="10p").runs.itertuples()
    assert row.drops == 0
    assert math.isnan(row.buffer_bytes)


def test_mahimahis_codel_drops_by_its_square_root_law(run, each_engine):
    """The flood reaches the link at 41 ms. Packets wait 5 ms from 50 ms, so drops begin at 150."""
    drops, due_ms = 0, 150
    while due_ms <= 3000:
        drops += 1
        due_ms += math.floor(100 / math.sqrt(drops))
    keys = {"queue": "mm-codel", "buffer": "unlimited", "duration": "3s", "engine": each_engine}
    [row] = run(TWICE_THE_LINK, **keys).runs.itertuples()
    assert (row.queue, row.queue_rules) == ("codel", "mahimahi")
    assert row.queue_drops == approx(drops, abs=1)


def test_pie_checks_a_flood_as_the_real_one_does(run):
    """It drops the excess, 1 in 5, long before the buffer of 1 s is full. Its draws differ."""
    keys = {"queue": "pie", "queue_target": "30ms", "duration": "12s", "warm_up": "4s"}
    runs = run('flow.flood.udp = "15Mbit/s"', engine=["fast", "mahimahi"], **keys).runs
    assert runs["queue_delay_mean_ms"][0] == approx(runs["queue_delay_mean_ms"][1], rel=0.1)
    assert runs["queue_delay_mean_ms"].between(15, 60).all()
    assert (runs["drops"] / runs["packets_sent"]).tolist() == approx([0.2, 0.2], abs=0.01)
    assert runs["queue_delay_p95_ms"][0] == approx(runs["queue_delay_p95_ms"][1], rel=0.15)


@pytest.mark.parametrize("start_ms", [100, 110, 120])
def test_pie_spares_arrivals_until_its_previous_delay_is_high_too(run, each_engine, start_ms):
    """A burst leaves 11 ms in the queue, and a flood at the link's rate keeps them there.

    The next update sees 11 ms after 0 ms, and sets the probability to about 0.1. That is under
    0.2, and 0 ms is under half the target, so nothing is dropped until the update 30 ms later.
    The starts cover the 30 ms, since the engines do not update at the same times.
    """
    toml = f"""
        flow.flood = {{ udp = "60Mbit/s", start = "{start_ms}ms" }}
        flow.burst = {{ udp = "660Mbit/s", start = "{start_ms}ms", stop = "{start_ms + 2}ms" }}
    """
    keys = {"traces": "60Mbit/s", "queue": "pie", "queue_target": "4ms", "rtt": "0ms"}
    ends = [f"{start_ms + 32}ms", f"{start_ms + 90}ms"]
    runs = run(toml, duration=ends, engine=each_engine, **keys).runs
    early, late = runs.loc[runs["flow"] == 0, "queue_drops"]
    assert (early, late > 0) == (0, True)


def test_an_interval_that_cake_raises_is_said(run):
    """With a target of 20 ms, intervals of 10 and 40 ms give the same run, and 50 ms do not."""
    keys = {"queue": "cake", "queue_target": "20ms", "buffer": "unlimited", "duration": "2s"}
    results = run(TWICE_THE_LINK, queue_interval=["10ms", "40ms", "50ms"], **keys)
    raised, twice, longer = results.runs["queue_drops"]
    assert raised == twice > longer
    page = (results.folder / "report.html").read_text()
    assert "runs with an interval of 40 ms, not 10 ms" in page
    assert "not 40 ms" not in page


def test_what_else_cake_makes_of_a_setting_is_said(plan):
    def notes(**keys):
        return " ".join(plan(queue="cake", **keys).runs[0].run.down.bottleneck.notes())

    assert notes(queue_target="2147ms", queue_interval="4294ms") == ""
    assert "spaces its drops as for 705 ms" in notes(queue_interval="5s")
    assert "interval of 102 ms, not 100 ms" in notes(queue_target="51ms")
    assert "spaces its drops as for 1705 ms" in notes(queue_target="3s")
    assert "limits only bytes" in notes(buffer="100p")


def test_cake_does_wrap_a_long_interval(run):
    """4395 ms are 100 ms more than 32 bits of nanoseconds. At 4294 ms, no second drop is due."""
    keys = {"queue": "cake", "buffer": "unlimited", "duration": "2s"}
    runs = run(TWICE_THE_LINK, queue_interval=["100ms", "4395ms", "4294ms"], **keys).runs
    usual, wrapped, longest = runs["queue_drops"]
    assert (wrapped, longest) == (approx(usual, abs=1), 1)
    assert usual > 50


@pytest.mark.parametrize("queue", LINUX_QUEUES)
def test_linuxs_queues_give_a_flood_only_its_share(run, queue):
    """The trickle keeps its 1.2 Mbit/s and waits a turn or two; the flood gets the other 10.8."""
    toml = f'{TWICE_THE_LINK}\nflow.trickle.udp = "1.2Mbit/s"'
    flood, trickle = run(toml, queue=queue, buffer="100p", warm_up="1s").runs.itertuples()
    assert trickle.queue_rules == "linux"
    assert (trickle.drops, trickle.queue_delay_p95_ms) == (0, approx(1.5, abs=0.5))
    assert flood.throughput_mbps == approx(10.8 * 1504 / 1500, rel=0.002)
    assert flood.queue_delay_p95_ms <= 100 / 0.9


@pytest.mark.parametrize("queue", LINUX_QUEUES)
def test_linuxs_queues_count_a_buffer_in_the_links_bytes(run, queue):
    """30,080 bytes are 20 packets. The target is out of reach, so only the limit drops."""
    keys = {"queue": queue, "buffer": "30080B", "queue_target": "1s", "queue_interval": "20s"}
    results = run(TWICE_THE_LINK, interval="1ms", duration="1s", **keys)
    assert results.series(results.runs["run"][0])["queue_bytes"].max() == approx(30080, abs=1504)


@pytest.mark.parametrize("queue", LINUX_QUEUES)
def test_with_ecn_linuxs_queues_mark_instead_of_dropping(run, queue):
    keys = {"algorithms": "cubic", "queue": queue, "duration": "10s", "warm_up": "2s"}
    dropping, marking = run(ecn=[False, True], **keys).runs.itertuples()
    assert (dropping.ce_marks, marking.drops) == (0, 0)
    assert min(dropping.drops, marking.ce_marks) >= 3
    assert max(dropping.queue_delay_mean_ms, marking.queue_delay_mean_ms) < 10


def test_a_lost_syn_does_not_turn_ecn_off(run, trace_file):
    trace = trace_file(up={"loss_pct": {100: 100, 9000: 0}})
    [row] = run(algorithms="cubic", traces=trace, queue="fq_codel", ecn=True).runs.itertuples()
    assert (row.drops, row.ce_marks > 0) == (0, True)


def test_smooth_service_takes_just_a_packets_time(run):
    """1500 bytes at 100 Mbit/s take 0.12 ms. In slots, they wait for the next millisecond."""
    keys = {"traces": "100Mbit/s", "service": ["smooth", "slots"], "duration": "1s"}
    smooth, slots = run('flow.trickle.udp = "12Mbit/s"', **keys).runs.itertuples()
    assert smooth.queue_delay_mean_ms == approx(0.12, abs=0.002)
    assert smooth.queue_delay_p95_ms == approx(0.12, abs=0.011)
    assert slots.queue_delay_mean_ms == 1


def test_smooth_service_fills_a_fast_link_through_a_small_buffer(run):
    """A slot of 1 Gbit/s has 83 opportunities, and 20 packets can use only 20 of them."""
    keys = {"traces": "1Gbit/s", "buffer": "20p", "duration": "300ms", "warm_up": "100ms"}
    toml = 'flow.flood.udp = "1.1Gbit/s"'
    smooth, slots = run(toml, service=["smooth", "slots"], **keys).runs.itertuples()
    assert smooth.throughput_mbps == approx(smooth.capacity_mbps, rel=0.001)
    assert slots.throughput_mbps == approx(20 * 12.032)


def test_a_token_bucket_lets_a_burst_through_at_once(run):
    """The bucket fills in the first second, and then pays for 100 packets more than the rate."""
    toml = 'flow.flood = { udp = "24Mbit/s", start = "1s" }'
    keys = {"service": "smooth", "burst": ["off", "150400B"], "duration": "2s"}
    plain, bursting = run(toml, **keys).runs.itertuples()
    extra_packets = (bursting.throughput_mbps - plain.throughput_mbps) * 2e6 / 8 / 1504
    assert extra_packets == approx(100, abs=1)


def test_ce_threshold_can_be_below_a_millisecond(run):
    """A lone packet waits 0.12 ms, so a threshold above that marks only those that queue."""
    keys = {"traces": "100Mbit/s", "service": "smooth", "algorithms": "dctcp", "duration": "3s"}
    [row] = run(ce_threshold="500us", rtt="2ms", warm_up="1s", **keys).runs.itertuples()
    assert row.ce_marks > 100
    assert row.queue_delay_mean_ms == approx(0.5, abs=0.3)
