"""The Python API: opening, narrowing, joining and comparing results."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx

import cellbench
from cellbench import BadInput

STORED = Path(__file__).parents[1] / "fixtures/format-1"


def test_results_open_and_report_without_linux(here):
    program = f"""
import sys
sys.modules.update(fcntl=None, resource=None, pwd=None, termios=None)
import cellbench
results = cellbench.join(cellbench.load({str(STORED)!r}))
print(cellbench.save_report(results, "saved"))
assert not [name for name in sys.modules if name.startswith(("cellbench.guest", "cellbench.eng"))]
"""
    finished = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (finished.stderr, finished.stdout) == ("", "saved/report.html\n")
    assert "CUBIC" in (here / "saved/report.html").read_text("utf-8")


def test_a_saved_report_replaces_nobodys_files(here):
    shutil.copytree(STORED, "out")
    (here / "out/report.html").write_text("of all the runs")
    with pytest.raises(BadInput, match="Name a new folder"):
        cellbench.save_report(cellbench.load("out").where(algorithm="cubic"), "out")


def test_a_damaged_series_is_named(here):
    shutil.copytree(STORED, "out")
    results = cellbench.load("out")
    (results.run_folder(run := results.runs["run"][0]) / "series.parquet").write_text("no")
    with pytest.raises(BadInput, match=f"{run}/series.parquet is damaged"):
        results.series(run)


@pytest.mark.guest
def test_tables_can_be_given_as_arguments(here):
    keys = {"algorithms": "mine", "duration": "1s", "figures": False}
    keys["case"] = {"slow": {"traces": "6Mbit/s"}, "fast": {"traces": "12Mbit/s"}}
    one, other = (
        cellbench.run(**keys, variant={"mine": {"base": "bbr2", "beta": beta}}) for beta in (1, 2)
    )
    assert one.runs[["case", "trace", "parameters"]].to_numpy().tolist() == [
        ["slow", "6Mbit/s", "beta=1"],
        ["fast", "12Mbit/s", "beta=1"],
    ]
    assert one.folder != other.folder == cellbench.latest().folder
    with pytest.raises(BadInput, match='rtt: "40" has no unit'):
        cellbench.run(case={"a": {"traces": "6Mbit/s", "rtt": 40}})


def test_where_keeps_whole_runs_and_refuses_what_is_not_there(run):
    results = run(algorithms=["reno", "vegas"], against="cubic", rtt=["20ms", "40ms"])
    part = results.where(algorithm="vegas", rtt="40ms")
    assert part.runs["algorithm"].tolist() == ["vegas", "cubic"]
    assert part.summary["throughput_norm"].tolist() == [1]
    assert len(results.summary) == 4
    with pytest.raises(BadInput, match="Did you mean 40ms"):
        results.where(rtt="400ms")


def test_joined_folders_are_as_if_run_together(run):
    both = run(algorithms=["reno", "vegas"])
    joined = cellbench.join(run(algorithms="reno"), run(algorithms="vegas"), both)
    assert joined.summary.equals(both.summary)
    assert len(joined.samples()) == 100


def test_what_differs_between_folders_becomes_a_sweep(run):
    joined = cellbench.join(
        run(algorithms="reno", rtt="20ms"), run(algorithms="vegas", rtt=["20ms", "80ms"])
    )
    rows = joined.summary[["setting", "algorithm"]].to_numpy().tolist()
    assert rows == [["rtt=20ms", "reno"], ["rtt=20ms", "vegas"], ["rtt=80ms", "vegas"]]
    assert joined.where(rtt="80ms").runs["rtt_ms"].tolist() == [80]


def test_two_versions_are_compared_and_never_mixed(run):
    before, after = (
        run(
            f'[variant.mine]\nbase = "cubic"\nbeta = {beta}',
            algorithms="mine",
            loss="1%",
            repeats=3,
        )
        for beta in (300, 900)
    )
    with pytest.raises(BadInput, match="mine is not the same"):
        cellbench.join(before, after)
    joined = cellbench.join(before, after, names=["old", "new"])
    old, new = joined.summary.itertuples()
    assert (old.algorithm, new.algorithm) == ("mine (old)", "mine (new)")

    [row] = cellbench.compare(before, after, ["throughput_mbps"]).itertuples()
    assert (row.algorithm, row.n) == ("mine", 3)
    assert (row.before, row.after) == approx((old.throughput_mbps, new.throughput_mbps))
    assert row.low < row.ratio == approx(row.after / row.before)
    with pytest.raises(BadInput, match="use join"):
        cellbench.compare(before, run(algorithms="reno"))


def test_two_traces_of_one_name_are_not_joined(run, here):
    parts = []
    for text in ("1\n", "2\n"):
        (here / "t").write_text(text)
        parts.append(run(algorithms="reno", traces="t", duration="1s"))
    for combine in (cellbench.join, cellbench.compare):
        with pytest.raises(BadInput, match="another trace under the name t"):
            combine(*parts)


def test_traces_as_tables():
    series = cellbench.trace_series("10Mbit/s:1s 30Mbit/s:1500ms", "2s")
    assert series[["time_s", "capacity_mbps"]].to_numpy().tolist() == [[2, 20], [2.5, 30]]
    assert "mahimahi/Verizon-LTE-driving" in set(cellbench.trace_library()["trace"])


@pytest.mark.guest
def test_the_manuals_examples_run(here, monkeypatch):
    monkeypatch.setattr("cellbench.report.figure_files.write_figures", lambda *_: [])
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text("utf-8")
    names = {}
    exec("\n".join(re.findall(r"(?s)```python\n(.*?)```", manual)), names)
    assert names["left"].get_ylabel() == "Goodput (× CUBIC)"
    names["plt"].close("all")
