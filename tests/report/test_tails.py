"""The answer for open-loop transfers, whose times are lower bounds, from made-up tables."""

import math

import pytest
from made_up import arrivals, results_of, runs, transfers

from cellbench.analysis.before_after import BeforeAfter
from cellbench.analysis.changes import Verdict
from cellbench.analysis.regressions import Gate
from cellbench.analysis.winners import winners
from cellbench.report.compared import _against_before
from cellbench.report.console import show_results
from cellbench.report.page_parts.trace_means import TraceMeans
from cellbench.report.page_parts.trace_table import trace_tables

P95 = "completion_p95_s"
UNFINISHED = "transfers that did not finish could change the order"


def answer_of(*parts, **more):
    [answer] = results_of(*parts, **more).answers
    return answer


def test_the_shortest_p95_wins_and_its_retransmissions_are_the_cost():
    answer = answer_of(
        arrivals("cubic", [2, 4, 3], retransmit_pct=0.2),
        arrivals("bbr", [1, 2, 1.5], retransmit_pct=3),
    )
    assert answer.headline == (
        "Use BBR. Compared with CUBIC, it has 50% shorter p95 completion time, 50% shorter median "
        "completion time and 50% shorter p99 completion time. The cost is more retransmitted "
        "bytes: 3.00% against 0.200%."
    )
    assert answer.objective == (
        "The objective is the shortest p95 completion time. A percentile is taken in each run, "
        "and then averaged."
    )
    assert "Of 3 recordings, the p95 completion time is shortest with BBR on 3." in answer.sentences
    assert answer.table.set_index("algorithm").loc["bbr"][:4].tolist() == [0.375, 1.5, 3, 3]
    assert answer.cautions == []


@pytest.mark.parametrize(("pct", "is_said"), [(0.6, False), (0.8, True)])
@pytest.mark.parametrize("column", ["completion_mean_s", "video_mbps"])
def test_other_workloads_have_a_cost_from_half_a_percentage_point(column, pct, is_said):
    usual = {"transfers_done": 1, "transfers_unfinished": 0, "video_stall_s": 0}
    worse = {column: 1 if column == "video_mbps" else 4}
    answer = answer_of(
        runs(retransmit_pct=0.2, **worse, **usual),
        runs(algorithm="bbr", retransmit_pct=pct, **{column: 2}, **usual),
    )
    assert answer.table["retransmit_pct"].tolist() == [0.2, pct]
    assert ("The cost is" in answer.headline) == is_said == ("retransmi" in str(answer))


def test_a_young_or_one_huge_unfinished_transfer_changes_nothing():
    cut_off = {"transfers_overdue": 1, "transfer_cut_off_s": 20}
    results = results_of(
        arrivals("cubic", [2, 4], unfinished=1), arrivals("bbr", [1, 2], 1.02, 1, **cut_off)
    )
    [answer] = results.answers
    assert answer.certainty == "The choice is clear."
    assert answer.cautions == []
    assert "at least" not in str(answer)
    assert winners(results.runs, P95, lowest=True)["winner"].tolist() == ["bbr", "bbr"]


@pytest.mark.parametrize(
    ("cubic", "bbr", "words"),
    [
        ((4, 2), (1, 1), "use BBR. Compared with CUBIC, it has at least 75% shorter p95"),
        ((4, 1), (1, 2), "use BBR. Compared with CUBIC, it has at most 75% shorter p95"),
        ((4, 2), (1, 2), "75% shorter p95 completion time (going by lower bounds"),
        ((1.5, 1), (1, 2), f"No recommendation: {UNFINISHED}."),  # 2 s would be behind 1.5 s
        ((5, 2), (5, 2), f"No recommendation: {UNFINISHED}."),  # the same outage is no tie
        ((1, 2), (1, 1), "use BBR, though the choice is not clear."),
        ((1.02, 1), (1, 1.04), "use BBR, though the choice is not clear."),
    ],
)
def test_a_lower_bound_can_put_an_algorithm_behind_but_not_ahead(cubic, bbr, words):
    answer = answer_of(arrivals("cubic", *cubic), arrivals("bbr", *bbr))
    assert words in answer.headline
    is_ranked = "p95 completion time" in [measure.name for measure in answer.rankings]
    assert answer.recommendation.recommended or not is_ranked


@pytest.mark.parametrize(
    ("objective", "recommended"),
    [
        ("min retransmit_pct if completion_p95_s < 2.5", "bbr"),  # 1 s, and 2 s if doubled
        ("min retransmit_pct if completion_p95_s < 1.5", ""),
        ("min queue_delay_mean_ms if completion_p95_s <= 2 * best", ""),  # 3 s ≤ 2 × 2 s
        ("min queue_delay_mean_ms if completion_p95_s <= 1.2 * best", "bbr"),
        ("min completion_mean_s", "bbr"),
        ("min completion_p99_s if completion_p50_s < 1", "bbr"),
    ],
)
def test_any_statistic_can_be_an_aim_or_a_condition(objective, recommended):
    parts = arrivals("cubic", 3, ms=10), arrivals("bbr", 1, 2, ms=20)
    answer = answer_of(*parts, objective=objective)
    assert answer.recommendation.recommended == recommended
    assert recommended or UNFINISHED in answer.headline


def test_lower_bounds_are_marked_wherever_they_show(capsys):
    results = results_of(arrivals("cubic", [4, 8], [1, 2], 30), arrivals("bbr", [1, 5]))
    [answer] = results.answers
    assert (
        "The p95 completion time is at least 6.00 s with CUBIC. If each unfinished transfer takes "
        "as long again, it is 10.0 s with CUBIC."
    ) in answer.cautions
    show_results(results)
    assert "≥ 6" in capsys.readouterr().out
    [table] = trace_tables(results, [answer], TraceMeans(results), 100)
    texts = [[cell.text for cell in row] for row in table.metrics[0].cells]
    assert texts == [["4.00", "1.00"], ["≥ 8.00", "5.00"]]
    assert winners(results.runs, P95, lowest=True)["trace"].tolist() == ["t0"]


def test_a_p99_that_only_some_runs_have_is_not_averaged():
    parts = [arrivals(name, [s, s], count=[90, 300]) for name, s in (("cubic", 2), ("bbr", 1))]
    answer = answer_of(*parts)
    assert "completion_p99_s" not in answer.table
    assert results_of(*parts).summary["completion_p99_s"].isna().all()
    assert answer.caveats[0].startswith("A run has as few as 90 transfers, so its p95 rests on")
    assert answer.other_cautions[0].startswith("There is no p99: it needs 200 transfers in every")
    answer = answer_of(*parts, objective="min completion_p99_s")
    assert answer.headline.startswith("No recommendation")
    assert "and one has 90. Run for longer" in answer.caveats[0]


def test_a_heavy_load_is_said_beside_the_headline():
    load = {"offered_mbps": 4, "capacity_mbps": [10, 5, 2]}
    answer = answer_of(arrivals("cubic", 2, **load), arrivals("bbr", 1, **load))
    assert answer.caveats[0].startswith(
        "The offered load is 80% of the capacity or more in 2 of 3 repeats, and reaches 200%."
    )


def test_one_slow_recording_that_decides_is_named():
    answer = answer_of(arrivals("cubic", [2, 2, 2, 20]), arrivals("bbr", [1, 1, 1, 30]))
    assert answer.recommendation.recommended == "cubic"
    assert answer.caveats == [
        "One slow recording, t3, decides this. Without it, the p95 completion time is shortest "
        "with BBR."
    ]
    assert "shortest with BBR on 3 and with CUBIC on 1." in str(answer)
    assert (answer.worst.trace, answer.worst.column) == ("t0", P95)


def test_a_download_beside_the_arrivals_is_not_averaged_in():
    download = {"kind": "transfer", "transfers_done": 1, "transfers_overdue": 1, P95: 50}
    parts = [
        runs(algorithm=name, **download) + arrivals(name, p95_s, flow=1, flow_name="web")
        for name, p95_s in (("cubic", 2), ("bbr", 1))
    ]
    answer = answer_of(*parts)
    assert answer.table[P95].tolist() == [2, 1]
    assert "those of the flow web only." in " ".join(answer.caveats)


def test_the_arrivals_of_a_rival_are_not_averaged_in():
    parts = [
        arrivals(name, p95_s, flow_name="a")
        + arrivals("reno", 9, flow=1, flow_name="b", tested=name)
        for name, p95_s in (("cubic", 2), ("bbr", 1))
    ]
    answer = answer_of(*parts)
    assert answer.table[P95].tolist() == [2, 1]
    assert "those of the flow a only." in answer.caveats[0]


def test_a_mean_over_unlike_flows_of_back_to_back_transfers_is_called_that():
    parts = [
        transfers(s, algorithm=name, flow_name="a")
        + transfers(9, algorithm=name, flow=1, flow_name="b")
        for name, s in (("cubic", 3), ("bbr", 1))
    ]
    answer = answer_of(*parts)
    assert answer.table["completion_mean_s"].tolist() == [6, 5]
    assert "are means over the flows a and b." in answer.caveats[0]


@pytest.mark.parametrize(("count", "is_clear"), [(39, False), (40, True)])
def test_a_p95_of_a_few_transfers_makes_no_clear_choice(count, is_clear):
    answer = answer_of(arrivals("cubic", [2, 4], count=count), arrivals("bbr", [1, 2], count=count))
    assert answer.recommendation.is_clear == is_clear != ("too few transfers" in answer.certainty)


def test_runs_without_a_transfer_are_no_sample():
    count, nan = [50, 50, 0], math.nan
    answer = answer_of(
        arrivals("cubic", [2, 4, nan], count=count), arrivals("bbr", [1, 2, nan], count=count)
    )
    assert answer.basis == "Intervals are paired, over 2 recordings."
    assert "In some runs no transfer arrived" in str(answer)
    nothing = answer_of(arrivals("cubic", nan, count=0), arrivals("bbr", nan, count=0))
    assert nothing.headline.startswith("No recommendation: no transfer arrived.")


@pytest.mark.parametrize("load", [{"offered_mbps": 20}, {"unfinished": 30}])
def test_under_a_backlog_the_advice_is_never_to_add_to_it(load):
    answer = answer_of(*(arrivals(name, 5, 2, count=50, **load) for name in ("cubic", "bbr")))
    assert answer.headline.endswith("Lower the offered load.")
    assert "the times grow with the duration" in answer.caveats[0]
    assert "lower `arrivals`" in answer.caveats[0]
    assert "raise `arrivals`" not in str(answer) and "Run for longer" not in str(answer)


@pytest.mark.parametrize(
    ("objective", "more"), [(None, ", or judge by the median"), ("min completion_p50_s", "")]
)
def test_after_an_outage_at_the_end_the_advice_is_more_samples(objective, more):
    answer = answer_of(arrivals("cubic", 5, 2, 9), arrivals("bbr", 5, 2, 9), objective=objective)
    assert answer.headline.endswith(f"{UNFINISHED}. Add repeats or traces{more}.")


def test_a_gap_that_may_be_noise_is_not_said_to_be_at_least_so_large():
    answer = answer_of(arrivals("cubic", [1, 9, 2], 2), arrivals("bbr", [2, 2, 2]))
    assert "perhaps 50% shorter p95 completion time (going by lower bounds)" in answer.headline
    sides = results_of(arrivals("cubic", [2, 2, 2])), results_of(arrivals("cubic", [1, 9, 2], 2))
    [change] = BeforeAfter(*sides).changes(P95).values()
    assert _against_before(change, P95).startswith(
        "has 100% longer p95 completion time than before"
    )


def test_back_to_back_percentiles_are_said_to_hide_the_tail():
    usual = {"kind": "transfer", "transfers_done": 50, "transfers_unfinished": 0}
    parts = [
        runs(algorithm=name, completion_mean_s=s, completion_p95_s=s, **usual)
        for name, s in (("cubic", 2), ("bbr", 1))
    ]
    assert "set `arrivals`" in answer_of(*parts).other_cautions[0]
    assert "set `arrivals`" in answer_of(*parts, objective=f"min {P95}").caveats[0]


@pytest.mark.parametrize(
    ("after", "verdict", "passes"),
    [
        (([1, 1, 1], [1, 1, 1.1]), Verdict.LOWER, True),  # one run's bound adds 3% to the mean
        (([1.5] * 3, 1.2), Verdict.LOWER, True),  # 1.8 s is still under 2 s
        (([1.5] * 3, 2), Verdict.UNKNOWN, False),
        (([3] * 3, 2), Verdict.HIGHER, False),
    ],
)
def test_two_folders_are_compared_by_what_the_bounds_allow(after, verdict, passes):
    sides = results_of(arrivals("cubic", [2, 2, 2])), results_of(arrivals("cubic", *after))
    compared = BeforeAfter(*sides)
    [change] = compared.changes(P95).values()
    assert change.verdict == verdict
    assert math.isnan(change.as_row()["change_pct"]) == (verdict == Verdict.UNKNOWN)
    assert Gate(compared, 5).has_passed == passes
