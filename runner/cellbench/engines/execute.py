"""Carries out one Run in a guest, checks that its packets add up, and measures it."""

import shutil
import threading
from functools import cache
from pathlib import Path

import pandas as pd

from cellbench.engines.fast import Fast
from cellbench.engines.interface import Engine
from cellbench.engines.link_log import write_link_log
from cellbench.engines.mahimahi import Mahimahi
from cellbench.engines.workload import run_workload
from cellbench.guest.interface import Guest, guest_root
from cellbench.measure.conservation import check_conservation
from cellbench.measure.counters import Counters, read_counters
from cellbench.measure.flows import Metrics, measure_flows
from cellbench.measure.packet_log import read_packets
from cellbench.measure.packet_statistics import PacketStatistics
from cellbench.measure.time_series import time_series
from cellbench.measure.transfers import read_transfers
from cellbench.model.identity import describe
from cellbench.model.run import RecordingOptions, Run
from cellbench.model.run_files import LINK_LOG, LOG, PCAP, SERIES, TRANSFERS
from cellbench.support.code_digest import python_digest
from cellbench.support.digest import digest

ENGINES: dict[str, Engine] = {"fast": Fast(), "mahimahi": Mahimahi()}


@cache
def build_id(guest: Guest) -> str:
    """A checksum of the guest, and of all the Python that sets up, boots and measures a run."""
    return digest(guest.id, python_digest([__name__, type(guest).__module__]))


def run_id(run: Run, guest: Guest) -> str:
    return digest(build_id(guest), describe(run))


def measure(
    run: Run, options: RecordingOptions, counters: Counters, root: Path, out: Path
) -> list[Metrics]:
    """Measures what a finished guest left in `root`, and writes the run's files to `out`.

    Raises RunFailed unless the conservation checks pass.
    """
    engine = ENGINES[run.engine]
    packets = PacketStatistics(run, options.interval_ms)
    for chunk in engine.packets(run, counters, root):
        packets.add(chunk)
    for chunk in read_packets(root / "up.packets") if run.has_upward_flows else ():
        packets.add(chunk, is_upward=True)
    check_conservation(run, counters, packets)

    transfers = read_transfers(root, [flow.stop_ms or run.duration_ms for flow in run.flows])
    if transfers:
        pd.DataFrame(transfers).to_parquet(out / TRANSFERS, index=False)
    if options.interval_ms:
        time_series(run, packets, root).to_parquet(out / SERIES, index=False)
    if options.pcap:
        shutil.copyfile(root / "server.pcap", out / PCAP)
    if options.link_log:
        write_link_log(run, engine.packets(run, counters, root), out / LINK_LOG)
    return measure_flows(run, counters, packets, transfers)


def execute(
    run: Run,
    options: RecordingOptions,
    guest: Guest,
    out: Path,
    stop: threading.Event | None = None,
) -> list[dict[str, float | str]]:
    """Does the run, and returns each flow's metrics. Even a run that fails leaves its log."""
    with guest_root() as root:
        job, caution = ENGINES[run.engine].prepare(run, options, root), ""
        try:
            if run.program:
                outcome = run_workload(run, job, guest, root, out, stop)
                run, counters, caution = outcome.run, outcome.counters, "; ".join(outcome.cautions)
            else:
                guest.run(job, root, stop)
                counters = read_counters(job, root)
        finally:
            (out / LOG).write_text(guest.log(root))
        flows = measure(run, options, counters, root, out)
        return [{**metrics, "caution": caution} for metrics in flows]
