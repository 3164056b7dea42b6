"""Delay and loss that vary in time, outages, and loops."""

import os
from dataclasses import replace
from pathlib import Path

import dpkt
import numpy as np
import pytest
from matplotlib.figure import Figure
from pytest import approx

import cellbench
from cellbench.support.paths import cache_folder
from cellbench.traces.formats import native
from cellbench.traces.library import Lookup, find_traces
from cellbench.traces.model import Steps

on_both_engines = pytest.mark.parametrize("engine", ["fast", "mahimahi"])


def captured(results):
    """The TCP segments that the server sent, and those that it got, each with its time."""
    with (results.run_folder(results.runs["run"][0]) / "server.pcap").open("rb") as file:
        segments = [(float(time), dpkt.ip.IP(data)) for time, data in dpkt.pcap.Reader(file)]
    server = bytes([10, 9, 0, 1])
    sent = [(time, ip.data) for time, ip in segments if ip.src == server]
    return sent, [(time, ip.data) for time, ip in segments if ip.dst == server]


@on_both_engines
def test_each_direction_has_its_own_delay(one_run, trace_file, engine):
    """Down 10 then 50 ms, up 5 then 25 ms. The links add 1 to 4 ms."""
    down, up = {"delay_ms": {2000: 10, 6000: 50}}, {"delay_ms": {4000: 5, 6000: 25}}
    keys = {"traces": trace_file(down=down, up=up), "pacing_cap": "6Mbit/s", "duration": "6s"}
    row, series = one_run(**keys, engine=engine)
    for time_s, rtt_ms in ((2.0, 15), (4.0, 55), (6.0, 75)):
        assert 1 <= series["rtt_ms"][time_s] - rtt_ms <= 5
    assert row.rtt_ms == approx((15 + 55 + 75) / 3)
    assert row.added_stage == (engine == "mahimahi")


@on_both_engines
def test_loss_strikes_only_in_its_own_steps(one_run, trace_file, engine):
    """All that is sent from 1.5 to 1.52 s is lost: 20 packets at one a millisecond."""
    trace = trace_file(down={"loss_pct": {1500: 0, 1520: 100, 9000: 0}})
    row, series = one_run(traces=trace, engine=engine, duration="3s")
    assert row.random_drops == approx(20, abs=3)
    assert series["retransmissions"][:1.5].sum() == 0


@on_both_engines
def test_acks_can_be_lost_too(run, trace_file, engine):
    trace = trace_file(up={"loss_pct": {1000: 0, 1020: 100, 9000: 0}})
    results = run(traces=trace, algorithms="cubic", engine=engine, duration="2s", pcap=True)
    times_s = np.array([time for time, _ in captured(results)[1]])
    assert np.diff(times_s[times_s > 0.5]).max() == approx(0.02, abs=0.004)
    assert results.runs["drops"][0] == 0


@on_both_engines
def test_a_fall_in_delay_reorders_only_on_request(run, trace_file, engine):
    """The receiver sends a SACK block only when a packet has overtaken another."""

    def sacks(**keys):
        trace = trace_file(down={"delay_ms": {1500: 40, 9000: 10}})
        results = run(
            traces=trace, algorithms="bbr", engine=engine, duration="2s", pcap=True, **keys
        )
        return sum(len(segment.opts) > 12 for time, segment in captured(results)[1] if time > 1)

    assert sacks() == 0
    assert sacks(reorder=True) > 0


def test_rtt_and_loss_replace_a_traces_own_and_the_console_says_so(one_run, trace_file, capsys):
    trace = trace_file(down={"delay_ms": {1: 100}, "loss_pct": {1: 10}})
    row, _ = one_run(traces=trace, rtt="10ms", loss="0%", buffer="3p")
    assert (row.random_drops, row.rtt_ms) == (0, 10)
    assert row.rtt_mean_ms < 15
    said = capsys.readouterr().err
    assert "`rtt` replaces" in said
    assert "`loss` replaces" in said


def test_a_run_longer_than_its_trace_loops_and_says_so(run):
    results = run(algorithms="cubic", traces="24Mbit/s:1s 0Mbit/s:1s", duration=["2s", "5s"])
    assert results.runs["looped"].tolist() == results.summary["looped"].tolist() == [False, True]
    assert results.runs["capacity_mbps"].tolist() == approx([24.064 / 2, 24.064 * 3 / 5])


def test_the_silence_at_the_end_of_a_rate_log_is_replayed(one_run, here):
    (here / "log.csv").write_text("time_s,rate_mbps\n0,12\n1,12\n2,12\n3,0\n4,0\n")
    [trace] = find_traces("log.csv", Lookup())
    row, series = one_run(traces="log.csv", duration=f"{trace.duration_ms}ms")
    assert row.longest_outage_ms == 2000
    assert row.capacity_mbps == approx(trace.mean_mbps * 1504 / 1500)
    assert series["throughput_mbps"].tail(20).sum() == 0


def test_a_file_holding_only_500000_is_one_packet_in_500_s(one_run, here, capsys):
    (here / "rate").write_text("500000\n")
    row, _ = one_run(traces="rate", duration="500s")
    assert row.capacity_mbps * 500e6 / 8 == approx(1504)
    assert "500 s" in capsys.readouterr().err


@on_both_engines
def test_a_window_without_delivery_has_no_delay(run, engine):
    results = run(algorithms=["cubic", "bbr2"], traces="0Mbit/s:10s 12Mbit/s:1s", engine=engine)
    assert results.runs["throughput_mbps"].tolist() == [0, 0]
    assert (results.runs["queue_wait_at_end_ms"] > 4900).all()
    for table in (results.runs, results.summary):
        assert table[["queue_delay_mean_ms", "queue_delay_p95_ms"]].isna().all(axis=None)
    assert results.summary["throughput_norm"].isna().all()


def test_the_subway_outage_of_23_s_is_shown(run, public_traces):
    results = run(traces="nyc-2018/3g-with-cross-subway", duration="137s", interval="1s")
    assert results.runs["longest_outage_ms"].between(23_000, 24_000).all()
    for identity in results.runs["run"]:
        outage = results.series(identity).set_index("time_s")[111.0:132.0]
        assert outage["throughput_mbps"].sum() == 0
        assert outage["queue_delay_ms"].isna().all()


@pytest.mark.parametrize(
    ("profile", "loss_pct", "rtt_ms"),
    [("loss_based-poor", 10.02, 49.9), ("experience_based-good", 1.20, 67.3)],
)
def test_replayed_akamai_profiles_have_their_loss_and_rtt(
    run, public_traces, profile, loss_pct, rtt_ms
):
    """The profile's means are over time, so each probe sends evenly.

    A transfer of one byte takes two round trips, to each of which the fast links add 2 ms. A round
    trip is shorter than the profile's mean, since an answer seldom meets the same spike of delay.
    """
    [trace] = find_traces(f"akamai/{profile}", Lookup())
    with Path("fast.json").open("wb") as file:
        fast = Steps.constant(100e6)
        native.write(
            replace(
                trace, down=replace(trace.down, rate_bps=fast), up=replace(trace.up, rate_bps=fast)
            ),
            file,
        )

    keys = {"traces": "fast.json", "duration": "300s", "reorder": True}
    [udp] = run('flow.probe.udp = "2.4Mbit/s"', **keys).runs.itertuples()
    assert udp.packets_sent == approx(60_000, rel=0.001)
    assert 100 * udp.drops / udp.packets_sent == approx(loss_pct, rel=0.06)
    pings = {"size": "1B", "transfers": "endless", "pause": "300ms", "loss": "0%"}
    [tcp] = run(algorithms="reno", **pings, **keys).runs.itertuples()
    delay_ms, sent_ms = trace.down.delay_ms.each_ms(0, 301_000), np.arange(300_000)
    assert 2 * delay_ms[sent_ms].mean() == approx(rtt_ms, rel=0.005)
    answered_ms = sent_ms + np.rint(delay_ms[sent_ms]).astype(int)
    echo_ms = (delay_ms[sent_ms] + delay_ms[answered_ms]).mean()
    assert tcp.completion_mean_s * 1000 / 2 == approx(echo_ms + 2, rel=0.1)


@on_both_engines
def test_akamai_shapes_both_directions(one_run, public_traces, engine):
    row, _ = one_run(traces="akamai/loss_based-good", duration="14s", engine=engine)
    assert row.capacity_mbps == approx(2.985 * 1504 / 1500, rel=0.001)
    assert (row.uplink, row.rtt_ms) == ("recorded", approx(49.9, abs=0.05))
    assert row.random_drops > 0


@pytest.mark.guest
def test_stand_ins_are_marked_everywhere(command, here):
    environment = os.environ | {"CELLBENCH_MIRROR": str(here / "empty")}
    environment["CELLBENCH_CACHE"] = str(cache_without_downloads(here))
    keys = ["run", "--traces", "nyc-2019/home1", "--algorithms", "reno", "--duration", "1s"]
    assert command(*keys, env=environment).returncode == 1
    finished = command(*keys, "--stand-ins", "--out", "out", env=environment)
    assert "SYNTHETIC" in finished.stdout
    results = cellbench.load("out")
    for table in (results.runs, results.traces, results.summary):
        assert table["synthetic"].all()
    results.plot.throughput_delay(axes := Figure().subplots())
    assert "SYNTHETIC" in axes.get_title()


def cache_without_downloads(folder):
    (cache := folder / "cache").mkdir()
    for kind in ("kernel", "modules", "programs"):
        (cache / kind).symlink_to(cache_folder() / kind)
    return cache
