"""The transfers of all runs together: the table by size, the figure and the page."""

import math

import numpy as np
import pandas as pd
import pytest
from made_up import arrivals, results_of
from matplotlib.figure import Figure
from reports import ran, sections

from cellbench import BadInput


def with_transfers(results, folder, **of_runs):
    """Stores the same transfers for each run, from each one's start, duration and size."""
    results.folders = [folder]
    table = pd.DataFrame(of_runs).assign(flow=0, quality=math.nan)
    table["end_s"] = table["start_s"] + table.pop("took_s")
    for run in results.runs["run"]:
        results.run_folder(run).mkdir(parents=True)
        table.to_parquet(results.run_folder(run) / "transfers.parquet")
    return results


def test_percentiles_by_size_are_pooled_over_the_paired_runs(tmp_path):
    span = {"warm_up_s": 1.0, "transfer_cut_off_s": 10.0}
    results = results_of(
        arrivals("cubic", [1, 1, 1], **span), arrivals("bbr", 1, mbps=[9, 9, math.nan], **span)
    )
    # One in the warm-up; 100 of 10 KB that take 0.01 to 1 s; and 20 larger ones, of which 2 are
    # cut off after 10 s.
    results = with_transfers(
        results,
        tmp_path,
        start_s=[0.5] + [2] * 100 + [20] * 20,
        took_s=[25, *np.arange(1, 101) / 100, *[3] * 18, math.nan, math.nan],
        bytes=[1] + [10_000] * 100 + [10_001] * 20,
    )
    table = results.completion_by_size.query("algorithm == 'cubic'").set_index("size")
    assert table["transfers"].to_dict() == {"all": 240, "up to 10 KB": 200, "10 to 100 KB": 40}
    assert table["transfers_unfinished"].tolist() == [4, 0, 4]
    # Each time is there twice: element 120 of 240 is the 61st, and 100, 190 and 198 of 200 are the
    # 51st, 96th and 100th. Element 237 of 240, and 38 of 40, are among the 4 that were cut off.
    expected = [[0.61, 3, 10], [0.51, 0.96, 1], [3, 10, math.nan]]
    assert table.filter(like="completion").to_numpy() == pytest.approx(
        np.array(expected), nan_ok=True
    )
    flags = [[False, False, True], [False] * 3, [False, True, False]]
    assert table.filter(like="bound").to_numpy().tolist() == flags

    curve = results.plot.tail(Figure().subplots()).query("algorithm == 'bbr'")
    assert curve.iloc[-1][["completion_s", "completion_doubled_s"]].tolist() == [10, 20]
    assert curve["fraction"].iloc[[0, -1]].tolist() == [1, 1 / 240]
    with pytest.raises(BadInput, match="open-loop transfers in video"):
        results.plot.tail(flow="video")


@pytest.mark.guest
def test_the_report_of_a_run_that_ends_in_an_outage(tmp_path, opened):
    keys = {"arrivals": "30/s", "size": "6KB", "size_sigma": 1.5, "duration": "10s"}
    expect = {f"p{pct}": {"column": f"completion_p{pct}_s", "at_most": 9} for pct in (50, 95)}
    keys["objective"] = "min completion_p95_s if retransmit_pct < 50"
    results = ran(
        tmp_path,
        algorithms=["cubic", "bbr"],
        traces="12Mbit/s:8s 0Mbit/s:2s",
        expect=expect,
        **keys,
    )
    # A fifth of the transfers arrive in the outage, and the oldest quarter of those are beyond p95.
    assert results.runs["completion_p95_s"].tolist() == pytest.approx([1.5, 1.5], abs=0.4)
    assert "could change the order" in results.answers[0].headline
    assert results.runs["caution"].str.contains("lower bound on the completion time").all()
    assert results.expectations.query("name == 'p95'")["reason"].str.contains("lower bound").all()

    table = pd.read_csv(results.folder / "completion_by_size.csv").query("size == 'all'")
    for column in ("completion_p50_s", "completion_p95_s", "completion_p99_s"):
        assert table[column].tolist() == pytest.approx(results.runs[column].tolist(), rel=1e-4)
    assert table["is_p95_bound"].all()
    assert len(results.transfers()) == table["transfers"].sum()

    find = opened(results)
    assert "completion" in sections(find)
    assert "≥ 1." in find("#completion table")[0].text
    assert len(find("#completion img")) == 1
    assert [each.text for each in find("#plot .xtitle, #plot .ytitle")] == [
        "Median completion time (s)",
        "p95 completion time (s)",
    ]


@pytest.mark.guest
def test_a_run_in_which_nothing_arrived_has_a_report(tmp_path):
    keys = {"arrivals": "0.1/s", "size": "1KB", "duration": "1s", "traces": "12Mbit/s"}
    results = ran(tmp_path, algorithms=["cubic", "bbr"], **keys)
    assert results.runs["offered_mbps"].tolist() == [0, 0]
    assert results.completion_by_size.empty and results.transfers().empty
    assert results.answers[0].headline.startswith("No recommendation")
    assert "one has 0. Run for longer" in str(results.answers[0])
