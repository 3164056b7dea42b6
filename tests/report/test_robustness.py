"""Robustness from its runs to its sentence, its grid and its table."""

import json
import random
import re
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cellbench
from cellbench.analysis.recommendation import recommend
from cellbench.analysis.robustness import robustness, robustness_table
from cellbench.experiment.variations import VARIATIONS
from cellbench.report.robustness_grid import CONTROL_NOTE, robustness_grid
from cellbench.report.wording.robustness import holds_sentence

STORED = cellbench.load(Path(__file__).parents[1] / "fixtures/format-1")
USUAL = STORED.runs.iloc[0].to_dict() | {"group": "g", "capacity_mbps": 10.0}
WORDS = {each.name: each.words for each in VARIATIONS}
# For each algorithm, a throughput and a delay on each recording
A_WINS = {"a": [(10, 10), (10, 11), (10, 12)], "b": [(10, 50), (10, 56), (10, 61)]}
B_WINS = {"a": A_WINS["b"], "b": A_WINS["a"]}
B_LEADS = {"a": [(10, 10), (10, 40), (10, 20)], "b": [(10, 20), (10, 10), (10, 15)]}
TIE = {"b": [(10, 10)] * 3, "a": [(10, 10.01)] * 3}
IDLE = {"a": [(0.1, 1)] * 3, "b": [(0.1, 2)] * 3}
FAILS = {"a": [(10, 10), (None, None), (10, 12)], "b": A_WINS["b"]}


def rows_of(values, variation="", repeat=0):
    for name, points in values.items():
        for trace, (rate_mbps, delay_ms) in enumerate(points):
            run = f"{name} {trace} {repeat}"
            row = USUAL | {"trace": f"t{trace}", "recording": f"t{trace}", "run": run + variation}
            row |= {"algorithm": name, "tested": name, "seed": repeat, "repeat": repeat}
            row |= {"throughput_mbps": rate_mbps, "queue_delay_mean_ms": delay_ms}
            row |= {"status": "ok" if rate_mbps else "failed"}
            yield row | ({"variation": variation, "unchanged_run": run} if variation else {})


def results_of(*repeats, **varied):
    """Results with these repeats, of which the first was varied. Other variations were not run."""
    rows = [row for number, each in enumerate(repeats) for row in rows_of(each, repeat=number)]
    results = STORED.with_runs(pd.DataFrame(rows))
    results._varied_runs = pd.DataFrame([row for n in varied for row in rows_of(varied[n], n)])
    about = {name: USUAL[name] for name in ("case", "setting", "group")}
    planned = [
        about | {"variation": name, "words": words, "reason": "No." * (name not in varied)}
        for name, words in WORDS.items()
    ]
    results.index["robustness"] = {"variations": planned, "runs": []}
    return results


def found_in(results):
    return robustness(results, recommend(results))


def grid_of(results):
    found = found_in(results)
    return robustness_grid(found, dict.fromkeys(found, "g"))


def sentence_of(results):
    [found] = found_in(results).values()
    return holds_sentence(found)


def test_the_sentence_groups_the_exceptions_by_their_outcome():
    results = results_of(
        A_WINS,
        small_buffer=B_WINS,
        large_buffer=A_WINS,
        short_rtt=TIE,
        long_rtt=B_LEADS,
        independent_loss=B_WINS,
        bursty_loss=IDLE,
    )
    assert sentence_of(results) == (
        "Holds in 2 of 6 variations; with a 150 KB buffer or 1% loss, use b; with a 100 ms RTT, b "
        "leads, but not clearly; with 1% loss in bursts, none can be recommended."
    )
    grid = grid_of(results)
    assert [cell for _, cell in grid.tables[0].text_rows] == [
        *("a", "b", "a", "a*", "b*", "b", "none"),
        *["not run (note 1)"] * 5,
        "2 of 6",
    ]
    assert grid.notes == ["* Its lead is not clear.", "Note 1: No."]


def test_a_long_list_of_exceptions_is_cut_and_counted():
    assert sentence_of(results_of(A_WINS, **dict.fromkeys(WORDS, B_WINS))) == (
        "Holds in 0 of 11 variations; with a 150 KB buffer, a 6 MB buffer, a 20 ms RTT or 8 other "
        "changes, use b."
    )


def test_a_variation_with_a_failed_run_is_reported_and_does_not_count():
    results = results_of(A_WINS, small_buffer=A_WINS, long_rtt=FAILS)
    assert sentence_of(results) == (
        "Holds in 1 of 1 variation. Left out for runs that failed or are not done: 1 variation."
    )
    assert (len(results.failures), list(results.varied_failures["variation"])) == (0, ["long_rtt"])
    assert set(robustness_table(found_in(results))["variation"]) == {"small_buffer"}
    assert "1 of its 6 runs failed" in " ".join(grid_of(results).notes)


def test_a_run_that_fails_with_no_change_is_not_blamed_on_a_variation():
    assert sentence_of(results_of(FAILS, long_rtt=FAILS)) == "Holds in 1 of 1 variation."


def test_what_the_smaller_sample_changes_is_not_blamed_on_a_variation():
    results = results_of(B_WINS, A_WINS, A_WINS, small_buffer=B_WINS, long_rtt=A_WINS)
    assert sentence_of(results) == (
        "Holds in 1 of 2 variations, run on only the first repeat, where b leads even with no "
        "change."
    )
    grid = grid_of(results)
    assert grid.tables[0].text_rows[:2] == [
        ["the answer", "a"],
        ["no change", "b (the first repeat)"],
    ]
    assert CONTROL_NOTE in grid.notes
    assert sentence_of(results.where(repeat=0)) == (
        "Holds in 1 of 2 variations; with a 100 ms RTT, use a."
    )
    assert sentence_of(results.where(repeat=1)) == "No variation has a result."


def test_the_sample_is_named_where_only_some_traces_were_varied():
    values = {"a": [(10, 20), (10, 20), (10, 1)], "b": [(10, 15), (10, 16), (10, 90)]}
    results = results_of(values, long_rtt={name: each[:2] for name, each in values.items()})
    assert sentence_of(results) == (
        "Holds in 0 of 1 variation, run on only 2 of 3 traces, where b leads even with no change."
    )


def test_nothing_holds_where_nothing_is_recommended():
    assert sentence_of(results_of(IDLE, small_buffer=IDLE, long_rtt=B_WINS)) == (
        "There is a recommendation in 1 of 2 variations; with a 100 ms RTT, use b."
    )


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_the_sentence_and_the_choice_follow_from_the_table(seed):
    draw = random.Random(seed)
    names, traces = "pqrs"[: draw.randint(2, 4)], draw.randint(1, 5)

    def values():
        means = {name: (draw.uniform(8.5, 10), draw.uniform(10, 90)) for name in names}
        return {
            name: [(rate * draw.uniform(0.99, 1), ms * draw.uniform(0.8, 1)) for _ in range(traces)]
            for name, (rate, ms) in means.items()
        }

    varied = {name: values() for name in draw.sample(list(WORDS), draw.randint(1, 4))}
    results = results_of(values(), **varied)
    [main], table = recommend(results).values(), robustness_table(found_in(results))
    opening, *clauses = sentence_of(results).removesuffix(".").split("; ")
    winners = table[table["recommended"]].set_index("variation")
    assert winners.index.is_unique
    others = winners[winners["algorithm"] != main.recommended]
    counts = len(winners) - len(others), table["variation"].nunique()
    assert tuple(map(int, re.findall(r"\d+", opening))) == counts == (counts[0], len(varied))
    said = {}
    for clause in clauses:
        words, use, leads = re.fullmatch(r"with (.*), (?:use (.)|(.) leads.*)", clause).groups()
        said |= dict.fromkeys(re.split(", | or ", words), (use or leads, bool(use)))
    assert said == {WORDS[row.Index]: (row.algorithm, row.is_clear) for row in others.itertuples()}
    for name, rows in table.set_index("algorithm").groupby("variation"):
        rates = pd.DataFrame({each: [rate for rate, _ in varied[name][each]] for each in names})
        normalised = rates.div(rates.max(axis=1), axis=0).mean()
        assert rows["throughput_norm"].to_dict() == pytest.approx(normalised.to_dict())
        delays = rows["queue_delay_mean_norm"][normalised >= 0.95 * normalised.max()]
        assert delays[winners["algorithm"][name]] < 1.0102 * delays.min()  # a tie is 1%


SHORT = {"traces": "6Mbit/s:2s 12Mbit/s:3s", "duration": "2s", "algorithms": ["cubic", "bbr"]}


@pytest.mark.mahimahi_traces
def test_real_variations_stay_out_of_the_other_tables_and_equal_runs_by_hand(run):
    results, plain = run(**SHORT, robustness=True), run(**SHORT)
    for name in ("runs", "traces", "summary", "ranking"):
        assert (results.folder / f"{name}.csv").read_text() == (
            plain.folder / f"{name}.csv"
        ).read_text()
    assert not (plain.folder / "robustness.csv").exists()
    index = json.loads((results.folder / "results.json").read_text())
    assert len(index["runs"]) == 2  # all that an older reader sees
    table = pd.read_csv(results.folder / "robustness.csv").set_index("variation")
    [row] = pd.read_csv(results.folder / "recommendations.csv").itertuples()
    winners = table["algorithm"][table["recommended"]]
    assert (row.held, row.variations) == ((winners == row.recommended).sum(), 11)
    assert f"Holds in {row.held} of 11 variations" in (results.folder / "answer.txt").read_text()
    assert results.varied_runs["throughput_mbps"].min() > 1  # no variation stops the flow
    by_hand = run(**SHORT, loss="1%")
    for column in ("throughput_norm", "queue_delay_mean_norm"):
        ours = table.loc["independent_loss", column].tolist()
        assert ours == pytest.approx(by_hand.summary[column].tolist())
    assert len(results.where(algorithm="bbr").varied_runs) == 11
    assert found_in(cellbench.join(results, by_hand)) == {}


@pytest.mark.mahimahi_traces
def test_a_folder_resumes_and_keeps_its_variations(run, command, here):
    keys = {"traces": "6Mbit/s", "duration": "1s", "algorithms": "cubic", "out": here / "out"}
    flags = [f"--{key}={value}" for key, value in keys.items()]

    def runs_to_do():
        dry = command("run", *flags, "--robustness", "--dry-run", "--json")
        return [json.loads(dry.stdout)[name] for name in ("runs_to_do", "runs")]

    run(**keys)
    assert runs_to_do() == [10, 11]
    results = run(**keys, robustness=True)
    (results.run_folder(results.varied_runs["run"][0]) / "result.json").unlink()
    assert len(cellbench.load(here / "out").varied_failures) == 1
    assert runs_to_do() == [1, 11]
    (here / "out/results.json").unlink()
    assert len(cellbench.load(here / "out").varied_runs) == 10
    assert not (here / "out/earlier").exists()
    table = (here / "out/robustness.csv").read_text()
    assert command("report", "out").returncode == 1
    assert (here / "out/earlier/1/robustness.csv").read_text() == table
    assert (here / "out/robustness.csv").read_text() != table
    run(**keys, robustness=True)
    assert run(**keys).varied_runs.empty
    assert not (here / "out/robustness.csv").exists()
    assert (here / "out/earlier/2/robustness.csv").read_text() == table


@pytest.mark.guest
def test_a_program_that_fails_in_one_variation_is_reported(command, here):
    client = "timeout 0.09 ping -n -c 1 $MAHIMAHI_BASE"
    (here / "e.toml").write_text(f"traces = '6Mbit/s'\n[workload.w]\nclient = '{client}'")
    finished = command("run", "e.toml", "--robustness", "--out", "out")
    results = cellbench.load(here / "out")
    assert (finished.returncode, len(results.failures)) == (1, 0)
    assert "long_rtt" in set(results.varied_failures["variation"])
    assert "long_rtt" in finished.stderr
