"""Other people's recordings, against values that were worked out without cellbench."""

import csv

import numpy as np
import pytest

from cellbench.support.paths import data_folder
from cellbench.traces import catalog, closeness
from cellbench.traces.formats import leocc
from cellbench.traces.library import Lookup, find_traces
from cellbench.traces.outages import outages
from cellbench.traces.synthesis.fitting import fit
from cellbench.traces.synthesis.model import model_text


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


def duration_and_mean(trace):
    return trace.duration_ms / 1000, trace.mean_mbps


def test_every_sample_of_a_format(public, one):
    for row in rows(public / "formats/EXPECTED.tsv"):
        expected = float(row["duration_s"]), float(row["mean_mbps"])
        assert duration_and_mean(one(public / "formats" / row["file"])) == pytest.approx(
            expected, 0.005
        ), row


def test_every_file_of_the_mirror(public, one):
    for row in rows(public / "mirror/INDEX.tsv"):
        path = public / "mirror" / row["path"] / row["zip_member"]
        if row["format"] == "leo-delay":
            with pytest.raises(leocc.DelayOnly) as raised:
                one(path)
            assert leocc.read_delays(raised.value.source).period_ms == 119_990
        else:
            expected = float(row["duration_s"]), float(row["mean_mbps"])
            assert duration_and_mean(one(path)) == pytest.approx(expected, 0.005), row


def test_uneven_steps_and_changing_units(public, one):
    assert round(one(public / "formats/pensieve/norway_tram_56").mean_mbps, 3) == 1.159
    assert round(one("nyu-mets/bus62").mean_mbps, 3) == 2.643


def test_the_catalog_holds_the_mirror_under_its_authors_labels(public):
    listed = {
        (trace_set.name, recording.group, file.sha256, file.member or "")
        for trace_set, recording in catalog.recordings().values()
        for file in (recording.down, recording.up, recording.delay)
        if file and trace_set.name not in ("mahimahi", "akamai")
    }
    index = rows(public / "mirror/INDEX.tsv") + rows(public / "mirror/MORE.tsv")
    assert listed == {(r["set"], r["group"], r["sha256"], r["zip_member"]) for r in index}


@pytest.mark.parametrize("name", catalog.sets())
def test_the_catalogs_durations_and_means_are_true(name, request):
    request.getfixturevalue("debian_traces" if name == "mahimahi" else "public")
    traces = find_traces(name, Lookup())
    for trace, entry in zip(traces, catalog.sets()[name].recordings, strict=True):
        assert duration_and_mean(trace) == pytest.approx((entry.duration_s, entry.mean_mbps), 0.002)
        assert (trace.group, trace.synthetic) == (entry.group, False)
        assert bool(trace.up.rate_bps) == (bool(entry.up) or name == "akamai")


def test_the_later_recordings_have_the_listed_durations_and_means(public, one):
    names = {entry.down.sha256: name for name, (_, entry) in catalog.recordings().items()}
    for row in rows(public / "mirror/MORE.tsv"):
        expected = float(row["duration_s"]), float(row["mean_mbps"])
        assert duration_and_mean(one(names[row["sha256"]])) == pytest.approx(expected, 0.001), row


def test_rail_takes_the_measured_paths_in_order(public):
    traces = find_traces("rail@first=16", Lookup())
    paths = rows(public / "rail-paths.tsv")
    for number, (trace, row) in enumerate(zip(traces, paths, strict=True), 1):
        assert trace.recording == f"hsr-pitree/trace{number}"
        rtt_ms = trace.down.delay_ms.mean + trace.up.delay_ms.mean
        expected = float(row["rtt_ms"]), float(row["loss_pct"])
        assert (rtt_ms, trace.down.loss_pct.mean) == pytest.approx(expected)


def test_the_subway_outage_is_found(public, one):
    gaps = outages(one("nyc-2018/3g-with-cross-subway").rate_bps)
    assert max(end - start for start, end in gaps) == 23_148


def test_starlink_comes_with_its_delay(public, one):
    trace = one("starlink-leocc/example")
    assert trace.down.delay_ms.period_ms == trace.up.delay_ms.period_ms == 119_990


def test_endings_choose_the_direction(debian_traces, one):
    name = "mahimahi/Verizon-LTE-short"
    plain, down, up = (one(name + ending) for ending in ("", ".down", ".up"))
    assert plain.rate_bps.checksum == down.rate_bps.checksum == up.up.rate_bps.checksum
    assert plain.up.rate_bps.checksum == up.rate_bps.checksum
    assert plain.recording == up.recording


def test_available_traces_stay_real(debian_traces):
    traces = find_traces("high-mobility@first=5", Lookup(stand_ins=True))
    assert [trace.synthetic for trace in traces] == [False, True, True, False, True]


@pytest.mark.parametrize("group", catalog.group_names())
def test_the_committed_models_are_the_fit_and_come_close(group, public, request):
    if group in ("high-mobility", "unlabelled"):
        request.getfixturevalue("debian_traces")
    real, drawn = (find_traces(prefix + group, Lookup()) for prefix in ("", "stand-in/"))
    committed = (data_folder("traces") / "models" / f"{group}.json").read_text()
    assert model_text(fit(real)) == committed
    assert closeness.distribution_distance(real, drawn) < 0.1


@pytest.mark.parametrize(
    ("profile", "first_five", "in_300_s"),
    [
        ("good", [(1, 0.703122), (10, 7.1429), (14, 50), (27, 60), (50, 5.8824)], 215),
        ("median", [(1, 0.9434), (5, 16.6667), (11, 50), (16, 66.6667), (66, 14.2857)], 574),
        ("poor", [(1, 0.9901), (2, 15.6863), (5, 50), (8, 75), (11, 12.5)], 1066),
    ],
)
def test_akamai_lossy_steps(public, one, profile, first_five, in_300_s):
    loss_pct = one(f"akamai/loss_based-{profile}").down.loss_pct.each_ms(0, 4286 * 70)[::70]
    lossy = np.flatnonzero(loss_pct)
    assert [(step, loss_pct[step]) for step in lossy[:5]] == first_five
    assert len(lossy) == in_300_s


@pytest.mark.parametrize(
    ("profile", "kbps", "rtt_ms", "loss_pct", "early_loss_pct", "worst_pct"),
    [
        ("loss_based-good", 2985, 49.9, 1.48, 1.48, 75),
        ("loss_based-median", 1687, 49.9, 4.94, 4.90, 80),
        ("loss_based-poor", 1368, 49.9, 10.08, 10.02, 88.9),
        ("experience_based-noloss", 6599, 67.3, 0, 0, 0),
        ("experience_based-good", 6599, 67.3, 1.06, 1.20, 73.4),
        ("experience_based-fair", 2992, 91.9, 2.56, 2.55, 80),
        ("experience_based-passable", 493, 108.0, 4.76, 4.70, 83.3),
        ("experience_based-poor", 136, 115.2, 2.92, 2.91, 85.7),
        ("experience_based-verypoor", 52, 116.8, 6.42, 6.43, 90.9),
    ],
)
def test_akamai_means(public, one, profile, kbps, rtt_ms, loss_pct, early_loss_pct, worst_pct):
    trace = one(f"akamai/{profile}")
    for channel in (trace.down, trace.up):
        assert channel.rate_bps.mean / 1000 == pytest.approx(kbps, abs=0.51)
        assert 2 * channel.delay_ms.mean == pytest.approx(rtt_ms, abs=0.051)
        assert channel.loss_pct.mean == pytest.approx(loss_pct, abs=0.0051)
        early_pct = channel.loss_pct.each_ms(0, 4286 * 70).mean()
        assert early_pct == pytest.approx(early_loss_pct, abs=0.0051)
        assert channel.loss_pct.values.max() == pytest.approx(worst_pct, abs=0.051)
