"""What counts as one trace or one recording follows from content, and not from names."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import cellbench
from cellbench import BadInput
from cellbench.cli.main import app


def log(path, *rates_mbps):
    Path(path).parent.mkdir(exist_ok=True)
    rows = (f"{time_s},{rate},{rate / 2}" for time_s, rate in enumerate(rates_mbps))
    Path(path).write_text("\n".join(["time_s,dl_mbps,ul_mbps", *rows]))
    return path


def cli(*words):
    finished = CliRunner().invoke(app, words)
    assert finished.exit_code == 0, finished.output


def recordings(plan, *traces):
    return [each.labels["recording"] for each in plan(algorithms="cubic", traces=traces).runs]


def test_one_file_is_one_recording_however_it_is_spelt(plan, here):
    shutil.copy(log("a.csv", 5, 9, 7), "copy.csv")
    cli("trace", "convert", "a.csv", "a.json")
    spellings = "a.csv", "./a.csv", str(here / "a.csv"), "copy.csv", "a.json"
    parts = "copy.csv@window=1s..2s", "a.csv@column=ul_mbps", "./a.csv@mean=1Mbit/s"
    assert recordings(plan, *spellings, *parts) == ["a.csv"] * 8
    notes = plan(traces=spellings[:2]).notes
    assert "a.csv and ./a.csv are the same trace, and count as one recording." in notes


def test_one_rate_is_one_recording_in_any_unit(plan):
    assert recordings(plan, "12Mbit/s", "12000kbit/s", "6Mbit/s") == ["12Mbit/s"] * 2 + ["6Mbit/s"]


@pytest.mark.mahimahi_traces
def test_a_copy_of_a_library_trace_is_the_same_recording(plan):
    name = "mahimahi/Verizon-LTE-short"
    cli("trace", "convert", name, "mine.down")
    assert recordings(plan, name, f"{name}.up", "mine.down@window=0s..9s") == [name] * 3


def test_files_that_were_converted_under_one_name_stay_apart(plan):
    for number in (1, 2, 3):
        cli("trace", "convert", log("log.csv", 5, 9, number), f"{number}.json")
    cli("trace", "convert", "log.csv", "part.json", "--window", "0s..1s")
    first, second, third, part = recordings(plan, "1.json", "2.json", "3.json", "part.json")
    assert len({first, second, third}) == 3
    assert part == third
    cli("trace", "fit", "1.json", "2.json", "3.json", "part.json")
    assert Path("model.json").read_text().count('"recording"') == 3


def test_files_that_share_a_label_without_a_checksum_are_one_and_say_so(plan):
    for number in (1, 2):
        rate = {"rate_bps": {"ends_ms": [1000], "values": [number * 1e6]}}
        trace = {"cellbench_trace": 1, "recording": "log.csv", "down": rate}
        Path(f"{number}.json").write_text(json.dumps(trace))
    assert recordings(plan, "1.json", "2.json") == ["log.csv"] * 2
    [note] = plan(traces=["1.json", "2.json"]).notes
    assert note.startswith(
        '1.json, 2.json count as one recording, since all are labelled "log.csv"'
    )


@pytest.mark.parametrize(
    "other",
    [
        {"down": {"delay_ms": {1: 300}}},
        {"down": {"delay_ms": {500: 1, 1000: 9}}},
        {"down": {"delay_ms": {1: 5}, "loss_pct": {1: 1}}},
        {"down": {"delay_ms": {1: 5}}, "up": {"rate_bps": {1: 1e6}}},
    ],
)
def test_traces_of_one_name_that_differ_in_anything_are_not_joined(run, trace_file, other):
    first = run(algorithms="cubic", duration="1s", traces=trace_file(down={"delay_ms": {1: 5}}))
    second = run(algorithms="reno", duration="1s", traces=trace_file(**other))
    for combine in (cellbench.join, cellbench.compare):
        with pytest.raises(BadInput, match=r"another trace under the name trace\.json"):
            combine(first, second)


def test_folders_with_only_the_rates_checksum_are_told_apart_by_their_runs(run, trace_file):
    parts = [
        run(algorithms=name, duration="1s", traces=trace_file(down={"delay_ms": {1: delay_ms}}))
        for name, delay_ms in (("cubic", 5), ("reno", 300))
    ]
    del parts[0].index["traces"]["trace.json"]["content_checksum"]
    with pytest.raises(BadInput, match="another trace under the name"):
        cellbench.join(*parts)


def test_join_matches_traces_and_recordings_by_content(run):
    for number in (1, 2):
        cli("trace", "convert", log("log.csv", 5, 9, number), f"{number}.json")
    shutil.copy("1.json", "same.json")
    names = (("cubic", "1.json"), ("reno", "same.json"), (["cubic", "reno"], "2.json"))
    parts = [run(algorithms=each, traces=trace, duration="1s") for each, trace in names]
    summary = cellbench.join(*parts).summary
    assert summary[["traces", "recordings"]].to_numpy().tolist() == [[2, 2], [2, 2]]
