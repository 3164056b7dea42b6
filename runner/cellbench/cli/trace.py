"""cellbench trace ..."""

import typer

app = typer.Typer(help="List, show, convert, fetch and model traces.", no_args_is_help=True)
