"""Runs a planned shell to its end, checks it and sums it up."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryFile

from cellbench.engines.execute import ENGINES, measure, write_recordings
from cellbench.engines.program import run_program
from cellbench.experiment.plan import Planned
from cellbench.guest.interface import Guest, Stopped, guest_root
from cellbench.guest.job import ProgramIO
from cellbench.model.run import RecordingOptions
from cellbench.shell.console import is_interactive, lent_console
from cellbench.shell.summary import opening, summary
from cellbench.stepping.processes import python_processes
from cellbench.support.errors import BadInput, RunFailed
from cellbench.support.machine import stay_on_this_core
from cellbench.support.messages import log
from cellbench.support.terminal import console as error_console
from cellbench.support.units import format_ms

TIME_UP_STATUS = 124  # as timeout(1) has it
SIGNALLED_STATUS = 128
# Marks bash's prompt in the way of Mahimahi's shells.
PROMPT = {
    "MAHIMAHI_SHELL_PREFIX": "[cellbench] ",
    "PROMPT_COMMAND": 'PS1="$MAHIMAHI_SHELL_PREFIX$PS1" PROMPT_COMMAND=',
}


class _Lags:
    """The times that real time could not be kept, as kernel/link/real_time.c logs them."""

    def __init__(self, root: Path, line_end: str) -> None:
        self._file, self._line_end, self._has_warned = root / "link.lags", line_end, False

    def total_s(self) -> float:
        return sum(map(int, self._file.read_text().split())) / 1000 if self._file.exists() else 0

    def warn_once(self) -> None:
        if not self._has_warned and self.total_s():
            self._has_warned = True
            warning = "cellbench: warning: the guest lags behind the wall clock."
            print(warning, end=self._line_end, file=sys.stderr, flush=True)


def _files_to_write(options: RecordingOptions, out: Path) -> list[Path]:
    """The files that the recording options ask for. None may replace a file that is there."""
    files = [out / name for name in options.file_names]
    for file in filter(Path.exists, files):
        raise BadInput(f"{file} exists already. Remove it, or name another folder with --out.")
    if files:
        try:
            out.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=out).close()
        except OSError as error:
            raise BadInput(
                f"Cannot write to {out}: {error.strerror}. Name another folder with --out."
            ) from None
    return files


def run_shell(planned: Planned, guest: Guest, out: Path) -> int:
    """Runs the command, writes what it is to record into `out`, and returns its exit status."""
    run, engine = planned.run, ENGINES[planned.run.engine]
    files = _files_to_write(planned.options, out)
    assert run.program is not None
    has_terminal = run.program.real_time and is_interactive()
    environment = dict(os.environ) | (PROMPT if has_terminal else {})
    engine.set_up()
    guest.build()  # while every core is still ours
    for algorithm in run.algorithms:
        guest.module(algorithm)
        for note in guest.notes_on(algorithm):
            log.warning(note)
    with guest_root() as root:
        job = engine.prepare(run, planned.options, root)
        lags = _Lags(root, "\r\n" if has_terminal else "\n")
        error_console.print(opening(planned))
        stay_on_this_core()
        try:
            with (
                python_processes(job, root.parent, sys.stderr.fileno()) as stepped,
                lent_console(is_raw=has_terminal) as console,
            ):
                io = ProgramIO(console.streams, environment, has_terminal, lags.warn_once)
                outcome = run_program(run, stepped.job, io, guest, root, console.stop)
            if outcome.server_status:
                raise RunFailed(f"the server failed with status {outcome.server_status}.")
            flows = measure(outcome.run, planned.options, outcome.counters, root, out)
            write_recordings(outcome.run, planned.options, outcome.counters, root, out)
        except Stopped:
            return SIGNALLED_STATUS + console.last_signal
        except RunFailed as error:
            raise RunFailed(f"cellbench: {error}") from None
        error_console.print(summary(outcome.run, outcome.counters, flows[0]))
        for file in files:
            log.info(f"cellbench: wrote {file}.")
        for caution in outcome.cautions:
            log.warning(f"cellbench: warning: {caution}.")
        if lag_s := lags.total_s():
            log.warning(
                f"cellbench: warning: the guest lagged {lag_s:.1f} s behind the wall clock in all. "
                "Times measured inside it still hold."
            )
    if outcome.client_status is None:
        log.warning(
            f"cellbench: the command was still running after {format_ms(run.duration_ms)}, and was "
            "stopped. For longer, give --duration."
            + ("" if run.program.real_time else " If it waits for you, give --real-time.")
        )
        return TIME_UP_STATUS
    return outcome.client_status
