"""The flag --sysctl, which stands for the [sysctl] table."""

from collections.abc import Iterable
from typing import Annotated

import typer

from cellbench.declarations.key import Role
from cellbench.experiment.sysctl_names import SETTABLE
from cellbench.support.errors import BadInput

Sysctls = Annotated[
    list[str] | None,
    typer.Option(
        "--sysctl",
        metavar="NAME=VALUE",
        help="A sysctl of the sender, like net.ipv4.tcp_slow_start_after_idle=0. Repeat for more.",
        rich_help_panel=Role.TCP.value,
        autocompletion=lambda: sorted(SETTABLE),
    ),
]


def sysctl_table(texts: Iterable[str]) -> dict[str, list[str]]:
    """The values of each name. After a comma comes another value, or another NAME=VALUE."""
    table: dict[str, list[str]] = {}
    for text in texts:
        name = ""
        for item in text.split(","):
            new_name, _, value = item.rpartition("=")
            if not (name := new_name.strip() or name):
                raise BadInput(
                    f'--sysctl: "{text}" is not NAME=VALUE. '
                    "Write it like net.ipv4.tcp_slow_start_after_idle=0."
                )
            table.setdefault(name, []).append(value.strip().strip("\"'"))
    return table
