"""What is recorded through the emulated link is the trace that was played, or says why not."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from cellbench.traces.outages import outages
from cellbench.traces.series import bin_means

STEADY = "--traces", "12Mbit/s", "--uplink", "6Mbit/s"
DRIVING = "mahimahi/Verizon-LTE-driving"


def notes(trace):
    return "\n".join(trace.notes)


def unproved_s(trace, way):
    found = re.search(rf"{way}: for ([\d.]+) s .* not shown to be full", notes(trace))
    return float(found[1]) if found else 0


def assert_steady(rate_bps, mbps):
    assert rate_bps.mean == pytest.approx(mbps * 1e6, rel=0.005)
    assert bin_means(rate_bps, 250).min() > 0.93 * mbps * 1e6


@pytest.mark.parametrize("setup", ["", "add_feedback_link;"], ids=["one link", "separate feedback"])
@pytest.mark.mahimahi_traces
def test_a_driving_pair_comes_back(guest, load, similarity, setup):
    guest(f"{setup}record", "--traces", DRIVING, "--uplink", "recorded")
    trace, played = load("r.client.log"), load(DRIVING)
    assert trace.duration_ms == trace.up.rate_bps.period_ms > 58_000
    for got, truth in ((trace.down, played.down), (trace.up, played.up)):
        similar = similarity(trace, got.rate_bps, truth.rate_bps)
        print(similar)
        assert similar.mean_ratio == pytest.approx(1, abs=0.02)
        assert similar.correlation >= 0.98
        assert got.delay_ms.mean == pytest.approx(20, abs=2)
        assert got.loss_pct.mean < 0.01


def test_outages_are_in_their_place(guest, load, similarity):
    """The last is in both directions, and outlasts the server's patience."""
    down = "12Mbit/s:3s 0Mbit/s:2s 20Mbit/s:8s 5Mbit/s:4s 0Mbit/s:7s 12Mbit/s:20s"
    up = "4Mbit/s:8s 0Mbit/s:3s 6Mbit/s:6s 0Mbit/s:7s 3Mbit/s:20s"
    outcome = guest("record --duration 32s", "--traces", down, "--uplink", up)
    assert "The client is silent" in outcome.server and "The client is back" in outcome.server
    trace = load("r.client.log")
    for got, truth in (
        (trace.rate_bps, load(down).rate_bps),
        (trace.up.rate_bps, load(up).rate_bps),
    ):
        similar = similarity(trace, got, truth)
        print(similar)
        assert similar.mean_ratio == pytest.approx(1, abs=0.02)
        assert similar.correlation >= 0.98
        assert np.add(outages(got), similar.start_ms) == pytest.approx(
            np.array(outages(truth)), abs=10
        )


def test_an_outage_that_drops_the_queue_is_an_outage_and_no_loss(guest, load, trace_file):
    played = trace_file(down={"loss_pct": {3000: 0, 5000: 100, 60_000: 0}})
    guest("record --duration 9s --direction down --delay-every off", "--traces", played)
    trace = load("r.client.log")
    [(start_ms, end_ms)] = outages(trace.rate_bps)
    # The link goes on serving what it had queued, up to 0.5 s, before it falls silent.
    assert 1500 <= end_ms - start_ms <= 2000
    assert trace.down.loss_pct.mean == 0


def test_delay_and_loss_are_recorded_over_time(guest, load, trace_file):
    delay_ms = {"delay_ms": {9000: 15, 60_000: 45}}
    played = trace_file(down=delay_ms | {"loss_pct": {12_000: 0, 60_000: 4}}, up=delay_ms)
    guest("record --duration 24s --delay-every 2s", "--traces", played, "--uplink", "6Mbit/s")
    trace = load("r.client.log")
    for channel in (trace.down, trace.up):
        assert channel.delay_ms.each_ms(0, 6000) == pytest.approx(15, abs=2)
        assert channel.delay_ms.each_ms(12_000, 11_000) == pytest.approx(45, abs=2)
    assert trace.down.loss_pct.each_ms(0, 11_000).max() == trace.up.loss_pct.mean == 0
    assert trace.down.loss_pct.each_ms(12_000, 11_000).mean() == pytest.approx(4, abs=0.6)
    assert trace.mean_mbps == pytest.approx(12, rel=0.01)  # the loss comes before the queue
    assert "if that loss came after the bottleneck" in notes(trace)


def test_a_short_buffer_is_not_flooded_and_its_drops_are_no_loss(guest, load):
    outcome = guest("record --duration 20s --direction down", *STEADY, "--buffer", "60KB")
    sent, dropped = map(
        int, re.search(r"(\d+) packets sent, (\d+) dropped", outcome.errors).groups()
    )
    assert 0 < dropped < 0.05 * sent
    trace = load("r.client.log")
    assert_steady(trace.rate_bps, 12)
    assert trace.down.loss_pct.mean == 0


def test_a_link_without_a_buffer_is_refused(guest, command):
    guest("record --duration 5s --direction down", *STEADY, "--buffer", "2p")
    refused = command("trace", "convert", "r.client.log", "r.down")
    assert refused.returncode == 2
    assert "could not keep the downlink's queue full" in refused.stderr


def test_500_mbit_fills_a_long_path(guest, load):
    """The window must pass 500 Mbit/s x 50 ms = 3.1 MB, which is 2232 packets."""
    link = "--traces", "500Mbit/s", "--rtt", "50ms", "--buffer", "20MB"
    guest("record --duration 4s --direction down", *link)
    trace = load("r.client.log")
    assert_steady(trace.rate_bps, 500)
    assert trace.duration_ms > 3000


@pytest.mark.parametrize("size", ["1280B", "1500B"])
def test_the_rate_counts_bytes_and_leaves_out_the_ramp_up(guest, load, size):
    link = "--traces", "24Mbit/s", "--uplink", "6Mbit/s", "--rtt", "200ms"
    guest(f"record --duration 10s --packet-size {size}", *link)
    trace = load("r.client.log")
    assert_steady(trace.rate_bps, 24)
    assert_steady(trace.up.rate_bps, 6)


def test_stalled_feedback_is_not_low_capacity(guest, load):
    """Reports still come with the probes on the measured link."""
    stall = "tc qdisc add dev back root netem loss 100%; sleep 11; tc qdisc del dev back root"
    script = f"add_feedback_link; (sleep 3; {stall}) & record --duration 20s --direction down"
    guest(script, "--traces", "12Mbit/s", "--uplink", "12Mbit/s")
    trace = load("r.client.log")
    assert_steady(trace.rate_bps, 12)


def test_an_uplink_outage_on_one_link_is_not_a_downlink_outage(guest, load):
    """The server hears nothing for 7 s, and sends for the first 4 of them."""
    uplink = "6Mbit/s:5s 0Mbit/s:7s 6Mbit/s:30s"
    guest("record --duration 24s --direction down", "--traces", "12Mbit/s", "--uplink", uplink)
    trace = load("r.client.log")
    assert_steady(trace.rate_bps, 12)
    assert 2 < unproved_s(trace, "Downlink") < 3.5
    assert re.search(r"Longest: [89]\.\d to 11\.\d s", notes(trace))


@pytest.mark.parametrize("who", ["$SERVER_PID", "$!"], ids=["server", "client"])
def test_a_busy_host_is_not_low_capacity(guest, load, who):
    small_sockets = "echo 100000 > /proc/sys/net/core/rmem_max"
    stall = f"sleep 6; kill -STOP {who}; sleep 2; kill -CONT {who}; wait $!"
    guest(f"{small_sockets}; $CLIENT --duration 16s & {stall}", *STEADY)
    trace = load("r.client.log")
    assert_steady(trace.rate_bps, 12)
    assert_steady(trace.up.rate_bps, 6)
    assert 1 < unproved_s(trace, "Downlink") < 2.6
    assert (unproved_s(trace, "Uplink") > 1) == (who == "$!")  # the kernel stamps for the server
    assert ("could not keep up" in notes(trace)) == (who == "$!")


def test_steps_of_the_wall_clock_leave_no_mark(guest, load):
    steps = "sleep 2; date -s '+1 hour'; sleep 2; date -s '-3 hours'"
    outcome = guest(f"({steps}) & record --duration 6s --delay-every off", *STEADY)
    assert len(outcome.output.splitlines()) == 2
    trace = load("r.client.log")
    assert trace.duration_ms == pytest.approx(5500, abs=300)
    assert_steady(trace.rate_bps, 12)
    assert_steady(trace.up.rate_bps, 6)


def test_in_turn_fills_one_direction_at_a_time(guest, load):
    outcome = guest("record --duration 4s --direction in-turn", *STEADY)
    rates = np.array(re.findall(r"down +([\d.]+) Mbit.* up +([\d.]+) Mbit", outcome.errors), float)
    assert rates.min(axis=1).max() < 0.5
    assert rates.max(axis=0) == pytest.approx([12, 6], rel=0.02)
    trace = load("r.client.log")
    assert_steady(trace.rate_bps, 12)
    assert_steady(trace.up.rate_bps, 6)
    assert "recorded after the downlink" in notes(trace)


@pytest.mark.parametrize("direction", ["both", "down", "up", "in-turn"])
def test_the_data_cap_holds_with_the_collecting(guest, load, direction):
    count = "sed -n 's/^ *path://p' /proc/net/dev"
    outcome = guest(f"record --data-cap 12MB --direction {direction}; {count}", *STEADY)
    counters = [int(number) for number in outcome.output.split()]
    ip_bytes = counters[0] + counters[8] - 14 * (counters[1] + counters[9])
    assert 10e6 < ip_bytes <= 12e6
    assert "within the data cap" in outcome.errors
    assert_steady(load("r.client.log").rate_bps, 6 if direction == "up" else 12)


def test_a_change_of_address_is_followed(guest, load):
    move = (
        "echo 1 > /proc/sys/net/ipv4/conf/path/promote_secondaries; sleep 3;"
        "ip address add 10.9.0.77/8 dev path; ip address del 10.9.0.2/8 dev path"
    )
    outcome = guest(f"({move}) & record --duration 12s", *STEADY)
    assert "The client has moved to 10.9.0.77" in outcome.server
    trace = load("r.client.log")
    assert_steady(trace.rate_bps, 12)
    assert_steady(trace.up.rate_bps, 6)
    assert trace.down.loss_pct.mean == 0
    assert "the client's address changed" in notes(trace)


@pytest.mark.mahimahi
def test_behind_mahimahis_nat(guest, load):
    outcome = guest("ip -o -4 address; record --duration 3s", *STEADY, "--engine", "mahimahi")
    seen_as = re.search(r"from (\S+) port", outcome.server)[1]
    assert "inet" in outcome.output and f" {seen_as}" not in outcome.output
    assert load("r.client.log").mean_mbps == pytest.approx(12, rel=0.01)


def test_ipv6(guest, load):
    setup = """
        enable="echo 0 > /proc/sys/net/ipv6/conf/path/disable_ipv6"
        sh -c "$enable"; far sh -c "$enable"
        ip address add fd00::2/64 dev path nodad
        far ip address add fd00::1/64 dev path nodad
    """
    outcome = guest(f"{setup}saturatr client fd00::1 --out r --duration 4s", *STEADY)
    assert "from fd00::2 port" in outcome.server
    trace = load("r.client.log")
    assert_steady(trace.rate_bps, 12)
    assert_steady(trace.up.rate_bps, 6)


def test_a_server_with_two_addresses_answers_from_the_one_that_was_asked(guest, load):
    """As a NAT does, the client lets in nothing from any other."""
    setup = "far ip address add 10.9.0.5/8 dev path; ip route add blackhole 10.9.0.1;"
    setup += "echo 1 > /proc/sys/net/ipv4/conf/path/rp_filter;"
    guest(f"{setup}saturatr client 10.9.0.5 --out r --duration 3s", *STEADY)
    assert_steady(load("r.client.log").rate_bps, 12)


def test_the_command_after_ctrl_c_writes_traces_that_replay(guest, command, one_run, here):
    labels = "--group tunnel --operator 'Télé 2' --place 'Main St'"
    client = f"{Path(sys.executable).with_name('cellbench')} record client $MAHIMAHI_BASE --out r"
    outcome = guest(
        f"{client} {labels} & sleep 5; kill -INT $!; wait $!", *STEADY, "--compute-limit", "120s"
    )
    assert re.search(
        r"3 s +down +1[12].\d+ Mbit/s, queue +\d+ ms .* used [\d.]+ MB", outcome.errors
    )
    shown = json.loads(command("trace", "show", "r.json", "--json").stdout)
    assert (shown["group"], shown["operator"], shown["place"]) == ("tunnel", "Télé 2", "Main St")
    assert shown["up"]["mean_mbps"] == pytest.approx(6, rel=0.005)
    assert shown["down"]["mean_delay_ms"] + shown["up"]["mean_delay_ms"] == pytest.approx(40, abs=1)
    assert (here / "r.down").read_text().split()[-1] == (here / "r.up").read_text().split()[-1]
    row, _ = one_run(traces="r.down", uplink="recorded", engine="mahimahi", duration="2s")
    assert row.capacity_mbps == pytest.approx(12, rel=0.005)
