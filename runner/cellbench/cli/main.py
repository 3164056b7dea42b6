"""The entry point."""

import sys

import typer

from cellbench.cli import trace
from cellbench.errors import CellbenchError
from cellbench.terminal import say

app = typer.Typer(pretty_exceptions_enable=False, no_args_is_help=True)
app.add_typer(trace.app, name="trace")


def main() -> None:
    try:
        app()
    except CellbenchError as error:
        say(str(error))
        sys.exit(error.exit_status)
