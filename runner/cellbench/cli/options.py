"""Options that several commands share."""

import json
import os
import re
from pathlib import Path
from typing import Annotated

import typer

from cellbench.support.messages import be_quiet, be_verbose


def _on_quiet(is_given: bool) -> bool:
    if is_given:
        be_quiet()
    return is_given


def _on_verbose(is_given: bool) -> bool:
    if is_given:
        be_verbose()
    return is_given


AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Out = Annotated[Path | None, typer.Option(help="Default: a folder in results/.")]
Jobs = Annotated[
    int | None, typer.Option(help="The most runs at once. Default: what cores and memory allow.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Send the runs to this Dask cluster.")
]
Quiet = Annotated[
    bool,
    typer.Option(
        "--quiet", "-q", callback=_on_quiet, help="No progress. Warnings and errors still show."
    ),
]
Verbose = Annotated[
    bool,
    typer.Option(
        "--verbose", "-v", callback=_on_verbose, help="Also show each build, boot and run."
    ),
]


def flag(key_name: str) -> str:
    if key_name.startswith("sysctl."):
        return f"--{key_name.replace('.', ' ', 1)}"
    return f"--{key_name.replace('_', '-')}"


def print_json(content: object) -> None:
    typer.echo(json.dumps(content, indent=2, allow_nan=False))


def split_list(text: str) -> list[str]:
    """Splits a flag's value at commas, except inside brackets or the name of a file."""
    pieces, items = re.split(r",(?![^()]{0,200}+\))", text), []
    while pieces:
        longest_first = range(len(pieces), 1, -1)
        count = next((n for n in longest_first if os.access(",".join(pieces[:n]), os.F_OK)), 1)
        items.append(",".join(pieces[:count]).strip())
        pieces = pieces[count:]
    return items
