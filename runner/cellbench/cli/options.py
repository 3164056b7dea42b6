"""Options that several commands share."""

import json
from typing import Annotated

import typer

from cellbench.terminal import be_quiet


def _on_quiet(is_given: bool) -> bool:
    if is_given:
        be_quiet()
    return is_given


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Quiet = Annotated[
    bool,
    typer.Option(
        "--quiet", "-q", callback=_on_quiet, help="No progress. Warnings and errors still show."
    ),
]


def flag(key_name: str) -> str:
    return f"--{key_name.replace('_', '-')}"


def print_json(content: object) -> None:
    typer.echo(json.dumps(content, indent=2, allow_nan=False))
