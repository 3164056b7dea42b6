"""`make fidelity`, and the places where bbr2plus differs from bbr2 because its original does."""

import io
import math
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from building import GUEST

SCRIPT = Path(__file__).parents[2] / "fidelity/compare.py"
script = SimpleNamespace(**runpy.run_path(str(SCRIPT)))
SETTINGS, ORIGINALS = script.read_settings(), script.read_original_runs()
QUICK_ROWS = (14, 22, 26, 32)  # each algorithm; 26 meets an expiry of BBRv2+'s estimate in DOWN
FIRST_ROW = ORIGINALS[ORIGINALS["row"] == 1]
THEIR_BUILD = {"version": "6.12.122", "compiler": "gcc (Debian 12.2.0-14+deb12u1) 12.2.0"}


@pytest.fixture
def originals_build():
    if not script.is_originals_build(GUEST.about()):
        pytest.skip("single runs belong to the originals' kernel version and compiler")


def fidelity(*arguments, script=SCRIPT):
    return subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    "row",
    [pytest.param(row, marks=[pytest.mark.slow] * (row not in QUICK_ROWS)) for row in SETTINGS],
)
@pytest.mark.guest
@pytest.mark.mahimahi_traces
def test_a_setting_matches_its_original(row, request, tmp_path):
    if SETTINGS[row]["traces"].startswith("akamai"):
        request.getfixturevalue("public_traces")
    verdicts, by_means = script.compare({row: SETTINGS[row]}, tmp_path)
    assert verdicts == {row: script.Verdict()}
    assert by_means != script.is_originals_build(GUEST.about())


@pytest.mark.parametrize(
    ("kernel_version", "flags", "said"),
    [
        ("KERNEL_VERSION", [], "32 DIFFERS"),
        ("KERNEL_VERSION", ["--means"], "the mean goodput_mbps is"),
        ("'6.1.0'", [], "so only the means are compared"),
    ],
)
@pytest.mark.guest
@pytest.mark.usefixtures("originals_build")
def test_another_algorithm_fails_the_command(here, kernel_version, flags, said):
    """The command is copied, with CUBIC in the place of BBRv2+ and 2% loss in bursts."""
    for file in SCRIPT.parent.glob("exact-*.csv"):
        (here / file.name).write_text(file.read_text().replace("bbr2plus", "cubic"))
    code = SCRIPT.read_text().replace("== KERNEL_VERSION", f"== {kernel_version}")
    (here / SCRIPT.name).write_text(code)
    finished = fidelity("32", *flags, script=here / SCRIPT.name)
    assert finished.returncode == 1, finished.stderr
    assert said in finished.stdout
    assert "0 of 1 settings" in finished.stdout


def test_a_setting_without_its_trace_is_not_run(here, monkeypatch):
    monkeypatch.setenv("CELLBENCH_CACHE", str(here / "cache"))
    monkeypatch.setenv("CELLBENCH_MIRROR", str(here))
    finished = fidelity("26")
    assert finished.returncode == 1, finished.stderr
    assert "26 NOT RUN" in finished.stdout
    assert "0 of 1 settings" in finished.stdout


@pytest.mark.parametrize("metric", script.METRICS)
def test_the_last_digit_of_one_run_is_a_difference(metric):
    ours = FIRST_ROW.copy()
    assert script.unequal_runs(ours, FIRST_ROW) == []
    ours.loc[0, metric] = math.nextafter(ours.loc[0, metric], math.inf)
    [fault] = script.unequal_runs(ours, FIRST_ROW)
    assert fault.startswith(f"seed 1: {metric} is")


def test_a_missing_run_is_a_difference():
    assert len(script.unequal_runs(FIRST_ROW[1:], FIRST_ROW)) == 1


@pytest.mark.parametrize(
    ("goodputs_mbps", "delay_ms", "has_rival", "misses"),
    [
        ([9.51, 9.51], 4.99, False, 0),  # 5% of 10 Mbit/s, and 1 ms, which is over 15% of 4 ms
        ([9.49, 9.49], 5.01, False, 2),
        ([8.51, 8.51], 4, True, 0),
        ([8.49, 8.49], 4, True, 1),
        ([8.75, 9.35], 4, False, 0),  # a standard error of 0.3 allows 0.6 more
        ([8.55, 9.15], 4, False, 1),
        ([10, math.nan], 4, False, 1),
    ],
)
def test_the_bounds_on_means(goodputs_mbps, delay_ms, has_rival, misses):
    theirs = pd.DataFrame({"goodput_mbps": [10, 10], "queue_delay_mean_ms": 4})
    ours = pd.DataFrame({"goodput_mbps": goodputs_mbps, "queue_delay_mean_ms": delay_ms})
    assert len(script.means_out_of_bounds(ours, theirs, has_rival)) == misses


@pytest.mark.parametrize(
    ("change", "is_theirs"),
    [
        ({}, True),
        ({"version": "6.12.123"}, False),
        ({"compiler": "gcc (Debian 14.2.0-19) 14.2.0"}, False),
    ],
)
def test_the_originals_build_is_recognised(change, is_theirs):
    assert script.is_originals_build(THEIR_BUILD | change) == is_theirs


@pytest.mark.usefixtures("originals_build")
@pytest.mark.guest
def test_bbr2plus_drains_to_the_estimate_from_before_its_expiry(one_run):
    """The authors' module gives flow 0 1.353 Mbit/s here. Draining to the new one gives 2.899."""
    toml = 'variant.released = { base = "bbr2plus", loss_thresh = 5 }'
    row, _ = one_run(toml, algorithms="released", buffer="60KB", flows=4, duration="30s", seed=1)
    assert row.goodput_mbps == pytest.approx(1.353, abs=0.0005)


@pytest.mark.parametrize(("base", "marks_all"), [("bbr2", True), ("bbr2plus", False)])
def test_which_packets_are_ecn_capable(run, base, marks_all):
    """Google's BBRv2 marks retransmissions and ACKs too, and the authors' BBRv2+ does not."""
    toml = f'variant.v = {{ base = "{base}", ecn_enable = true }}'
    # A socket marks nothing until it has sent data, and a video's player sends requests.
    keys = {"video": "4Mbit/s", "ce_threshold": "5ms", "loss": "2%"}
    results = run(toml, algorithms="v", pcap=True, duration="2s", **keys)
    capture = results.run_folder(results.runs["run"][0]) / "server.pcap"
    command = ["tshark", "-r", capture, "-T", "fields", "-Y", "tcp.flags.syn == 0"]
    command += ["-e", "tcp.seq", "-e", "tcp.len", "-e", "ip.dsfield.ecn"]
    fields = io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout)
    packets = pd.read_table(fields, names=["seq", "length", "ecn"])
    data = packets.query("length == 1448")
    acks = packets.loc[data.index[0] :].query("length == 0")
    is_resent = data["seq"].duplicated()
    assert set(data["ecn"][~is_resent] > 0) == {True}
    assert set(data["ecn"][is_resent] > 0) == {marks_all}
    assert set(acks["ecn"] > 0) == {marks_all}
