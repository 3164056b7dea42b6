import re
import zipfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cellbench.support.errors import BadInput
from cellbench.traces import catalog
from cellbench.traces.library import Lookup, find_traces
from cellbench.traces.model import Steps, opportunities
from cellbench.traces.series import cut


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize(
    ("text", "mbps"),
    [
        ("14.7Mbit/s", 14.7),
        ("50kbit/s", 0.05),
        ("12 Mbps", 12),
        ("16Mbit/s:1s 32Mbit/s:1s", 24),
        ("16 Mbit/s:500ms 0Mbit/s:1.5s", 4),
        ("16Mbit/s:1s 32Mbit/s:1s@mean=3Mbit/s", 3),
        ("16Mbit/s:1s 32Mbit/s:1s@window=1s..", 32),
    ],
)
def test_typed_rates_are_delivered(one, text, mbps):
    trace = one(text)
    assert (trace.name, trace.mean_mbps) == (text, pytest.approx(mbps))
    assert opportunities(trace.rate_bps, 0, 60_000).sum() / 5000 == pytest.approx(mbps, 0.001)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("12", '"12Mbit/s" or "12kbit/s"'),
        ("12MB/s", "is not understood"),
        ("0Mbit/s", "the rate is 0"),
        ("10Mbit/s:5s 30Mbit/s", '"30Mbit/s" is not a step'),
        ("10Mbit/s:0s", "lasts no time"),
        ("10Mbit/s:25h", "24 hours"),
        ("stationery", "Did you mean stationary?"),
        ("Verizon-LTE-driving", "Did you mean mahimahi/Verizon-LTE-driving?"),
        ("akamai/loss-based-good", "Did you mean akamai/loss_based-good?"),
        ("logs/5g.cvs", "Did you mean logs/5g.csv?"),
        ("logs/*.down", "holds 0 files"),
        ("stationary@frist=5", "Did you mean @first?"),
        ("stationary@first=5@windw=0s..1s", "Did you mean @window?"),
        ("stationary@first=0", "not a count"),
        ("1Mbit/s:5s@window=3s..6s", "but the trace at 5s"),
        ("1Mbit/s:5s@window=3s..3s", "is empty"),
        ("1Mbit/s:5s@window=3s", "not a window"),
        ("1Mbit/s:1s 0Mbit/s:5s@window=2s..3s", "the rate is 0"),
        ("1Mbit/s@delay=none.txt", "no file none.txt"),
        ("", "no name"),
        ("/dev/null", "a pipe or a device"),
        ("x" * 5000, "cannot be read"),
    ],
    ids=lambda each: each[:30],
)
def test_mistakes_come_with_their_fix(text, message):
    write({"logs/5g.csv": "1\n"})
    with pytest.raises(BadInput, match=re.escape(message)):
        find_traces(text, Lookup())


@pytest.mark.parametrize("text", ["my [5G]", "my [5G]/", "my*/*", "my.zip", "my.zip/my [5G]"])
def test_a_users_files_make_a_group(one, text):
    files = {"a.down": "1\n", "a.up": "4\n", "b@home": "2\n", "README.md": "Hi", ".DS_Store": "x"}
    write({f"my [5G]/{name}": content for name, content in files.items()})
    with zipfile.ZipFile("my.zip", "w") as archive:
        for name in files:
            archive.write(f"my [5G]/{name}")
    first, second = traces = find_traces(text, Lookup())
    assert (first.mean_mbps, first.up.rate_bps.mean, second.mean_mbps) == (12, 3e6, 6)
    for trace in traces:
        again = one(trace.name)
        assert (trace.group, again.group) == (text.rstrip("/"), "ungrouped")
        assert again.rate_bps.checksum == trace.rate_bps.checksum


def test_one_bad_file_refuses_its_group():
    write({"logs/a": "1\n", "logs/b": "2\n1\n"})
    with pytest.raises(BadInput, match="logs/b, line 2"):
        find_traces("logs", Lookup())


def test_paths_start_at_the_lookups_folder(one):
    write({"there/a": "1\n", "there/delay": "7\n"})
    assert one("a@delay=delay", folder=Path("there")).down.delay_ms.mean == 7


def test_a_folder_is_not_mixed_into_the_librarys_group_of_its_name(one):
    write({"stationary/a": "1\n"})
    assert one("./stationary").group == one("stationary/").group == "./stationary"
    assert 'write "./stationary"' in one("stationary@first=1", stand_ins=True).notes[-1]


def test_a_step_averages_the_rates_and_keeps_the_period(one):
    trace = one("10Mbit/s:500ms 30Mbit/s:1s 6Mbit/s:1s@step=1s")
    assert trace.rate_bps.ends_ms.tolist() == [1000, 2000, 2500]
    assert (trace.rate_bps.values / 1e6).tolist() == pytest.approx([20, 18, 6])
    assert trace.resolution == "1s"
    with pytest.raises(BadInput, match="sampled every 1s"):
        one("10Mbit/s:2s 30Mbit/s:2s@step=1s@step=100ms")


def test_windows_and_scalings_share_their_recording(one):
    write({"a": "1\n2000\n"})
    assert {one(t).recording for t in ("a", "./a@window=0s..1s", "a@mean=1Mbit/s")} == {"a"}


@pytest.mark.parametrize("group", ["stationary", "high-mobility"])
def test_groups_follow_the_rule(group):
    names = catalog.members(group)
    entries = [catalog.recordings()[name.partition("@")[0]] for name in names]
    assert len(set(names)) == len(names) >= 10
    assert all(entry.group == group and entry.duration_s >= 60 for _, entry in entries)
    assert [entry.edition for _, entry in entries] == sorted(entry.edition for _, entry in entries)
    distinct = len({(each.name, entry.name) for each, entry in entries if entry.edition == 1})
    assert not any("120s.." in name for name in names[:distinct])
    sampled = [trace_set.resolution != "per-packet" for trace_set, _ in entries[:distinct]]
    assert sampled == sorted(sampled)


def test_what_nobody_labelled_is_in_neither_group():
    assert catalog.recordings()["mahimahi/Verizon-LTE-short"][1].group == "unlabelled"


@pytest.mark.parametrize("group", catalog.group_names())
def test_stand_ins_replace_unavailable_traces(one, group):
    traces = find_traces(group, Lookup(stand_ins=True))
    assert [trace.name for trace in traces] == [f"stand-in/{n}" for n in catalog.members(group)]
    for trace in traces:
        assert (trace.synthetic, trace.group) == (True, group)
        assert trace.duration_ms >= 60_000
        assert "cellbench trace fetch" in trace.notes[-1] or "DEBIAN_MIRROR" in trace.notes[-1]
        by_name = one(trace.name)
        assert by_name.rate_bps.checksum == trace.rate_bps.checksum
        assert by_name.group == f"stand-in/{group}"


def test_options_reach_every_member_and_its_name(one):
    traces = find_traces("stand-in/stationary@first=5@mean=2Mbit/s", Lookup())
    assert len({trace.recording for trace in traces}) == 5
    assert [one(trace.name).mean_mbps for trace in traces] == pytest.approx([2] * 5)


def test_an_akamai_stand_in_is_a_whole_profile(one):
    trace = one("akamai/loss_based-poor@as-scripted", stand_ins=True)
    assert trace.synthetic and trace.shapes_uplink
    assert trace.up.loss_pct.mean == pytest.approx(10.08, 0.02)
    assert 2 * trace.up.delay_ms.mean == pytest.approx(49.9, 0.02)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(0, 3), min_size=1), st.integers(0, 99), st.integers(1, 99))
def test_a_cut_is_the_same_series(values, start_ms, length_ms):
    steps = Steps.of([3 * (n + 1) for n in range(len(values))], values)
    part = cut(steps, start_ms, start_ms + length_ms)
    assert part.period_ms == length_ms
    assert part.each_ms(0, length_ms).tolist() == steps.each_ms(start_ms, length_ms).tolist()
