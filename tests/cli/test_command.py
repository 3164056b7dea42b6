"""The command, from flags to the result folder."""

import csv
import json
from pathlib import Path

import pytest
from building import plan_of

import cellbench

QUICK = ["--traces", "12Mbit/s", "--duration", "2s", "--out", "out"]


def rows_of(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.guest
@pytest.mark.mahimahi_traces
def test_one_line_is_an_experiment(command, here):
    (here / "my, fast link.down").write_text("1\n1\n")
    finished = command(
        *["run", "--traces", "my, fast link.down,6Mbps", "--algorithms", "CUBIC,BBRv2+"],
        *["--rtt", "20ms,40ms", "--duration", "2s", "--cross-check", "1s", "--out", "o ut"],
        figures=True,
    )
    assert finished.returncode == 0, finished.stderr
    runs, summary = rows_of("o ut/runs.csv"), rows_of("o ut/summary.csv")
    promised = "run engine trace group algorithm flow seed rtt_ms buffer_bytes loss_pct duration_s "
    promised += "capacity_mbps throughput_mbps goodput_mbps queue_delay_mean_ms queue_delay_p95_ms "
    promised += "rtt_mean_ms retransmit_pct drops"
    assert list(runs[0])[:19] == promised.split()
    assert len(runs) == 8
    assert {row["trace"]: row["capacity_mbps"] for row in runs} == {
        "my, fast link.down": "24.064",
        "6Mbps": "6.016",
    }
    assert {row["setting"] for row in summary} == {"rtt=20ms", "rtt=40ms"}
    for row in summary:
        assert f"{float(row['throughput_norm']):.3f}" in finished.stdout
    assert [row["algorithm"] for row in rows_of("o ut/cross_check.csv")] == ["cubic", "bbr2plus"]
    assert (here / "o ut/figures/throughput-delay-2.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((here / "o ut/results.json").read_text())["format_version"] == 1

    # The resolved experiment is the same experiment, from anywhere.
    (here / "elsewhere").mkdir()
    again = command("run", "../o ut/experiment.toml", "--out", "../o ut", cwd=here / "elsewhere")
    assert "12 runs are in" in again.stderr
    assert rows_of("o ut/runs.csv") == runs
    assert not list(here.glob("o ut/figures/*"))  # without new figures, no old one stays


def test_a_dry_run_lists_the_plan_and_builds_nothing(command, here):
    (here / "e.toml").write_text(
        'traces = "12Mbit/s"\nrepeats = 3\n[case.small]\nbuffer = "2bdp"\n[case.other]\nloss = "1%"'
    )
    environment = {"CELLBENCH_CACHE": str(here / "cache")}
    finished = command("run", "e.toml", "--case", "small", "--dry-run", env=environment)
    assert finished.returncode == 0
    assert "15 runs" in finished.stderr
    assert finished.stdout.count("120000") == 5
    assert [path.name for path in here.iterdir()] == ["e.toml"]


@pytest.mark.guest
def test_only_new_runs_are_done_and_a_changed_trace_is_new(command, here):
    keys = ["run", "--traces", "t", "--duration", "1s", "--out", "out"]
    (here / "t").write_text("1\n")
    command(*keys, "--algorithms", "cubic")
    assert "1 run is in out already; 1 to do" in command(*keys, "--algorithms", "cubic,bbr").stderr
    (here / "t").write_text("2\n")
    assert "already" not in command(*keys, "--algorithms", "cubic").stderr
    assert rows_of("out/runs.csv")[0]["capacity_mbps"] == "6.016"
    assert len(list((here / "out/runs").iterdir())) == 3


@pytest.mark.guest
def test_report_makes_the_same_tables_from_stored_runs(command, here):
    command("run", *QUICK)
    summary = (here / "out/summary.csv").read_text()
    (here / "out/summary.csv").unlink()
    assert command("report", "out", env={"CELLBENCH_CACHE": "/nowhere"}).returncode == 0
    assert (here / "out/summary.csv").read_text() == summary


@pytest.mark.guest
def test_users_text_stays_text(command, here):
    name = "=[red]$x_1$ $\\frac$ <b>網.down"
    (here / name).write_text("1\n")
    (here / "e.toml").write_text('[variant."=[red]$\\\\frac$"]\nbase = "reno"')
    keys = ["--traces", name, "--algorithms", "=[red]$\\frac$", "--duration", "1s", "--out", "out"]
    finished = command("run", "e.toml", *keys, figures=True)
    assert finished.returncode == 0, finished.stderr
    assert "=[red]$\\frac$" in finished.stdout
    assert rows_of("out/runs.csv")[0]["trace"] == f"'{name}"
    assert cellbench.load("out").runs["trace"][0] == name


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("runs.csv", "mine", "not cellbench's results"),
        ("results.json", "{", "is damaged"),
        ("results.json", '{"format_version": 2}', "format version 2"),
    ],
)
def test_a_folder_that_is_not_ours_is_left_alone(refusal, here, name, text, complaint):
    (here / "out").mkdir()
    (here / "out" / name).write_text(text)
    assert complaint in refusal("run", *QUICK)
    assert [path.read_text() for path in (here / "out").iterdir()] == [text]


def test_a_folder_of_format_1_opens_whole():
    results = cellbench.load(Path(__file__).parents[1] / "fixtures/format-1")
    assert results.runs["status"].tolist() == ["ok", "ok"]
    assert results.runs["capacity_mbps"].tolist() == [12.032, 12.032]
    assert results.summary["throughput_norm"].max() == 1
    assert results.series(results.runs["run"][0])["time_s"].tolist() == [0.5, 1]


def test_what_was_assumed_names_its_trace(here):
    (here / "a.log").write_text("0 5\n1 6\n2 7\n")
    (here / "b.log").write_text("0 5\n1 6\n2 8\n")
    plan = plan_of(**{"traces": ["12Mbit/s", "a.log", "b.log"]})
    assert any(note.startswith("a.log and 1 more: Rates are taken as Mbit") for note in plan.notes)
