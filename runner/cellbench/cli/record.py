"""cellbench record ..."""

import socket
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from cellbench.support.errors import BadInput

app = typer.Typer(help="Record a real link as a trace, with saturatr.", no_args_is_help=True)

Host = Annotated[str, Argument(metavar="HOST", help="The server's name or address.")]
Out = Annotated[str, Option(metavar="NAME", help="The files are NAME.json, NAME.down and so on.")]
Port = Annotated[str, Option("--port", metavar="PORT", help="The server's UDP port.")]
Interface = Annotated[str | None, Option(metavar="NAME", help="A device or a local address.")]
TokenFile = Annotated[Path | None, Option(help="Holds the token. Default: $SATURATR_TOKEN.")]
Compat = Annotated[
    bool, Option("--compat", help="Speak the original's protocol, which has no authentication.")
]
Ipv4 = Annotated[bool, Option("--ipv4", help="Take the host's IPv4 address.")]
Ipv6 = Annotated[bool, Option("--ipv6", help="Take the host's IPv6 address.")]


def _text(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text)


@app.command()
def server(
    context: typer.Context,
    out: Annotated[str, _text("FOLDER", "Where the uplinks' logs go.")] = ".",
    port: Port = "9001",
    interface: Interface = None,
    token_file: TokenFile = None,
    compat: Compat = False,
) -> None:
    """Serve recordings, on a well-connected host. Given no token, it makes one and shows it."""
    from cellbench.record.program import become_saturatr

    become_saturatr(["server"], context.params)


def _record(role: str, flags: dict[str, Any]) -> None:
    from cellbench.record.program import address_of, run_saturatr

    ipv4, ipv6 = flags.pop("ipv4"), flags.pop("ipv6")
    if ipv4 and ipv6:
        raise BadInput("--ipv4 and --ipv6 exclude each other. Give one, or neither.")
    family = socket.AF_INET if ipv4 else socket.AF_INET6 if ipv6 else socket.AF_UNSPEC
    if flags.get("feedback_host"):
        flags["feedback_host"] = address_of(flags["feedback_host"])
    status = run_saturatr([role, address_of(flags.pop("host"), family)], flags)
    if status == BadInput.exit_status or not Path(f"{flags['out']}.client.log").exists():
        raise typer.Exit(status)
    from cellbench.record.result import write_traces

    is_complete = write_traces(flags["out"])
    raise typer.Exit(int(bool(status) or not is_complete))


@app.command()
def client(
    context: typer.Context,
    host: Host,
    out: Out = "recording",
    duration: Annotated[str, _text("TIME", "How long to record.")] = "60s",
    data_cap: Annotated[str, _text("SIZE", "Stop before this much data is used.")] = "1GB",
    direction: Annotated[str | None, _text("WAY", "both (default), down, up or in-turn.")] = None,
    interface: Annotated[str | None, _text("NAME", "The device or address to measure.")] = None,
    feedback_interface: Annotated[
        str | None, _text("NAME", "Another device or address, which carries the feedback.")
    ] = None,
    feedback_host: Annotated[
        str | None, _text("HOST", "The server as that interface reaches it, if not as HOST.")
    ] = None,
    delay_every: Annotated[
        str | None, _text("TIME", "How often to measure the base delay, or off. Default: 5s.")
    ] = None,
    packet_size: Annotated[str | None, _text("SIZE", "Of IP packets. Default: 1400B.")] = None,
    group: Annotated[str | None, _text("TEXT", "A label, such as high-mobility.")] = None,
    operator: Annotated[str | None, _text("TEXT", "A label: whose network it is.")] = None,
    place: Annotated[str | None, _text("TEXT", "A label: where it was recorded.")] = None,
    port: Port = "9001",
    ipv4: Ipv4 = False,
    ipv6: Ipv6 = False,
    token_file: TokenFile = None,
    compat: Compat = False,
) -> None:
    """Fill the link to HOST, and write its traces. This uses as much data as the link carries."""
    _record("client", dict(context.params))


@app.command()
def collect(
    context: typer.Context,
    host: Host,
    out: Out = "recording",
    interface: Interface = None,
    port: Port = "9001",
    ipv4: Ipv4 = False,
    ipv6: Ipv6 = False,
    token_file: TokenFile = None,
) -> None:
    """Finish a recording whose client was killed or cut off: fetch the uplink, write the traces."""
    _record("collect", dict(context.params))
