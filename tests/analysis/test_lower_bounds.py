"""What the end of a run cuts off must neither flatter an algorithm nor hide a clear lead."""

import math

import pytest
from pytest import approx

import cellbench
from cellbench import BadInput, analysis
from cellbench.measure.completions import Completions, Times, back_to_back
from cellbench.measure.transfers import Transfer

DEAD = "12Mbit/s:1s 0Mbit/s:59s"
NAN = math.nan


@pytest.mark.parametrize(
    ("count", "until_s", "expected"),
    [
        (None, 5, Completions(2, 1, 1, 0, 2, Times(2, 3, 3))),  # 1 s says nothing beside 2 s
        (None, 9, Completions(2, 1, 5, 0, 3, Times(3, 3, 5))),
        (None, 12, Completions(2, 1, 8, 1, 4, Times(4, 3, 8))),
        (5, 12, Completions(2, 3, 8, 1, 4, Times())),
    ],
)
def test_a_cut_off_transfer_counts_once_it_is_above_the_mean(count, until_s, expected):
    own = [Transfer(0, start_s, end_s, 1, NAN) for start_s, end_s in ((0, 1), (1, 4), (4, NAN))]
    assert back_to_back(own, count, 0, until_s) == expected


def test_a_transfer_that_hangs_from_within_the_warm_up_counts():
    own = [Transfer(0, 0, 1, 1, NAN), Transfer(0, 1, NAN, 1, NAN)]
    assert back_to_back(own, None, 5, 10) == Completions(0, 1, 9, 1, 9, Times())


def test_an_algorithm_whose_last_transfer_hangs_does_not_win(run):
    keys = {"size": "100KB", "transfers": "endless", "loss": "5%", "loss_burst": "4p", "seed": 11}
    expectation = '[expect.quick]\ncolumn = "completion_mean_s"\nat_most = 2'
    results = run(expectation, algorithms=["cubic", "bbr2"], duration="33s", **keys)
    cubic, bbr2 = results.runs.itertuples()
    assert cubic.transfer_cut_off_s == approx(20, abs=0.5)
    assert cubic.completion_mean_s == approx(33 / (cubic.transfers_done + 1), abs=0.01)
    assert "unfinished after 20.1 s" in cubic.caution
    assert bbr2.caution == ""
    [answer] = results.answers
    assert answer.headline.startswith(
        "Going by one sample, use BBRv2. Compared with CUBIC, it has at least "
    )
    assert "With CUBIC, a transfer was unfinished after 20.1 s." in answer.cautions
    assert results.expectations["held"].tolist() == [False, True]


@pytest.mark.parametrize("transfers", ["endless", 10])
def test_one_cut_off_transfer_does_not_hide_a_clear_lead(run, transfers):
    keys = {"size": "1MB", "loss": "5%", "duration": "20s", "transfers": transfers}
    results = run(algorithms=["cubic", "bbr"], **keys)
    cubic, bbr = results.runs.itertuples()
    assert 0 < cubic.transfers_done < 9 < bbr.transfers_done
    assert cubic.completion_at_least_s > 3 * bbr.completion_mean_s
    assert results.answers[0].recommendation.recommended == "bbr"


def test_no_algorithm_is_chosen_if_nothing_finished(run):
    [answer] = run(algorithms=["cubic", "bbr"], size="100MB", duration="2s").answers
    assert answer.headline.startswith("No recommendation: transfers that did not finish")
    assert "is at least 2.00 s with CUBIC and 2.00 s with BBR" in answer.sentences[1]


def test_a_repeat_that_never_finished_is_not_left_out_of_a_mean(run):
    keys = {"traces": "12Mbit/s:10s 0Mbit/s:10s", "size": "100KB", "repeats": 6, "duration": "1s"}
    results = run(algorithms="cubic", **keys)
    times_s = results.runs["completion_mean_s"]
    assert 0 < times_s.count() < 6
    [row] = results.summary.itertuples()
    assert math.isnan(row.completion_mean_s)
    assert row.completion_at_least_s == approx(times_s.fillna(1).mean(), abs=0.001)


def test_no_verdict_rests_on_a_delay_that_leaves_out_a_stuck_queue(run, each_engine):
    expectation = '[expect.low]\ncolumn = "queue_delay_mean_ms"\nat_most = 150'
    keys = {"traces": DEAD, "duration": "60s", "engine": each_engine}
    results = run(expectation, algorithms=["cubic", "vegas"], **keys)
    cubic = results.runs.iloc[0]
    assert cubic["queue_delay_mean_ms"] < 150
    assert cubic["queue_delay_with_queued_ms"] > 3000
    assert "still queued at the end, after waiting up to 59." in cubic["caution"]
    [answer] = results.answers
    assert answer.headline.endswith("have a queuing delay that can be compared.")
    assert answer.sentences == []
    assert any("still queued" in caution for caution in answer.cautions)
    assert set(results.ranking["measure"]) == {"throughput"}
    assert not results.expectations["held"].any()
    assert results.expectations["reason"].str.contains("only a lower bound").all()
    assert analysis.winners(results.runs, "queue_delay_mean_ms", lowest=True).empty
    assert results.summary["runs_understating_delay"].tolist() == [1, 1]
    with pytest.raises(BadInput):
        cellbench.compare(results, results, ["queue_delay_mean_ms"])
    assert "lower bounds" in (results.folder / "summary.tex").read_text()


def test_the_other_traces_still_give_a_verdict_on_delay(run):
    traces = [DEAD, "12Mbit/s:1s 6Mbit/s:1s", "9Mbit/s:1s 6Mbit/s:1s"]
    results = run(algorithms=["cubic", "vegas"], traces=traces, duration="10s")
    assert results.ranking.groupby("measure")["n"].first().to_dict() == {
        "delay": 2,
        "throughput": 3,
    }


def test_a_full_queue_that_keeps_moving_needs_no_caution(run):
    [row] = run(algorithms="cubic", traces="3Mbit/s", duration="60s").runs.itertuples()
    assert row.queue_wait_at_end_ms > 1000
    assert row.caution == ""


@pytest.mark.guest
def test_the_shell_says_that_its_delay_is_too_low(command):
    flood = "ping -q -c 100 -i 0.02 -W 5 $MAHIMAHI_BASE"
    finished = command("shell", "--traces", DEAD, "--", "sh", "-c", f"{flood}; sleep 3")
    assert "still queued at the end" in finished.stderr
