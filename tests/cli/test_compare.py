"""cellbench compare: its words, and a gate that never passes in silence."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up import check_numbers, results_of, runs, transfers

from cellbench import BadInput
from cellbench.analysis.before_after import BeforeAfter
from cellbench.analysis.intervals import ratio_interval
from cellbench.analysis.regressions import Gate
from cellbench.report.compared import comparison_as_json, show_comparison

NAN = math.nan
FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASED = str(FIXTURES / "format-1")


def compared(before, after, limit_pct=5, objective=None):
    both = BeforeAfter(*(results_of(side, objective=objective) for side in (before, after)))
    gate = Gate(both, limit_pct)
    show_comparison(both, gate)
    return json.loads(json.dumps(comparison_as_json(both, gate), allow_nan=False))


def failures(*arguments, **keys):
    gate = compared(*arguments, **keys)["gate"]
    assert gate["passed"] == (not gate["failures"])
    return [line.partition(": ")[2] for line in gate["failures"]]


def cautions(*arguments, **keys):
    gate = compared(*arguments, **keys)["gate"]
    assert gate["passed"]
    return " ".join(gate["cautions"])


def test_one_run_that_is_worse_fails():
    assert failures(runs(ms=50), runs(ms=55)) == [
        "CUBIC has 10% more queuing delay than before (one sample)."
    ]


@pytest.mark.parametrize(
    ("ms", "limit_pct", "fails"),
    [(52.5, 5, False), (52.6, 5, True), (50, 0, False), (50.1, 0, True), (25, 0, False)],
)
def test_the_limit_is_exact(ms, limit_pct, fails):
    assert bool(failures(runs(ms=50), runs(ms=ms), limit_pct)) == fails


def test_noise_passes_with_a_caution():
    noisy = runs(ms=[40, 80, 45, 60], unit="seed")
    assert "may be noise" in cautions(runs(ms=[50] * 4, unit="seed"), noisy)


def test_two_repeats_that_are_both_far_worse_fail_despite_their_interval():
    assert failures(runs(ms=[50, 50], unit="seed"), runs(ms=[70, 120], unit="seed"))


def test_a_large_regression_on_one_trace_fails_though_the_mean_hides_it():
    before, after = runs(ms=[10, 2000, 2000]), runs(ms=[30, 2000, 2000])
    assert failures(before, after) == [
        "on t0, CUBIC has 200% more queuing delay than before (one sample)."
    ]
    assert "On t0 it has 200% more" in compared(before, after)["comparisons"][0]["sentences"][0]


def test_a_small_regression_on_one_trace_fails_only_if_it_takes_the_mean_over_the_limit():
    assert "on t0, CUBIC has 20% more" in cautions(runs(ms=[50] * 5), runs(ms=[60, *[50] * 4]))
    assert failures(runs(ms=[50] * 3), runs(ms=[60, 50, 50]))


def test_a_clear_improvement_passes_and_names_a_trace_that_is_worse():
    assert "on t0" in cautions(runs(ms=[50] * 12), runs(ms=[70, *[20] * 11]))


def test_less_delay_for_half_the_throughput_is_a_trade_off_and_fails():
    result = compared(runs(10, 50), runs(5, 25))
    assert result["comparisons"][0]["sentences"][0] == (
        "CUBIC has 50% less queuing delay than before (one sample), and 50% less throughput "
        "(one sample). That is a trade-off."
    )
    assert [row["verdict"] for row in result["changes"]] == ["better", "worse"]
    assert "does not meet throughput_mbps >= 0.95 * best" in result["gate"]["failures"][0]


def test_a_normalised_condition_is_held_against_both_folders():
    assert "throughput_norm" in failures(runs([10, 20], 50), runs([5, 10], 25))[0]
    assert "still meets" in cautions(runs([10, 20], 50), runs([9.7, 19.4], 25), limit_pct=1)
    assert failures(runs([1, 50, 50]), runs([0.1, 50, 50]))[0].startswith(
        "on t0, CUBIC has 90% less"
    )


def test_a_condition_fails_only_once_it_is_broken():
    objective = "max throughput_mbps if retransmit_pct < 2"
    before = runs(retransmit_pct=0.1)
    assert "still meets" in cautions(before, runs(retransmit_pct=1.0), objective=objective)
    assert failures(before, runs(retransmit_pct=3.0), objective=objective)


def test_another_algorithms_gain_is_no_regression_and_changes_the_recommendation(capsys):
    result = compared(runs(10, 50) + runs(8, 10, "bbr"), runs(10, 50) + runs(12, 10, "bbr"))
    assert (result["gate"]["passed"], result["gate"]["cautions"]) == (True, [])
    assert result["comparisons"][0]["recommendation_changed"]
    assert "The recommendation changed from CUBIC to BBR" in capsys.readouterr().out


def test_a_normalised_objective_goes_by_its_absolute_column():
    [failure] = failures(runs([10, 20]), runs([5, 10]), objective="max throughput_norm")
    assert failure.startswith("CUBIC has 50% less throughput than before")


def test_a_baseline_of_zero():
    keys = {"objective": "min retransmit_pct"}
    assert not failures(runs(retransmit_pct=0.0), runs(retransmit_pct=0.0), **keys)
    assert failures(runs(retransmit_pct=0.0), runs(retransmit_pct=1.5), **keys) == [
        "CUBIC has higher retransmission rate than before (1.50% against 0%; one sample)."
    ]


@pytest.mark.parametrize(
    ("after", "words"),
    [
        (runs([10, 10]), "2 runs of BBR, on t0 and t1."),
        (runs([10]) + runs([10, 10], algorithm="bbr"), "1 run of CUBIC, on t1."),
        (runs([10, NAN]) + runs([10, 10], algorithm="bbr"), "1 run of CUBIC, on t1."),
        (runs([NAN, NAN]) + runs([NAN, NAN], algorithm="bbr"), "2 runs of CUBIC, on t0 and t1."),
        (
            runs([10, 10], [50, NAN]) + runs([10, 10], algorithm="bbr"),
            "the queuing delay is gone from 1 run of CUBIC.",
        ),
    ],
)
def test_what_is_lost_in_after_fails(after, words):
    assert words in failures(runs([10, 10]) + runs([10, 10], algorithm="bbr"), after)


def test_a_lost_setting_fails_and_a_new_one_does_not():
    one, two = (runs(swept={"rtt": rtt}) for rtt in ("20ms", "80ms"))
    assert failures(one + two, one) == ["1 run of CUBIC, on t0 rtt=80ms."]
    assert [each["reason"] for each in compared(one, one + two)["not_compared"]] == ["only_after"]
    assert not failures(one, one + two)
    assert not failures(runs([10, NAN]), runs([10, NAN]))


@pytest.mark.parametrize(
    ("before", "after", "objective", "words"),
    [
        (runs(), runs(algorithm="bbr"), None, "One has the algorithm cubic, and the other bbr"),
        (
            runs(),
            runs(swept={"rtt": "20ms"}),
            None,
            r"the setting \(none\), and the other rtt=20ms",
        ),
        (runs(), runs(seed=2), None, "One has the seed 0, and the other 2"),
        (runs(NAN), runs(), None, "No run in .* was completed"),
        (runs(), transfers(1), None, "Choose one with --objective"),
        (runs(), runs(), "min completion_mean_s", "nothing can be checked"),
    ],
)
def test_what_cannot_be_compared_is_refused(before, after, objective, words):
    with pytest.raises(BadInput, match=words):
        compared(before, after, objective=objective)


def test_two_objectives_are_refused():
    with pytest.raises(BadInput, match=r'has "max goodput_mbps"\. Choose one'):
        BeforeAfter(results_of(runs()), results_of(runs(), objective="max goodput_mbps"))


def test_packets_left_in_the_queue_count_against_the_limit():
    def queued(ms):
        return runs(ms=10, queue_delay_with_queued_ms=ms, queue_wait_at_end_ms=5000.0)

    assert failures(runs(ms=50), queued(900)) == [
        "CUBIC has at least 1,700% more queuing delay than before "
        "(one sample; packets were still queued)."
    ]
    assert failures(queued(100), queued(900))[0].endswith("lower bounds leave that open.")
    assert "cannot be checked" in failures(runs(ms=50), queued(NAN))[0]
    assert "only a lower bound" in cautions(runs(ms=50), queued(20))
    assert "only a lower bound" in cautions(queued(900), queued(900))
    assert compared(runs(ms=50), queued(20))["changes"][0]["verdict"] == "unknown"


def test_an_unfinished_transfer_passes_only_if_it_got_as_far_before():
    assert "cannot be checked" in failures(transfers(4), transfers(2, False))[0]
    assert "at least 100% later" in failures(transfers(2), transfers(4, False))[0]
    assert failures(transfers(4, False, mbps=10), transfers(4, False, mbps=5))
    assert "only a lower bound" in cautions(transfers(4, False), transfers(4, False))
    assert not failures(transfers(4, False), transfers(2))


@pytest.mark.parametrize("seed", range(12))
def test_every_number_follows_from_random_runs(seed):
    random = np.random.default_rng(seed)
    count, unit = random.integers(1, 7), random.choice(["trace", "seed"])
    before = random.uniform(1, 100, (2, count))
    after = before * random.lognormal(0, random.choice([0.003, 0.05, 0.3]), (2, count))
    after *= random.choice([0.5, 1, 1, 1.3], (2, 1))
    sides = [runs(list(mbps), list(ms), unit=unit) for ms, mbps in (before, after)]
    result = compared(*sides, objective="min queue_delay_mean_norm")
    rows = result["changes"]
    for row, was, now in zip(rows, before, after, strict=True):
        pcts = [100 * (each - 1) for each in ratio_interval(now, was)]
        found = np.array([row["change_pct"], row["low_pct"], row["high_pct"]], float)
        assert list(found) == pytest.approx(pcts, nan_ok=True)
        assert [row["before"], row["after"]] == pytest.approx([was.mean(), now.mean()])
    if rows[0]["verdict"] == "better":
        assert result["gate"]["passed"]
    if rows[0]["verdict"] == "worse" and rows[0]["change_pct"] > 5:
        assert not result["gate"]["passed"]
    for row in rows:
        moved = "higher" if row["change_pct"] > 0 else "lower"
        row["verdict"] = {"same": "tie", "unclear": "unclear"}.get(row["verdict"], moved)
    check_numbers(result["comparisons"][0]["sentences"][0].partition(" On t")[0], rows)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--fail-on", "5"], '--fail-on: "5" has no unit. Write it like "5%"'),
        (["--fail-on", "0.05"], '"0.05%" or "5%"'),
        (["--fail-on", "-5%"], "--fail-on: -5% is negative"),
        (["--fail-on", "nan%"], "is not understood"),
        (["--fail-on", ""], "is not understood"),
        (["--objective", "fastest"], 'objective: "fastest" is not an objective'),
        (["--objective", "max thruput_mbps"], "Did you mean throughput_mbps?"),
    ],
)
def test_a_bad_flag_is_refused(refusal, arguments, words):
    assert words in refusal("compare", RELEASED, RELEASED, *arguments)


def test_a_folder_without_results_is_refused(refusal):
    assert "nowhere has no results.json" in refusal("compare", RELEASED, "nowhere")


@pytest.mark.parametrize("name", ["format-1", "format-1-flows", "format-1-misleading"])
def test_a_released_folder_passes_against_itself_and_is_left_alone(name, command, here):
    shutil.copytree(FIXTURES / name, here / "a")
    files = {path: path.stat().st_mtime_ns for path in here.rglob("*")}
    finished = command("compare", "a", "a", "--fail-on", "0%")
    assert (finished.returncode, finished.stderr) == (0, "")
    assert "Passed, with a limit of 0%" in finished.stdout
    assert files == {path: path.stat().st_mtime_ns for path in here.rglob("*")}


def test_a_released_folder_is_compared_with_its_experiment_run_today(run, command):
    today = run((FIXTURES / "format-1/experiment.toml").read_text(), duration="1s")
    result = json.loads(command("compare", RELEASED, today.folder, "--json").stdout)
    assert [each.partition(" by ")[0] for each in result["differences"]] == ["The runs were made"]
    assert (len(result["changes"]), result["not_compared"], result["gate"]) == (4, [], None)


def test_a_rivals_new_parameter_is_not_taken_for_new_code(run):
    toml = '[variant.rival]\nbase = "bbr2"\nbeta = {}'
    sides = [
        run(toml.format(beta), algorithms="cubic", against="rival", duration="1s")
        for beta in (76, 20)
    ]
    assert BeforeAfter(*sides).differences == ["rival had beta=76, and has beta=20."]


def test_a_real_change_of_a_key_is_named(run, command):
    small, large = (run(algorithms="cubic", buffer=size).folder for size in ("100KB", "1MB"))
    worse = command("compare", small, large, "--fail-on", "5%")
    assert (worse.returncode, "buffer was 100KB, and is 1MB." in worse.stdout) == (1, True)
    assert command("compare", large, small, "--fail-on", "5%").returncode == 0
    assert command("compare", small, large).returncode == 0
    by_rate = ("--objective", "max throughput_norm", "--fail-on", "150%")
    assert command("compare", small, large, *by_rate).returncode == 0


def test_a_real_regression_in_a_c_file_fails(run, command, edited_copy):
    old, folders = "return max_t(u32, (w->bw_est * w->rtt_min) / tp->mss_cache, 2);", []
    for new in (old, "return 2 + 0 * w->bw_est * tp->mss_cache;"):
        file = edited_copy("westwood", "mine", old, new)
        folders.append(run(algorithms=[file, "cubic"], loss="1%").folder)
    finished = command("compare", *folders, "--fail-on", "5%", "--json")
    result = json.loads(finished.stdout)
    assert result["differences"] == ["The code in the runs of mine has changed."]
    assert finished.returncode == 1
    assert "less throughput than before" in result["gate"]["failures"][-1]
    assert [row["verdict"] for row in result["changes"]][1:] == ["worse", "same", "same"]
