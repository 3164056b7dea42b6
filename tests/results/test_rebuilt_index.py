"""A damaged or missing results.json is rebuilt from the runs."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from processes import stored_runs, tables, with_own_mounts

import cellbench
from cellbench import BadInput

FIXTURES = Path(__file__).parents[1] / "fixtures"
OUT, INDEX = Path("out"), Path("out/results.json")
EXPERIMENT = """
traces = "12Mbit/s"
algorithms = ["reno", "cubic"]
against = "vegas"
duration = "1s"
harm = true
[case.a]
[case.b]
rtt = ["40ms", "60ms"]
[expect.fast]
column = "throughput_mbps"
at_least = 1
"""


def changed(**keys):
    return lambda text: json.dumps(json.loads(text) | keys)


DAMAGE = {
    "empty": lambda text: "",
    "cut": lambda text: text[: len(text) // 2],
    "zeros": lambda text: "\0" * len(text),
    "nested": lambda text: "[" * 100_000,
    "list": lambda text: "[]",
    "only a version": lambda text: '{"format_version": 1}',
    "no runs": changed(runs=[]),
    "runs as numbers": changed(runs=[1]),
    "no traces": changed(traces={}),
    "no kernel": changed(kernel=None),
    "expectations as text": changed(expectations="none"),
    "a column lost": lambda text: text.replace('"trace"', '"trbce"', 1),
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    (file := tmp_path_factory.mktemp("made") / "e.toml").write_text(EXPERIMENT)
    return cellbench.run(file, out=file.with_name("out"), figures=False)


@pytest.fixture
def whole(made, here):
    shutil.copytree(made.folder, OUT)
    return made


@pytest.mark.guest
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_opening_rebuilds_the_index_and_writes_nothing(whole, caplog, damage):
    INDEX.write_text(text := damage(INDEX.read_text()))
    assert cellbench.load(OUT).index == whole.index
    assert f"{INDEX} is damaged, and was rebuilt from the runs." in caplog.text
    assert INDEX.read_text() == text


@pytest.mark.guest
@pytest.mark.parametrize("words", [("report", "out"), ("run", "out/experiment.toml", "--out=out")])
def test_the_commands_repair_it_and_keep_the_damaged_file(whole, command, words):
    before = stored_runs(OUT)
    INDEX.write_text("{ half")
    finished = command(*words)
    [damaged] = OUT.glob("results.json.damaged-*")
    assert (finished.returncode, damaged.read_text()) == (0, "{ half")
    assert f"rebuilt from the runs. The damaged file is kept as {damaged}." in finished.stderr
    assert json.loads(INDEX.read_text()) == whole.index
    assert (tables(OUT), stored_runs(OUT)) == (tables(whole.folder), before)
    assert not (OUT / "earlier").exists()


@pytest.mark.guest
def test_the_runs_alone_are_enough(whole, command):
    for file in filter(Path.is_file, OUT.iterdir()):
        file.unlink()
    assert cellbench.latest(folder=".").runs.equals(whole.runs)
    assert "is missing, and was rebuilt" in command("report", "out").stderr
    for name in ("runs.csv", "expectations.csv", "experiment.toml", "results.json"):
        assert (OUT / name).read_text() == (whole.folder / name).read_text()


@pytest.mark.guest
def test_a_run_that_is_lost_too_shows_as_missing(whole):
    shutil.rmtree(next(OUT.glob("runs/*/index-copy.json")).parent)
    next(OUT.glob("runs/*/index-copy.json")).write_text("")
    INDEX.unlink()
    results = cellbench.load(OUT)
    assert (len(results.runs), set(results.failures["status"])) == (len(whole.runs), {"missing"})


def test_only_the_last_experiment_comes_back(run):
    run(algorithms=["reno", "vegas", "bbr", "cubic"], duration="1s", out=OUT)
    last = run(algorithms="cubic", duration="1s", out=OUT)
    INDEX.unlink()
    assert cellbench.load(OUT).index == last.index


@pytest.mark.guest
def test_it_needs_neither_linux_nor_a_writable_folder(whole):
    INDEX.write_text("")
    program = "import sys; sys.modules.update(fcntl=None); import cellbench; "
    program += 'print(len(cellbench.load("out").runs))'
    finished = with_own_mounts(f"""
        mount --bind -o ro out out
        python -c '{program}'
        cellbench report out || echo "status $?" """)
    assert finished.stdout == f"{len(whole.runs)}\nstatus 2\n"
    assert "Read-only file system. Report on a copy" in finished.stderr


@pytest.mark.parametrize("name", ["format-1", "format-1-flows"])
def test_runs_without_a_copy_of_the_index_go_by_their_table(here, caplog, name):
    shutil.copytree(FIXTURES / name, OUT)
    INDEX.write_text("")
    then, now = cellbench.load(FIXTURES / name), cellbench.load(OUT)
    assert "rebuilt from the runs and runs.csv. These lack the versions" in caplog.text
    for table in ("runs", "summary", "fairness"):
        pd.testing.assert_frame_equal(getattr(now, table), getattr(then, table), check_dtype=False)


def test_a_report_from_the_table_keeps_what_it_cannot_make_again(command, here):
    shutil.copytree(released := FIXTURES / "format-1-flows", OUT)
    INDEX.unlink()
    finished = command("report", "out")
    assert (finished.returncode, "are kept in out/earlier/1." in finished.stderr) == (0, True)
    verdicts = (released / "expectations.csv").read_text()
    assert (OUT / "earlier/1/expectations.csv").read_text() == verdicts
    assert "These lack the versions" in (OUT / "report.html").read_text()
    with pytest.raises(BadInput, match="another trace"):
        cellbench.join(cellbench.load(OUT), cellbench.load(released))


def test_a_table_that_lacks_runs_is_not_passed_off_as_whole(here, caplog):
    shutil.copytree(FIXTURES / "format-1", OUT)
    INDEX.unlink()
    (OUT / "runs.csv").write_text("".join((OUT / "runs.csv").read_text().splitlines(True)[:2]))
    assert len(cellbench.load(OUT).runs) == 1
    assert "Finished runs that are in no table" in caplog.text


@pytest.mark.parametrize(
    "damage",
    [
        lambda lines: [],
        lambda lines: lines[:2],
        lambda lines: [*lines[:-1], lines[-1][:200]],
        lambda lines: [lines[0], *reversed(lines[1:])],
        lambda lines: [line.replace(",", ";") for line in lines],
    ],
)
def test_without_a_whole_table_either_the_folder_is_refused(here, damage):
    shutil.copytree(FIXTURES / "format-1-flows", OUT)
    INDEX.unlink()
    (OUT / "runs.csv").write_text("".join(damage((OUT / "runs.csv").read_text().splitlines(True))))
    with pytest.raises(BadInput, match="run the experiment into out again"):
        cellbench.load(OUT)


@pytest.mark.parametrize("lost", [[], ["runs.csv"]])
def test_running_into_such_a_folder_loses_nothing(run, lost):
    shutil.copytree(FIXTURES / "format-1", OUT)
    for name in ("results.json", *lost):
        (OUT / name).unlink()
    before = {path.relative_to(OUT): path.read_bytes() for path in OUT.rglob("*.*")}
    run(algorithms="cubic", duration="1s", out=OUT)
    assert {name: (OUT / "earlier/1" / name).read_bytes() for name in before} == before


def test_a_saved_report_does_not_replace_the_tables_of_a_folder_without_an_index(here):
    shutil.copytree(FIXTURES / "format-1", OUT)
    INDEX.rename(OUT / "report.html")
    with pytest.raises(BadInput, match="Name a new folder"):
        cellbench.save_report(cellbench.load(OUT).where(algorithm="cubic"), OUT)
