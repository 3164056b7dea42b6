"""Searches in real guests, most of them for faults that are planted."""

import json
import math
from pathlib import Path

import pandas as pd
import pytest
from own_code import script

import cellbench
from cellbench.support.errors import CellbenchError
from cellbench.traces.library import Lookup, find_traces

pytestmark = pytest.mark.guest
QUICK = {"duration": "4s", "rate": "2Mbit/s..20Mbit/s", "algorithms": "reno", "out": "out"}
IN_CUBIC = "\t/* Discard delay samples right after fast recovery */"


def number(text, unit):
    return float(text.removesuffix(unit))


def steps_of(found):
    return sum(name.startswith("rate_") for name in found.network)


def limits_of(found):
    """By number of the network, where the finding holds and where it is gone."""
    return {cells[0]: cells[2:] for cells, _ in found.summary.sections[0].table.rows}


@pytest.mark.mahimahi
def test_a_fault_in_a_band_of_rtts_is_found_and_shrunk_to_it(edited_copy, command):
    fault = """
        if (tcp_min_rtt(tp) >= 120000 && tcp_min_rtt(tp) <= 160000)
            tcp_snd_cwnd_set(tcp_sk(sk), 2);
    """
    faulty = edited_copy("cubic", "faulty", IN_CUBIC, fault)
    found = cellbench.search(algorithm=faulty, reference="cubic", budget=64, **QUICK)

    assert steps_of(found) == 1
    assert found.network["delay_1"] in ("60ms", "70ms")
    assert found.score > 0.9
    limits = limits_of(found)
    low_ms, high_ms = (number(each, "ms") for each in limits["delay"][0].split(" to "))
    assert 59 <= low_ms <= 64 and 76 <= high_ms <= 80
    assert limits["buffer"] == ["500p to 10000p", "nowhere"]
    assert limits["rate"] == ["2Mbit/s to 20Mbit/s", "nowhere"]
    assert "It holds on the real Mahimahi" in str(found)

    runs = found.results.runs
    mbps = runs.groupby("algorithm")["throughput_mbps"].mean()
    assert found.score == pytest.approx(1 - mbps["faulty"] / mbps["cubic"])
    assert runs["seed"].nunique() == 10

    check = ["run", "out/worst.toml", "--check", "--out", "again"]
    assert command(*check).returncode == 0
    edited_copy("cubic", "faulty", IN_CUBIC, "")
    assert command(*check).returncode == 1


@pytest.mark.slow
def test_the_last_of_many_choices_is_seen_to_end_a_finding(here):
    file = script("slow", 'return {"cwnd": 400 if seen.min_rtt_ms > 40 else 1}')
    delays = [f"{each}ms" for each in (*range(10, 19), 30)]
    keys = QUICK | {"rate": "10Mbit/s", "delay": delays, "buffer": "500p", "length": "1s"}
    found = cellbench.search(algorithm=file, steps=1, budget=8, **keys)
    assert limits_of(found)["delay"][1] == "30ms"


@pytest.mark.slow
def test_a_fault_that_needs_a_change_keeps_two_steps(here):
    step = """
        self.is_stuck |= seen.latest_rtt_ms < self.highest_ms - 100
        self.highest_ms = max(self.highest_ms, seen.latest_rtt_ms)
        return {"cwnd": 1 if self.is_stuck else 400, "pacing_mbps": 9}
    """
    file = script("stuck", step, "is_stuck, highest_ms = False, 0\n")
    keys = QUICK | {"rate": "10Mbit/s", "length": "0.5s..1s", "duration": "6s"}
    found = cellbench.search(algorithm=file, budget=32, **keys)

    assert steps_of(found) == 2
    delays_ms = [number(found.network[f"delay_{n}"], "ms") for n in (1, 2)]
    assert max(delays_ms) - min(delays_ms) >= 50
    assert found.score > 0.9
    assert "while the congestion window was full" in Path("out/answer.txt").read_text()
    [trace] = find_traces("out/worst.json", Lookup(here))
    assert sorted(trace.down.delay_ms.values) == sorted(delays_ms)


@pytest.mark.slow
def test_a_fault_that_lasts_is_preferred_to_a_worse_one_that_passes(here):
    step = """
        if seen.min_rtt_ms > 150 and seen.time_s < 6:
            return {"cwnd": 1}
        return {"cwnd": 400, "pacing_mbps": 4 if seen.min_rtt_ms < 50 else 9.5}
    """
    keys = QUICK | {"rate": "10Mbit/s", "delay": ["20ms", "50ms", "100ms"], "buffer": "500p"}
    keys |= {"algorithm": script("slow", step), "steps": 1, "length": "1s", "budget": 16}
    assert cellbench.search(**keys).network["delay_1"] == "20ms"

    early = cellbench.search(**keys, warm_up="1s")
    assert early.network["delay_1"] == "100ms"
    assert "It may be in part an effect of the start" in str(early)


@pytest.mark.slow
def test_a_key_that_does_not_matter_is_turned_off_and_one_that_does_is_kept(here):
    step = """
        self.has_lost |= seen.lost > 0
        return {"cwnd": 1 if self.has_lost else 100}
    """
    (here / "s.toml").write_text('[search]\nloss = "0%..1%"\ngro = [false, true]\nsteps = 1')
    file = script("timid", step, "has_lost = False\n")
    found = cellbench.search("s.toml", algorithm=file, budget=24, **QUICK | {"delay": "20ms"})
    assert (found.network["loss"], found.network["gro"]) == ("1%", False)
    assert set(found.results.runs["loss_pct"]) == {1}
    assert found.trials["gro"].nunique() == 2


@pytest.mark.slow
def test_an_objective_is_the_score_and_its_conditions_are_expected(here):
    keys = QUICK | {"steps": 1, "delay": "10ms", "rate": "2Mbit/s..12Mbit/s", "buffer": "500p"}
    objective = "max queue_delay_mean_ms if throughput_mbps >= 5.9"
    file = script("fixed", 'return {"cwnd": 110}')
    found = cellbench.search(algorithm=file, objective=objective, budget=48, **keys)
    # 110 packets at 6 Mbit/s are a round trip of 220 ms, of which 20 are the path's.
    assert (found.network["rate_1"], found.score) == ("6Mbit/s", pytest.approx(200, rel=0.02))
    assert found.results.expectations["held"].tolist() == [True, True]
    assert not found.trials["meets_conditions"][found.trials["throughput_mbps"] < 5.9].any()


@pytest.mark.slow
def test_a_network_that_fails_a_run_is_reported_and_kept(here, command):
    file = script("fragile", 'assert seen.min_rtt_ms < 150\nreturn {"cwnd": 10}')
    found = cellbench.search(algorithm=file, steps=1, budget=24, **QUICK)
    failed = found.trials[found.trials["score"].isna()]
    assert all(number(each, "ms") > 70 for each in failed["delay_1"])
    assert f"A run failed on {len(failed)} of the 24 networks" in str(found)
    again = command("run", "out/failed.toml")
    assert again.returncode == 1
    assert "AssertionError" in again.stdout + again.stderr


@pytest.mark.slow
def test_no_finding_is_called_none(here):
    keys = QUICK | {"steps": 1, "variant": {"twin": {"base": "cubic"}}}
    found = cellbench.search(algorithm="twin", reference="cubic", budget=8, **keys)
    assert str(found).startswith("No network was found on which twin is clearly behind CUBIC.")
    assert found.score == 0
    assert math.isnan(found.low)


@pytest.mark.slow
def test_a_transfer_is_timed_from_the_start_and_one_that_is_cut_off_is_not_hidden(here):
    keys = QUICK | {"rate": "1Mbit/s..20Mbit/s", "delay": "10ms", "steps": 1, "size": "1MB"}
    objective = "max completion_mean_s"
    found = cellbench.search(algorithm="cubic", objective=objective, budget=32, **keys)
    assert 2.7 < found.score < 4  # 1 MB takes 2.8 s at 3 Mbit/s, and the run ends at 4
    assert "so a worse one may have been passed over" in str(found)
    assert "later in a longer run" not in str(found)


@pytest.mark.slow
def test_the_harm_to_a_named_flow_is_found_and_expected(here, command):
    keys = QUICK | {"against": "cubic", "harm": True, "steps": 1, "budget": 8}
    found = cellbench.search(algorithm="bbr", objective="max harm_against", **keys)
    assert 'the flow "against" in a run of BBR' in str(found)
    assert 'flow = "against"' in Path("out/worst.toml").read_text()
    assert command("run", "out/worst.toml", "--check", "--out", "again").returncode == 0


def test_conditions_that_no_network_meets_end_the_search(here):
    objective = "max queue_delay_mean_ms if throughput_mbps >= 50"
    with pytest.raises(CellbenchError, match="No network met the objective's conditions"):
        cellbench.search(algorithm="cubic", objective=objective, budget=8, **QUICK)
    assert len(pd.read_csv("out/trials.csv")) == 8


def test_bounds_are_taken_from_recordings(command, trace_file):
    rates = {1000 * (n + 1): (4, 8, 16, 8)[n % 4] for n in range(40)}
    like = trace_file(rates, down={"delay_ms": {20_000: 10, 40_000: 30}})
    flags = ["--algorithm", "bbr", "--like", like, "--budget", "16", "--duration", "3s"]
    finished = command("search", *flags, "--algorithms", "reno", "--out", "out", "--json")
    assert finished.returncode == 0, finished.stderr
    assert "rate 4Mbit/s to 16Mbit/s; delay 10ms to 30ms" in finished.stderr
    assert "Best score so far: " in finished.stderr
    trials = pd.read_csv("out/trials.csv")
    mbps = trials.filter(regex=r"^rate_\d").map(lambda each: number(each, "Mbit/s")).to_numpy()
    assert 4 <= mbps.min() < mbps.max() <= 16
    assert all(0.5 <= row[n] / row[n - 1] <= 2 for row in mbps for n in range(5))
    unused = 1 - trials["throughput_mbps"] / trials["capacity_mbps"]
    assert trials["score"].tolist() == pytest.approx(unused.tolist(), abs=1e-4)
    said = json.loads(finished.stdout)
    assert f"BBR leaves {said['score']:.1%} of the capacity unused" in said["headline"]


@pytest.mark.slow
def test_the_search_beats_random_sampling_for_cubic(here):
    def best(sampler, seed):
        keys = {"budget": 120, "duration": "20s", "algorithms": "reno", "seed": seed}
        found = cellbench.search(algorithm="cubic", sampler=sampler, out=sampler, **keys)
        return found.trials["score"].max()

    assert best("tpe", 1) + best("tpe", 2) > best("random", 1) + best("random", 2)
