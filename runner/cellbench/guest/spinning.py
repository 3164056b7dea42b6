"""Stops a user's program that spins. Computing takes no virtual time, so it would never end."""

import os
from contextlib import suppress
from pathlib import Path

from cellbench.guest.abi import HEARTBEAT_MS
from cellbench.support.errors import RunFailed
from cellbench.support.units import format_ms


def _session_cpu_s(session: int) -> float:
    """The processor time of the guest's processes, which are the host's too, ended or not."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if os.getsid(int(stat.parent.name)) == session:
                ticks += sum(map(int, stat.read_bytes().rpartition(b")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


class SpinWatchdog:
    """Limits the processor time of each virtual second.

    A loop that reads the clock makes time creep on, so it is not enough that time moves.
    Time spent waiting, as for input or on a busy host, never counts.
    """

    def __init__(self, heartbeat: Path, limit_ms: int) -> None:
        self._heartbeat, self._limit_ms = heartbeat, limit_ms
        self._second = 0
        self._cpu_before_s: float | None = 0.0

    def check(self, guest_pid: int) -> None:
        beats = self._heartbeat.stat().st_size if self._heartbeat.exists() else 0
        second = beats * HEARTBEAT_MS // 1000
        if second > self._second:
            self._second, self._cpu_before_s = second, None
        elif self._cpu_before_s is None:
            self._cpu_before_s = _session_cpu_s(guest_pid)
        elif (_session_cpu_s(guest_pid) - self._cpu_before_s) * 1000 > self._limit_ms:
            raise RunFailed(
                f"the program was stopped: it spins. It computed for {format_ms(self._limit_ms)} "
                f"within one second of virtual time, {second} s into the trace.\n"
                "Virtual time passes only while every process sleeps or waits, so a busy loop "
                "holds it still. If this is honest work, allow more: "
                f"--compute-limit {format_ms(10 * self._limit_ms)}, or compute_limit in a workload."
            )
