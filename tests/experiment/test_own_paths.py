"""Traces that bring an RTT and a loss: what a run takes from them, and what its results say."""

from collections import Counter

import pandas as pd
import pytest
from building import plan_of
from matplotlib.figure import Figure
from pytest import approx

import cellbench
from cellbench import BadInput
from cellbench.link.loss import Bursts
from cellbench.model.identity import describe
from cellbench.traces import catalog
from cellbench.traces.library import Lookup, find_traces

RAIL = "stand-in/hsr-pitree/trace1"  # 97.439 ms and 12.95%
BORROWED = "RTT and loss are borrowed from other journeys."
RTT, LOSS = (f"The {what} is borrowed from other journeys." for what in ("RTT", "loss"))
WORST = "The loss is independent, which is the worst case."
CAMPAIGN = "The rail recordings are all from one campaign."


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, [BORROWED, WORST]),
        ({"ack_loss": "1%", "jitter": "5ms"}, [BORROWED, WORST]),
        ({"loss_burst": "20p"}, [BORROWED]),
        ({"rtt": "40ms"}, [LOSS, WORST]),
        ({"flow": {"a": {"rtt": "40ms"}}}, [LOSS, WORST]),
        ({"loss": "1%"}, [RTT]),
        ({"rtt": "40ms", "loss": "0%"}, []),
    ],
)
def test_only_what_is_true_of_the_run_is_said(plan, keys, said):
    planned = plan(traces=RAIL, algorithms="cubic", **keys)
    assert planned.runs[0].labels["trace_note"] == " ".join([*said, CAMPAIGN])
    notes = {note.removeprefix(f"{RAIL}: ") for note in planned.notes}
    assert notes & {BORROWED, RTT, LOSS, WORST, CAMPAIGN} == {*said, CAMPAIGN}


def test_the_default_experiment_has_rail_without_a_network(here, monkeypatch):
    monkeypatch.setenv("CELLBENCH_MIRROR", str(here / "empty"))
    monkeypatch.setattr("cellbench.traces.origins.cached", lambda _: None)
    labels = [each.labels for each in plan_of().runs if not each.is_cross_check]
    groups = Counter(each["group"] for each in labels)
    assert groups == {"high-mobility": 75, "stationary": 75, "akamai": 135, "rail": 240}
    assert all(each["synthetic"] for each in labels if each["group"] == "rail")


def test_each_rail_stand_in_has_its_recordings_path_in_both_windows(plan):
    runs = [each.run for each in plan(traces="stand-in/rail", algorithms="cubic").runs]
    entries = [each.borrowed for each in catalog.sets()["hsr-pitree"].recordings]
    for run, entry in zip(runs, entries * 2, strict=True):
        assert run.rtt_ms(run.flows[0]) == approx(entry.rtt_ms)
        assert (run.loss_pct(run.flows[0]), run.up.loss.loss_pct.mean) == (entry.loss_pct, 0)


def test_a_traces_own_loss_comes_in_the_same_bursts_as_a_given_one(plan, trace_file):
    keys = {"traces": trace_file(down={"loss_pct": {1: 2}}), "loss_burst": "4p"}
    own, given = (plan(**keys, **more).runs[0].run for more in ({}, {"loss": "2%"}))
    assert own.down.loss.bursts == Bursts(4, 100)
    assert describe(own) == describe(given)


@pytest.mark.parametrize(
    "keys",
    [
        {"traces": "12Mbit/s"},
        {"traces": "stand-in/hsr-pitree/trace6"},  # its loss is 0
        {"traces": RAIL, "loss": "0%"},
        {"traces": RAIL, "direction": "up", "uplink": "1Mbit/s"},
    ],
)
def test_bursts_without_any_loss_of_data_are_refused(plan, keys):
    with pytest.raises(BadInput, match="loss_burst: this would be ignored"):
        plan(loss_burst="20p", **keys)


def test_bursts_of_a_loss_that_varies_are_refused(plan):
    with pytest.raises(BadInput, match="loss_based-good changes over time"):
        plan(traces="stand-in/akamai/loss_based-good", loss_burst="20p")


@pytest.mark.parametrize("are_real", [True, False])
def test_the_wifi_files_of_one_place_are_one_recording(plan, request, are_real):
    if are_real:
        request.getfixturevalue("public_traces")
    prefix = "" if are_real else "stand-in/"
    labels = [each.labels for each in plan(traces=prefix + "wifi", algorithms="cubic").runs]
    places = [f"{prefix}solis-wifi/{each}" for each in ("cafe", "campus", "office", "restr")]
    assert [each["recording"] for each in labels] == places * 3
    assert len({each.rate_bps.checksum for each in find_traces(prefix + "wifi", Lookup())}) == 12


def test_a_stand_in_for_one_wifi_file_stays_in_its_place(plan, public_traces, here, monkeypatch):
    wifi = catalog.sets()["solis-wifi"]
    file = f"{wifi.repository}/{wifi.recordings[1].down.path}"
    (here / "mirror" / file).parent.mkdir(parents=True)
    (here / "mirror" / file).symlink_to(public_traces / "mirror" / file)
    monkeypatch.setenv("CELLBENCH_MIRROR", str(here / "mirror"))
    monkeypatch.setattr("cellbench.traces.origins.cached", lambda _: None)
    runs = plan(traces="solis-wifi@first=3", algorithms="cubic", stand_ins=True).runs
    assert [each.labels["synthetic"] for each in runs] == [True, False, True]
    assert len({each.labels["recording"] for each in runs}) == 1


@pytest.mark.guest
def test_intervals_over_wifi_rest_on_four_recordings(run):
    results = run(traces="stand-in/wifi", algorithms="cubic", duration="1s")
    assert results.summary[["traces", "recordings"]].to_numpy().tolist() == [[12, 4]]
    assert results.means("goodput_mbps")["n"].tolist() == [4]


@pytest.mark.guest
def test_every_table_and_the_report_say_it(command, here):
    keys = ["--traces", RAIL, "--algorithms", "cubic", "--duration", "2s", "--out", "out"]
    finished = command("run", *keys, "--loss-burst", "off,20p")
    notes = [f"{BORROWED} {WORST} {CAMPAIGN}", f"{BORROWED} {CAMPAIGN}"]
    for name in ("runs", "traces", "summary"):
        assert pd.read_csv(here / f"out/{name}.csv")["trace_note"].tolist() == notes
    texts = [(here / "out" / name).read_text() for name in ("report.html", "summary.tex")]
    for text in (" ".join(finished.stdout.split()), *texts):
        assert all(note in text for note in notes)
    axes = Figure().subplots()
    cellbench.load(here / "out").where(loss_burst="off").plot.throughput_delay(axes)
    assert notes[0] in axes.get_legend().get_title().get_text().replace("\n", " ")


@pytest.mark.guest
def test_a_note_on_some_traces_of_a_group_says_how_many(run):
    results = run(traces="stand-in/stationary@first=3@measured", algorithms="cubic", duration="1s")
    assert results.runs["rtt_ms"].tolist() == [40, 40, 72]
    assert "pings (in 1 of 3 traces)." in results.summary["trace_note"].item()


@pytest.mark.guest
@pytest.mark.parametrize("engine", ["fast", "mahimahi"])
def test_the_longest_rtt_and_the_highest_loss_pass_the_checks(run, engine):
    algorithms = ["cubic", "bbr", "bbr2", "adaptive", "bbr2plus"]
    traces = [f"stand-in/hsr-pitree/trace{number}" for number in (13, 10)]
    runs = run(traces=traces, algorithms=algorithms, engine=engine, duration="20s").runs
    slow, lossy = runs[:5], runs[5:]
    assert (slow["rtt_mean_ms"] >= 2004).all()
    assert lossy["random_drops"].sum() / lossy["packets_sent"].sum() == approx(0.2483, abs=0.03)


@pytest.mark.guest
@pytest.mark.slow
def test_the_path_decides_the_ranking_on_rail(public_traces, here):
    """The table in docs/traces.md, to within what another kernel or compiler may move it."""
    summary = cellbench.run("rail", out=here / "out", figures=False).summary
    assert summary["throughput_norm"].tolist() == approx(
        [1.00, 0.96, 0.90, 0.88, 0.57, 0.95, 0.65, 0.82, 0.77, 0.86, 0.84, 0.82], abs=0.05
    )
