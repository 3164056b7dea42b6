"""The two engines, held to each other on a real trace."""

import pytest

from cellbench.analysis.cross_check import compare_engines


@pytest.mark.parametrize("loss", ["0%", "1%"])
@pytest.mark.parametrize("algorithm", ["cubic", "bbr", "bbr2", "adaptive", "bbr2plus"])
@pytest.mark.slow
def test_engines_agree(run, algorithm, loss):
    results = run(
        algorithms=algorithm,
        traces="mahimahi/Verizon-LTE-short",
        engine=["fast", "mahimahi"],
        loss=loss,
        duration="15s",
        repeats=8,
    )
    [row] = compare_engines(results.runs).itertuples()
    assert row.repeats == 8
    assert row.agree, row


def test_engines_agree_with_a_recorded_uplink(run):
    keys = {"traces": "mahimahi/Verizon-LTE-short", "algorithms": "cubic", "duration": "10s"}
    runs = run(**keys, engine=["fast", "mahimahi"], uplink=["recorded", "generated"]).runs
    rtt_ms = runs.set_index(["uplink", "engine"])["rtt_mean_ms"]
    assert rtt_ms["recorded", "mahimahi"] == pytest.approx(rtt_ms["recorded", "fast"], rel=0.02)
    assert rtt_ms["recorded", "fast"] != rtt_ms["generated", "fast"]


@pytest.mark.parametrize("toml", ['flow.a.udp = "12Mbit/s"', "flow.a.count = 120"])
def test_mm_link_is_emptied_of_far_more_than_it_could_deliver(run, toml):
    """Either queues over 1 MB, on a link that delivers 0.1 MB."""
    keys = {"traces": "800kbit/s", "duration": "1s", "buffer": "unlimited"}
    keys |= {"algorithms": "cubic", "initial_window": "40p"} if "count" in toml else {}
    runs = run(toml, engine="mahimahi", **keys).runs
    assert runs["drops"].sum() == 0
    assert runs["packets_sent"].sum() > 900
