"""Writes docs/keys.md, columns.md and commands.md from the declarations in the code."""

import inspect
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import typer

from cellbench.cli.main import app
from cellbench.declarations.column import Column, Scope
from cellbench.declarations.key import Key, Role
from cellbench.experiment.command_keys import SEARCH_KEYS, TUNE_KEYS
from cellbench.experiment.keys import FLOW_KEYS, KEYS
from cellbench.model.columns import DERIVED, SERIES
from cellbench.results.columns import RUN_COLUMNS

NOTICE = "<!-- `make reference` writes this page from the declarations in the code. -->"
KEYS_OPENING = """\
Each key of an [experiment](experiments.md) is also a flag, as in `--ack-loss 1%`, and an argument
of `cellbench.run`. A list sweeps any key of the first four tables, any key of a flow, and
any of [the sender's sysctls](sysctl.md)."""
FLOW_OPENING = "These stand in a [`[flow.NAME]`](flows.md#flows). So can {}, for that flow alone."
TUNE_OPENING = "These stand in [`[tune]`](tuning.md). Any other name there is a parameter."
SEARCH_OPENING = """\
These stand in [`[search]`](searching.md). So can a key of the path, of TCP or of the traffic,
with a range or a list to vary it."""
COLUMNS_OPENING = """\
The link counts a packet as its IP length plus 4, as Mahimahi does. So a trace of `12Mbit/s` has a
capacity of 12.03 Mbit/s and carries at most 11.58 Mbit/s of payload. Metrics leave out the
`warm_up`. A cell is empty where there is nothing to measure: a flow that delivered nothing has no
delay, not a delay of 0."""
DERIVED_OPENING = """\
[Normalised metrics](results.md#normalised-metrics) are in `traces.csv` and `summary.csv`, and
those of [fairness](report.md#fairness) in `fairness.csv`."""
SERIES_OPENING = """\
`series.parquet` has a row for each flow and `interval`. Rates and counts cover the interval that
ends at `time_s`, and the rest is the state at that moment. Each
[probe](own-algorithms.md#probes) of an algorithm adds a column `probe_NAME`."""

COMMANDS_OPENING = """\
`--help` after any command shows the same. The exit status is 0 when all is done, 1 if a run, a
check or the set-up failed, and 2 for bad input."""


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def _code(values: Iterable[object]) -> str:
    return ", ".join(
        f"`{str(each).lower() if isinstance(each, bool) else each}`" for each in values
    )


def _key_row(key: Key) -> tuple[str, ...]:
    defaults = key.default if isinstance(key.default, list) else [key.default]
    choices = f"One of {_code(key.choices)}." if key.choices else ""
    needs = f"It needs {key.needs.advice}." if key.needs else ""
    meaning = " ".join(filter(None, (key.help, choices, key.details, needs)))
    return f"`{key.name}`", "" if key.default is None else _code(defaults), meaning


def _keys(keys: Iterable[Key]) -> str:
    return _table(("Key", "Default", "Meaning"), map(_key_row, keys))


def _columns(columns: Iterable[Column]) -> str:
    rows = ((f"`{column.name}`", column.unit, column.meaning) for column in columns)
    return _table(("Column", "Unit", "Meaning"), rows)


def _parameter_row(parameter: Any) -> tuple[str, ...]:
    if parameter.param_type_name == "argument":
        written = parameter.metavar or parameter.name.upper()
        written = written if parameter.required else f"[{written}]"
    else:
        value = "" if parameter.is_flag else parameter.metavar or "VALUE"
        written = f"{', '.join(parameter.opts)} {value}".strip()
    default = f" Default: `{parameter.default}`." if parameter.default else ""
    return f"`{written}`", (parameter.help + default).replace("|", r"\|")


def _command_sections(name: str, command: Any) -> Iterator[str]:
    yield f"{'#' * max(2, len(name.split()))} {name}"
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        example = paragraph.removeprefix("Example: ")
        yield paragraph if example == paragraph else f"Example: `{' '.join(example.split())}`"
    of_keys = [each for each in command.params if each.metavar == "VALUE"]
    if own := [each for each in command.params if each not in of_keys]:
        yield _table(("Argument or flag", "Meaning"), map(_parameter_row, own))
    if {each.name for each in of_keys} == KEYS.keys():
        yield "Every [key](keys.md) is a flag too."
    elif of_keys:
        yield f"These [keys](keys.md) are flags too: {_code(each.opts[0] for each in of_keys)}."
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _command_sections(f"{name} {word}", subcommand)


def pages() -> dict[str, str]:
    """The text of each page, by its file's name."""
    keys = ["# Keys", NOTICE, KEYS_OPENING]
    for role in (role for role in Role if role is not Role.COMMAND):
        keys += [f"## {role.value}", _keys(key for key in KEYS.values() if key.role is role)]
    keys += ["## Keys of a flow", FLOW_OPENING.format(_code(n for n in FLOW_KEYS if n in KEYS))]
    keys += [_keys(key for key in FLOW_KEYS.values() if key.name not in KEYS)]
    keys += ["## Keys of tune", TUNE_OPENING, _keys(TUNE_KEYS.values())]
    keys += ["## Keys of search", SEARCH_OPENING, _keys(SEARCH_KEYS.values())]
    columns = [
        *("# Columns", NOTICE, COLUMNS_OPENING),
        "## Metrics in runs.csv",
        _columns(column for column in RUN_COLUMNS if column.scope is not Scope.SETTING),
        "## Settings in runs.csv",
        _columns(column for column in RUN_COLUMNS if column.scope is Scope.SETTING),
        *("## Derived metrics", DERIVED_OPENING, _columns(DERIVED)),
        *("## Time series", SERIES_OPENING, _columns(SERIES)),
    ]
    commands = ["# Commands", NOTICE, COMMANDS_OPENING]
    commands += _command_sections("cellbench", typer.main.get_command(app))
    sections = {"keys.md": keys, "columns.md": columns, "commands.md": commands}
    return {name: "\n\n".join(each) + "\n" for name, each in sections.items()}


if __name__ == "__main__":
    for name, text in pages().items():
        (Path(__file__).parents[1] / "docs" / name).write_text(text, "utf-8")
