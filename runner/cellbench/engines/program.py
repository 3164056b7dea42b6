"""Boots a guest whose flow 0 is a user's program, and tells how that program fared."""

import math
import os
import socket
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from cellbench.engines.job import memory_mb
from cellbench.engines.slots import generated_uplink_opportunities
from cellbench.guest.boot import HostIO, boot
from cellbench.guest.modules import LINK_MODULE
from cellbench.guest.spinning import SpinWatch
from cellbench.link.direction import PACKET_BYTES
from cellbench.measure.conservation import Counters, read_counters_of_run
from cellbench.model.run import Program, Run

SERVER_ADDRESS = "10.9.0.1"  # as in shells/guest.h
PROGRAM_MEMORY_MB = 2048  # the host gives only what is touched


@dataclass(frozen=True)
class Streams:
    """Open files of the host, in the order of kernel/link/interface.h."""

    input: int
    output: int
    errors: int
    server_log: int
    signals: int  # each byte is a signal for the client


@dataclass(frozen=True)
class ProgramIO:
    streams: Streams
    environment: Mapping[str, str]
    has_terminal: bool = False  # the guest gives the client one of its own
    meanwhile: Callable[[], None] = lambda: None  # is called often while the guest runs


@dataclass(frozen=True)
class Outcome:
    run: Run  # cut to the window in which the client ran
    client_status: int | None  # None: it was still running at the end
    server_status: int | None  # a server that fails ends the run
    cautions: list[str]  # reasons why the link's figures are not the whole story


def _write_texts(path: Path, texts: Iterable[object]) -> None:
    path.write_bytes(b"".join(os.fsencode(str(text)) + b"\0" for text in texts))


def _umask() -> int:
    """Read rather than set and restored, since other threads make files."""
    return int(Path("/proc/self/status").read_bytes().split(b"\nUmask:")[1].split()[0], 8)


def _lay_out(program: Program, environment: Mapping[str, str], root: Path) -> None:
    """The files that shells/user.c reads."""
    ours = {"MAHIMAHI_BASE": SERVER_ADDRESS, "PWD": str(program.folder)}
    ids = (0, 0) if program.as_root else (os.geteuid(), os.getegid(), *os.getgroups())
    (root / "user-root").symlink_to("/")
    _write_texts(root / "host.name", [socket.gethostname()])
    _write_texts(root / "user.ids", [_umask(), *ids])
    _write_texts(root / "user.folder", [program.folder])
    _write_texts(root / "user.environment", map("=".join, {**environment, **ours}.items()))
    _write_texts(root / "client.arguments", program.client)
    if program.server:
        _write_texts(root / "server.arguments", ["/bin/sh", "-c", program.server])


def _cautions(run: Run, books: Counters, events: Mapping[str, int]) -> list[str]:
    cautions = []
    if deaf_ms := events.get("server_deaf_ms"):
        cautions.append(f"the server was not listening on any port after {deaf_ms // 1000} s")
    if early := sum(path["strays"] for path in books.paths.values()):
        cautions.append(f"{early} packets were sent before the client started, and were lost")
    if overflows := sum(counters["Udp.RcvbufErrors"] for counters in books.counters.values()):
        cautions.append(
            f"{overflows} datagrams were dropped not by the link but by a full socket of the "
            "program. Let it read sooner, or raise its SO_RCVBUF"
        )
    if run.up.rate_bps is None and not run.is_smooth:
        room_bytes = (generated_uplink_opportunities(run) - 1) * PACKET_BYTES
        if books.paths["up"]["busiest_ms_bytes"] > room_bytes:
            cautions.append(
                "the program filled the generated uplink, which is meant for ACKs and requests. "
                "Name a trace or a rate as the uplink"
            )
    return cautions


def run_program(
    run: Run, job: list[str], root: Path, around: ProgramIO, stop: threading.Event | None
) -> Outcome:
    """`job` is what an engine prepared in `root`."""
    program = run.program
    assert program is not None
    _lay_out(program, around.environment, root)
    fds = astuple(around.streams)
    link = f"module {LINK_MODULE}"
    parameters = f" stream_fds={','.join(map(str, fds))} real_time={int(program.real_time)}"
    job = [line + parameters if line == link else line for line in job]
    job += [f"program {run.algorithms[0].name}", f"has_server {int(bool(program.server))}"]
    job += [f"has_terminal {int(around.has_terminal)}"]
    spin_watch = SpinWatch(root, program.compute_limit_ms)

    def watchdog(guest_pid: int) -> None:
        spin_watch.check(guest_pid)
        around.meanwhile()

    # Today's date, or the user's certificates would not be valid yet.
    hosting = HostIO(fds, math.ceil(time.time()) * 10**9, watchdog)
    boot(root, job, run.seed, memory_mb(run) + PROGRAM_MEMORY_MB, stop, hosting)

    lines = (root / "outcome").read_text().splitlines()
    events = {name: int(number) for name, number in map(str.split, lines)}
    books = read_counters_of_run(root)
    window = replace(run, duration_ms=books.paths["down"]["duration_ms"])
    statuses = events.get("client_status"), events.get("server_status")
    return Outcome(window, *statuses, _cautions(run, books, events))
