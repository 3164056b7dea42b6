"""What holds for all of the cell's stages and the wired bottleneck."""

import pytest
from building import only_run

from cellbench import BadInput

ON = {"wired": "20Mbit/s", "promotion": "400ms", "uplink_grant": "10ms"}
ON |= {"handover": "50ms", "harq": "10%"}
DRIVING, AKAMAI = "mahimahi/ATT-LTE-driving", "stand-in/akamai/loss_based-poor"


def names(direction):
    return " ".join(stage.name for stage in direction.stages)


def test_a_stage_that_is_off_is_not_in_the_path():
    off = only_run(**dict.fromkeys(ON, "off"))
    assert (names(off.down), names(off.up)) == ("delay loss bottleneck", "bottleneck loss delay")


def test_data_and_acks_both_meet_the_cell_in_its_own_order():
    run = only_run(**ON)
    assert names(run.down) == "delay loss wired promotion handover bottleneck harq"
    assert names(run.up) == "promotion uplink_grant handover bottleneck loss delay"
    upload = only_run(**ON | {"wired": "off"}, direction="up", uplink="1Mbit/s")
    assert names(upload.up) == "loss promotion uplink_grant handover bottleneck harq delay"


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ({"traces": DRIVING, "harq": "10%"}, "a per-packet recording already holds the stalls"),
        ({"traces": DRIVING, "handover": "50ms"}, "a trace recorded in motion already holds"),
        ({"traces": "mahimahi/ATT-LTE-driving-2016", "uplink_grant": "10ms"}, None),
        ({"traces": "mahimahi/Verizon-LTE-short", "handover": "50ms"}, "if this trace was"),
        ({"traces": "stand-in/stationary@first=1", "handover": "50ms"}, None),
        ({"traces": f"{DRIVING}@step=1s", "harq": "10%"}, None),
        ({"traces": AKAMAI, "uplink_grant": "10ms"}, "already holds the waits for uplink grants"),
        ({"traces": AKAMAI, "harq": "10%"}, "already holds the waits for link-layer"),
        ({"traces": AKAMAI, "harq": "10%", "uplink_grant": "10ms", "rtt": "40ms"}, None),
        ({"harq": "10%", "direction": "up", "uplink": DRIVING}, "a per-packet recording"),
        ({"traces": "12Mbit/s:1s 6Mbit/s:1s"} | ON, None),
    ],
)
def test_a_stage_that_counts_again_what_the_trace_holds_is_warned_of(plan, keys, warning):
    warnings = [note for note in plan(**keys).notes if "adds more on top" in note]
    assert len(warnings) == bool(warning)
    assert all(warning in each for each in warnings)


def test_one_warning_stands_for_all_traces(plan):
    notes = plan(traces=[DRIVING, "mahimahi/TMobile-LTE-driving"], harq=["5%", "10%"]).notes
    [warning] = (note for note in notes if "adds more on top" in note)
    assert warning.startswith(f"{DRIVING} and 1 more: ")


@pytest.mark.parametrize(
    "keys",
    [
        *({key: ON[key]} for key in ("harq", "promotion", "uplink_grant")),
        {"handover": "50ms", "handover_failure": "1%"},
    ],
    ids=str,
)
def test_the_mahimahi_engine_refuses_by_name_what_cannot_stand_before_mm_link(plan, keys):
    with pytest.raises(BadInput, match=rf"mahimahi engine cannot run.*\b{[*keys][-1]}\b"):
        plan(engine="mahimahi", **keys)


@pytest.mark.parametrize("keys", [{"wired": "8Mbit/s"}, {"handover": "80ms", "handover_gap": "1s"}])
def test_the_engines_agree_on_the_others(run, keys):
    fast, real = run(algorithms="bbr", engine=["fast", "mahimahi"], **keys).runs.itertuples()
    assert real.capacity_mbps == fast.capacity_mbps
    assert real.throughput_mbps == pytest.approx(fast.throughput_mbps, rel=0.02)
    assert real.rtt_mean_ms == pytest.approx(fast.rtt_mean_ms, rel=0.1)
