"""cellbench shell."""

import os
from pathlib import Path
from typing import Annotated

import typer

from cellbench.cli.options import flag, split_list
from cellbench.experiment.keys import COMPUTE_LIMIT, KEYS
from cellbench.support.errors import BadInput, at

# Everything from the command's first word on is the command's.
SETTINGS = {"allow_interspersed_args": False}


def _link(text: str) -> object:
    return typer.Option(help=text, metavar="VALUE", rich_help_panel="The link")


def shell(
    context: typer.Context,
    command: Annotated[list[str] | None, typer.Argument(help="Default: your shell.")] = None,
    server: Annotated[
        str | None,
        typer.Option(metavar="COMMAND", help="Runs beyond the link, at $MAHIMAHI_BASE, in sh."),
    ] = None,
    real_time: Annotated[
        bool, typer.Option("--real-time", help="Hold virtual time back to the wall clock.")
    ] = False,
    root: Annotated[bool, typer.Option("--root", help="Run as the guest's root.")] = False,
    compute_limit: Annotated[str, typer.Option(metavar="TIME", help=COMPUTE_LIMIT.help)] = str(
        COMPUTE_LIMIT.default
    ),
    traces: Annotated[str | None, _link("A library name, file or rate. Default: 12Mbit/s.")] = None,
    uplink: Annotated[str | None, _link("generated, recorded, or a trace.")] = None,
    algorithms: Annotated[str | None, _link("TCP's congestion control. Default: cubic.")] = None,
    duration: Annotated[
        str | None, _link("Stop the command after so long. Default: 10min; in real time, 1h.")
    ] = None,
    rtt: Annotated[str | None, _link(KEYS["rtt"].help)] = None,
    buffer: Annotated[str | None, _link(KEYS["buffer"].help)] = None,
    loss: Annotated[str | None, _link(KEYS["loss"].help)] = None,
    engine: Annotated[str | None, _link(KEYS["engine"].help)] = None,
    seed: Annotated[str | None, _link(KEYS["seed"].help)] = None,
    offset: Annotated[str | None, _link("Where in the trace to start.")] = None,
    ce_threshold: Annotated[str | None, _link(KEYS["ce_threshold"].help)] = None,
    rate_unit: Annotated[str | None, _link(KEYS["rate_unit"].help)] = None,
    time_unit: Annotated[str | None, _link(KEYS["time_unit"].help)] = None,
) -> None:
    """Run a command behind an emulated link, with your files and no root.

    Time is virtual, and the program's computing takes none of it. The guest is no security sandbox.

    Example: cellbench shell --traces 12Mbit/s --rtt 40ms -- sh -c 'ping -c 3 $MAHIMAHI_BASE'
    """
    from cellbench.experiment.workloads import visible_folder
    from cellbench.model.run import Program
    from cellbench.shell.console import is_interactive
    from cellbench.shell.plan import plan_shell
    from cellbench.shell.session import run_shell

    if server is not None and not server.strip():
        raise BadInput("--server: the command is empty. Give one in quotes, or leave the flag out.")
    with at("--compute-limit"):
        compute_limit_ms = COMPUTE_LIMIT.parse(compute_limit)
    program = Program(
        client=tuple(command or [os.environ.get("SHELL") or "/bin/sh"]),
        server=server,
        folder=visible_folder(Path.cwd()),
        compute_limit_ms=compute_limit_ms,
        as_root=root,
        real_time=real_time or (not command and is_interactive()),
    )
    given = {key: text for key, text in context.params.items() if key in KEYS and text is not None}
    for key, text in given.items():
        if len(split_list(text)) > 1:
            raise BadInput(
                f"{flag(key)}: a shell takes one value, not a list. "
                "To sweep, make the command a workload of an experiment."
            )
    raise typer.Exit(run_shell(plan_shell(given, program, flag)))
