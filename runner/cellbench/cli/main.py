"""The entry point. Exit status: 0 done, 1 some run or the set-up failed, 2 bad input."""

import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from cellbench.cli import algorithms, run, shell, trace
from cellbench.errors import CellbenchError
from cellbench.terminal import say

app = typer.Typer(pretty_exceptions_enable=False, no_args_is_help=True, add_completion=False)
for command in (run.run, run.report, run.build):
    app.command()(command)
app.command(context_settings=shell.SETTINGS)(shell.shell)
app.add_typer(trace.app, name="trace")
app.add_typer(algorithms.app, name="algorithms")


@app.callback(invoke_without_command=True)
def cellbench(
    show_version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Which TCP congestion control does best on a cellular network?"""
    if show_version:
        typer.echo(f"cellbench {version('cellbench')}")
        raise typer.Exit


def main() -> None:
    # A stop from Docker or a scheduler cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    arguments = sys.argv[1:]
    try:
        app(run.with_switch_values(arguments) if arguments[:1] == ["run"] else arguments)
    except CellbenchError as error:
        say(str(error))
        sys.exit(error.exit_status)
    except OSError as error:
        say(f"{error.filename or 'cellbench'}: {error.strerror or error}.")
        sys.exit(1)
