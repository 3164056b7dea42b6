"""Carries out one Run in a guest, checks that its packets add up, and measures it."""

import shutil
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import pandas as pd

from cellbench.engines.fast import Fast
from cellbench.engines.interface import Engine
from cellbench.engines.link_log import write_link_log
from cellbench.engines.mahimahi import Mahimahi
from cellbench.engines.workload import run_workload, with_user_metrics
from cellbench.guest.interface import Guest, guest_root
from cellbench.link.bottleneck import LINUX_QUEUES
from cellbench.measure.arrivals import read_arrivals
from cellbench.measure.call import measure_calls
from cellbench.measure.conservation import check_conservation
from cellbench.measure.counters import Counters, read_counters
from cellbench.measure.flows import Metrics, measure_flows
from cellbench.measure.packet_log import read_packets
from cellbench.measure.packet_statistics import PacketStatistics
from cellbench.measure.stage_waits import read_stage_waits
from cellbench.measure.time_series import packet_sums, write_time_series
from cellbench.measure.transfers import read_transfers
from cellbench.model.identity import describe
from cellbench.model.run import RecordingOptions, Run
from cellbench.model.run_files import LINK_LOG, LOG, PCAP, SERIES, TRANSFERS
from cellbench.stepping.leftovers import note_unlisted_reads, printed_text
from cellbench.stepping.processes import python_processes
from cellbench.support.code_digest import cached_python_digest
from cellbench.support.digest import digest

ENGINES: dict[str, Engine] = {"fast": Fast(), "mahimahi": Mahimahi()}
MEASURING_BYTES = 40_000_000
Flows = list[dict[str, float | str]]


@cache
def build_id(guest: Guest) -> str:
    """A checksum of the guest, and of all the Python that sets up, boots and measures a run."""
    return digest(guest.id, cached_python_digest(__name__, type(guest).__module__))


def run_id(run: Run, guest: Guest) -> str:
    return digest(build_id(guest), ENGINES[run.engine].id, describe(run))


def _overtaking_ms(run: Run, counters: Counters) -> int:
    """The most by which a packet can have arrived later than one that it overtook."""
    if all(way.bottleneck.queue.kind not in LINUX_QUEUES for way in (run.down, run.up)):
        return 0  # the others are first in, first out
    # A packet's times are rounded up, and the longest wait down.
    return 1 + max(counters.path(way).whole.longest_wait_ms for way in run.data_directions)


def measure(
    run: Run, options: RecordingOptions, counters: Counters, root: Path, out: Path
) -> list[Metrics]:
    """Measures what a finished guest left in `root`, and writes its transfers to `out`.

    Raises RunFailed unless the conservation checks pass.
    """
    by_interval = packet_sums(run, options.interval_ms, root) if options.interval_ms else None
    if by_interval:
        by_interval.clear(run.duration_ms)
    packets = PacketStatistics(run, by_interval, _overtaking_ms(run, counters))
    for chunk in ENGINES[run.engine].packets(run, counters, root):
        packets.add(chunk)
    for chunk in read_packets(root / "up.packets") if run.has_upward_flows else ():
        packets.add(chunk, is_upward=True)
    check_conservation(run, counters, packets)
    calls = measure_calls(run, counters, packets, root)
    stage_waits = read_stage_waits(run, counters, root)

    transfers = read_transfers(root, [flow.stop_ms or run.duration_ms for flow in run.flows])
    transfers += read_arrivals(run, counters, root)
    if transfers:
        pd.DataFrame(transfers).to_parquet(out / TRANSFERS, index=False)
    return measure_flows(run, counters, packets, stage_waits, transfers, calls)


def write_recordings(
    run: Run, options: RecordingOptions, counters: Counters, root: Path, out: Path
) -> None:
    """Writes the files that the options ask for to `out`, once the run has been measured."""
    if options.interval_ms:
        write_time_series(run, options.interval_ms, root, out / SERIES)
    if options.pcap:
        shutil.copyfile(root / "server.pcap", out / PCAP)
    if options.link_log:
        packets = partial(ENGINES[run.engine].packets, run, counters, root)
        write_link_log(run, packets, root, out / LINK_LOG)


def execute(
    run: Run,
    options: RecordingOptions,
    guest: Guest,
    out: Path,
    stop: threading.Event | None = None,
    on_measured: Callable[[Flows], None] = lambda _: None,
    step_fds: Mapping[str, int] | None = None,
) -> Flows:
    """Does the run, and returns each flow's metrics. Even a run that fails leaves its log.

    `on_measured` is given the metrics before the recordings are written, which takes more memory.
    `step_fds` has the channel of any algorithm whose steps the caller answers.
    """
    with guest_root() as root:
        job = replace(ENGINES[run.engine].prepare(run, options, root), step_fds=step_fds or {})
        caution, printed = "", root.with_name("python.log")  # out of the guest's sight
        # Set aside untouched, so that a ulimit stops the run before it begins, and not at its end.
        memory_for_measuring = bytes(MEASURING_BYTES)
        try:
            with (
                printed.open("ab") as output,
                python_processes(job, printed.parent, output) as stepped,
            ):
                if run.program:
                    outcome = run_workload(run, stepped.job, guest, root, out, stop)
                    run, counters = outcome.run, outcome.counters
                    caution = "; ".join(outcome.cautions)
                else:
                    guest.run(stepped.job, root, stop)
                    counters = read_counters(job, root)
        finally:
            (out / LOG).write_text(guest.log(root) + printed_text(printed))
        del memory_for_measuring
        note_unlisted_reads(stepped.unlisted_reads, out)
        measured = measure(run, options, counters, root, out)
        flows: Flows = [{**metrics, "caution": caution} for metrics in measured]
        if run.program:
            flows[0] = with_user_metrics(flows[0], outcome, out)
        on_measured(flows)
        write_recordings(run, options, counters, root, out)
        return flows
