"""Cases whose right answer follows from arithmetic."""

import math

import pytest
from pytest import approx

FIVE = ["cubic", "bbr", "bbr2", "adaptive", "bbr2plus"]


def test_a_trace_of_only_1_has_a_capacity_of_12_03(one_run, here, each_engine):
    """1504 bytes each millisecond is 12.032 Mbit/s, of which 1448 in 1504 are payload."""
    (here / "one").write_text("1\n")
    row, _ = one_run(traces="one", engine=each_engine, duration="2s")
    assert row.capacity_mbps == approx(12.032)
    assert row.goodput_mbps / row.throughput_mbps == approx(1448 / 1504, rel=1e-3)


def test_cubic_fills_a_queue_of_1000_packets_to_a_second(one_run):
    """One packet leaves each millisecond, so the last in a full queue waits 1000 ms."""
    row, series = one_run(buffer="1000p", duration="60s", interval="10ms")
    assert series["queue_bytes"].max() == 1000 * 1504
    assert series["queue_delay_ms"].max() == approx(1000, abs=1)
    assert row.queue_delay_p95_ms == approx(1000, rel=0.02)
    assert row.queue_drops > 0


def test_the_base_rtt_never_shows_in_the_queuing_delay(run, each_engine):
    """Five packets wait at most 5 ms. Each link adds up to 1 ms to the round trip."""
    runs = run(algorithms="cubic", buffer="5p", rtt=["20ms", "301ms"], engine=each_engine).runs
    assert runs["queue_delay_p95_ms"].between(1, 5).all()
    assert (runs["rtt_mean_ms"] - [20, 301]).between(1, 12).all()
    assert runs["added_stage"].tolist() == [False, each_engine == "mahimahi"]  # an odd RTT


@pytest.mark.parametrize("engine", ["fast", pytest.param("mahimahi", marks=pytest.mark.slow)])
def test_nothing_is_retransmitted_without_a_limit_or_loss(run, engine):
    duration = {"fast": "60s", "mahimahi": "3s"}[engine]
    runs = run(algorithms=FIVE, buffer="unlimited", engine=engine, duration=duration).runs
    assert runs["retransmit_pct"].tolist() == runs["drops"].tolist() == [0] * 5


@pytest.mark.parametrize(
    ("engine", "duration"),
    [("fast", "120s"), pytest.param("mahimahi", "15s", marks=pytest.mark.slow)],
)
def test_2_percent_loss_drops_2_percent(one_run, engine, duration):
    """Within 3.5 deviations of a binomial count; and every loss is sent again."""
    row, _ = one_run(algorithms="bbr", loss="2%", engine=engine, duration=duration)
    sent = row.packets_sent
    assert row.drops == row.random_drops
    assert row.drops == approx(0.02 * sent, abs=3.5 * math.sqrt(sent * 0.02 * 0.98))
    assert row.retransmit_pct == approx(100 * row.drops / sent, abs=0.05)


def test_a_bdp_is_the_mean_rate_times_the_rtt(plan):
    """24 Mbit/s for 50 ms is 150,000 bytes."""
    traces = "16Mbit/s:1s 32Mbit/s:1s"
    runs = plan(algorithms="cubic", traces=traces, rtt="50ms", buffer=["2bdp", "10KiB"]).runs
    assert [each.labels["buffer_bytes"] for each in runs] == [300_000, 10_240]


@pytest.mark.parametrize(("rate", "mbps"), [("14.7Mbit/s", 14.7), ("50kbit/s", 0.05)])
def test_fractions_of_a_packet_are_carried(one_run, rate, mbps):
    row, _ = one_run(traces=rate, duration="60s")
    assert row.capacity_mbps == approx(mbps * 1504 / 1500, rel=1e-3)


def test_a_slow_uplink_holds_the_download_back(run):
    """120 kbit/s carries 268 ACKs of 56 bytes a second; the download needs 500, so they queue."""
    runs = run(algorithms="cubic", buffer="20p", uplink=["generated", "120kbit/s"]).runs
    assert runs["rtt_mean_ms"][0] < 62 < runs["rtt_mean_ms"][1]
    assert runs["goodput_mbps"][1] < 0.8 * runs["goodput_mbps"][0]


def test_the_receiver_acknowledges_every_second_segment(run):
    """The capture's header is 24 bytes; an ACK takes 16 + 52 of it, and a data packet 16 + 80."""
    results = run(algorithms="bbr", pcap=True, duration="10s")
    [row] = results.runs.itertuples()
    size = (results.run_folder(row.run) / "server.pcap").stat().st_size
    acks = (size - 24 - 96 * row.packets_sent) / 68
    assert acks / row.packets_sent == approx(0.5, abs=0.01)


def test_two_flows_share_the_link(run, each_engine):
    runs = run(algorithms="cubic", against="reno", buffer="50p", engine=each_engine).runs
    assert runs[["flow", "algorithm", "against"]].to_numpy().tolist() == [
        [0, "cubic", "reno"],
        [1, "reno", "cubic"],
    ]
    assert runs["throughput_mbps"].sum() == approx(12.032, rel=0.04)
    assert (runs["goodput_mbps"] / runs["throughput_mbps"]).between(0.94, 1448 / 1504).all()
    assert (runs["throughput_mbps"] > 2).all()
