"""A variant's swept parameters as columns, in the tables and the figures."""

from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

import cellbench
from cellbench import BadInput
from cellbench.analysis.variants import name_without, split_name, with_variant_columns

STORED = cellbench.load(Path(__file__).parents[1] / "fixtures/format-1")
MBPS = {"cubic": 5.0, "a(beta=76 cut=2%)": 8.0, "a(beta=20 cut=2%)": 6.0, "b(beta=20)": 2.0}
MBPS |= {"a(beta=76 cut=9%)": 9.0, "a(beta=20 cut=9%)": 7.0, "b(beta=76)": 3.0}


def results_of(mbps=MBPS):
    rows = [
        STORED.runs.iloc[0].to_dict()
        | dict.fromkeys(("algorithm", "tested", "run", "parameters"), name)
        | {"throughput_mbps": rate}
        for name, rate in mbps.items()
    ]
    results = STORED.with_runs(with_variant_columns(pd.DataFrame(rows)))
    results.algorithms = list(mbps)
    return results


@pytest.mark.parametrize(
    ("name", "variant", "values"),
    [
        ("mine(beta=76 loss_thresh=20%)", "mine", {"beta": "76", "loss_thresh": "20%"}),
        ("m(win_ms=20 ms gain=320, 192)", "m", {"win_ms": "20 ms", "gain": "320, 192"}),
        ("web(mine(beta=76))", "web(mine)", {"beta": "76"}),
        ("mine(beta=76) (before)", "mine (before)", {"beta": "76"}),
        ("BBRv2(20%, 0.3)", "BBRv2(20%, 0.3)", {}),
        ("web(cubic)", "web(cubic)", {}),
    ],
)
def test_a_name_gives_the_values_as_they_were_written(name, variant, values):
    assert split_name(name) == (variant, values)
    assert name_without(name, [f"parameter_{key}" for key in values]) == variant


def test_a_c_file_that_is_named_like_a_sweep_is_none():
    runs = STORED.runs.assign(tested="old(beta=1)", algorithm="old(beta=1)", parameters="")
    assert list(with_variant_columns(runs)) == list(STORED.runs)


def test_each_table_has_the_columns_and_the_points_are_still_ranked_together():
    results = results_of()
    for table in (results.runs, results.traces, results.summary):
        assert table["variant"].fillna("").tolist() == ["", "a", "a", "b", "a", "a", "b"]
        assert table["parameter_cut"].fillna("").tolist() == ["", "2%", "2%", "", "9%", "9%", ""]
        assert set(table["setting"]) == {""}
    assert results.summary["throughput_norm"].tolist() == [rate / 9 for rate in MBPS.values()]
    assert len(results.answers) == 1


def test_a_sweep_has_a_line_for_each_variant_and_a_level_for_the_others():
    axes = Figure().subplots()
    results_of().plot.sweep("beta", ax=axes)
    drawn = [(list(line.get_xdata()), list(line.get_ydata())) for line in axes.lines]
    assert drawn == [([20, 76], [6, 8]), ([20, 76], [2, 3]), ([20, 76], [7, 9]), ([0, 1], [5, 5])]
    names = [text.get_text() for text in axes.get_legend().get_texts()]
    assert (names, axes.get_xlabel()) == (["a(cut=2%)", "b", "a(cut=9%)", "CUBIC"], "beta")


def test_a_sweep_can_be_relative_to_another_algorithm():
    table = results_of().plot.sweep("beta", ax=Figure().subplots(), baseline="cubic")
    assert table["ratio"].tolist() == [rate / 5 for rate in MBPS.values()]


def test_a_heatmap_takes_two_parameters_and_winners_refuses_them():
    plot = results_of().plot
    table = plot.heatmap("beta", "cut", "a", ax=Figure().subplots())
    assert table["mean"].tolist() == [8, 6, 9, 7]
    with pytest.raises(BadInput, match="Each value of beta is an algorithm of its own"):
        plot.winners("beta", "cut")


def test_a_parameter_that_is_named_like_a_column_does_not_hide_it():
    results = results_of({"a(seed=7)": 1.0, "a(seed=8)": 2.0})
    assert len(results.where(seed=1).runs) == 2
    assert results.where(parameter_seed="8").runs["algorithm"].tolist() == ["a(seed=8)"]
