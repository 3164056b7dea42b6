"""A sysctl reaches the sender in the real guest, and does there what Linux says it does."""

import pytest
from pytest import approx

import cellbench

IDLE, WMEM = "net.ipv4.tcp_slow_start_after_idle", "net.ipv4.tcp_wmem"
TIMESTAMPS = "net.ipv4.tcp_timestamps"
# A segment of 400 KB every 4 s. Linux halves the window for each idle RTO, down to 10 packets.
VIDEO = {"video": "0.8Mbit/s", "video_segment": "4s", "video_buffer": "8s", "duration": "14s"}
VIDEO |= {"traces": "100Mbit/s"}
BOTH_WAYS = {"uplink": "12Mbit/s", "algorithms": "cubic", "warm_up": "2s"}


def test_without_slow_start_after_idle_a_later_segment_takes_fewer_round_trips(run, each_engine):
    """400 KB are 277 packets, of 0.12 ms each. With the window kept, they take one round trip.

    From a window of 10, 10 + 20 + 40 + 80 < 277 need five, and the last carries the other 127.
    Waiting for a slot adds up to 1 ms each way.
    """
    results = run(algorithms="reno", engine=each_engine, sysctl={IDLE: [0, 1]}, **VIDEO)
    kept_s, restarted_s = results.transfers().groupby("setting")["completion_s"].nth(-2)
    assert kept_s == approx(0.04 + 277 * 0.00012, abs=0.003)
    assert 5 * 0.04 < restarted_s - 127 * 0.00012 < 5 * 0.042


def test_a_default_value_changes_no_metric(run):
    keys = {"algorithms": "cubic", "loss": "1%", "duration": "2s"}
    plain, same = (run(**keys, sysctl=each).runs.iloc[0] for each in ({}, {IDLE: 1}))
    columns = ["throughput_mbps", "queue_delay_mean_ms", "retransmit_pct"]
    assert plain[columns].tolist() == same[columns].tolist()
    assert (plain["sysctl"], same["sysctl"]) == ("", f"{IDLE}=1")


@pytest.mark.parametrize("tested", ["down", "up"])
def test_a_send_buffer_limits_only_the_end_that_sends_flow_0(run, tested):
    """Linux lets the last burst, of 64 KB at most, overfill the 200 KB."""
    other = {"down": "up", "up": "down"}[tested]
    flows = {"a": {"direction": tested}, "b": {"direction": other, "algorithm": "cubic"}}
    results = run(flow=flows, sysctl={WMEM: "4096 16384 200000"}, duration="8s", **BOTH_WAYS)
    most_bytes = 1448 * results.series(results.runs["run"][0]).groupby("flow")["in_flight"].max()
    assert 150_000 < most_bytes[0] <= 200_000 + 65_536 < most_bytes[1]
    assert (results.runs["sender_limited_ms"] > 1000).tolist() == [True, False]


@pytest.mark.parametrize("load", [{}, {"arrivals": "1/s", "size": "3MB", "connections": 1}])
def test_a_small_send_buffer_caps_the_rate_and_fails_no_check(one_run, each_engine, load):
    """A round trip of 100 ms carries from two thirds of the 200 KB, to those and one more write."""
    keys = {"traces": "50Mbit/s", "rtt": "100ms", "warm_up": "3s", "engine": each_engine}
    row, _ = one_run(sysctl={WMEM: "4096 16384 200000"}, **keys, **load)
    assert 133_333 * 8 / 0.1 < row.goodput_mbps * 1e6 < 265_536 * 8 / 0.1


def test_without_window_scaling_a_round_trip_carries_64_kb(one_run):
    """45 whole segments fit in 65,535 bytes, and a round trip is 100 ms and up to 2 in queues."""
    keys = {"rtt": "100ms", "traces": "100Mbit/s", "warm_up": "1s"}
    row, _ = one_run(sysctl={"net.ipv4.tcp_window_scaling": 0}, **keys)
    assert row.goodput_mbps == approx(45 * 1448 * 8 / 0.1 / 1e6, rel=0.03)
    assert row.receiver_limited_ms > 3000


def test_the_flows_own_limit_of_unsent_bytes_gives_way_to_the_sysctl(run):
    """With one byte allowed, TCP is handed a burst at a time, and so sends at other moments."""
    table = {"net.ipv4.tcp_notsent_lowat": ["default", 1]}
    runs = run(algorithms="cubic", loss="0.1%", sysctl=table).runs
    assert runs["queue_delay_mean_ms"].nunique() == 2
    assert runs["goodput_mbps"][1] == approx(runs["goodput_mbps"][0], rel=0.2)


def test_saved_metrics_reach_later_connections(run):
    """The threshold that a loss left behind ends the slow start of the next ones sooner."""
    table = {"net.ipv4.tcp_no_metrics_save": [0, 1], "net.ipv4.tcp_no_ssthresh_metrics_save": 0}
    keys = {"arrivals": "0.5/s", "size": "300KB", "loss": "1%", "duration": "60s"}
    saved_s, fresh_s = run(algorithms="reno", sysctl=table, **keys).runs["completion_mean_s"]
    assert saved_s > 1.1 * fresh_s


def test_a_connection_that_runs_out_of_retries_fails_the_run(run):
    keys = {"traces": "12Mbit/s:2s 0Mbit/s:20s", "duration": "20s", "algorithms": "cubic"}
    [error] = run(sysctl={"net.ipv4.tcp_retries2": 2}, may_fail=True, **keys).failures["error"]
    assert "a connection gave up" in error


def test_a_value_that_the_kernel_refuses_fails_the_run(run):
    [error] = run(algorithms="cubic", sysctl={IDLE: 256}, may_fail=True).failures["error"]
    assert f"the kernel refused the sysctl {IDLE} = 256" in error


@pytest.mark.guest
def test_a_value_that_does_not_read_back_fails_the_run(command):
    server = "echo 1 > /proc/sys/net/ipv4/tcp_slow_start_after_idle"
    flags = ["--root", "--sysctl", f"{IDLE}=0", "--server", server]
    finished = command("shell", *flags, "true")
    assert finished.returncode and "was set to 0, but reads back as 1" in finished.stderr


@pytest.mark.guest
def test_a_shell_sets_them_at_the_server_alone(command, here, each_engine):
    show = "cat /proc/sys/net/ipv4/tcp_fastopen"
    flags = ["--engine", each_engine, "--sysctl", "net.ipv4.tcp_fastopen=0x403"]
    finished = command("shell", *flags, "--server", f"{show} > server", "sh", "-c", show)
    assert ((here / "server").read_text(), finished.stdout) == ("1027\n", "1\n")


def test_a_workloads_server_has_them(run, here):
    server = "cat /proc/sys/net/ipv4/tcp_no_metrics_save > seen"
    workload = {"w": {"server": server, "client": "ping -c 1 $MAHIMAHI_BASE"}}
    run(workload=workload, sysctl={"net.ipv4.tcp_no_metrics_save": 0})
    assert (here / "seen").read_text() == "0\n"


def test_a_sweep_is_compared_selected_stored_and_run_again(run, here):
    """Without timestamps a packet carries 1460 bytes and not 1448, which is 0.83% more."""
    toml = f"""
        [sysctl]
        {TIMESTAMPS} = [false, true]
        [expect.more_payload]
        column = "goodput_mbps"
        where = {{ sysctl.{TIMESTAMPS} = 0 }}
        over = {{ "sysctl.{TIMESTAMPS}" = true }}
        near = {1460 / 1448}
        within = 0.001
    """
    results = run(toml, algorithms="cubic", warm_up="2s")
    assert results.expectations["held"].tolist() == [True]
    compared = results.settings[["key", "value", "baseline"]].drop_duplicates()
    assert compared.values.tolist() == [[f"sysctl.{TIMESTAMPS}", "0", "1"]]
    again = cellbench.run(results.folder / "experiment.toml", out=here / "again", figures=False)
    assert again.runs[["run", "setting"]].equals(results.runs[["run", "setting"]])
    assert again.expectations["held"].tolist() == [True]
