"""The answer's words and numbers, on tables small enough to work out by hand."""

import math
from pathlib import Path

import pandas as pd
import pytest

import cellbench
from cellbench.report.answer import lead_counts

NAN = math.nan
STORED = cellbench.load(Path(__file__).parents[1] / "fixtures/format-1")


def rows_of(mbps, ms, unit="trace", **columns):
    """Each algorithm has a list of values, one for each recording or repeat."""
    usual = STORED.runs.iloc[0].to_dict() | {"group": "g"}
    for name in mbps:
        for index, (rate, delay) in enumerate(zip(mbps[name], ms[name], strict=True)):
            about = (
                {"seed": index}
                if unit == "seed"
                else dict.fromkeys(("trace", "recording"), f"t{index}")
            )
            about |= {"algorithm": name, "tested": name, "run": f"{name}{index}"}
            about["status"] = "failed" if math.isnan(rate) else "ok"
            metrics = {"throughput_mbps": rate, "goodput_mbps": rate, "queue_delay_mean_ms": delay}
            own = {key: v[name] if isinstance(v, dict) else v for key, v in columns.items()}
            yield usual | about | metrics | own


def answers_to(*rows):
    return STORED.with_runs(pd.DataFrame(rows)).answers


def answer_to(mbps, ms, unit="trace", **columns):
    [answer] = answers_to(*rows_of(mbps, ms, unit, **columns))
    return answer


def test_a_trade_off_in_full():
    """Normalised, b has 0.95, 0.96 and 0.97 of a's throughput: a mean of 0.96, and 1/0.96 is 1.042.

    In logarithms its standard error is 0.01/0.96/√3, which times t = 4.303 is 0.0259. That makes
    1.015 to 1.069, or 0.935 to 0.985 the other way round. a's delays are 3, 4 and 5 times b's, and
    c's 1.9, 2 and 2.1 times: 0.25 within a factor of e^0.621, and 0.5 within e^0.124.
    """
    answer = answer_to(
        {"a": [10, 20, 100], "b": [9.5, 19.2, 97], "c": [5, 10.2, 49]},
        {"a": [30, 80, 150], "b": [10, 20, 30], "c": [19, 40, 63]},
    )
    assert answer.headline == "Choose a for throughput at 4.0 times the delay, and b for low delay."
    assert answer.sentences == [
        "a has the most throughput, 43.3 Mbit/s: 4.2% more than b (95% interval +1.5% to +6.9%).",
        "b has the least queuing delay, 20.0 ms: 50% less than c (95% interval −56% to −43%).",
        "Dominated in throughput and delay: c (by b).",
        "Within 5% of the most throughput, the least delay is that of b: against a, it has 75% "
        "less delay (95% interval −87% to −53%) for 4.0% less throughput "
        "(95% interval −6.5% to −1.5%).",
    ]
    assert answer.basis.startswith("Intervals are paired, over 3 recordings.")
    assert answer.cautions == []


def test_noise_is_no_clear_difference():
    answer = answer_to({"a": [10, 6, 10], "b": [8, 10, 6]}, {"a": [9, 20, 9], "b": [20, 9, 12]})
    assert answer.headline == "There is no clear difference between the algorithms."
    assert all("No clear difference from b" in sentence for sentence in answer.sentences[:2])
    assert "every time" not in str(answer)
    assert answer.sentences[2] == "No algorithm is clearly dominated."


def test_a_steady_lead_of_under_one_percent_is_none():
    answer = answer_to({"a": [10, 20], "b": [9.95, 19.9]}, {"a": [50, 51], "b": [10, 10]})
    assert answer.headline == "Choose b for low delay; there is no clear difference in throughput."


def test_one_that_is_far_behind_but_erratic_is_not_recommended():
    mbps = {"a": [10, 10, 10], "erratic": [9.9, 1, 9]}
    answer = answer_to(mbps, {"a": [50, 51, 52], "erratic": [10, 10, 10]})
    assert answer.headline == (
        "Choose a for throughput (no clear lead) at 5.1 times the delay, "
        "and erratic for low delay at 34% less throughput."
    )
    assert answer.sentences[0].endswith("varies too much, though it is there every time.")


def test_one_run_claims_no_interval():
    answer = answer_to({"a": [10], "b": [8]}, {"a": [5], "b": [20]})
    assert answer.headline == "Going by one sample, choose a for throughput and for low delay."
    assert answer.sentences[0] == "a has the most throughput, 10.0 Mbit/s: 25% more than b."
    assert answer.basis.startswith("One run each gives no interval.")


def test_identical_repeats_are_no_new_evidence():
    answer = answer_to({"a": [10] * 3, "b": [8] * 3}, {"a": [5] * 3, "b": [20] * 3}, "seed")
    assert "95%" not in str(answer)
    assert answer.basis == "All 3 repeats were identical, so they give no interval."


def test_what_failed_is_said():
    mbps = {"a": [10, 99], "b": [8, NAN], "never": [NAN, NAN]}
    answer = answer_to(mbps, mbps, synthetic=True)
    assert "10.0 Mbit/s" in answer.sentences[0]
    assert answer.cautions == [
        "SYNTHETIC stand-ins, not recordings: 1 of 1 trace.",
        "No run was completed by never.",
        "Left out, since not every algorithm completed them: 1 of 2 repeats.",
    ]
    assert answer_to({"a": [NAN]}, {"a": [NAN]}).headline.startswith("No answer")


def test_delivering_nothing_is_not_the_least_delay():
    answer = answer_to({"a": [4], "b": [0]}, {"a": [500], "b": [NAN]})
    assert answer.headline == "Going by one sample, choose a for throughput."
    assert "Delays cannot be compared: some algorithm has none." in answer.cautions
    nothing = answer_to({"a": [0], "b": [0]}, {"a": [NAN], "b": [NAN]})
    assert nothing.headline == "No algorithm delivered anything."


def test_beside_another_flow_the_greediest_is_not_the_choice():
    """a leaves its rival 1 of 10 Mbit/s: 100 / (2 × 82) is 0.61, and 1 is 64% above that."""
    delays = {"a": [5], "b": [10]}
    ours = rows_of({"a": [9], "b": [4]}, delays, capacity_mbps=10)
    rivals = rows_of({"a": [1], "b": [4]}, delays, flow=1, flow_name="against", algorithm="cubic")
    [answer] = answers_to(*ours, *rivals)
    assert answer.headline == "Going by one sample, choose b for fairness."
    assert answer.sentences[:3] == [
        "b has the highest Jain's index, 1.00: 64% higher than a.",
        "All flows together fill the link to 100% with a and 80.0% with b.",
        "In the flow under test, one of 2: a has the most throughput, 9.00 Mbit/s: "
        "125% more than b.",
    ]


@pytest.mark.parametrize(
    ("unfinished", "headline", "sentence"),
    [
        (1, "choose b for completion time", "completion time, 1.00 s: 75% less than a."),
        (9, "did not finish", "Unfinished transfers per flow: 0 with a and 9.00 with b."),
    ],
)
def test_transfers_are_ranked_by_time_only_if_most_finished(unfinished, headline, sentence):
    both = {"a": [5], "b": [5]}
    metrics = {"completion_mean_s": {"a": 4, "b": 1}, "transfers_done": 20}
    answer = answer_to(both, both, **metrics, transfers_unfinished={"a": 0, "b": unfinished})
    assert headline in answer.headline
    assert answer.sentences[0].endswith(sentence)


@pytest.mark.parametrize(
    ("rival_s", "headline"),
    [
        (2.5, "No choice: transfers that did not finish could change the order. Run for longer."),
        (4, "choose a for completion time, though a transfer was unfinished after 20.0 s."),
    ],
)
def test_a_leader_with_a_hung_transfer_must_still_lead_if_that_takes_as_long_again(
    rival_s, headline
):
    """19 transfers and one of 20 s have a mean of 2 s. With 40 s, that would be 3 s."""
    both = {"a": [5], "b": [5]}
    metrics = {"completion_mean_s": {"a": 2, "b": rival_s}, "transfers_done": 19}
    hung = {"transfer_cut_off_s": {"a": 20, "b": 0}, "transfers_overdue": {"a": 1, "b": 0}}
    answer = answer_to(both, both, **metrics, **hung, transfers_unfinished=1)
    assert answer.headline.endswith(headline)


def test_video_is_ranked_by_bitrate_with_its_stalls_beside_it():
    both = {"a": [5], "b": [5]}
    answer = answer_to(both, both, video_mbps={"a": 3, "b": 2}, video_stall_s={"a": 1.5, "b": 0})
    assert answer.sentences[:2] == [
        "a has the highest video bitrate, 3.00 Mbit/s: 50% more than b.",
        "Video stalls for 1.50 s with a and 0 s with b.",
    ]
    assert answer.headline.endswith(
        "a for video bitrate at 1.50 s more of stalls, and b for the least stalling."
    )


def test_the_first_of_many_identical_flows_is_not_ranked_by_throughput():
    delays = {"a": [5], "b": [10]}
    first, second = (
        rows_of({"a": [9], "b": [5]}, delays),
        rows_of({"a": [1], "b": [5]}, delays, flow=1),
    )
    [answer] = answers_to(*first, *second)
    assert "throughput" not in str(answer)
    assert "choose b for fairness" in answer.headline


def test_leads_are_counted_over_a_sweep():
    rows = [
        row
        for setting, mbps in enumerate([5, 6, 10, 20])
        for row in rows_of({"a": [10], "b": [mbps]}, {"a": [2], "b": [1]}, setting=str(setting))
    ]
    assert lead_counts(answers_to(*rows)) == [
        "Most throughput: a in 2 of 4 settings, b in 1 and no clear leader in 1.",
        "Least queuing delay: b in 4 of 4 settings.",
    ]
