"""Time series, captures and link logs: right, and without effect on what they show."""

import subprocess

import pytest
from pytest import approx

from cellbench.engines.mahimahi_programs import mahimahi_programs

ROUGH = {"traces": "mahimahi/Verizon-LTE-short", "loss": "0.5%", "buffer": "40p"}
ROUGH |= {"algorithms": "bbr2plus", "duration": "6s"}


@pytest.fixture
def recorded(run, each_engine):
    results = run(**ROUGH, engine=each_engine, interval="7ms", pcap=True, link_log=True)
    [row] = results.runs.itertuples()
    return results, row


def test_recording_changes_nothing(run, recorded):
    results, row = recorded
    assert run(**ROUGH, engine=row.engine, interval="off").runs.equals(results.runs)


def test_the_series_adds_up_to_the_totals(recorded):
    results, row = recorded
    series = results.series(row.run)
    shares = series["time_s"].diff().fillna(0.007) / 6
    for column in ("capacity_mbps", "throughput_mbps", "goodput_mbps"):
        assert (series[column] * shares).sum() == approx(getattr(row, column))
    assert 0 <= series["queue_bytes"].min() < series["queue_bytes"].max() <= 41 * 1504
    assert series["retransmissions"].sum() == approx(
        row.retransmit_pct / 100 * row.packets_sent, abs=1
    )
    assert series["rtt_ms"].mean() == approx(row.rtt_mean_ms, rel=0.01)


def test_mahimahis_own_script_prints_our_metrics(recorded):
    results, row = recorded
    command = ["perl", mahimahi_programs() / "mm-throughput-graph", "500"]
    # It prints its numbers, and then draws with gnuplot, which need not be there.
    printed = subprocess.run(
        [*command, results.run_folder(row.run) / "mm-link.log"], capture_output=True, text=True
    ).stderr
    assert f"Average capacity: {row.capacity_mbps:.2f} Mbits/s" in printed
    assert f"Average throughput: {row.throughput_mbps:.2f} Mbits/s" in printed
    assert f"per-packet queueing delay: {row.queue_delay_p95_ms:.0f} ms" in printed
    assert f"signal delay: {row.signal_delay_p95_ms:.0f} ms" in printed


def test_tshark_reads_the_capture(recorded):
    results, row = recorded
    command = ["tshark", "-r", results.run_folder(row.run) / "server.pcap", "-T", "fields"]
    command += ["-Y", "ip.src == 10.9.0.1", "-e", "tcp.seq", "-e", "tcp.len"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(lines) == row.packets_sent
    data = [line for line in lines if line.endswith("1448")]
    assert 100 * (1 - len(set(data)) / len(data)) == approx(row.retransmit_pct)


def test_asking_for_more_reruns_a_stored_run(run, here):
    run(algorithms="cubic", out="out")
    results = run(algorithms="cubic", out="out", interval="1s", pcap=True)
    identity = results.runs["run"][0]
    assert len(results.series(identity)) == 5
    assert (results.run_folder(identity) / "server.pcap").exists()


def test_the_first_bbr_shows_its_modes_and_others_show_none(one_run):
    _, series = one_run(algorithms="bbr", duration="15s", interval="10ms")
    assert series["mode"].dropna().unique().tolist() == [
        "STARTUP",
        "DRAIN",
        "PROBE_BW",
        "PROBE_RTT",
    ]
    assert series["bw_mbps"].iloc[-1] == approx(12 * 1448 / 1500, rel=0.03)
    assert series["inflight_hi"].isna().all()
    assert one_run(algorithms="cubic")[1][["mode", "bw_mbps"]].isna().all(axis=None)


def test_time_limited_by_the_receiver_shows_with_autotuned_sockets(one_run):
    keys = {"algorithms": "bbr", "traces": "100Mbit/s", "rtt": "100ms", "loss": "2%"}
    row, series = one_run(**keys, socket_buffers="auto")
    assert series["receiver_limited_ms"].sum() == row.receiver_limited_ms > 0
