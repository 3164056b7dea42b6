"""An algorithm in Python as a file: its parameters, its other files, edits and faults."""

import json
import py_compile
import shutil
import subprocess
import sys

import numpy as np
import pytest
from own_code import log_of, metrics, script
from processes import guests_under, started, wait_for

import cellbench
from cellbench.results.columns import MEASURED

TUNABLE = """
window = 10
name = "plain"
def __init__(self, extra=0, gains=(1,)):
    self.cwnd = (self.window + extra) * gains[-1]
"""
WITH_FILES = "import numpy as np\nfrom pathlib import Path\nfrom helper import EXTRA\n"
READS_WEIGHTS = 'def __init__(self):\n    self.cwnd = np.load("model/weights.npy")[0] + EXTRA\n'


def last_windows(results):
    return [results.series(run)["cwnd"].iloc[-1] for run in results.runs["run"]]


def test_a_variant_sets_attributes_and_keywords_and_sweeps_them(run):
    script("mine", 'return {"cwnd": self.cwnd}', TUNABLE)
    variant = {"source": "mine.py", "window": [5, 20], "extra": 1.5, "gains": [[1, 2]]}
    results = run(variant={"v": variant}, algorithms=["mine.py", "v"], duration="1s")
    assert results.runs["algorithm"].tolist() == ["mine", "v(window=5)", "v(window=20)"]
    assert last_windows(results) == [10, 13, 43]
    assert results.runs["parameters"][1] == "extra=1.5 gains=[1, 2] window=5"
    assert last_windows(results.where(window=20)) == [43]


def test_a_base_class_can_have_the_parameters_and_the_usual_name(run, here):
    base = "@dataclass\nclass Algorithm:\n    window: int = 10\n    def step(self, seen): ...\n"
    (here / "base.py").write_text(f"from dataclasses import dataclass\n{base}")
    (here / "mine.py").write_text(
        "from base import Algorithm\nclass Better(Algorithm):\n"
        "    def __init__(self, **keywords): super().__init__(**keywords)\n"
        "    def step(self, seen): return {'cwnd': 2 * self.window}\n"
    )
    results = run(variant={"v": {"source": "mine.py", "window": [3, 40]}}, algorithms="v")
    assert last_windows(results) == [6, 80]


def test_a_parameter_that_init_would_replace_is_refused(plan):
    file = script("mine", "pass", "def __init__(self): self.interval_ms = 20\n")
    with pytest.raises(cellbench.BadInput, match="its __init__ replaces interval_ms"):
        plan(variant={"v": {"source": file, "interval_ms": [20, 100]}}, algorithms="v")


def test_a_model_that_the_file_pickled_as_a_program_loads(run, here):
    top = """\
        import pickle, numpy as np
        class Net:
            def window(self): return np.array([23.0])
        if __name__ == "__main__":
            pickle.dump(Net(), open("net.pickle", "wb"))
    """
    members = 'def __init__(self): self.net = pickle.load(open("net.pickle", "rb"))\n'
    file = script("mine", 'return {"cwnd": self.net.window()}', members, top)
    subprocess.run([sys.executable, file], check=True)
    assert last_windows(run(algorithms=file, duration="1s")) == [23]


def test_a_step_that_never_returns_a_setting_gets_a_warning(run, capsys):
    assert last_windows(run(algorithms=script("forgets", "self.cwnd = 40"))) == [10]
    assert "No step of forgets.py returned a cwnd" in capsys.readouterr().err


def test_two_points_of_one_sweep_can_compete(run):
    script("mine", 'return {"cwnd": self.cwnd}', TUNABLE)
    variant = {"v": {"source": "mine.py", "window": [5, 20]}}
    results = run(variant=variant, algorithms="v", against="v", duration="1s")
    windows = {
        tuple(results.series(run).query("time_s == 1")["cwnd"]) for run in results.runs["run"]
    }
    assert windows == {(5, 5), (5, 20), (20, 5), (20, 20)}


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"widow": 3}, 'the class has no parameter "widow". Did you mean window?'),
        ({"window": "20%"}, 'window: "20%" is not like its default of 10. Give a number.'),
        ({"extra": True}, "extra: true is not like its default of 0. Give a number."),
        ({"name": 3}, "Give a text in quotes."),
    ],
)
def test_a_value_that_the_class_cannot_take_is_refused(plan, values, complaint):
    variant = {"v": {"source": script("mine", "pass", TUNABLE), **values}}
    with pytest.raises(cellbench.BadInput) as refusal:
        plan(variant=variant, algorithms="v")
    assert "variant.v: mine.py: " in str(refusal.value)
    assert complaint in str(refusal.value)


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("class Algorithm:\n    def step(self, seen)\n", 'mine.py", line 2'),
        ("import absent_package\n", "No module named 'absent_package'"),
        ("def step(seen): ...\n", "it needs a class Algorithm with a method step(self, seen)."),
        ("import sys\nsys.exit(0)\n", "SystemExit"),
        ("import os\nos.abort()\n", "Python ended with status -6"),
        ("class A:\n  def __init__(self, k): ...\n  def step(s, x): ...\n", "its __init__ needs k"),
        ("class A:\n  files = ['gone']\n  def step(s, x): ...\n", "files: there is no "),
    ],
)
def test_a_file_that_cannot_be_loaded_is_refused_before_any_run(refusal, here, code, complaint):
    (here / "mine.py").write_text(code)
    said = refusal("run", "--algorithms", "mine.py", "--traces", "12Mbit/s")
    assert complaint in " ".join(said.split())
    assert "abort" in code or "python_class" not in said  # a traceback has only the user's frames


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\n")])
def test_a_file_as_editors_save_it_is_the_same_algorithm(plan, here, encoding, newline):
    code = "# Größe\nclass Mine:\n    def step(self, seen): ...\n"
    (here / "mine.py").write_text(code)
    [clean] = plan(algorithms="mine.py").algorithms
    (here / "mine.py").write_text(code, encoding, newline=newline)
    assert plan(algorithms="mine.py").algorithms == [clean]


def test_show_lists_its_parameters(command):
    shown = command("algorithms", "show", script("mine", "pass", TUNABLE), "--json").stdout
    defaults = {each["name"]: each["default"] for each in json.loads(shown)["parameters"]}
    wanted = {"window": "10", "name": '"plain"', "extra": "0", "gains": "[1]", "interval_ms": "20"}
    assert defaults == wanted


@pytest.fixture
def with_files(here):
    (here / "my code/model").mkdir(parents=True)
    (here / "my code/helper.py").write_text("EXTRA = 1\n")
    (here / "my code/.env").write_text("secret")
    np.save(here / "my code/model/weights.npy", [20])
    top = WITH_FILES + "Path('.env').exists() and Path('.env').read_text()\n"
    return script("my code/mine", 'return {"cwnd": self.cwnd}', READS_WEIGHTS, top)


def test_an_edit_of_any_of_its_files_redoes_its_runs_and_no_others(run, here, with_files, capsys):
    def window_and_progress():
        results = run(algorithms=[with_files, "cubic"], out="out", duration="1s")
        return last_windows(results)[0], capsys.readouterr().err

    assert window_and_progress()[0] == 21
    assert "2 runs are in out already; 0 to do" in window_and_progress()[1]
    for window, edit in (
        (31, lambda: np.save(here / "my code/model/weights.npy", [30])),
        (32, lambda: (here / "my code/helper.py").write_text("EXTRA = 2\n")),
        (64, lambda: script("my code/mine", 'return {"cwnd": 64}')),
    ):
        edit()
        found, said = window_and_progress()
        assert found == window
        assert "1 run is in out already; 1 to do" in said


def test_a_change_in_an_installed_package_is_another_algorithm(plan, here, monkeypatch):
    (packages := here / "site-packages").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(packages))
    found = set()
    for window in (10, 200):
        (packages / "policy.py").write_text(f"WINDOW = {window}")
        found |= {*plan(algorithms=script("mine", "pass", top="import policy\n")).algorithms}
    assert len(found) == 2


@pytest.mark.parametrize(
    "top", ['open("w.txt", "r+").read()', 'open("w.txt").read(); open("w.txt", "a")']
)
def test_a_file_that_it_may_also_write_counts(plan, here, top):
    found = set()
    for text in "12":
        (here / "w.txt").write_text(text)
        found |= {*plan(algorithms=script("mine", "pass", top=f"{top}\n")).algorithms}
    assert len(found) == 2


def test_a_variable_that_it_names_counts_and_no_other(plan, monkeypatch):
    file = script("mine", "pass", top="import os\nos.environ.get('WINDOW')\n")
    first = plan(algorithms=file).algorithms
    monkeypatch.setenv("OTHER", "1")
    assert plan(algorithms=file).algorithms == first
    monkeypatch.setenv("WINDOW", "30")
    assert plan(algorithms=file).algorithms != first


def test_a_compiled_module_from_before_an_edit_is_not_used(run, here):
    (helper := here / "helper.py").write_text("WINDOW = 10")
    py_compile.compile(helper, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    helper.write_text("WINDOW = 30")
    file = script("mine", 'return {"cwnd": helper.WINDOW}', top="import helper\n")
    assert last_windows(run(algorithms=file, duration="1s")) == [30]


def test_its_result_folder_runs_again_elsewhere(run, here, with_files, capsys):
    first = run(algorithms=with_files, out="out", duration="1s")
    shutil.rmtree(here / "my code")
    moved = shutil.move(here / "out", here / "moved")
    copies = {str(f.relative_to(moved / "inputs")) for f in moved.rglob("inputs/**/*.*")}
    names = ("mine.py", "helper.py", "model/weights.npy")
    assert copies == {f"algorithms/my code/{name}" for name in names}
    again = cellbench.run(moved / "experiment.toml", out="again", figures=False)
    assert again.runs["run"].tolist() == first.runs["run"].tolist()
    assert last_windows(again) == [21]


def test_a_file_elsewhere_counts_and_is_said_to_be_missing_from_the_folder(plan, here):
    (here / "code").mkdir()
    file = script("code/mine", "pass", top="open('../weights.txt').read()\n")
    plans = []
    for text in "12":
        (here / "weights.txt").write_text(text)
        plans.append(plan(algorithms=file))
    assert plans[0].algorithms != plans[1].algorithms
    assert "not complete: it lacks weights.txt, which mine.py reads" in next(iter(plans[0].notes))


def test_a_file_that_only_a_step_reads_cannot_go_stale(run, here, capsys):
    step = 'return {"cwnd": int(open("window.txt").read())}'

    def window_with(text, members=""):
        (here / "window.txt").write_text(text)
        return last_windows(run(algorithms=script("mine", step, members), out="out"))[0]

    assert (window_with("7"), window_with("9")) == (7, 9)
    assert "mine.py read window.txt only once it ran" in capsys.readouterr().err
    assert [window_with(text, 'files = ["window.txt"]\n') for text in "556"] == [5, 5, 6]
    assert capsys.readouterr().err.count("1 run is in out already; 0 to do") == 1


def test_a_file_that_changes_during_the_experiment_fails_the_later_runs(run, here):
    (here / "state.txt").write_text("first")
    file = script("mine", 'open("state.txt", "w").write("later")', top="open('state.txt').read()\n")
    runs = run(algorithms=file, repeats=2, jobs=1, may_fail=True).runs.sort_values("status")
    assert runs["status"].tolist() == ["failed", "ok"]
    assert "state.txt, which it reads, is missing or has changed" in runs["error"].iloc[0]


@pytest.mark.guest
def test_an_exception_fails_its_own_runs_with_the_traceback(command, here):
    file = script("mine", 'print("at", seen.time_s)\nif seen.time_s > 1:\n    return 1 / seen.lost')
    keys = ["--algorithms", f"{file},cubic", "--traces", "12Mbit/s", "--duration", "2s"]
    finished = command("run", *keys, "--out", "out")
    assert finished.returncode == 1
    assert "Traceback (most recent call last)" in finished.stderr

    results = cellbench.load("out")
    assert results.runs["status"].tolist() == ["failed", "ok"]
    assert results.runs[list(MEASURED)].iloc[0].isna().all()
    assert results.runs["error"][0] == (
        "ZeroDivisionError in step at mine.py:5, 1.003 s into the run: division by zero"
    )
    log = log_of(results)
    assert 'Traceback (most recent call last):\n  File "mine.py", line 5, in step\n' in log
    assert "return 1 / seen.lost" in log
    assert "\nat 0.983\n" in log


@pytest.mark.parametrize(
    ("step", "members", "complaint"),
    [
        ("return 40", "", 'step returned 40. Return a dict, like {"cwnd": 40}'),
        ('return {"cwdn": 4}', "", '"cwdn" is nothing that a step can set. Did you mean cwnd?'),
        ('return {"cwnd": 0.5}', "", "cwnd is 0.5. Give 1 to 1,000,000"),
        ('return {"cwnd": float("nan")}', "", "cwnd is nan"),
        ('return {"cwnd": "40"}', "", "cwnd is '40'. Give one number"),
        ('return {"pacing_mbps": 0}', "", "pacing_mbps is 0. Give 0.001 to 1,000,000"),
        ('return {"probe_a b": 0}', "", '"probe_a b" is no name for a probe'),
        ('return {f"probe_{n}": n for n in range(33)}', "", "Return at most 32"),
        ("pass", "interval_ms = 2.5\n", "interval_ms is 2.5. Round it to whole milliseconds"),
        ("pass", "def __init__(self): raise KeyError(3)\n", "KeyError in __init__ at mine.py:2"),
        ("exit(0)", "", "SystemExit in step at mine.py:3"),
        ("import os; os.abort()", "", "mine.py: Python ended with status -6"),
        ("while True: pass", "time_limit_s = 0.5\n", "mine.py hung: a step took longer than"),
    ],
)
def test_a_step_that_cannot_be_applied_fails_the_run(run, step, members, complaint):
    results = run(algorithms=script("mine", step, members), duration="1s", may_fail=True)
    assert complaint in results.runs["error"][0]
    if "hung" in complaint:
        assert 'File "mine.py", line 4 in step' in log_of(results)


def test_the_one_that_failed_is_named_and_not_its_rival(run):
    keys = {"algorithms": script("good", "pass"), "against": script("bad", "return 1 / 0")}
    assert "in step at bad.py:3" in run(**keys, may_fail=True).runs["error"][0]


@pytest.mark.guest
def test_killing_cellbench_ends_a_step_that_loops(here):
    (here / "code").mkdir()
    file = script("code/mine", 'open("began", "w")\nwhile True: pass')
    with started("cellbench", "run", "--algorithms", file, "--traces", "12Mbit/s", cwd=here):
        wait_for((here / "code/began").exists)
        assert guests_under(here / "code")
    wait_for(lambda: not guests_under(here / "code"))


def test_recording_changes_no_result(run):
    file = script("mine", 'return {"cwnd": 10 + seen.delivered, "probe_x": seen.lost}')
    keys = {"algorithms": file, "traces": "mahimahi/Verizon-LTE-short", "loss": "1%"}
    runs = [run(**keys, interval=interval).runs for interval in ("off", "1ms")]
    assert metrics(runs[0], "mine") == metrics(runs[1], "mine")
