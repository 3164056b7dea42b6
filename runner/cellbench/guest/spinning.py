"""Stops a user's program that spins. Computing takes no virtual time, so it would never end."""

from pathlib import Path

from cellbench.guest.abi import HEARTBEAT_MS
from cellbench.guest.kernel_process import KernelProcess
from cellbench.support.errors import RunFailed
from cellbench.support.units import format_ms


class SpinWatchdog:
    """Limits the processor time of each virtual second.

    A loop that reads the clock makes time creep on, so it is not enough that time moves.
    Time spent waiting, as for input or on a busy host, never counts.
    """

    def __init__(self, guest: KernelProcess, heartbeat: Path, limit_ms: int) -> None:
        self._guest, self._heartbeat, self._limit_ms = guest, heartbeat, limit_ms
        self._second = 0
        self._cpu_before_s: float | None = 0.0

    def _second_now(self) -> int:
        beats = self._heartbeat.stat().st_size if self._heartbeat.exists() else 0
        return beats * HEARTBEAT_MS // 1000

    def check(self) -> None:
        second = self._second_now()
        if second > self._second:
            self._second, self._cpu_before_s = second, None
        elif self._cpu_before_s is None:
            self._cpu_before_s = self._guest.all_cpu_s()
        elif (self._guest.all_cpu_s() - self._cpu_before_s) * 1000 > self._limit_ms:
            if self._second_now() > second:  # we were paused just now, and the guest ran on
                return
            raise RunFailed(
                f"the program was stopped: it spins. It computed for {format_ms(self._limit_ms)} "
                f"within one second of virtual time, {second} s into the trace.\n"
                "Virtual time passes only while every process sleeps or waits, so a busy loop "
                "holds it still. If this is honest work, allow more: "
                f"--compute-limit {format_ms(10 * self._limit_ms)}, or compute_limit in a workload."
            )
