"""Intervals, fairness, warm-ups and winners, on tables small enough to work out by hand."""

import math
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from cellbench import BadInput, SetupError, analysis
from cellbench.analysis.columns import amounts, in_order
from cellbench.results.columns import RUN_COLUMNS

NAN = math.nan


def runs_of(names, *rows, **columns):
    """Builds a table of runs. A trace's first letter is its recording."""
    usual = {"flow": 0, "case": "", "setting": "", "group": "g", "trace": "x", "seed": 1}
    usual |= {"status": "ok", "run": "r", "duration_s": 10.0, "capacity_mbps": 10.0}
    runs = pd.DataFrame(
        [usual | columns | dict(zip(names.split(), row, strict=True)) for row in rows]
    )
    absent = {column.name for column in RUN_COLUMNS} - {"tested"} - set(runs)
    return runs.reindex(columns=[*runs, *absent]).assign(recording=runs["trace"].str[0])


def goodputs(*rows):
    return runs_of("trace seed algorithm goodput_mbps", *rows)


@pytest.mark.filterwarnings("error")
def test_a_table_from_read_csv_draws_no_warning_for_its_many_columns(tmp_path):
    goodputs(("x", 1, "cubic", 5.0)).assign(tested="cubic").to_csv(tmp_path / "runs.csv")
    runs = pd.read_csv(tmp_path / "runs.csv").assign(case="", setting="", trace_note="")
    assert (len(analysis.normalise(runs)), len(analysis.shares(runs))) == (1, 0)


def test_a_few_units_get_students_interval():
    """1, 2, 3 has a standard error of 1/√3, and t for 2 degrees of freedom is 4.303."""
    margin = 4.3027 / math.sqrt(3)
    assert analysis.mean_interval([1, 2, 3]) == approx((2, 2 - margin, 2 + margin), abs=1e-4)


def test_the_bootstrap_reaches_further_where_the_units_are_skewed():
    """With 1 in 100, a resample has 3 or more of it 8% of the time, and 4 or more 1.8%."""
    assert analysis.mean_interval([100] + [0] * 99).high == approx(3)


def test_copies_of_one_value_give_no_interval():
    for interval in (
        analysis.mean_interval([5]),
        analysis.mean_interval([5, 5, 5]),
        analysis.ratio_interval([10, 10], [2, 2]),
    ):
        assert interval == approx((5, NAN, NAN), nan_ok=True)


def test_pairing_takes_out_what_the_recordings_have_in_common():
    baseline = np.array([1, 10, 100, 1000])
    assert analysis.ratio_interval(1.1 * baseline, baseline) == approx((1.1, 1.1, 1.1))


@pytest.mark.parametrize("units", [2, 3, 5, 20])
def test_noise_is_called_a_difference_about_once_in_twenty(units):
    pairs = np.random.default_rng(1).lognormal(0, 0.2, (600, 2, units))
    misses = [
        not low <= 1 <= high for _, low, high in map(analysis.ratio_interval, *pairs.swapaxes(0, 1))
    ]
    assert 0.02 < np.mean(misses) < 0.075


def test_windows_and_repeats_of_a_recording_are_one_unit():
    """x is (2 + 4)/2 and 5, so 4; y is 8. More repeats of x would not narrow the interval."""
    runs = goodputs(("x1", 1, "a", 2), ("x1", 2, "a", 4), ("x2", 1, "a", 5), ("y", 1, "a", 8))
    [row] = analysis.means(runs, "goodput_mbps").itertuples()
    assert (row.mean, row.n, row.unit) == (6, 2, "recordings")
    assert row.high == approx(6 + 12.706 * 2, abs=0.01)


def test_a_single_recording_is_judged_by_its_repeats_and_not_its_windows():
    windows = [(trace, 1, "a", mbps) for trace, mbps in (("x1", 1), ("x2", 2), ("x3", 6))]
    [row] = analysis.means(goodputs(*windows), "goodput_mbps").itertuples()
    assert (row.mean, row.n, math.isnan(row.low)) == (3, 1, True)
    again = [(trace, 2, "a", mbps + 2) for trace, _, _, mbps in windows]
    [row] = analysis.means(goodputs(*windows, *again), "goodput_mbps").itertuples()
    assert (row.mean, row.n, row.unit) == (4, 2, "repeats")


def test_a_ratio_is_of_means_over_the_repeats_that_both_completed():
    runs = goodputs(
        *[("x", 1, "a", 3), ("x", 1, "b", 1), ("y", 1, "a", 9), ("y", 1, "b", 3)],
        *[("z", 1, "a", 1000), ("z", 1, "b", NAN)],
    )
    assert analysis.ratios(runs, "goodput_mbps", "b")["ratio"].tolist() == [3, 1]
    with pytest.raises(BadInput, match="Choose from: a, b"):
        analysis.ratios(runs, "goodput_mbps", "cubic")


def test_flows_are_chosen_by_number_or_name():
    rows = [(0, "mine", "a", 1), (1, "others", "c", 2), (2, "others", "c", 6)]
    runs = runs_of("flow flow_name algorithm goodput_mbps", *rows, tested="a")
    for flow, mean in {0: 1, 2: 6, "others": 4, None: 3}.items():
        [row] = analysis.means(runs, "goodput_mbps", flow=flow).itertuples()
        assert (row.algorithm, row.mean) == ("a", mean)


def test_a_mean_over_flows_needs_all_that_could_have_a_value():
    rows = [("r1", 1, 0, "bulk", NAN), ("r1", 1, 1, "transfer", 2), ("r1", 1, 2, "transfer", 4)]
    rows += [("r2", 2, 0, "bulk", NAN), ("r2", 2, 1, "transfer", 1), ("r2", 2, 2, "transfer", NAN)]
    runs = runs_of("run seed flow kind completion_mean_s", *rows, algorithm="a")
    [row] = analysis.means(runs, "completion_mean_s", flow=None).itertuples()
    assert (row.mean, row.n) == (3, 1)


def test_jains_index_and_harm():
    assert analysis.jain([3, 3, 3]) == 1
    assert analysis.jain([7, 0, 0, 0]) == 1 / 4
    assert analysis.jain([1, 3]) == 16 / 20
    assert math.isnan(analysis.jain([0, 0]))
    assert analysis.harm(10, 4) == 0.6
    assert math.isnan(analysis.harm(0, 0))


def test_fairness_leaves_out_udp_and_the_other_direction():
    runs = runs_of(
        "flow flow_name algorithm kind direction goodput_mbps goodput_alone_mbps",
        (0, "mine", "a", "bulk", "down", 4, 8),
        (1, "others", "c", "bulk", "down", 1, 8),
        (2, "others", "c", "bulk", "down", 3, 8),
        (3, "noise", "", "udp", "down", 1, NAN),
        (4, "back", "c", "bulk", "up", 50, NAN),
    )
    runs["throughput_mbps"] = runs["goodput_mbps"] * 1.04
    [row] = analysis.fairness(runs).itertuples()
    assert (row.algorithm, row.tcp_flows, row.jain) == ("a", 3, approx(64 / (3 * 26)))
    assert (row.total_goodput_mbps, row.utilisation) == approx((9, 0.936))
    shares = (row.share_mine, row.share_others, row.share_noise, row.share_back)
    assert shares == approx((4 / 9, 4 / 9, 1 / 9, 1))
    assert (row.harm_mine, row.harm_others) == (0.5, 0.75)


def test_flows_that_run_one_after_another_do_not_add_up_to_twice_the_link():
    """After a warm-up of 2 s, one has 9 Mbit/s for 2 s and the other 5 for 6 s."""
    rows = [(0, "a", 0, 4, 9), (1, "a", 4, 10, 5)]
    runs = runs_of("flow algorithm start_s stop_s goodput_mbps", *rows, warm_up_s=2)
    assert analysis.fairness(runs)["total_goodput_mbps"].item() == (18 + 30) / 8


def test_a_flow_with_no_goodput_is_not_taken_for_a_starved_one():
    runs = runs_of("flow algorithm goodput_mbps throughput_mbps", (0, "a", NAN, 6), (1, "c", 2, 2))
    [row] = analysis.fairness(runs).itertuples()
    assert (row.jain, row.total_goodput_mbps) == approx((NAN, NAN), nan_ok=True)
    assert row.share_tested == 0.75
    assert analysis.fairness(runs[:1]).empty


def series_of(flow, throughputs_mbps, delays_ms=1):
    rates = dict.fromkeys(("capacity_mbps", "throughput_mbps", "goodput_mbps"), throughputs_mbps)
    about = {"time_s": [1, 2, 3, 3.5], "flow": flow, "cwnd": [1, 2, 3, 4]}
    return pd.DataFrame(about | rates | {"queue_delay_ms": delays_ms})


def test_an_interval_that_the_warm_up_reaches_into_is_left_out():
    series = series_of(0, [1, 2, 3, 4])
    for warm_up_s, ends_s in {0: [1, 2, 3, 3.5], 1: [2, 3, 3.5], 1.5: [3, 3.5], 9: []}.items():
        assert analysis.without_warm_up(series, warm_up_s)["time_s"].tolist() == ends_s


def test_joined_intervals_weigh_rates_by_time_and_delay_by_bytes():
    joined = analysis.coarsen(series_of(0, [1, 3, 0, 6], [10, 50, NAN, 7]), 2)
    assert joined["time_s"].tolist() == [2, 3.5]
    assert joined["throughput_mbps"].tolist() == [2, 2]
    assert joined["queue_delay_ms"].tolist() == [40, 7]
    assert joined["cwnd"].tolist() == [2, 4]
    unknown = series_of(0, [1, 2, 3, 4]).assign(goodput_mbps=NAN)
    assert analysis.coarsen(unknown, 2)["goodput_mbps"].isna().all()


def test_shares_over_time_add_up_the_flows_of_one_name():
    series = pd.concat([series_of(0, [2, 1, 0, 0]), *(series_of(n, [1, 2, 3, 0]) for n in (1, 2))])
    flows = runs_of("flow flow_name algorithm", (0, "mine", "a"), (1, "b", "c"), (2, "b", "c"))
    mine = analysis.shares_over_time(series, flows).query("flow_name == 'mine'")
    assert mine["share"].tolist() == approx([0.5, 0.2, 0, NAN], nan_ok=True)


def test_swept_values_are_ordered_by_size_in_any_unit():
    assert amounts(["2MB", "100KB"]) == ({"100KB": 0.1, "2MB": 2}, "MB")
    assert in_order(["1s", "0", "20ms"]) == ["0", "20ms", "1s"]
    assert amounts(["2bdp", "100KB"]) is amounts(["1MB", "unlimited"]) is None


@pytest.fixture
def contest():
    """Alike without loss. With it, a is 50% ahead, except that b is 20% ahead behind CoDel."""
    rows = []
    for loss, queue, rtt in product(("2%", "0%", "1%"), ("droptail", "codel"), ("9ms", "1s")):
        a, b = (10, 10.05) if loss == "0%" else (5, 6) if queue == "codel" else (9, 6)
        point = (f"{loss} {queue} {rtt}", loss, queue, rtt)
        rows += [(*point, "a", a), (*point, "b", b)]
    return runs_of("setting swept_loss swept_queue swept_rtt algorithm goodput_mbps", *rows)


def test_a_lead_under_one_percent_is_a_tie(contest):
    won = analysis.winners(contest).groupby("winner")["lead_pct"].mean()
    assert won.to_dict() == approx({"(tie)": 0.5, "a": 50, "b": 20})
    assert analysis.winners(contest, lowest=True)["winner"].iloc[0] == "b"


def test_the_tree_finds_the_rules_and_ignores_what_does_not_matter(contest):
    tree = analysis.decision_tree(contest).set_index("winner")
    assert tree["rule"]["(tie)"] == "loss = 0%"
    assert tree["rule"]["a"] in ("loss ≥ 1% and queue = droptail", "loss ≥ 1% and queue ≠ codel")
    assert tree["points"].tolist() == tree["right"].tolist() == [4, 4, 4]
    assert tree["lead_pct"]["b"] == approx(20)
    shallow = analysis.decision_tree(contest, depth=1)
    assert (shallow["points"].tolist(), shallow["right"].tolist()) == ([4, 8], [4, 4])


def test_without_scikit_learn_the_tree_says_what_to_install(contest, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn.tree", None)
    with pytest.raises(SetupError, match="pip install scikit-learn"):
        analysis.decision_tree(contest)
