"""A rerun is killed before each of its file operations in turn, and never loses a result."""

import itertools
import multiprocessing
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
from processes import tables

import cellbench

pytestmark = [pytest.mark.guest, pytest.mark.slow]
OUT = Path("out")
CHANGES = {"os.rename", "os.link", "os.remove", "os.mkdir", "os.rmdir"}
KEYS = {"traces": "12Mbit/s", "duration": "1s", "algorithms": "cubic", "figures": False}
KNOCK = "curl -s --noproxy '*' $MAHIMAHI_BASE || true"
PROGRAM = {"algorithms": "w", "workload": {"w": {"client": KNOCK}}}


def is_killed_at(step, keys):
    def run():
        steps, out = itertools.count(), OUT.resolve()

        def count(event, arguments):
            is_change = event in CHANGES or (event == "open" and arguments[2] & os.O_CREAT)
            is_inside = is_change and Path(str(arguments[0])).absolute().is_relative_to(out)
            if is_inside and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(count)
        cellbench.run(**KEYS | keys, out=OUT)

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    child.join()
    assert child.exitcode in (0, -signal.SIGKILL)
    return child.exitcode != 0


def whole_state(folder):
    results = cellbench.load(folder)
    series = results.samples().to_csv() if results.failures.empty else None
    files = [folder / "experiment.toml", *sorted(folder.glob("inputs/**/*.down"))]
    return results.runs.to_csv(), series, tables(folder), [file.read_text() for file in files]


@pytest.mark.parametrize(
    ("first", "second", "is_damaged"),
    [
        ({}, {"algorithms": "reno"}, True),
        ({}, {"interval": "500ms"}, False),
        (PROGRAM, PROGRAM, False),
        ({"traces": "old/a.down"}, {"traces": "new/a.down"}, False),
    ],
    ids=["another experiment", "another interval", "a program", "another file"],
)
@pytest.mark.timeout(1200)  # a run is killed at each of its writes in turn
def test_a_rerun(here, first, second, is_damaged):
    for name, text in (("old", "1\n"), ("new", "1\n1\n")):
        Path(name).mkdir()
        Path(name, "a.down").write_text(text)
    before = whole_state(cellbench.run(**KEYS | first, out="first").folder)
    after = whole_state(cellbench.run(**KEYS | second, out="second").folder)
    for step in itertools.count():
        shutil.copytree("first", OUT)
        if is_damaged:
            (OUT / "results.json").write_text("{")
        if not is_killed_at(step, second):
            break
        assert whole_state(next(OUT.glob("earlier/1"), OUT)) == before, step
        cellbench.run(**KEYS | second, out=OUT)
        assert (whole_state(OUT / "earlier/1"), whole_state(OUT)) == (before, after), step
        assert sorted(path.name for path in OUT.rglob(".*")) == [".lock", ".report-checksum"], step
        assert first == second or len(list(OUT.glob("earlier/*"))) == 1, step
        shutil.rmtree(OUT)
    assert step > 20


def test_a_first_run(here):
    after = whole_state(cellbench.run(**KEYS, out="first").folder)
    for step in itertools.count():
        if not is_killed_at(step, {}):
            break
        assert whole_state(cellbench.run(**KEYS, out=OUT).folder) == after, step
        assert not (OUT / "earlier").exists(), step
        shutil.rmtree(OUT)
    assert step > 10
