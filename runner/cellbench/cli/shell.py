"""cellbench shell."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from cellbench.cli.key_flags import with_key_flags
from cellbench.cli.options import Verbose, flag, split_list
from cellbench.cli.sysctl_flag import Sysctls, sysctl_table
from cellbench.declarations.key import Role
from cellbench.experiment.keys import COMPUTE_LIMIT, KEYS, keys_with
from cellbench.support.errors import BadInput, at

# Everything from the command's first word on is the command's.
SETTINGS = {"allow_interspersed_args": False}
# Where a key means something else for a shell, or has another default
_CHANGES: dict[str, dict[str, Any]] = {
    "traces": {"default": "12Mbit/s", "help": "A library name, a file, a rate or steps."},
    "algorithms": {"default": "cubic", "help": "The default congestion control of TCP sockets."},
    "duration": {"default": "10min; in real time, 1h", "help": "Stop the command after so long."},
    "offset": {"help": "Where in the trace to start, like 30s."},
    "socket_buffers": {
        "default": "auto",
        "help": "The socket buffers' limit: auto (2 GB), linux, android-lte, android-5g or a size.",
    },
    "interval": {"default": "off", "help": "Write series.parquet, with this step."},
    "pcap": {"help": "Write server.pcap, with the packets' headers."},
    "link_log": {"help": "Write mm-link.log, of the downlink."},
}
# The command decides its own traffic, and there is only one run.
_NAMES = keys_with(Role.COMPARED, Role.PATH, Role.TCP, Role.UNITS, Role.RECORDING)


@with_key_flags(replace(KEYS[name], **_CHANGES.get(name, {})) for name in _NAMES)
def shell(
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
    out: Annotated[
        Path, typer.Option(help="The folder for --link-log, --pcap and --interval.")
    ] = Path(),
    verbose: Verbose = False,
    sysctl: Sysctls = None,
    **flags: list[str] | None,
) -> None:
    """Run a command behind an emulated link, with your files and no root.

    Time is virtual, and the program's computing takes none of it. The guest is no security sandbox.

    Example: cellbench shell --traces 12Mbit/s --rtt 40ms -- sh -c 'ping -c 3 $MAHIMAHI_BASE'
    """
    from cellbench.experiment.workloads import visible_folder
    from cellbench.guest.choose import default_guest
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
    texts = {key: each[-1] for key, each in flags.items() if each}
    sysctls = sysctl_table(sysctl or ())
    listed = {key: split_list(text) for key, text in texts.items()}
    listed |= {f"sysctl.{name}": values for name, values in sysctls.items()}
    for key, values in listed.items():
        if len(values) > 1:
            raise BadInput(
                f"{flag(key)}: a shell takes one value, not a list. "
                "To sweep, make the command a workload of an experiment."
            )
    given = {**texts, "sysctl": sysctls}
    guest = default_guest()
    raise typer.Exit(run_shell(plan_shell(given, program, guest, flag), guest, out))
