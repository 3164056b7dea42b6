"""Tunings in real guests, of algorithms whose best parameters follow from arithmetic."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from own_code import module, script

import cellbench

pytestmark = pytest.mark.guest
QUICK = {"duration": "3s", "warm_up": "1s", "rtt": "40ms", "buffer": "200p", "out": "out"}
QUICK |= {"algorithms": "reno"}
FIXED_WINDOW = """
    static int window = 10, unused = 1;
    module_param(window, int, 0644);
    module_param(unused, int, 0644);

    static void control(struct sock *sk, u32 ack, int flag, const struct rate_sample *sample)
    {
        tcp_snd_cwnd_set(tcp_sk(sk), window);
    }
"""


def fixed_window():
    return script("fixed", 'return {"cwnd": self.window}', "window = 10\n")


def test_a_modules_best_window_is_recovered(here, command):
    source = module("fixed", FIXED_WINDOW, cong_control="control", cong_avoid=None)
    tuning = cellbench.tune(
        traces="12Mbit/s",
        objective="min queue_delay_mean_ms if throughput_mbps >= 11.99",
        tune={"source": source, "test": "11Mbit/s", "window": "4..200", "unused": "1..9"},
        **QUICK | {"buffer": "400p"},
    )
    # The path holds 40 packets, and the receiver holds back the ACK of one more.
    assert 41 <= tuning.parameters["window"] <= 43
    assert len(tuning.trials) == 60
    text = Path("out/answer.txt").read_text()
    assert "Changed the result by under 1%: unused." in text
    # No algorithm gets 11.99 Mbit/s out of 11.
    assert str(tuning).startswith("The gain does not carry over")
    assert not tuning.carries_over

    assert command("run", "out/tuned.toml", "--out", "again").returncode == 0
    again = cellbench.load("again").runs
    assert list(again["algorithm"]) == ["tuned", "fixed", "reno"]
    assert set(again["trace"]) == {"11Mbit/s"}
    assert list(again["run"]) == list(tuning.results.runs["run"])


@pytest.mark.slow
def test_numbers_fractions_and_choices_of_a_class_are_recovered(here):
    step = """
        miss = abs(self.count - 13) + 20 * abs(self.share - 0.7) + 5 * (self.kind != "right")
        return {"cwnd": 100, "pacing_mbps": 10 - miss / 5}
    """
    source = script("peaked", step, 'count, share, kind = 0, 0.0, "wrong"\n')
    ranges = {"count": "0..20", "share": "0..1", "kind": ["wrong", "right", "other"]}
    tuning = cellbench.tune(
        traces="12Mbit/s",
        objective="max throughput_mbps",
        tune={"source": source, "test": ["13Mbit/s", "14Mbit/s", "15Mbit/s"], **ranges},
        budget=120,
        **QUICK,
    )
    assert tuning.parameters == {
        "count": 13,
        "share": pytest.approx(0.7, abs=0.03),
        "kind": "right",
    }
    assert tuning.carries_over


def test_the_test_set_is_run_only_with_the_choice_and_greed_is_shown(here, command):
    (here / "t.toml").write_text(f"""
        traces = ["10Mbit/s", "11Mbit/s", "12Mbit/s", "13Mbit/s", "14Mbit/s", "15Mbit/s"]
        algorithms = "reno"
        duration = "3s"
        objective = "max throughput_mbps"
        [tune]
        source = "{fixed_window()}"
        window = "5..80"
    """)
    finished = command("tune", "t.toml", "--budget", "12", "--out", "out", "--json")
    assert finished.returncode == 0, finished.stderr
    assert "s left. Best so far: 1" in finished.stderr
    said = json.loads(finished.stdout)
    assert said["cautions"][0].startswith("The tuned variant is greedier than fixed")

    tested = set(cellbench.load("out/test").runs["capacity_mbps"].round())
    records = (json.loads(each.read_text()) for each in here.glob("out/trials/runs/*/result.json"))
    trained = {round(each["flows"][0]["capacity_mbps"]) for each in records}
    assert (len(tested), len(trained), len(tested | trained)) == (2, 4, 6)

    harm = (
        cellbench.load("out/harm").shares.query("flow_name == 'against'").groupby("tested")["harm"]
    )
    means = harm.mean()
    assert (
        f"loses {means['tuned']:.1%} beside the tuned variant, {means['fixed']:.1%} beside fixed"
    ) in Path("out/answer.txt").read_text()
    trials = pd.read_csv("out/trials.csv")
    assert said["parameters"]["window"] in set(trials["window"][trials["score"].nlargest(1).index])


def test_a_base_that_cannot_be_beaten_is_said_to_be(here):
    table = {"source": fixed_window(), "test": "13Mbit/s", "window": "2..8", "budget": 4}
    tuning = cellbench.tune(traces="12Mbit/s", objective="max goodput_mbps", tune=table, **QUICK)
    assert str(tuning).startswith("Tuning found nothing better than fixed, even on the training")
    assert not tuning.carries_over


def test_the_last_of_many_choices_is_seen_to_matter(here):
    source = script("w", 'return {"cwnd": 5 if self.kind == 11 else 20}', "kind = 0\n")
    table = {"source": source, "test": "13Mbit/s", "kind": list(range(12)), "budget": 4}
    cellbench.tune(traces="12Mbit/s", objective="max goodput_mbps", tune=table, **QUICK)
    text = Path("out/answer.txt").read_text()
    assert re.search(r"\| +11 +\| +−7\d%", text)  # a quarter of the window
    assert "by under 1%: kind" not in text


def test_a_candidate_that_fails_is_never_chosen(here):
    source = script("w", 'assert self.window < 30\nreturn {"cwnd": self.window}', "window = 10\n")
    table = {"source": source, "test": "13Mbit/s", "window": [20, 40], "budget": 8}
    tuning = cellbench.tune(traces="12Mbit/s", objective="max goodput_mbps", tune=table, **QUICK)
    assert tuning.parameters == {"window": 20}
    assert f"Without a score: {(tuning.trials['window'] == '40').sum()} of 8" in str(tuning)


def test_shares_times_and_switches_reach_a_built_in_module(here):
    ranges = {"loss_thresh": "1%..30%", "probe_rtt_win_ms": "1s..10s", "fast_path": [True, False]}
    table = {"base": "bbr2", "test": "13Mbit/s", "budget": 16, **ranges}
    keys = QUICK | {"loss": "5%", "duration": "8s", "objective": "max goodput_mbps"}
    tuning = cellbench.tune(traces="12Mbit/s", tune=table, **keys)
    assert float(tuning.parameters["loss_thresh"].removesuffix("%")) > 5
    goodput = tuning.results.runs.set_index("algorithm")["goodput_mbps"]
    assert goodput["tuned"] > 1.5 * goodput["bbr2"]
    assert str(tuning).startswith("It is not clear that the gain carries over: the test set is a")
    assert "| 1.95% (the base's) |" in Path("out/answer.txt").read_text()
