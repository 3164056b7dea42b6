"""What `robustness` plans: each variation changes what it says, or gives its reason not to."""

from collections import Counter

import pytest
from building import plan_of
from cellreplay_folders import write_folder

from cellbench import BadInput
from cellbench.experiment.variations import REAL_UPLINK, VARIATIONS
from cellbench.model.identity import describe
from cellbench.model.run import RecordingOptions
from cellbench.report.wording.robustness import planned_lines

STEPS = "6Mbit/s:4s 12Mbit/s:7s"
BY_HAND = {
    "small_buffer": {"buffer": "150KB"},
    "large_buffer": {"buffer": "6MB"},
    "short_rtt": {"rtt": "20ms"},
    "long_rtt": {"rtt": "100ms"},
    "independent_loss": {"loss": "1%"},
    "bursty_loss": {"loss": "1%", "loss_burst": "10p"},
    "real_uplink": {"uplink": REAL_UPLINK},
    "reordering": {"jitter": "1ms", "reorder": True},
    "stock_sockets": {"socket_buffers": "linux"},
    "radio_stages": {"harq": "10%", "uplink_grant": "10ms", "handover": "50ms"},
    "other_stretch": {"offset": "5s"},
}


@pytest.fixture
def robust(plan):
    return lambda **keys: plan(
        **{"traces": STEPS, "algorithms": "cubic", "robustness": True} | keys
    )


def reasons(plan):
    return {each["variation"]: each["reason"] for each in plan.variations if each["reason"]}


def of_variation(plan, name):
    return [each for each in plan.varied_runs if each.labels["variation"] == name]


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"against": "reno", "harm": True},
        {"flows": 3, "queue": "fq_codel"},
        {"size": "100KB", "transfers": 3},
        {"video": "1Mbit/s 3Mbit/s"},
        {"buffer": "10bdp", "service": "smooth"},
        {"workload": {"w": {"client": "true"}}, "algorithms": "w"},
    ],
    ids=str,
)
@pytest.mark.mahimahi_traces
def test_each_variation_is_the_run_that_its_keys_give_by_hand(plan, robust, keys):
    varied = robust(**keys)
    assert [each.name for each in VARIATIONS] == list(BY_HAND)
    assert reasons(varied) == {}
    for name, change in BY_HAND.items():
        by_hand = plan(**{"traces": STEPS, "algorithms": "cubic"} | keys | change)
        ours = of_variation(varied, name)
        assert [describe(each.run) for each in ours] == [describe(e.run) for e in by_hand.runs]
        assert describe(ours[0].run) != describe(varied.runs[0].run)


def test_the_experiments_own_runs_and_notes_stay_as_they_were(robust):
    keys = {"traces": "mahimahi/Verizon-LTE-driving", "pcap": True, "cross_check": "1s"}
    varied, plain = robust(**keys), robust(**keys, robustness=False)
    assert [describe(each.run) for each in varied.runs] == [describe(e.run) for e in plain.runs]
    assert varied.notes == plain.notes
    assert (len(varied.varied_runs), plain.varied_runs, plain.variations) == (11, [], [])
    assert {each.options for each in varied.varied_runs} == {RecordingOptions()}
    assert of_variation(varied, "real_uplink")[0].labels["uplink"] == "recorded"


@pytest.mark.parametrize(
    ("keys", "left_out", "reason"),
    [
        ({"buffer": "50p"}, "small_buffer", "150 KB or less already"),
        ({"buffer": "150KB"}, "small_buffer", "150 KB or less already"),
        ({"buffer": "unlimited"}, "large_buffer", "6 MB or more already"),
        ({"queue": "infinite"}, "small_buffer large_buffer", "buffer"),
        ({"buffer": ["1MB", "2MB"]}, "small_buffer large_buffer", "sweeps buffer"),
        ({"rtt": "10ms"}, "short_rtt", "20 ms or less already"),
        ({"rtt": "100ms"}, "long_rtt", "100 ms or more already"),
        ({"flow": {"a": {"rtt": "30ms"}, "b": {}}}, "short_rtt long_rtt", "differ in RTT"),
        ({"flow": {"a": {"rtt": ["30ms", "50ms"]}}}, "short_rtt long_rtt", "sweeps flow.a.rtt"),
        ({"loss": "2%"}, "independent_loss", "1% or more already"),
        ({"loss": "2%", "loss_burst": "4p"}, "bursty_loss", "in bursts already"),
        ({"loss": ["0%", "2%"]}, "independent_loss bursty_loss", "sweeps loss"),
        ({"uplink": "1Mbit/s", "direction": "up"}, "real_uplink", "chosen already"),
        ({"jitter": "5ms", "reorder": True}, "reordering", "reordered already"),
        ({"jitter": "5ms", "jitter_spread": "0ms"}, "reordering", "no packet overtakes"),
        ({"socket_buffers": "linux"}, "stock_sockets", "Linux's limits already"),
        ({"sysctl": {"net.ipv4.tcp_wmem": "4096 16384 65536"}}, "stock_sockets", "sets net.ipv4"),
        (BY_HAND["radio_stages"], "radio_stages", "on already"),
        ({"service": "smooth", "burst": "1MB"}, "radio_stages", "handover: the tokens"),
        ({"engine": "mahimahi"}, "radio_stages", "The mahimahi engine cannot"),
        ({"traces": "12Mbit/s"}, "other_stretch", "constant"),
        ({"duration": "11s"}, "other_stretch", "too short"),
    ],
    ids=str,
)
@pytest.mark.mahimahi_traces
def test_a_variation_that_cannot_apply_has_a_reason_and_no_run(robust, keys, left_out, reason):
    plan = robust(**keys)
    assert list(reasons(plan)) == left_out.split()
    for name, given in reasons(plan).items():
        assert reason in given
        assert given in "".join(planned_lines(plan))
        assert of_variation(plan, name) == []


def test_a_cellreplay_recording_keeps_its_own_link(robust):
    left_out = reasons(robust(traces=write_folder("recording")))
    assert left_out["short_rtt"] == (
        "The path refuses rtt: recording is a CellReplay recording, whose link has its own base "
        "delay."
    )
    assert left_out.keys() - {"other_stretch"} == {
        "short_rtt",
        "long_rtt",
        "real_uplink",
        "radio_stages",
    }


def test_the_real_uplink_starts_no_download(robust, here, monkeypatch):
    monkeypatch.setenv("CELLBENCH_CACHE", str(here / "empty"))
    monkeypatch.setattr("cellbench.support.debian.download", None)
    [(name, reason)] = reasons(robust()).items()
    assert (name, "cellbench trace fetch mahimahi" in reason) == ("real_uplink", True)


def test_a_trace_that_is_beyond_a_variation_stays_as_it_is(robust):
    plan = robust(traces="stand-in/rail@first=16")
    for name, value_of, bound, extreme in [
        ("long_rtt", lambda run: run.rtt_ms(run.flows[0]), 100, "an RTT of 100 ms or more"),
        ("independent_loss", lambda run: run.loss_pct(run.flows[0]), 1, "at least 1% loss"),
        ("bursty_loss", lambda run: run.loss_pct(run.flows[0]), 1, "at least 1% loss in bursts"),
    ]:
        own = [value_of(each.run) for each in plan.runs]
        assert min(own) < bound < max(own)
        varied = [value_of(each.run) for each in of_variation(plan, name)]
        assert varied == [max(bound, value) for value in own]
        assert [each["words"] for each in plan.variations if each["variation"] == name] == [extreme]
    assert all(each.run.down.loss.bursts for each in of_variation(plan, "bursty_loss"))


def test_only_a_single_recording_has_all_its_repeats_varied_each_from_its_own_start(robust):
    traces = ["mahimahi/Verizon-LTE-short", "stand-in/stationary@first=2"]
    plan = robust(traces=traces, repeats=3, seed=[1, 2])
    groups = Counter(each.labels["group"] for each in of_variation(plan, "real_uplink"))
    assert groups == {"unlabelled": 6, "stand-in/stationary": 2}
    for each in plan.varied_runs:
        later_ms = 5000 * (each.labels["variation"] == "other_stretch")
        assert each.run.offset_ms == each.unchanged.offset_ms + later_ms
        assert each.run.seed == each.unchanged.seed


def test_a_limit_on_traces_takes_different_recordings_first(robust, plan):
    names = [
        "stand-in/hsr-pitree/trace1@window=0s..9s",
        "stand-in/hsr-pitree/trace1@window=9s..20s",
    ]
    names += ["stand-in/hsr-pitree/trace2"]
    varied = robust(traces=names, robustness_traces=2).varied_runs
    assert {each.labels["trace"] for each in varied} == {names[0], names[2]}
    assert robust(robustness=False, robustness_traces=2).varied_runs == []
    with pytest.raises(BadInput, match="robustness_traces: this would be ignored"):
        plan(robustness_traces=2)


def test_only_the_cases_that_ask_are_varied(plan):
    planned = plan("[case.a]\nrobustness = true\n[case.b]", algorithms="cubic")
    assert {each.labels["case"] for each in planned.varied_runs} == {"a"}


def test_the_limit_counts_the_variations(robust):
    with pytest.raises(BadInput, match=r"1,200,000 runs.*turn robustness off"):
        robust(repeats=100_000)


@pytest.mark.mahimahi_traces
def test_the_default_experiment_runs_every_variation_without_a_network(here, monkeypatch):
    monkeypatch.setenv("CELLBENCH_MIRROR", str(here / "empty"))
    monkeypatch.setattr("cellbench.traces.origins.cached", lambda _: None)
    plan = plan_of()
    assert (len(plan.variations), reasons(plan)) == (4 * 11, {})
