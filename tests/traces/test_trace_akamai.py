"""The rules of a profile, on numbers of our own."""

import hashlib
from pathlib import Path

import numpy as np
import pytest

from cellbench.support.errors import BadInput
from cellbench.traces import catalog
from cellbench.traces.formats import akamai
from cellbench.traces.saving import save
from cellbench.traces.source import Source

# A gap of 0.21 s is exactly three steps, though 0.21 / 0.07 is not 3 in binary.
TABLE = "index,rtt_ms,rate_kbit_s,loss_gap_s,burst_loss_pct\n" + "".join(
    f"{row},{41 + row % 2},{1000 + 2000 * (row % 2)},0.21,{(row + 1) / 4}\n" for row in range(200)
)


def script():
    def numbers(name, value, count=200):
        return f"\t\t{name}=({' '.join([str(value)] * count)})"

    def condition(word, name, kbps):
        lists = numbers("thru_array", kbps), numbers("gap_array", 0.7)
        return [f'\t{word} [ "$2" == "{name}" ]; then', *lists, numbers("loss_array", 50, 201)]

    lines = [
        "#!/bin/bash",
        'if [ "$1" == "loss_based" ]; then',
        numbers("lat_array", 40),
        *condition("if", "good", 3000),
        *condition("elif", "poor", 1000),
        'elif [ "$1" == "experience_based" ]; then',
        *condition("if", "good", 6000),
        numbers("lat_array", 70),
        "fi",
        "delay=${lat_array[$i]}",
        "half=($(echo 1 2))",
    ]
    return "\n".join(lines).encode()


@pytest.mark.parametrize(
    ("profile", "mbps", "one_way_ms"),
    [("loss_based-good", 3, 20), ("loss_based-poor", 1, 20), ("experience_based-good", 6, 35)],
)
def test_a_profile_is_read_from_the_downloaded_script(
    profile, mbps, one_way_ms, server, monkeypatch, one
):
    trace_set, recording = catalog.recordings()[f"akamai/{profile}"]
    ours = trace_set.script.model_copy(update={"sha256": hashlib.sha256(script()).hexdigest()})
    entry = trace_set.model_copy(update={"script": ours}), recording
    monkeypatch.setitem(catalog.recordings(), f"akamai/{profile}", entry)
    monkeypatch.setenv("CELLBENCH_MIRROR", server.url)
    server.files[f"/{trace_set.repository}/{ours.path}"] = script()
    trace = one(f"akamai/{profile}")
    assert (trace.mean_mbps, trace.up.delay_ms.mean) == (mbps, one_way_ms)
    assert trace.down.loss_pct.mean == pytest.approx(5, 0.001)  # 50% in every tenth step
    assert (trace.group, trace.shapes_uplink) == ("akamai", True)


def test_a_script_without_the_profile_is_refused():
    Path("script").write_bytes(script())
    with pytest.raises(BadInput, match="thru_array of loss_based-median has 0 numbers"):
        akamai.read_script(Source("script", Path("script")), "loss_based-median")


def test_loss_runs_on_across_passes_and_skips_the_last_row(read):
    loss_pct = read(TABLE).up.loss_pct
    for step, row in [(3, 0), (6, 1), (3 * 199, 198), (3 * 200, 0), (3 * (199 * 1700 + 8), 7)]:
        assert loss_pct.each_ms(step * 70 - 1, 72).tolist() == [0, *[(row + 1) / 4] * 70, 0]


def test_as_scripted_adds_the_bucket_at_the_start_of_each_step(read):
    trace = read(TABLE, "@as-scripted")
    for channel in (trace.down, trace.up):
        step_bytes = channel.rate_bps.each_ms(0, 70) / 8000
        assert step_bytes.tolist() == [125 + 65_536, *[125] * 69]
    assert not any("nominal" in note for note in trace.notes)


def test_options_apply_from_left_to_right(read):
    assert read(TABLE, "@mean=10Mbit/s").up.rate_bps.mean == pytest.approx(10e6)
    assert read(TABLE, "@as-scripted@mean=10Mbit/s").mean_mbps == pytest.approx(10)
    assert read(TABLE, "@mean=10Mbit/s@as-scripted").mean_mbps == pytest.approx(17.49, abs=0.001)


def test_a_window_longer_than_a_pass_keeps_the_schedule(read):
    whole, part = read(TABLE), read(TABLE, "@window=10s..70s")
    for series in ("rate_bps", "delay_ms", "loss_pct"):
        expected = getattr(whole.down, series).each_ms(10_000, 60_000)
        assert np.array_equal(getattr(part.down, series).each_ms(0, 60_000), expected)


def test_as_scripted_is_only_for_a_profile_and_only_once(read, one):
    with pytest.raises(BadInput, match="Akamai"):
        one("12Mbit/s@as-scripted")
    with pytest.raises(BadInput, match="once"):
        read(TABLE, "@as-scripted@as-scripted")


@pytest.mark.parametrize(
    ("option", "keys", "reorders"),
    [
        ("", {}, False),
        ("", {"reorder": True}, True),
        ("@as-scripted", {}, True),
        ("@as-scripted@window=1s..9s", {}, True),
        ("@as-scripted", {"reorder": False}, False),
    ],
)
def test_only_the_scripts_path_reorders_unless_the_key_is_given(plan, one, option, keys, reorders):
    Path("profile.csv").write_text(TABLE)
    save(one(f"profile.csv{option}"), Path("saved.json"))
    planned = plan(algorithms="cubic", traces=[f"profile.csv{option}", "saved.json"], **keys)
    for run in (each.run for each in planned.runs):
        assert (run.down.delay.reorders, run.up.delay.reorders) == (reorders, reorders)
    [note] = (note for note in planned.notes if "Unless `reorder` is given" in note)
    assert ("packets stay in order" in note) == (not option)
