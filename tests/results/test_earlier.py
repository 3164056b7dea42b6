"""Finished results that a command would replace are kept whole in earlier/, and named."""

import errno
import json
import os
import shutil
import signal
from pathlib import Path

import pytest
from processes import started, stored_runs, tables, wait_for

import cellbench

RELEASED = Path(__file__).parents[1] / "fixtures/format-1-flows"
PROGRAM = """[workload.w]
client = 'cp word $CELLBENCH_OUT; curl -s --noproxy "*" $MAHIMAHI_BASE; test -s word'
"""
OUT, FIRST = Path("out"), Path("out/earlier/1")


def kept(out=OUT):
    return sorted(each.name for each in out.glob("earlier/*"))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def rerun(run):
    def rerun(toml="", **keys):
        return run(toml, **{"duration": "1s", "algorithms": "cubic", "out": OUT} | keys)

    return rerun


@pytest.mark.guest
def test_two_files_of_one_name(command, here):
    for name, rate in (("lte", 12), ("wifi", 24)):
        (here / name).mkdir()
        keys = f'traces = "{rate}Mbit/s"\nalgorithms = ["cubic", "reno"]\nduration = "1s"'
        (here / name / "experiment.toml").write_text(keys)
    out, first = Path("results/experiment"), Path("results/experiment/earlier/1")
    command("run", "lte/experiment.toml", figures=True)
    before = contents(out)

    foreseen = command("run", "wifi/experiment.toml", "--dry-run").stderr
    assert f"would be kept in {first}." in foreseen
    assert contents(out) == before

    second = command("run", "wifi/experiment.toml", "--quiet", "--json")
    assert f"are kept in {first}." in second.stderr
    assert json.loads(second.stdout)["earlier"] == [str(first)]
    del before[out / ".lock"], before[out / ".report-checksum"]
    assert contents(first) == {first / path.relative_to(out): each for path, each in before.items()}
    assert set(cellbench.load(out).runs["trace"]) == {"24Mbit/s"}
    assert cellbench.latest().folder == out

    moved = shutil.move(first, here / "moved")
    shutil.rmtree(out)
    assert command("report", moved).returncode == 0
    assert (moved / "runs.csv").read_bytes() == before[out / "runs.csv"]


def test_resuming_and_extending_keep_no_copy(rerun):
    rerun()
    first = stored_runs(OUT)
    rerun()
    rerun(algorithms=["reno", "cubic"], rtt=["40ms", "60ms"], cross_check="1s")
    assert first.items() < stored_runs(OUT).items()
    assert kept() == []


def test_fewer_runs_keep_the_whole_and_share_its_disk_space(rerun, caplog):
    whole = rerun(algorithms=["cubic", "reno"], pcap=True)
    rerun(pcap=True)
    assert f"are kept in {FIRST}." in caplog.text
    assert cellbench.load(FIRST).runs.equals(whole.runs)
    for run in whole.runs["run"]:
        assert (FIRST / "runs" / run / "server.pcap").samefile(OUT / "runs" / run / "server.pcap")


def test_a_disk_without_hard_links_gets_copies(rerun, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    first = rerun()
    monkeypatch.setattr(os, "link", refuse)
    rerun(algorithms="reno")
    assert cellbench.load(FIRST).samples().equals(first.samples())


def test_experiments_that_take_turns_are_kept_once_each(rerun, caplog):
    for name in ("cubic", "reno") * 3:
        caplog.clear()
        rerun(algorithms=name)
    assert f"are kept in {FIRST}." in caplog.text
    assert kept() == ["1", "2"]


def test_the_kept_experiment_is_the_one_that_ran_even_if_its_file_was_edited(rerun):
    rerun()
    text = (file := OUT / "experiment.toml").read_text()
    file.write_text(text.replace("cubic", "reno"))
    cellbench.run(file, out=OUT, figures=False)
    assert (FIRST / "experiment.toml").read_text() == text


@pytest.mark.guest
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_rerun_after_an_upgrade(command, here, sent):
    shutil.copytree(RELEASED, OUT)
    sweep = ["run", "--traces", "12Mbit/s", "--algorithms", "cubic", "--repeats", "6"]
    sweep += ["--duration", "20s", "--jobs", "1", "--no-figures", "--out", "out"]
    with started("cellbench", *sweep) as runner:
        wait_for(lambda: len(stored_runs(OUT)) > len(stored_runs(RELEASED)))
        runner.send_signal(sent)
        assert f"are kept in {FIRST}." in runner.communicate()[1]
    assert not (OUT / "runs.csv").exists()
    assert f"Earlier results of this folder are in {FIRST}." in command("report", "out").stderr
    assert command(*sweep).returncode == 0
    assert kept() == ["1"]
    assert (FIRST / "runs.csv").read_text() == (RELEASED / "runs.csv").read_text()
    for table in ("runs", "fairness", "expectations"):
        then, now = (getattr(cellbench.load(each), table) for each in (RELEASED, FIRST))
        assert now.equals(then)


def test_a_programs_results_outlive_a_rerun_that_fails(rerun, here):
    for word in ("one", "two", ""):
        (here / "word").write_text(word)
        last = rerun(PROGRAM, algorithms="w", may_fail=not word)
    assert last.runs["status"].tolist() == ["failed"]
    rerun(PROGRAM, algorithms="w", may_fail=True)
    earlier = [cellbench.load(OUT / "earlier" / name) for name in kept()]
    assert [each.runs["status"].tolist() for each in earlier] == [["ok"], ["ok"]]
    words = [each.run_folder(last.runs["run"][0]) / "files/word" for each in earlier]
    assert [file.read_text() for file in words] == ["one", "two"]


def test_a_time_series_outlives_one_with_another_interval(rerun):
    [run] = rerun(interval="100ms").runs["run"]
    assert len(rerun(interval="500ms").series(run)) == 2
    assert len(cellbench.load(FIRST).series(run)) == 10


def test_a_run_outlives_its_failure_to_record_more(rerun, here, monkeypatch):
    first = rerun()
    monkeypatch.setattr("cellbench.guest.user_mode_linux.boot", lambda *_: 9)
    assert rerun(pcap=True, may_fail=True).runs["status"].tolist() == ["failed"]
    assert cellbench.load(FIRST).runs.equals(first.runs)


@pytest.mark.guest
def test_a_run_that_lacks_only_its_series_keeps_its_metrics_in_place(rerun, monkeypatch, caplog):
    def run_out(*_):
        raise MemoryError

    with monkeypatch.context() as patch:
        patch.setattr("cellbench.engines.execute.write_time_series", run_out)
        first = rerun()
        patch.setattr("cellbench.guest.user_mode_linux.boot", lambda *_: 9)
        assert rerun().runs.equals(first.runs)
    assert "keeps its metrics, but a try at its time series" in caplog.text
    assert len(rerun().samples()) > 0
    assert kept() == []


@pytest.mark.guest
def test_a_report_keeps_tables_whose_runs_are_gone(rerun, command):
    run = rerun(algorithms=["cubic", "reno"]).runs["run"][0]
    before = tables(OUT)
    shutil.rmtree(OUT / "runs" / run)
    assert f"are kept in {FIRST}." in command("report", "out").stderr
    assert tables(FIRST) == before != tables(OUT)
