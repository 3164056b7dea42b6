"""A program written against version 0.1.0 must keep working.

interface.json is what `describe_interface` gave in that version, and my_cc.c is what its
`cellbench algorithms copy bbr2 my_cc` wrote. Never edit them: an interface may only grow.
"""

import inspect
import json
import shutil
import tempfile
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

import cellbench
from cellbench.cli.main import app

HERE = Path(__file__).parent
FOLDER = HERE.parent / "fixtures/format-1-flows"
JSON_COMMANDS = (
    "run --traces 12Mbit/s --dry-run",
    "trace list",
    "trace show 12Mbit/s",
    "trace compare 12Mbit/s 6Mbit/s",
    "algorithms list",
    "cache show",
)


def arguments(member):
    """Maps each argument to its kind, its default and, unless it needs a keyword, its position."""
    if not inspect.isfunction(member) and member is not cellbench.Results:
        return {}
    described = {}
    for position, each in enumerate(inspect.signature(member).parameters.values()):
        is_positional = each.kind is each.POSITIONAL_OR_KEYWORD
        default = "required" if each.default is each.empty else repr(each.default)
        described[each.name] = f"{position if is_positional else each.kind.name} {default}"
    return described


def python_names(results):
    modules = {"cellbench": cellbench, "analysis": cellbench.analysis}
    objects = {"Results": results, "plot": results.plot, "answer": results.answers[0]}
    names = {
        prefix: {name: arguments(getattr(module, name)) for name in module.__all__}
        for prefix, module in modules.items()
    }
    for prefix, instance in objects.items():
        public = [name for name in dir(instance) if not name.startswith("_")]
        names[prefix] = {name: arguments(getattr(type(instance), name, None)) for name in public}
    return names


def flags(command, name="cellbench"):
    found = {name: [flag for each in command.params for flag in each.opts if flag[0] == "-"]}
    for word, subcommand in getattr(command, "commands", {}).items():
        found |= flags(subcommand, f"{name} {word}")
    return found


def printed_json(*words):
    finished = CliRunner().invoke(app, list(words))
    assert finished.exit_code == 0, finished.output
    return json.loads(finished.stdout)


def json_keys(content):
    if isinstance(content, list):
        return json_keys(content[0]) if content else {}
    return {k: json_keys(v) for k, v in content.items()} if isinstance(content, dict) else {}


def experiment_keys():
    schema = printed_json("schema")
    tables = {
        name: schema["properties"][name]["additionalProperties"]["properties"]
        for name in ("flow", "expect", "workload", "variant")
    }
    return {
        name: {key: repr(about.get("default")) for key, about in keys.items()}
        for name, keys in ({"top": schema["definitions"]} | tables).items()
    }


def columns(results):
    names = "runs failures traces summary ranking fairness shares cross_check expectations"
    tables = {name: getattr(results, name) for name in names.split()}
    tables |= {
        "samples": results.samples(),
        "transfers": results.transfers(),
        "means": results.means("goodput_mbps"),
        "ratios": results.ratios("goodput_mbps", results.algorithms[0]),
        "compare": cellbench.compare(results, results),
        "trace_library": cellbench.trace_library(),
        "trace_series": cellbench.trace_series("12Mbit/s"),
    }
    return {name: list(table.columns) for name, table in tables.items()}


def describe_interface():
    results = cellbench.load(FOLDER)
    printed = {line: printed_json(*line.split(), "--json") for line in JSON_COMMANDS}
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(FOLDER, Path(folder, "results"))
        printed["report"] = printed_json("report", str(copy), "--json", "--no-figures")
    groups = cellbench.trace_library().groupby("group")["trace"]
    return {
        "python": python_names(results),
        "flags": flags(typer.main.get_command(app)),
        "keys": experiment_keys(),
        "columns": columns(results),
        "json": {line: json_keys(content) for line, content in printed.items()},
        "algorithms": [each["name"] for each in printed["algorithms list"]],
        "traces": {group: list(names) for group, names in groups},
    }


def broken(released, now, place="interface"):
    """Lists what is gone or changed. A list may gain items, and must keep its order."""
    if isinstance(released, dict):
        return [
            fault
            for name, part in released.items()
            for fault in (
                broken(part, now[name], f"{place}.{name}") if name in now else [f"{place}.{name}"]
            )
        ]
    if isinstance(released, list):
        if place.startswith("interface.flags"):  # flags have no order
            return [f"{place} {flag}" for flag in released if flag not in now]
        now = [item for item in now if item in released]
    return [] if now == released else [place]


def test_all_of_the_released_interface_is_still_there(here):
    released = json.loads((HERE / "interface.json").read_text())
    assert broken(released, describe_interface()) == []


@pytest.mark.parametrize(
    ("now", "faults"),
    [
        ({"run": {"out": "1 None", "new": "2 None"}, "runs": ["a", "new", "b"]}, []),
        ({"run": {"out": "2 None"}, "runs": ["b", "a"]}, ["interface.run.out", "interface.runs"]),
        ({"runs": ["a"]}, ["interface.run", "interface.runs"]),
    ],
)
def test_an_addition_is_no_break_and_any_other_change_is(now, faults):
    assert broken({"run": {"out": "1 None"}, "runs": ["a", "b"]}, now) == faults


def test_a_released_copy_of_bbr2_builds_and_measures_like_bbr2(run):
    keys = {"traces": "mahimahi/Verizon-LTE-short", "loss": "1%"}
    results = run(algorithms=[HERE / "my_cc.c", "bbr2"], **keys)
    copy, built_in = map(results.series, results.runs["run"])
    assert copy["inflight_hi"].notna().any()
    assert copy.equals(built_in)
