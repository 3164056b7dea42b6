"""The answer for a workload that writes its own numbers, or leaves the link idle."""

import math

import pytest
from made_up import results_of, rows_of

from cellbench.analysis.before_after import BeforeAfter
from cellbench.analysis.regressions import Gate
from cellbench.report.compared import comparison_as_json
from cellbench.support.errors import BadInput

LOADS = {"fast": [1.0, 2.0, 3.0], "slow": [2.0, 4.0, 6.0]}


def workload(mbps=(3, 2.9), objective=None, **columns):
    """On three recordings of 10 Mbit/s. The slow algorithm queues least."""
    usual = {"kind": "program", "capacity_mbps": 10, "idle_pct": 60, "drops": 0}
    rates = {name: [each] * 3 for name, each in zip(LOADS, mbps, strict=True)}
    columns = usual | {"queue_delay_p95_ms": 40} | columns
    return results_of(rows_of(rates, {"fast": 20, "slow": 2}, **columns), objective=objective)


@pytest.mark.parametrize(
    "mbps, columns, is_idle",
    [
        ((1, 1), {}, True),
        ((6, 5.9), {"idle_pct": {"fast": 12, "slow": 5}}, True),
        ((6, 5.9), {"idle_pct": 0, "queue_delay_p95_ms": 2}, True),  # a steady stream
        ((6, 5.9), {"idle_pct": math.nan}, True),  # an older folder
        ((6, 5.9), {"idle_pct": 2}, False),  # it queues, and the trace varies
        ((3, 2.9), {"idle_pct": 2, "queue_delay_p95_ms": 2, "drops": 9}, False),  # random loss
        ((6, 2), {"idle_pct": 2, "queue_delay_p95_ms": {"fast": 40, "slow": 1}}, False),
        ((8.5, 8.4), {"idle_pct": 12}, False),  # a short iperf3, with its negotiation
        ((3, 2.9), {"kind": "bulk", "idle_pct": math.nan}, False),
    ],
)
def test_only_a_workload_that_fills_the_link_is_ranked_by_default(mbps, columns, is_idle):
    results = workload(mbps, **columns)
    [answer], [row] = results.answers, results.recommendations.to_dict("records")
    assert ("leaves the link idle" in answer.headline) == is_idle
    for part in (row["recommended"], row["objective"], len(results.ranking)):
        assert bool(part) != is_idle
    assert ("the least" in str(answer)) != is_idle


def test_an_explicit_objective_is_obeyed_on_an_idle_link():
    [answer] = workload((0.3, 0.29), "min queue_delay_mean_ms").answers
    assert answer.recommendation.recommended == "slow"


@pytest.mark.parametrize("columns", [{}, {"mbps": (9.9, 9.8), "idle_pct": 0}])
def test_own_numbers_are_shown_but_never_ranked_without_an_objective(columns):
    [answer] = workload(user_load_s=LOADS, **columns).answers
    assert not answer.recommendation.recommended and "the least" not in str(answer)
    assert 'objective = "min user_load_s"' in answer.headline
    assert "The mean of user_load_s is 2.00 s with fast and 4.00 s with slow." in answer.sentences
    assert answer.table.iloc[:, 1].tolist() == [2, 4]


def test_the_objective_says_which_way_is_better():
    results = workload(user_load_s=LOADS)
    [least], [most] = (
        results.with_objective(f"{way} user_load_s").answers for way in ("min", "max")
    )
    assert least.headline.startswith("Use fast. Compared with slow, it has 50% lower user_load_s")
    assert most.recommendation.recommended == "slow"
    assert "least queuing delay" not in str(least)
    assert results.ratios("user_load_s", "fast")["ratio"].tolist() == [1, 2]
    assert results.traces.query("algorithm == 'slow'")["user_load_s"].tolist() == LOADS["slow"]


def test_a_number_that_some_runs_lack_does_not_flatter():
    loads = {"fast": [1.0, 2.0, 3.0], "slow": [0.9, math.nan, math.nan]}
    results = workload(objective="min user_load_s", user_load_s=loads)
    [answer] = results.answers
    assert answer.headline.startswith("No recommendation: not every run has user_load_s")
    assert answer.caveats[0].startswith("There is no user_load_s in 2 of 3 runs of slow.")
    assert results.summary["user_load_s"].tolist() == pytest.approx([2, math.nan], nan_ok=True)
    assert results.means("user_load_s")[["algorithm", "mean"]].values.tolist() == [["fast", 2]]


def test_a_misspelt_number_is_told_with_the_nearest():
    results = workload(objective="min user_lod_s", user_load_s=LOADS, user_size_bytes=5)
    assert results.answers[0].headline.endswith("Did you mean user_load_s?")
    for name, hint in (("user_lod_s", "Did you mean user_load_s"), ("load_s", "it is user_load_s")):
        with pytest.raises(BadInput, match=hint):
            results.with_objective(f"min {name}")


def test_compare_calls_a_change_worse_only_by_an_objective():
    slower = {name: [2 * each for each in loads] for name, loads in LOADS.items()}
    sides = workload(user_load_s=LOADS), workload(user_load_s=slower)
    [change, *_] = comparison_as_json(BeforeAfter(*sides), None)["changes"]
    assert (change["column"], change["change_pct"], change["verdict"]) == (
        "user_load_s",
        100,
        "higher",
    )
    with pytest.raises(BadInput, match="no default objective"):
        Gate(BeforeAfter(*sides), 5)
    for way, passes in (("min", False), ("max", True)):
        compared = BeforeAfter(*(each.with_objective(f"{way} user_load_s") for each in sides))
        assert Gate(compared, 5).has_passed == passes
