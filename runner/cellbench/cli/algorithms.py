"""cellbench algorithms ..."""

import json
import re
import shlex
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.table import Table

from cellbench.cli.options import AsJson, print_json
from cellbench.support.errors import BadInput
from cellbench.support.messages import log
from cellbench.support.terminal import print_table, results_console

app = typer.Typer(help="List, inspect and copy congestion controls.", no_args_is_help=True)


@app.command("list")
def list_algorithms(as_json: AsJson = False) -> None:
    """The built-in algorithms and their sources."""
    from cellbench.algorithms.catalog import catalog

    if as_json:
        entries = catalog().values()
        print_json([{"name": e.name, "source": e.origin, "about": e.about} for e in entries])
        return
    table = Table("name", "source", "what it is", box=box.SIMPLE_HEAD, show_edge=False)
    for entry in catalog().values():
        table.add_row(entry.name, entry.origin, entry.about)
    table.add_row("bbr2(20%, 0.3)", "bbr2", "BBRv2(α, β): any loss threshold α and cut β.")
    print_table(table)
    results_console.print("\nFor parameters and defaults: cellbench algorithms show NAME")


def _show_python(name: str, as_json: bool) -> None:
    from cellbench.algorithms.python_file import load
    from cellbench.support.own_files import Folder

    loaded = load(name, Folder().start(name))
    defaults = {
        key: "" if key in loaded.required else json.dumps(value)
        for key, value in sorted(loaded.defaults.items())
    }
    files = [file for file, _ in loaded.script.files]
    if as_json:
        parameters = [{"name": key, "default": text} for key, text in defaults.items()]
        print_json({"name": Path(name).stem, "parameters": parameters, "files": files})
        return
    table = Table("parameter", "default", box=box.SIMPLE_HEAD, show_edge=False)
    for row in defaults.items():
        table.add_row(*row)
    print_table(table)
    if files:
        results_console.print(f"\nIts runs are done again if these change: {', '.join(files)}")


@app.command()
def show(
    name: Annotated[str, typer.Argument(help="A built-in name, or a file in C or Python.")],
    as_json: AsJson = False,
) -> None:
    """Source, parameters and defaults, and where we had to choose between readings."""
    from cellbench.algorithms.catalog import lookup
    from cellbench.algorithms.choose import choose
    from cellbench.guest.choose import default_guest
    from cellbench.guest.parameters import parameters_of

    if name.endswith(".py"):
        _show_python(name, as_json)
        return
    guest = default_guest()
    [algorithm] = choose(name, {}, Path(), partial(parameters_of, guest))
    entry, settings = lookup(name), dict(algorithm.parameters)
    parameters = [
        replace(each, default=str(settings.get(each.name, each.default)))
        for each in parameters_of(guest, algorithm).values()
    ]
    for note in guest.notes_on(algorithm):
        log.warning(note)
    if as_json:
        about = {"source": entry.origin, "readings": entry.readings} if entry else {}
        print_json({"name": algorithm.label, **about, "parameters": [*map(asdict, parameters)]})
        return
    if entry:
        results_console.print(
            f"{entry.name}: {entry.title}. {entry.about}\nSource: {entry.origin}\n"
        )
    table = Table(
        "parameter", "default", "range", "unit", "role", box=box.SIMPLE_HEAD, show_edge=False
    )
    for parameter in parameters:
        default = parameter.default
        if parameter.unit.startswith("/"):
            default += f" ({int(default) / int(parameter.unit[1:]):.1%})"
        span = f"{parameter.lowest} to {parameter.highest}"
        table.add_row(parameter.name, default, span, parameter.unit, parameter.role)
    if table.rows:
        print_table(table)
    else:
        results_console.print("It has no parameters.")
    if entry and entry.readings:
        results_console.print("\nWhere we had to choose:")
        for reading in entry.readings:
            results_console.print(f"- {reading}")


@app.command()
def copy(
    name: Annotated[str, typer.Argument(help="A built-in algorithm.")],
    new_name: Annotated[str, typer.Argument(help="The copy is written to NEW_NAME.c.")],
) -> None:
    """Write an algorithm's whole source to one file, as a start for your own."""
    from cellbench.algorithms.catalog import find_entry
    from cellbench.guest.choose import default_guest

    path = Path(new_name.removesuffix(".c") + ".c")
    code = find_entry(name).code(default_guest().kernel_source)
    # cellbench registers a module under its file's name in any case; this keeps the text true.
    code = re.sub(r'(\.name\s*=\s*)"\w+"', r"\1KBUILD_MODNAME", code)
    try:
        with path.open("x") as file:
            file.write(code)
    except OSError as error:
        raise BadInput(f"Cannot create {path}: {error.strerror}. Choose another name.") from None
    results_console.print(
        f"Wrote {path}. Edit it, then:\n"
        f"  cellbench run --algorithms {shlex.quote(f'{path},{name}')} --traces 12Mbit/s"
    )
