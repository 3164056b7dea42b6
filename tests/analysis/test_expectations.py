"""Expectations, on values that follow by hand from rates of UDP and steps of capacity."""

import json
import math
import shutil
from pathlib import Path

import pandas as pd
import pytest
from building import GUEST
from jsonschema import Draft7Validator

import cellbench
from cellbench.analysis.expected_metrics import OF_SERIES
from cellbench.analysis.selections import plan_expectations
from cellbench.analysis.verdicts import verdicts
from cellbench.experiment.read import read_experiment
from cellbench.experiment.schema import experiment_schema
from cellbench.scheduling.planning import checked_plan
from cellbench.support.errors import BadInput

# The link counts 4 bytes more for each packet, which is within the 1% allowed here.
# Neither flow fills the link, so each gets its own rate: 1 beside 3, and 2 beside 3.
DATAGRAMS = """
traces = "12Mbit/s:2s 24Mbit/s:2s"
duration = "4s"
warm_up = "1s"
flow.small.udp = ["1Mbit/s", "2Mbit/s"]
flow.large.udp = "3Mbit/s"
[expect]
each = { column = "throughput_mbps", at_most = 1.5, claim = "It is slow" }
chosen = { column = "throughput_mbps", where = { "flow.small.udp" = "2000kbit/s" }, above = 1.5 }
flows = { column = "throughput_mbps", flow = "large", over = { flow = "small" }, above = 1 }
settings = { column = "throughput_mbps", over = { "flow.small.udp" = "2Mbit/s" }, below = 1 }
columns = { column = "throughput_mbps", over = { column = "capacity_mbps" }, below = 1 }
share = { column = "share", flow = "large", combine = "min", near = 0.5, within = 0.11 }
whole = { column = "utilisation", combine = "mean", near = 0.25, within = "5%" }
steps = { column = "capacity_mbps", during = "2s..", over = { during = "..2s" }, at_least = 2 }
after-warm-up = { column = "capacity_mbps", during = "..3s", combine = "max", below = 19 }
lowest = { column = "capacity_mbps", during = "0s..", statistic = "min", above = 13 }
undefined = { column = "retransmit_pct", at_least = 0 }
by-zero = { column = "throughput_mbps", over = { column = "drops" }, at_least = 0 }
"""
BY_HAND = {
    "each": [(1, True), (2, False)],
    "chosen": [(2, True)],
    "flows": [(3 / 1, True), (3 / 2, True)],
    "settings": [(1 / 2, True)],  # and 2 is not divided by itself
    "columns": [(1 / 20, True), (2 / 20, True)],  # after the warm-up, (12 + 24 + 24) / 3
    "share": [(3 / 5, True)],
    "whole": [(4.5 / 20, False)],
    "steps": [(2, True)] * 2,
    "after-warm-up": [(18, True)],
    "lowest": [(12, False)] * 2,
    "undefined": [(math.nan, False)] * 2,
    "by-zero": [(math.nan, False)] * 2,
}
SWEEP = """
algorithms = ["reno", "cubic"]
traces = "12Mbit/s"
duration = "1s"
interval = "off"
[case.a]
rtt = ["10ms", "20ms"]
quick.rtt = "10ms"
[case.b]
rtt = "10ms"
loss = ["0%", "1%"]
[expect.it]
"""
BOUND = 'column = "drops"\nat_most = 0\n'


def write(toml):
    (file := Path("e.toml")).write_text(toml)
    return file


def planned(toml, cases=(), is_quick=False, **overrides):
    experiment = read_experiment(write(toml), overrides, cases, is_quick=is_quick)
    return plan_expectations(experiment, checked_plan(experiment, GUEST))[0]


@pytest.mark.guest
def test_metrics_by_hand_and_a_run_that_failed_or_is_gone_never_holds(here, command):
    finished = command("run", write(DATAGRAMS), "--out", "out")
    assert finished.returncode == 0, finished.stderr
    table = (results := cellbench.load("out")).expectations
    for name, wanted in BY_HAND.items():
        rows = table[table["name"] == name]
        values = [value for value, _ in wanted]
        assert rows["measured"].tolist() == pytest.approx(values, 0.01, nan_ok=True), name
        assert rows["held"].tolist() == [held for _, held in wanted], name
    assert "NOT HELD  each: It is slow" in finished.stdout
    assert "held in 1 of 2" in finished.stdout
    assert "Expectations that held: 7 of 12" in finished.stdout
    assert "It is slow" in Path("out/report.html").read_text()
    written = pd.read_csv("out/expectations.csv", keep_default_na=False, na_values={"measured": ""})
    pd.testing.assert_frame_equal(written, table, check_dtype=False)
    assert results.where(**{"flow.small.udp": "2Mbit/s"}).expectations.empty

    slow, fast = results.runs["run"].unique()
    shutil.rmtree(results.run_folder(fast))
    table = cellbench.load("out").expectations
    assert table[table["held"]]["name"].tolist() == ["each", "flows", "columns", "steps"]
    assert (table["reason"] != "").equals(table["measured"].isna())
    assert "a run failed or is not done" in table["reason"].tolist()
    record = results.run_folder(slow) / "result.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"status": "failed"}))
    assert not cellbench.load("out").expectations["held"].any()


@pytest.mark.guest
def test_check_makes_a_miss_fail_the_command(here, command):
    toml = 'algorithms = "reno"\ntraces = "12Mbit/s"\nduration = "1s"\ninterval = "off"\n'
    refused = command("run", write(toml), "--check")
    assert (refused.returncode, "nothing is expected" in refused.stderr) == (2, True)
    toml += '[expect.it]\ncolumn = "buffer_bytes"\n'
    assert command("run", write(toml + "at_most = 1.5e6"), "--check").returncode == 0
    assert command("run", write(toml + "below = 1.5e6"), "--check").returncode == 1
    again = command("report", "results/e", "--check", "--json")
    [row] = json.loads(again.stdout)["expectations"]
    assert (again.returncode, row["measured"], row["held"]) == (1, 1.5e6, False)
    assert command("run", write(toml + "bellow = 12"), "--dry-run").returncode == 2


def test_metrics_of_tcp_flows_agree_with_the_tables(run):
    wanted = {
        "jain": {"column": "jain", "above": 0},
        "harm": {"column": "harm", "flow": "against", "above": 0},
        "norm": {"column": "throughput_norm", "above": 0},
    }
    results = run(algorithms=["reno", "bbr"], against="cubic", harm=True, expect=wanted)
    tables = [results.fairness["jain"], results.fairness["harm_against"]]
    values = pd.concat([*tables, results.summary["throughput_norm"]])
    assert results.expectations["measured"].tolist() == pytest.approx(values.tolist())
    series = results.series(results.runs["run"][0]).select_dtypes("number")
    assert set(series) == {"time_s", "flow", *OF_SERIES}

    # The one that failed might have been the best, so the other's value means nothing.
    shutil.rmtree(results.run_folder(results.runs["run"][0]))
    table = cellbench.load(results.folder).expectations
    assert table["held"].tolist() == [False, True, False, True, False, False]


@pytest.mark.parametrize(
    ("statistic", "drops", "value"),
    [
        # Repeats, then windows, then recordings
        ("mean", [1, 3, 6, 10], (((1 + 3) / 2 + 6) / 2 + 10) / 2),
        ("median", [1, 3, 6, 10], 4.5),
        ("max", [1, 3, 6, 10], 10),
        ("variation", [1, 3, 6, 10], math.sqrt((16 + 4 + 1 + 25) / 3) / 5),
        ("variation", [0.1, 0.1, 0.1], 0),
    ],
)
def test_statistics(statistic, drops, value):
    runs = pd.DataFrame({"run": [*"wxyz"], "trace": [*"ppqr"], "recording": [*"aaab"]})
    runs = runs[: len(drops)].assign(drops=drops, flow=0, flow_name="tested", status="ok")
    expectation = {
        "figure": {"column": "drops", "flow": None, "during": None, "statistic": statistic},
        "checks": [{"case": "", "of": [0, 1, 2, 3]}],
    } | {"over_figure": None, "combine": None, "bounds": {"above": 0}}
    assert verdicts([expectation], runs, {}.get)["measured"][0] == pytest.approx(value, 1e-9, 0)


@pytest.mark.parametrize(
    ("lines", "pairs"),
    [
        # The runs are reno, then cubic, in each of: a at 10ms, a at 20ms, b at 0%, b at 1%.
        ('where.rtt = "0.02s"', [([2], []), ([3], [])]),
        ('where.case = "a"\nover.algorithm = "reno"', [([1], [0]), ([3], [2])]),
        ('where.loss = "1%"\nover.loss = "0%"', [([6], [4]), ([7], [5])]),
        (
            'where = { case = "a", rtt = "10ms", algorithm = "cubic" }\n'
            'over = { case = "b", loss = "1%" }',
            [([1], [7])],
        ),
    ],
)
def test_each_setting_is_paired_with_its_like(here, lines, pairs):
    [expectation] = planned(SWEEP + BOUND + lines)
    assert [(check["of"], check["over"]) for check in expectation["checks"]] == pairs


def test_traces_are_judged_apart_unless_per_group(here):
    toml = 'algorithms = "reno"\ntraces = ["1Mbit/s", "2Mbit/s"]\nrepeats = 2\n[expect.it]\n'
    for line, runs in (("", [[0, 1], [2, 3]]), ('per = "group"', [[0, 1, 2, 3]])):
        assert [check["of"] for check in planned(toml + BOUND + line)[0]["checks"]] == runs


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("at_most = 1", "line 12: expect.it: it names no metric"),
        ('column = "drop"\nat_most = 1', "line 13: expect.it.column.*Did you mean drops"),
        ('column = "cwnd"\nat_most = 1', "during"),
        ('column = "drops"', "either `near` and `within`"),
        ('column = "drops"\nnear = 1', "either `near` and `within`"),
        ('column = "drops"\nat_most = "1"', "no number"),
        ('column = "drops"\nat_most = inf', "no number"),
        ('column = "jain"\nat_most = 1', "needs several flows"),
        ('column = "goodput_alone_mbps"\nat_most = 1', "harm = true"),
        ('column = "cwnd"\nat_most = 1\nduring = "0s.."', "Set `interval`"),
        (BOUND + "above = 1", "no value can meet"),
        (BOUND + 'during = "2s..1s"', "holds no time"),
        (BOUND + 'algorithm = "reno"', "belongs in `where`"),
        (BOUND + 'flow = "long"', 'no flow is called "long"'),
        (BOUND + 'statistic = "variation"', "Set `repeats`"),
        (BOUND + 'where = "rtt > 1"', "give a table"),
        (BOUND + 'where.rrt = "10ms"', "line 15: expect.it.where.rrt.*Did you mean rtt"),
        (BOUND + "where.rtt = 10", "has no unit"),
        (BOUND + "where.rtt = []", "at least one"),
        (BOUND + 'where.algorithm = "bbr"', "They have: cubic, reno"),
        (BOUND + 'where.rtt = ["10ms", "30ms"]', 'no run has rtt = "30ms"'),
        (BOUND + 'where = { case = "b", rtt = "20ms" }', "at once"),
        (BOUND + 'over.rtt = "20ms"', "no run is like b 12Mbit/s reno loss=0%"),
        (BOUND + 'over.case = "b"', "could mean"),
        (BOUND + 'over.column = "drops"', "by itself"),
        (BOUND + 'over.rtt = ["10ms", "20ms"]', "one divisor"),
    ],
)
def test_a_mistake_is_refused_before_anything_runs(here, lines, complaint):
    with pytest.raises(BadInput, match=complaint):
        cellbench.run(write(SWEEP + lines))
    assert not Path("results").exists()


def test_what_flags_take_away_cannot_hold_and_other_cases_are_left_out(run):
    toml = SWEEP + BOUND + 'where.case = "b"\n[expect.other]\n' + BOUND + 'where.rtt = "20ms"'
    assert [each["name"] for each in planned(toml, ["a"])] == ["other"]
    results = run(toml, algorithms="reno", rtt="10ms", loss="0%", duration="1s")
    assert results.expectations[["case", "held"]].to_numpy().tolist() == [
        ["b 12Mbit/s reno", True],
        ["no such runs", False],
    ]


def test_quick_may_shorten_a_list_and_its_resolved_file_runs_the_same(run):
    lines = 'where = { case = "a", rtt = ["10ms", "20ms"] }'
    results = run(SWEEP + BOUND + lines, quick=True, duration="1s")
    assert (
        planned((results.folder / "experiment.toml").read_text())[0]["checks"]
        == (results.index["expectations"][0]["checks"])
    )
    with pytest.raises(BadInput, match='rtt = "20ms"'):
        planned(SWEEP + BOUND + 'where.rtt = "20ms"', is_quick=True)


@pytest.mark.parametrize(
    ("more", "faults"),
    [({}, 0), ({"bellow": 1}, 1), ({"where": {"rrt": "1s"}}, 1), ({"over": {"flow": "a"}}, 0)],
)
def test_the_schema_knows_the_form(more, faults):
    experiment = {"expect": {"it": {"column": "drops", "below": 1} | more}}
    assert len(list(Draft7Validator(experiment_schema()).iter_errors(experiment))) == faults
