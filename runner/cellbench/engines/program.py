"""Runs a job whose flow 0 is a user's program, and tells how that program ended."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from cellbench.engines.job import generated_uplink_opportunities
from cellbench.guest.interface import Guest
from cellbench.guest.job import Job, ProgramIO
from cellbench.link.sizes import PACKET_BYTES
from cellbench.measure.counters import Counters, read_counters
from cellbench.model.algorithm import module_name
from cellbench.model.run import Run


@dataclass(frozen=True)
class Outcome:
    run: Run  # cut to the window in which the client ran
    client_status: int | None  # None: it was still running at the end
    server_status: int | None  # a server that fails ends the run
    cautions: list[str]  # reasons why the link's metrics are not the whole story
    counters: Counters


def _chosen_algorithms(run: Run, root: Path) -> Iterator[str]:
    """Yields a caution if the program sent TCP data with another algorithm than its default."""
    default = run.algorithms[0].name
    lines = (root / "algorithm_use").read_text().splitlines()
    sent_bytes = {name: int(count) for name, count in map(str.split, lines)}
    shares = [
        f"{100 * count / sum(sent_bytes.values()):.3g}% with {name}"
        for name, count in sent_bytes.items()
        if module_name(name) != module_name(default)  # bbr2-unbounded has two spellings
    ]
    if shares:
        yield (
            f"the program chose its own congestion control, so the metrics are not those of "
            f"{default} alone. Of its TCP data it sent {', '.join(shares)}"
        )


def _cautions(run: Run, counters: Counters, events: Mapping[str, int]) -> Iterator[str]:
    if deaf_ms := events.get("server_deaf_ms"):
        yield f"the server was not listening on any port after {deaf_ms // 1000} s"
    if early := sum(path.whole.strays for path in counters.paths.values()):
        yield f"{early} packets were sent before the client started, and were lost"
    if overflows := sum(counts["Udp.RcvbufErrors"] for counts in counters.namespaces.values()):
        yield (
            f"{overflows} datagrams were dropped not by the link but by a full socket of the "
            "program. Let it read sooner, or raise its SO_RCVBUF"
        )
    if run.up.bottleneck.rate_bps is None and not run.is_smooth:
        room_bytes = (generated_uplink_opportunities(run) - 1) * PACKET_BYTES
        if counters.paths["up"].whole.busiest_ms_bytes > room_bytes:
            yield (
                "the program filled the generated uplink, which is meant for ACKs and requests. "
                "Name a trace or a rate as the uplink"
            )


def run_program(
    run: Run, job: Job, io: ProgramIO, guest: Guest, root: Path, stop: threading.Event | None
) -> Outcome:
    """Runs the job that an engine prepared in `root`, with the program joined to `io`."""
    guest.run(replace(job, program_io=io), root, stop)
    lines = (root / "outcome").read_text().splitlines()
    events = {name: int(number) for name, number in map(str.split, lines)}
    counters = read_counters(job, root)
    window = replace(run, duration_ms=counters.paths["down"].whole.duration_ms)
    statuses = events.get("client_status"), events.get("server_status")
    cautions = [*_chosen_algorithms(run, root), *_cautions(run, counters, events)]
    return Outcome(window, *statuses, cautions, counters)
