"""No key is accepted and then ignored."""

import json
from pathlib import Path

import pytest
from building import plan_of

from cellbench import BadInput
from cellbench.declarations.key import Key, Role
from cellbench.declarations.values import time_ms
from cellbench.experiment.axes import Axes
from cellbench.experiment.keys import FLOW_KEYS, KEYS
from cellbench.experiment.read import read_experiment
from cellbench.model.identity import describe

USUAL = {"traces": "12Mbit/s", "algorithms": "cubic"}
# For a key that has too few suggestions of its own, or needs other keys: two values, and those.
SWEEPS = {
    "rtt": (["10ms", "20ms"], {}),
    "duration": (["1s", "2s"], {}),
    "uplink": (["generated", "1Mbit/s"], {}),
    "offset": (["0s", "1s"], {}),
    "bdp_rtt": (["10ms", "20ms"], {"buffer": "2bdp"}),
    "against": (["off", "reno"], {}),
    "warm_up": (["0s", "1s"], {}),
    "queue_target": (None, {"queue": "codel"}),
    "queue_interval": (None, {"queue": "codel"}),
    "ecn": (None, {"queue": "cake"}),
    "burst": (None, {"service": "smooth"}),
    "jitter_spread": (["1ms", "2ms"], {"jitter": "9ms"}),
    "loss": (["0%", "1%"], {}),
    "loss_burst": (None, {"loss": "1%"}),
    "loss_in_burst": (["50%", "100%"], {"loss": "1%", "loss_burst": "4p"}),
    "ack_loss": (["0%", "1%"], {}),
    "outage_gap": (["1s", "2s"], {"outage": "1s"}),
    "outage_timing": (None, {"outage": "1s"}),
    "policer_burst": (["10KB", "1MB"], {"policer": "1Mbit/s"}),
    "wired_buffer": (None, {"wired": "1Mbit/s"}),
    "harq_delay": (["8ms", "10ms"], {"harq": "10%"}),
    "handover_gap": (["1s", "2s"], {"handover": "50ms"}),
    "handover_failure": (None, {"handover": "50ms"}),
    "promotion_idle": (["1s", "2s"], {"promotion": "400ms"}),
    "uplink_grant_delay": (["4ms", "8ms"], {"uplink_grant": "10ms"}),
    "gro_flush": (None, {"gro": True}),
    "flows": ([1, 2], {}),
    "initial_window": (["10p", "20p"], {}),
    "direction": (None, {"uplink": "1Mbit/s"}),
    "transfers": (None, {"size": "1MB"}),
    "pause": (["0s", "1s"], {"size": "1MB", "transfers": 2}),
    "arrivals": (None, {"size": "1MB"}),
    "size_sigma": (None, {"size": "1MB", "arrivals": "5/s"}),
    "size_file": (["small.txt", "large.txt"], {"arrivals": "5/s"}),
    "connections": (None, {"size": "1MB", "arrivals": "5/s"}),
    "video": (["off", "1Mbit/s"], {}),
    "video_segment": (["1s", "2s"], {"video": "1Mbit/s"}),
    "video_buffer": (["10s", "20s"], {"video": "1Mbit/s"}),
}


@pytest.mark.parametrize(
    "name", [name for name, key in KEYS.items() if key.takes_list and key.role != Role.COMPARED]
)
def test_each_key_that_can_be_swept_changes_the_run(name, here):
    (here / "small.txt").write_text("1KB")
    (here / "large.txt").write_text("1MB")
    values, needed = SWEEPS.get(name, (None, {}))
    values = values or [*KEYS[name].suggestions, "off"][:2]
    plan = plan_of(**USUAL, **needed, **{name: values})
    assert len({describe(planned.run) for planned in plan.runs}) == 2
    assert not any("the same runs" in note for note in plan.notes)


@pytest.mark.parametrize("key", (KEYS | FLOW_KEYS).values(), ids=lambda key: key.name)
def test_each_value_that_a_key_suggests_is_valid(key):
    assert len({key.parse(value) for value in key.suggestions}) == len(key.suggestions)


@pytest.mark.parametrize("value", ["1s", ["1s", "2s"]])
@pytest.mark.parametrize("role", [Role.PATH, Role.TRAFFIC])
def test_a_key_that_is_declared_and_never_read_is_refused(monkeypatch, role, value):
    monkeypatch.setitem(KEYS, "doze", Key("doze", role, time_ms(1), None, "Is not used."))
    assert len(plan_of(**USUAL).runs) == 1
    with pytest.raises(BadInput, match="doze: nothing reads this key"):
        plan_of(**USUAL, doze=value)


def test_a_key_of_a_flow_that_is_never_read_is_refused(monkeypatch):
    monkeypatch.setitem(FLOW_KEYS, "doze", Key("doze", Role.TRAFFIC, time_ms(1), None, "Unused."))
    with pytest.raises(BadInput, match=r"flow\.a\.doze: nothing reads this key"):
        plan_of(**USUAL, flow={"a": {"doze": "1s"}})


@pytest.mark.parametrize(
    "keys",
    [
        {"pause": "0s", "jitter_spread": "0ms", "burst": "off", "ecn": False},
        {"rtt": "10ms", "flows": 2, "flow": {"a": {"rtt": "20ms", "count": 1}}},
        {"size": "1MB", "transfers": 2, "pacing_cap": "1Mbit/s", "flow": {"a": {"udp": "1Mbit/s"}}},
        {"ecn": True, "ce_threshold": "2ms", "rate_unit": "kbit/s", "stand_ins": True},
    ],
)
def test_released_keys_that_others_override_are_still_accepted(keys):
    assert plan_of(traces="12Mbit/s", **keys).runs


def test_a_sweep_whose_values_all_give_the_same_runs_is_pointed_out():
    plan = plan_of(**USUAL, queue="infinite", buffer=["10p", "20p"], rtt=["10ms", "20ms"])
    assert list(plan.notes) == ["buffer: every value gives the same runs here."]
    assert not plan_of(**USUAL, queue=["infinite", "droptail"], buffer=["10p", "20p"]).notes


@pytest.mark.parametrize("name", ["jiter", "flow.b.rtt", "flow.a.strat", "pcap", "seed"])
def test_a_point_raises_for_a_name_that_it_cannot_have(name):
    experiment = read_experiment(None, USUAL | {"flow": {"a": {}}})
    axes = Axes(experiment.cases[""], experiment, lambda _: {})
    [point] = axes.points()
    assert (point["jitter"], point["flow.a.rtt"]) == (None, None)
    with pytest.raises(KeyError, match=name):
        point[name]
    with pytest.raises(KeyError, match="pcapp"):
        axes.value("pcapp")


def test_a_setting_names_its_keys_in_the_released_order():
    interface = json.loads((Path(__file__).parents[1] / "released/interface.json").read_text())
    released = [name for name in interface["keys"]["top"] if KEYS[name].takes_list]
    assert [name for name in KEYS if name in released] == released


@pytest.mark.guest
@pytest.mark.parametrize(("own", "is_run"), [("", False), ("flow.program = {}", True)])
def test_a_workload_that_no_flow_takes_is_not_left_out_in_silence(plan, own, is_run):
    planned = plan(f'{own}\nflow.talk.call = "1Mbit/s"\nworkload.web.client = "true"')
    assert bool(planned.runs[0].run.program) == is_run
    assert any("no workload is run" in note for note in planned.notes) != is_run
