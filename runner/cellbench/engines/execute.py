"""Carries out one Run in a guest of its own, checks its books and measures it."""

import shutil
import threading
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Protocol

import pandas as pd

from cellbench.engines.fast import Fast
from cellbench.engines.job import Stages, memory_mb
from cellbench.engines.link_log import write_link_log
from cellbench.engines.mahimahi import Mahimahi
from cellbench.engines.workload import run_workload
from cellbench.guest.abi import Records, read_packets
from cellbench.guest.boot import boot, guest_log, guest_root
from cellbench.guest.kernel import kernel
from cellbench.measure.conservation import Counters, check_conservation, read_counters_of_run
from cellbench.measure.metrics import measure
from cellbench.measure.packet_statistics import PacketStatistics
from cellbench.measure.time_series import time_series
from cellbench.measure.transfers import read_transfers
from cellbench.model.run import RecordingOptions, Run
from cellbench.model.run_files import LINK_LOG, LOG, PCAP, SERIES, TRANSFERS
from cellbench.support.code_digest import c_digest, python_digest
from cellbench.support.digest import digest
from cellbench.support.paths import data_folder


class Engine(Protocol):
    def refusal(self, run: Run) -> str | None:
        """Why it cannot do this run, if it cannot."""

    def stages(self, run: Run) -> Stages: ...

    def set_up(self) -> None:
        """Fetches what it needs, or raises SetupError."""

    def prepare(self, run: Run, watch: RecordingOptions, root: Path) -> list[str]:
        """Fills the guest's folder, and returns the lines of its job."""

    def packets(self, run: Run, books: Counters, root: Path) -> Iterator[Records]:
        """Every packet sent on the downlink, with its fate."""


ENGINES: dict[str, Engine] = {"fast": Fast(), "mahimahi": Mahimahi()}


@cache
def build_id() -> str:
    """Hashes the kernel, our C in the guest, and the Python that sets up and measures a run."""
    folders = data_folder("kernel") / "link", data_folder("shells")
    c_files = [file for folder in folders for file in folder.rglob("*.[ch]")]
    return digest(kernel().id, c_digest(c_files), python_digest([__name__]))


def run_id(run: Run) -> str:
    return digest(build_id(), run.describe())


def audit(
    run: Run, root: Path, interval_ms: int | None = None
) -> tuple[Counters, PacketStatistics]:
    """Reads what a finished guest left, and raises RunFailed unless it all adds up."""
    books, tally = read_counters_of_run(root), PacketStatistics(run, interval_ms)
    for packets in ENGINES[run.engine].packets(run, books, root):
        tally.add(packets)
    for packets in read_packets(root / "up.packets") if run.has_upward_flows else ():
        tally.add(packets, is_upward=True)
    check_conservation(run, books, tally)
    return books, tally


def execute(
    run: Run, watch: RecordingOptions, out: Path, stop: threading.Event | None = None
) -> list[Mapping[str, float | str]]:
    """Leaves the guest's log in `out` even when it raises RunFailed."""
    engine = ENGINES[run.engine]
    with guest_root() as root:
        job = engine.prepare(run, watch, root)
        caution = ""
        try:
            if run.program:
                outcome = run_workload(run, job, root, out, stop)
                run, caution = outcome.run, "; ".join(outcome.cautions)
            else:
                boot(root, job, run.seed, memory_mb(run), stop)
        finally:
            (out / LOG).write_text(guest_log(root))
        books, tally = audit(run, root, watch.interval_ms)
        transfers = read_transfers(root, [flow.stop_ms or run.duration_ms for flow in run.flows])
        if transfers:
            pd.DataFrame(transfers).to_parquet(out / TRANSFERS, index=False)
        if watch.interval_ms:
            time_series(run, tally, root).to_parquet(out / SERIES, index=False)
        if watch.pcap:
            shutil.copyfile(root / "server.pcap", out / PCAP)
        if watch.link_log:
            write_link_log(run, engine.packets(run, books, root), out / LINK_LOG)
        return [{**each, "caution": caution} for each in measure(run, books, tally, transfers)]
