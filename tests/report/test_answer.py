"""The answer's words and numbers, on tables small enough to work out by hand."""

import math

import pytest
from made_up import results_of, rows_of

from cellbench.report.answer import lead_counts
from cellbench.report.wording.sentences import signed_percent

NAN = math.nan
SAME = {"a": [5], "b": [5]}


def answer_to(mbps, ms, unit="trace", objective=None, **columns):
    [answer] = results_of(rows_of(mbps, ms, unit, **columns), objective=objective).answers
    return answer


def test_a_recommendation_in_full():
    """Normalised, b has 0.97, 0.98 and 0.99 of CUBIC's throughput.

    In logarithms its standard error is 0.01/0.98/√3, which times t = 4.303 is 0.0254. That makes
    0.955 to 1.005. CUBIC's delays are 3, 4 and 5 times b's: 0.25 within a factor of e^0.621.
    """
    answer = answer_to(
        {"cubic": [10, 20, 100], "b": [9.7, 19.6, 99], "c": [5, 10.2, 49]},
        {"cubic": [30, 80, 150], "b": [10, 20, 30], "c": [19, 40, 63]},
    )
    assert str(answer).split("\n  ") == [
        "g: Use b. Compared with CUBIC, it has 75% less queuing delay and perhaps 2.0% less "
        "throughput.",
        "The choice is clear.",
        "The objective is the least mean queuing delay, among the algorithms within 5% of the "
        "most throughput.",
        "Compared with CUBIC (the runner-up), b has 2.0% less throughput (95% interval "
        "−4.5% to +0.5%) and 75% less queuing delay (95% interval −87% to −53%).",
        "Ruled out: compared with CUBIC, c has 50% less throughput (95% interval −52% to −47%).",
        "Taking each metric by itself, CUBIC has the most throughput, though not clearly; b has "
        "the least queuing delay.",
        "b is furthest behind on t0: compared with CUBIC, it has 3.0% less throughput (9.70 Mbit/s "
        "against 10.0 Mbit/s).",
        "Intervals are paired, over 3 recordings. A percentage without two numbers beside it "
        "comes from the normalised columns, in which each recording counts alike.",
    ]


def test_the_table_of_recommendations():
    rows = rows_of({"a": [10, 20], "b": [9.9, 19.8]}, {"a": [50, 51], "b": [10, 10]})
    [row] = results_of(rows).recommendations.to_dict("records")
    assert list(row.items())[:6] == [
        ("group", "g"),
        ("setting", ""),
        ("objective", "min queue_delay_mean_norm if throughput_norm >= 0.95 * best"),
        ("recommended", "b"),
        ("runner_up", "a"),
        ("is_clear", True),
    ]


def test_the_cost_against_cubic_is_the_recommended_algorithms_own():
    mbps = {"cubic": [10], "bbr": [9.7], "low": [5]}
    answer = answer_to(mbps, {"cubic": [240], "bbr": [29], "low": [10]})
    assert answer.headline == (
        "Going by one sample, use BBR. Compared with CUBIC, it has 3.0% less throughput and "
        "88% less queuing delay."
    )


def test_a_users_objective_decides_and_its_cost_is_in_the_headline():
    mbps, ms = {"a": [10, 20], "b": [8, 16]}, {"a": [240, 480], "b": [10, 20]}
    answer = answer_to(mbps, ms, objective="max throughput_norm")
    assert answer.objective == "The objective is the most throughput."
    assert answer.headline == (
        "Use a. Compared with b, it has 25% more throughput and 24 times the queuing delay."
    )


def test_none_is_recommended_if_none_meets_the_conditions():
    objective = "max throughput_mbps if queue_delay_mean_ms < 10 and retransmit_pct < 2"
    lost = {"a": 0, "b": 2.0004}
    answer = answer_to(SAME, {"a": [50], "b": [5]}, objective=objective, retransmit_pct=lost)
    assert answer.headline == "No recommendation: no algorithm meets the objective's conditions."
    assert answer.sentences == [
        "Ruled out: a has a mean queuing delay of 50.0 ms.",
        "Ruled out: b has a retransmission rate of 2.0004%.",
    ]
    assert (answer.recommendation.recommended, answer.recommendation.is_clear) == ("", False)


@pytest.mark.parametrize(
    ("objective", "runner_up"), [(None, "b"), ("max throughput_mbps if throughput_mbps > 9", "")]
)
def test_the_runner_up_is_what_the_objective_would_choose_next(objective, runner_up):
    mbps, ms = {"a": [10], "b": [8], "c": [8.1]}, {"a": [9], "b": [2], "c": [3]}
    answer = answer_to(mbps, ms, objective=objective)
    assert (answer.recommendation.recommended, answer.recommendation.runner_up) == ("a", runner_up)
    assert "Only a meets the conditions." in answer.sentences


def test_a_mean_that_is_exactly_on_the_bound_meets_it():
    answer = answer_to({"a": [2.2], "b": [2.09]}, {"a": [50], "b": [5]})
    assert answer.recommendation.recommended == "b"


@pytest.mark.parametrize(
    ("columns", "is_recommended"),
    [({}, False), ({"policer_mbps": 1}, True), ({"transfers_done": 1}, True)],
)
def test_none_is_recommended_if_the_link_is_hardly_used(columns, is_recommended):
    if "transfers_done" in columns:
        columns |= {"completion_mean_s": {"a": 1, "b": 2}, "transfers_unfinished": 0}
    answer = answer_to({"a": [0.9], "b": [0.2]}, SAME, capacity_mbps=10, **columns)
    assert bool(answer.recommendation.recommended) == is_recommended
    if not is_recommended:
        assert "the link is hardly used" in answer.headline
        assert answer.sentences == ["The link is filled to 9.00% with a and 2.00% with b."]


def test_a_narrow_miss_is_not_rounded_onto_the_limit():
    answer = answer_to({"a": [10] * 3, "b": [9.297, 9.497, 9.697]}, {"a": [50] * 3, "b": [5] * 3})
    assert "b misses the condition on throughput by under 1%, and could win" in answer.certainty
    assert "Ruled out: compared with a, b has 5.03% less throughput" in str(answer)


def test_absolute_means_that_point_the_other_way_are_said_beside_the_headline():
    """Normalised, a's delay is (9 + 1) ÷ 2 and b's (1 + 2) ÷ 2. In ms they are 504.5 and 1000.5."""
    answer = answer_to({"a": [10, 10], "b": [5, 5]}, {"a": [9, 1000], "b": [1, 2000]})
    assert answer.headline.endswith("perhaps 3.3 times the queuing delay.")
    assert answer.caveats == [
        "Percentages count each recording alike. By the absolute means, a has less queuing delay "
        "than b."
    ]


def test_a_tie_is_said():
    answer = answer_to({"a": [10, 20], "b": [10, 20]}, {"a": [10.05, 20.1], "b": [10, 20]})
    assert answer.headline.startswith("Use b or a; they tie. ")
    assert answer.certainty == "No single winner: b and a are within 1% in queuing delay."


@pytest.mark.parametrize(
    ("mbps", "ms", "recommended", "doubt"),
    [
        ([10, 10, 10], [5, 60, 20], "b", "the lead over a in queuing delay varies too much."),
        ([10, 10, 10], [5, 49, 20], "b", "varies too much, though it is there every time."),
        ([10, 9, 9.9], [10, 10, 10], "b", "b may miss the condition on throughput."),
        ([9.9, 1, 9], [10, 10, 10], "a", "meet the condition on throughput, and could then win."),
    ],
)
def test_what_makes_a_choice_unclear_is_said(mbps, ms, recommended, doubt):
    answer = answer_to({"a": [10] * 3, "b": mbps}, {"a": [50, 51, 52], "b": ms}, "seed")
    assert answer.headline.startswith(f"Use {recommended}, though the choice is not clear.")
    assert answer.certainty.endswith(doubt)
    assert not answer.recommendation.is_clear


def test_noise_around_zero_is_no_clear_lead():
    marks = {"a": [-3, 2, -2], "b": [2, -2, 3]}
    fives = {"a": [5] * 3, "b": [5] * 3}
    answer = answer_to(fives, fives, "seed", "min ce_marks", ce_marks=marks)
    assert (answer.recommendation.recommended, answer.recommendation.is_clear) == ("a", False)


def test_one_run_claims_no_interval():
    answer = answer_to({"a": [10], "b": [8]}, {"a": [5], "b": [20]})
    assert answer.headline.startswith("Going by one sample, use a. ")
    assert answer.certainty == "Not clear: one sample gives no interval."
    assert answer.basis.startswith("One run each gives no interval.")


def test_identical_repeats_are_no_new_evidence():
    answer = answer_to({"a": [10] * 3, "b": [8] * 3}, {"a": [5] * 3, "b": [20] * 3}, "seed")
    assert "95%" not in str(answer)
    assert answer.certainty.endswith("for exactly this setting, whose results do not vary.")
    assert answer.basis == "All 3 repeats were identical, so they give no interval."


def test_the_worst_trace_is_named():
    mbps = {"a": [10] * 4, "b": [10, 8.5, 10, 10]}
    answer = answer_to(mbps, {"a": [50] * 4, "b": [5] * 4})
    assert answer.sentences[-1] == (
        "b is furthest behind on t1: compared with a, it has 15% less throughput (8.50 "
        "Mbit/s against 10.0 Mbit/s)."
    )


def test_one_with_the_most_throughput_everywhere_is_worst_where_its_delay_is():
    answer = answer_to({"a": [10, 10], "b": [5, 5]}, {"a": [20, 90], "b": [10, 10]})
    assert (answer.worst.trace, answer.worst.column) == ("t1", "queue_delay_mean_ms")
    assert "9.0 times the queuing delay (90.0 ms against 10.0 ms)" in answer.worst.sentence


def test_what_failed_stands_beside_the_headline():
    mbps = {"a": [10, NAN], "b": [8, 99], "never": [NAN, NAN]}
    answer = answer_to(mbps, mbps, synthetic=True)
    assert answer.table["throughput_mbps"].tolist() == [10, 8]
    assert answer.caveats == [
        "SYNTHETIC stand-ins, not recordings: 1 of 1 trace.",
        "No run was completed by never.",
        "Left out, since not every algorithm completed them: 1 of 2 repeats.",
        "a itself failed in 1 run.",
    ]
    assert answer_to({"a": [NAN]}, {"a": [NAN]}).headline.startswith("No recommendation")


def test_delivering_nothing_is_not_the_least_delay():
    answer = answer_to({"a": [4], "b": [0]}, {"a": [500], "b": [NAN]})
    assert answer.headline.startswith("Going by one sample, use a. ")
    assert "Delays cannot be compared: some algorithm has none." in answer.cautions
    nothing = answer_to({"a": [0], "b": [0]}, {"a": [NAN], "b": [NAN]})
    assert nothing.headline == "No recommendation: no algorithm delivered anything."


def test_beside_another_flow_the_greediest_is_not_the_choice():
    """a leaves its rival 1 of 10 Mbit/s: 100 / (2 × 82) is 0.61."""
    delays = {"a": [5], "b": [10]}
    ours = rows_of({"a": [9], "b": [4.6]}, delays, capacity_mbps=10, against="cubic")
    rivals = rows_of({"a": [1], "b": [4.6]}, delays, flow=1, flow_name="against", algorithm="cubic")
    [answer] = results_of(ours, rivals).answers
    assert answer.headline.startswith("Going by one sample, use b when competing with CUBIC. ")
    assert answer.sentences[0] == (
        "Compared with a (the runner-up), b has a Jain's index of 1.00 against 0.610 and a "
        "utilisation "
        "of 0.920 against 1.00; the flow under test has 49% less throughput (4.60 Mbit/s against "
        "9.00 Mbit/s) and 2.0 times the queuing delay (10.0 ms against 5.00 ms)."
    )


def test_flows_that_share_an_idle_link_equally_are_not_the_choice():
    ours = rows_of({"a": [6], "b": [2]}, SAME, capacity_mbps=10)
    others = rows_of({"a": [4], "b": [2]}, SAME, flow=1)
    [answer] = results_of(ours, others).answers
    assert answer.recommendation.recommended == "a"
    assert "throughput" not in str(answer), "the share of the first of identical flows is random"


@pytest.mark.parametrize(
    ("unfinished", "headline", "sentence"),
    [
        (1, "use b.", "75% shorter mean completion time (1.00 s against 4.00 s)"),
        (9, "did not finish", "Unfinished transfers per flow: 0 with a and 9.00 with b."),
    ],
)
def test_transfers_are_ranked_by_time_only_if_most_finished(unfinished, headline, sentence):
    metrics = {"completion_mean_s": {"a": 4, "b": 1}, "transfers_done": 20}
    answer = answer_to(SAME, SAME, **metrics, transfers_unfinished={"a": 0, "b": unfinished})
    assert headline in answer.headline
    assert sentence in answer.sentences[0]


@pytest.mark.parametrize(
    ("rival_s", "objective", "recommended"),
    [(2.5, None, ""), (4, None, "a"), (4, "max throughput_mbps if completion_mean_s < 3", "")],
)
def test_a_leader_with_a_hung_transfer_must_still_lead_if_that_takes_as_long_again(
    rival_s, objective, recommended
):
    """19 transfers and one of 20 s have a mean of 2 s. With 40 s, that would be 3 s."""
    metrics = {"completion_mean_s": {"a": 2, "b": rival_s}, "transfers_done": 19}
    hung = {"transfer_cut_off_s": {"a": 20, "b": 0}, "transfers_overdue": {"a": 1, "b": 0}}
    answer = answer_to(SAME, SAME, objective=objective, **metrics, **hung, transfers_unfinished=1)
    assert answer.recommendation.recommended == recommended
    assert ("could change the order" in answer.headline) == (not recommended)
    assert ("at most 50% shorter" in answer.headline) == bool(recommended)
    assert answer.caveats == ["With a, a transfer was unfinished after 20.0 s."]


@pytest.mark.parametrize(("stall_s", "recommended"), [(1.5, "b"), (0.05, "a")])
def test_video_goes_by_bitrate_among_those_that_stall_least(stall_s, recommended):
    stalls = {"a": stall_s, "b": 0}
    answer = answer_to(SAME, SAME, video_mbps={"a": 3, "b": 2}, video_stall_s=stalls)
    assert answer.recommendation.recommended == recommended
    assert "video bitrate and a stall time of 0" in answer.headline


def test_of_two_that_play_the_same_video_the_one_with_less_delay_comes_first():
    answer = answer_to(SAME, {"a": [28], "b": [10]}, video_mbps=3, video_stall_s=0)
    assert answer.headline == (
        "Going by one sample, use b or a; they tie. Compared with a, b has about the same video "
        "bitrate and 64% less queuing delay."
    )


def test_recommendations_are_counted_over_a_sweep():
    rows = [
        row
        for setting, (a, b) in enumerate([(10, 5), (10, 6), (10, 10), (0.1, 0.1)])
        for row in rows_of({"a": [a], "b": [b]}, {"a": [2], "b": [1]}, setting=str(setting))
    ]
    assert lead_counts(results_of(rows).answers) == [
        "Use a in 2 of 4 settings, b in 1 and none in 1. The choice is clear in none."
    ]


def test_the_count_over_a_sweep_says_how_many_choices_are_ties():
    rows = [
        row
        for setting, delay_ms in enumerate([10, 10, 20])
        for row in rows_of(SAME, {"a": [10], "b": [delay_ms]}, setting=str(setting))
    ]
    assert lead_counts(results_of(rows).answers) == [
        "Use a in 3 of 3 settings. The choice is a tie in 2, and clear in none."
    ]


@pytest.mark.parametrize(
    ("ratio", "text"),
    [
        (0.0001, "−100%"),
        (0.86, "−14%"),
        (0.9999, "0.0%"),
        (1.032, "+3.2%"),
        (1.9998, "+100%"),
        (102, "over +10,000%"),
    ],
)
def test_the_end_of_an_interval_is_one_signed_percentage(ratio, text):
    assert signed_percent(ratio) == text
