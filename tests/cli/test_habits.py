"""What people expect of any command: init, a schema, completion, --json, --quiet, NO_COLOR."""

import json
import os
import pty
import re
import subprocess
import tomllib
from contextlib import suppress

import pytest
from jsonschema import Draft7Validator
from processes import BIN

from cellbench.experiment.keys import KEYS
from cellbench.experiment.read import TABLES, read_experiment
from cellbench.experiment.schema import experiment_schema
from cellbench.experiment.workloads import WORKLOAD_KEYS
from cellbench.support.paths import data_folder
from cellbench.support.progress import ProgressMeter

COLOUR = re.compile(r"\x1b\[(\d+;)*[349]\d[;m]")


def faults(toml):
    validator = Draft7Validator(experiment_schema())
    return [error.message for error in validator.iter_errors(tomllib.loads(toml))]


def test_init_writes_an_experiment_whose_every_comment_is_valid_too(command, here):
    assert command("init").returncode == 0
    text = (file := here / "experiment.toml").read_text()
    assert all(re.search(rf"(?m)^(# )?{name}( =|:)", text) for name in KEYS)
    assert json.loads((here / text.split()[1]).read_text()) == json.loads(command("schema").stdout)
    assert command("init").returncode == 2
    assert file.read_text() == text

    file.write_text(re.sub(r'(?m)^# (?=[\w".]+ = |\[)', "", text))
    assert faults(text) == faults(file.read_text()) == []
    experiment = read_experiment(file, {})
    assert (list(experiment.cases), list(experiment.variants)) == (["lossy"], ["tolerant"])


def test_the_schema_follows_the_keys_and_takes_every_ready_experiment():
    Draft7Validator.check_schema(schema := experiment_schema())
    assert schema["properties"].keys() >= {*KEYS, *TABLES}
    assert schema["properties"]["workload"]["additionalProperties"]["properties"].keys() == {
        *WORKLOAD_KEYS
    }
    files = list(data_folder("experiments").rglob("*.toml"))
    assert {file.name: faults(file.read_text()) for file in files} == {f.name: [] for f in files}
    assert len(files) > 3


@pytest.mark.parametrize(
    "toml",
    [
        "rrt = '40ms'",
        "rtt = 40",
        "rtt = []",
        "repeats = [1, 2]",
        "[case.a]\nbufer = '2bdp'",
        "[workload.w]\nclinet = 'curl'",
        "[variant]\nbase = 'bbr2'",
    ],
)
def test_the_schema_marks_mistakes(toml):
    assert len(faults(toml)) == 1


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("doc", ["doctor"]),
        ("run --sched", ["--scheduler"]),
        ("run --engine m", ["mahimahi"]),
        ("run --algorithms cubic,bbr2p", ["cubic,bbr2plus"]),
    ],
)
def test_bash_completes(here, line, offered):
    script = f"""source <(cellbench --show-completion)
        COMP_WORDS=(cellbench {line}) COMP_CWORD={len(line.split())}
        _cellbench_completion cellbench; echo "${{COMPREPLY[@]}}" """
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}
    finished = subprocess.run(["bash", "-c", script], env=environment, capture_output=True)
    assert finished.stdout.decode().split() == offered


def test_completion_is_installed_for_new_shells(here):
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "HOME": str(here)}
    script = "cellbench --install-completion && source ~/.bashrc && complete -p cellbench"
    finished = subprocess.run(["bash", "-c", script], env=environment, capture_output=True)
    assert finished.stdout.decode().endswith("-F _cellbench_completion cellbench\n")


@pytest.mark.guest
def test_json_is_all_that_is_printed_and_quiet_keeps_only_warnings(command, here, trace_file):
    trace = trace_file(down={"delay_ms": {1: 10}})
    keys = ["--traces", trace, "--rtt", "40ms", "--duration", "1s", "--out", "out", "--pcap"]
    keys += ["--no-figures"]
    finished = command("--quiet", "run", *keys, "--algorithms", "cubic,reno", "--json")
    assert finished.stderr == "trace.json: `rtt` replaces the trace's own rtt.\n"
    shown = json.loads(finished.stdout)
    assert [row["algorithm"] for row in shown["summary"]] == ["cubic", "reno"]
    assert max(row["throughput_norm"] for row in shown["summary"]) == 1
    assert (shown["folder"], shown["failures"]) == ("out", [])
    assert "cubic" in [
        a["name"] for a in json.loads(command("algorithms", "list", "--json").stdout)
    ]


def test_plain_progress_comes_by_cost_so_that_long_first_runs_are_not_silent(capsys):
    costs = [300] * 3 + [1] * 100
    with ProgressMeter("Runs", len(costs), sum(costs)) as counter:
        for cost in costs:
            counter.advance(cost)
    assert re.findall(r"Runs: (\d+) of 103", capsys.readouterr().err) == ["1", "2", "3"]


def on_a_terminal(*arguments, **environment):
    ours, theirs = pty.openpty()
    usual = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    environment = usual | {"TERM": "xterm-256color"} | environment
    shown = b""
    with subprocess.Popen(
        [BIN / "cellbench", *arguments], stdout=theirs, stderr=theirs, env=environment
    ):
        os.close(theirs)
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while chunk := terminal.read(4096):
                shown += chunk
    return shown.decode()


@pytest.mark.parametrize("arguments", [["--help"], ["doctor"]])
def test_no_color(here, arguments):
    assert COLOUR.search(on_a_terminal(*arguments, CELLBENCH_CACHE=str(here)))
    assert not COLOUR.search(on_a_terminal(*arguments, CELLBENCH_CACHE=str(here), NO_COLOR="1"))


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"]])
def test_help_has_an_example_and_loads_no_heavy_library(command, arguments):
    finished = command(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "Example: cellbench run" in finished.stdout
    loaded = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "matplotlib", "requests", "distributed"}


def test_a_bad_trace_is_refused_before_the_drawing_libraries_load(command):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    finished = command("run", "--traces", "nothing.down", env=environment)
    loaded = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert (finished.returncode, "pandas" in loaded, "matplotlib" in loaded) == (2, True, False)


@pytest.mark.guest
def test_lists_and_parameters_come_as_json_too(command):
    traces = json.loads(command("trace", "list", "akamai", "--json").stdout)
    assert {trace["group"] for trace in traces} == {"akamai"}
    assert len(traces) == 9
    shown = json.loads(command("algorithms", "show", "adaptive", "--json").stdout)
    assert {each["name"]: each["default"] for each in shown["parameters"]}["loss_thresh"] == "255"


@pytest.mark.parametrize("words", [[], ["run"], ["trace"], ["trace", "convert"]])
def test_the_help_shows_no_type_beside_a_plain_flag(command, words):
    shown = command(*words, "--help").stdout
    assert "--help" in shown
    assert "<bool>" not in shown
