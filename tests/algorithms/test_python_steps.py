"""What an algorithm in Python sees, and what its answers do."""

import pandas as pd
import pytest
from own_code import metrics, module, script, series_of
from pytest import approx

ROUGH = {"traces": "mahimahi/Verizon-LTE-short", "loss": "1%"}
PAYLOAD_BITS, PACKET_BITS = 8 * 1448, 8 * 1504
AIMD = 'return {"cwnd": max(2, seen.cwnd // 2 if seen.lost else seen.cwnd + 1)}'
# Linux's own code paces this one's bursts, as for Reno.
FIXED_BY_CONG_AVOID = """
    static void hold(struct sock *sk) { tcp_sk(sk)->snd_ssthresh = tcp_sk(sk)->snd_cwnd = WINDOW; }
    static void on_ack(struct sock *sk, u32 ack, u32 acked) { hold(sk); }
"""
# This one keeps its window through loss too.
FIXED_BY_CONG_CONTROL = """
    static void hold(struct sock *sk)
    {
        tcp_sk(sk)->snd_cwnd = 30;
        sk->sk_pacing_rate = 500000;
        sk->sk_pacing_status = SK_PACING_NEEDED;
    }
    static void on_ack(struct sock *sk, u32 a, int f, const struct rate_sample *rs) { hold(sk); }
"""


@pytest.fixture
def recorded(run, here):
    """Runs a step, and returns the results and all that it saw, with the number of its instance."""

    def recorded(step, members="", **keys):
        note = 'print(id(self), *seen, sep=",", file=FILE); KEPT.append(self)\n'
        top = "import os\nKEPT, FILE = [], open('seen.csv', 'a')\n"
        top += "from cellbench.stepping.seen import Seen\nos.truncate('seen.csv', 0)\n"
        top += "print('instance', *Seen._fields, sep=',', file=FILE)\n"
        results = run(algorithms=script("mine", note + step, members, top), **keys)
        return results, pd.read_csv(here / "seen.csv")

    return recorded


@pytest.mark.parametrize("window", [10, 20, 100])
def test_a_fixed_window_gives_what_the_arithmetic_says_and_the_same_as_in_c(run, window):
    in_c = module(
        "c", f"#define WINDOW {window}{FIXED_BY_CONG_AVOID}", init="hold", cong_avoid="on_ack"
    )
    in_python = script("python", f'return {{"cwnd": {window}}}')
    runs = run(algorithms=[in_python, in_c], rtt="50ms", duration="20s", warm_up="2s").runs
    assert metrics(runs, "python") == metrics(runs, "c")

    # The link carries a packet each ms, so 50 fill the path. Its slots add up to 3 ms to the RTT.
    row = runs.iloc[0]
    if window < 50:
        assert window / 53 <= row.throughput_mbps * 1000 / PACKET_BITS <= window / 50
    else:
        assert row.throughput_mbps == approx(12.0, rel=0.005)
        assert row.queue_delay_mean_ms == approx(window - 50, abs=2)


def test_through_loss_and_timeouts_too_it_is_the_same_as_in_c(run, each_engine):
    in_c = module("c", FIXED_BY_CONG_CONTROL, init="hold", cong_control="on_ack")
    in_python = script("python", 'return {"cwnd": 30, "pacing_mbps": 4}')
    keys = {"traces": "12Mbit/s:1s 0Mbit/s:1s 3Mbit/s:1s", "loss": "3%", "duration": "4s"}
    results = run(algorithms=[in_python, in_c], engine=each_engine, **keys)
    assert series_of(results, "python")["timeouts"].sum() > 0
    assert metrics(results.runs, "python") == metrics(results.runs, "c")


def test_a_rate_alone_meets_no_window_and_infinity_lifts_it(one_run):
    step = """
        if seen.time_s < 2:
            return {"pacing_mbps": 6}
        return {"pacing_mbps": float("inf"), "cwnd": 300}
    """
    _, series = one_run(algorithms=script("mine", step), rtt="200ms", duration="4s")
    assert series["goodput_mbps"].loc[1:2].mean() == approx(6, rel=0.01)
    assert series["throughput_mbps"].loc[3:].mean() == approx(12, rel=0.01)
    assert series["pacing_rate_mbps"].loc[1:1.9].tolist() == approx([6] * 10)
    assert series["pacing_rate_mbps"].loc[3:].isna().all()


def test_a_larger_window_is_used_at_once_and_not_at_the_next_ack(one_run):
    step = 'return {"cwnd": 1 if seen.time_s < 0.69 else 50}'
    _, series = one_run(algorithms=script("mine", step), rtt="400ms", interval="1ms", duration="1s")
    changed_s = series.index[series["cwnd"] == 50][0]
    assert 0.69 <= changed_s <= 0.71
    assert series["in_flight"][changed_s] == 50


def test_what_it_sees_adds_up_to_what_was_measured(recorded):
    keys = {"rtt": "50ms", "buffer": "30p", "duration": "10s", "interval": "1ms"}
    results, seen = recorded(AIMD, "interval_ms = 25\n", **keys)
    [row], series = results.runs.itertuples(), series_of(results, "mine")

    first = seen.iloc[0]
    assert (first.cwnd, first.elapsed_ms, first.in_flight, first.delivery_mbps) == (10, 0, 0, 0)
    assert first.time_s == approx(0.0765, abs=0.002)  # as the handshake ends at the server
    assert seen["elapsed_ms"][2:].tolist() == approx([25] * (len(seen) - 2), abs=0.001)
    assert seen["time_s"].iloc[-1] >= 10 - 0.025
    assert seen["min_rtt_ms"].between(50, 53).all()
    assert seen["latest_rtt_ms"].max() == approx(50 + 30, abs=3)
    assert seen["mean_rtt_ms"].between(50, 84).all()
    assert (seen["delivery_mbps"] * seen["elapsed_ms"]).sum() == approx(
        seen["delivered"].sum() * PAYLOAD_BITS / 1000
    )
    assert seen["delivered"].sum() * PAYLOAD_BITS / 1e7 == approx(row.goodput_mbps, rel=0.01)
    assert seen["rate_sample_mbps"].max() == approx(12 * 1448 / 1500, rel=0.05)
    assert seen["lost"].sum() == approx(row.queue_drops, abs=3)
    assert seen["lost"].sum() > 10
    assert seen["retransmissions"].sum() == approx(series["retransmissions"].sum(), abs=3)
    assert {"open", "recovery"} <= set(seen["tcp_state"])
    # A step comes just after the sample of the millisecond before.
    before = series.set_index((series["time_s"] * 1000).round() + 1)
    for column in ("cwnd", "in_flight", "rtt_ms"):
        sampled = before[column][(seen["time_s"].loc[1:] * 1000).round()]
        assert sampled.tolist() == approx(seen[column][1:].tolist())


def test_it_sees_timeouts_and_ecn_marks(recorded):
    keys = {"traces": "12Mbit/s:2s 0Mbit/s:1s 12Mbit/s:2s", "ce_threshold": "5ms"}
    results, seen = recorded('return {"cwnd": 60}', **keys)
    assert seen["timeouts"].sum() == series_of(results, "mine")["timeouts"].sum() > 0
    assert seen["ce_marks"].sum() > seen["delivered"].sum() / 2
    assert seen.query("timeouts > 0")["cwnd"].max() == 1


def test_a_step_can_choose_when_the_next_comes(recorded):
    _, seen = recorded("self.interval_ms = 2 * self.interval_ms", "interval_ms = 5\n")
    assert seen["elapsed_ms"][1:5].tolist() == approx([10, 20, 40, 80], abs=0.1)


def test_a_slow_model_changes_no_result(run):
    slow = script("slow", f"time.sleep(random.random() / 50)\n{AIMD}", top="import random, time\n")
    results = run(algorithms=[script("quick", AIMD), slow], duration="2s", **ROUGH)
    assert metrics(results.runs, "slow") == metrics(results.runs, "quick")
    assert "would need for its steps is in no metric" in results.index["notes"][0]


def test_its_random_numbers_follow_from_the_seed(run):
    step = 'return {"cwnd": 2 + SHIFT + random.random() * 9 + np.random.rand() * 9 + hash("a") % 5}'
    file = script("mine", step, top="import random, numpy as np\nSHIFT = np.random.rand() * 9\n")
    first, again = (metrics(run(algorithms=file, seed=[1, 2]).runs, "mine") for _ in range(2))
    assert first == again
    assert first[0] != first[1]


def test_each_flow_has_an_instance_and_either_end_can_send(recorded):
    flows = {"a": {}, "b": {"start": "1s", "stop": "3s"}, "c": {"direction": "up"}}
    results, seen = recorded('return {"cwnd": 4 + 4 * seen.flow}', flow=flows, uplink="12Mbit/s")
    assert seen.groupby("instance")["flow"].agg(set).tolist().count({1}) == 1
    assert seen["instance"].nunique() == 3
    assert seen.query("flow == 1")["time_s"].between(1, 3).all()
    windows = results.series(results.runs["run"][0]).query("time_s == 2")["cwnd"]
    assert windows.tolist() == [4, 8, 12]


@pytest.mark.parametrize("load", [{"transfers": 5, "pause": "500ms"}, {"arrivals": "3/s"}])
def test_each_connection_has_an_instance_and_an_idle_one_is_not_stepped(recorded, load):
    results, seen = recorded('return {"cwnd": 20}', size="100KB", **load)
    finished = (results.transfers()["completion_s"] < float("inf")).sum()
    assert finished <= seen["instance"].nunique() <= finished + 2
    assert finished >= 5
    assert seen.groupby("instance")["time_s"].agg(lambda s: s.max() - s.min()).max() < 0.5


def test_a_connection_is_stepped_again_when_it_has_more_to_send(recorded):
    results, seen = recorded('return {"cwnd": 40}', video="1Mbit/s", duration="60s")
    assert seen["instance"].nunique() == 1
    assert seen["elapsed_ms"].max() > 500
    assert seen["delivered"].sum() * PAYLOAD_BITS / 6e7 == approx(
        results.runs["goodput_mbps"][0], rel=0.05
    )


def test_two_algorithms_compete_and_each_has_its_probes(run):
    large = script("large", 'return {"cwnd": 90, "probe_gain": -0.25, "probe_at": seen.time_s}')
    small = script("small", 'return {"cwnd": 30, "probe_gain": True}')
    results = run(algorithms=large, against=small, warm_up="1s")
    assert results.runs["throughput_mbps"].tolist() == approx([9, 3], rel=0.03)
    series = results.series(results.runs["run"][0]).query("time_s > 0.2")
    assert series.groupby("flow")["probe_gain"].agg(set).tolist() == [{-0.25}, {1}]
    age_s = series["time_s"] - series["probe_at"]
    assert age_s[series["flow"] == 0].between(-1e-6, 0.02).all()
    assert age_s[series["flow"] == 1].isna().all()


@pytest.mark.guest
def test_it_can_be_the_algorithm_of_a_users_program(command, here):
    (here / "large").write_bytes(bytes(1_000_000))
    file = script("mine", 'print("stepped")\nreturn {"pacing_mbps": 2}')
    server = ["--server", "python3 -m http.server 8000 2>/dev/null"]
    curl = 'curl -s -o /dev/null -w "%{time_total}" "http://$MAHIMAHI_BASE:8000/large"'
    finished = command("shell", "--algorithms", file, *server, "--", "sh", "-c", curl)
    assert finished.returncode == 0, finished.stderr
    assert float(finished.stdout.split()[-1]) == approx(4, rel=0.1)
    assert "stepped" in finished.stderr
