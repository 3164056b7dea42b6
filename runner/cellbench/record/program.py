"""Builds and runs saturatr. It needs no guest, so it does so on any Linux with a C compiler."""

import os
import platform
import shutil
import signal
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path

from cellbench.guest.tools import install_advice, run_tool
from cellbench.support.cache import cached_folder
from cellbench.support.digest import digest, digest_files
from cellbench.support.errors import BadInput, SetupError
from cellbench.support.paths import data_folder

Flags = Mapping[str, object]


def saturatr() -> Path:
    sources = data_folder("saturatr")

    def build(folder: Path) -> None:
        if platform.system() != "Linux" or not (shutil.which("make") and shutil.which("gcc")):
            advice = install_advice(["make", "gcc", "libc6-dev"])
            raise SetupError(f"saturatr needs Linux, make and gcc. {advice}")
        run_tool(["make", "-C", sources, "CC=gcc", f"OUT={folder / 'saturatr'}"], folder)

    key = digest(platform.machine(), digest_files([*sources.glob("*.[ch]"), sources / "Makefile"]))
    return cached_folder("saturatr", key, build) / "saturatr"


def address_of(host: str, family: socket.AddressFamily = socket.AF_UNSPEC) -> str:
    try:
        found = socket.getaddrinfo(host.strip("[]"), None, family, socket.SOCK_DGRAM)
        return socket.getnameinfo(found[0][4], socket.NI_NUMERICHOST)[0]
    except (OSError, UnicodeError) as error:
        raise BadInput(
            f"Cannot find the address of {host}: {getattr(error, 'strerror', 'not a valid name')}. "
            "Give a name or an address, and a port with --port."
        ) from None


def _command(words: list[str], flags: Flags) -> list[str]:
    """Builds saturatr's command line.

    saturatr checks the values itself, so its messages are the same when it is run directly.
    """
    given = {name.replace("_", "-"): value for name, value in flags.items()}
    return [
        str(saturatr()),
        *words,
        *(f"--{name}" for name, value in given.items() if value is True),
        *(f"--{name}={value}" for name, value in given.items() if isinstance(value, str | Path)),
    ]


def become_saturatr(words: list[str], flags: Flags) -> None:
    command = _command(words, flags)
    os.execv(command[0], command)


def run_saturatr(words: list[str], flags: Flags) -> int:
    """Runs saturatr, forwards SIGINT and SIGTERM to it, and returns its exit status.

    If this process is killed, saturatr ends too, and uses no more data.
    """
    command = _command(words, flags)
    if setpriv := shutil.which("setpriv"):
        command = [setpriv, "--pdeathsig", "TERM", *command]
    with subprocess.Popen(command) as child:
        handlers = {
            number: signal.signal(number, lambda got, _: child.send_signal(got))
            for number in (signal.SIGINT, signal.SIGTERM)
        }
        try:
            return child.wait()
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
