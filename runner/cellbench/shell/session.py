"""Runs a planned shell to its end, checks its books and sums it up."""

import os
import sys
from pathlib import Path

from cellbench.engines.execute import ENGINES, audit, build_id
from cellbench.engines.program import Outcome, ProgramIO, run_program
from cellbench.experiment.plan import Planned
from cellbench.guest.boot import Stopped, guest_root
from cellbench.measure.metrics import measure
from cellbench.shell.console import is_interactive, lent_console
from cellbench.shell.summary import opening, summary
from cellbench.support.errors import RunFailed
from cellbench.support.machine import stay_on_this_core
from cellbench.support.messages import log
from cellbench.support.units import format_ms

TIME_UP_STATUS = 124  # as timeout(1) has it
SIGNALLED_STATUS = 128
# Marks bash's prompt in the way of Mahimahi's shells.
PROMPT = {
    "MAHIMAHI_SHELL_PREFIX": "[cellbench] ",
    "PROMPT_COMMAND": 'PS1="$MAHIMAHI_SHELL_PREFIX$PS1" PROMPT_COMMAND=',
}


class _Lags:
    """The times that real time could not be kept, as kernel/link/real_time.c notes them."""

    def __init__(self, root: Path, line_end: str) -> None:
        self._file, self._line_end, self._has_warned = root / "link.lags", line_end, False

    def total_s(self) -> float:
        return sum(map(int, self._file.read_text().split())) / 1000 if self._file.exists() else 0

    def warn_once(self) -> None:
        if not self._has_warned and self.total_s():
            self._has_warned = True
            warning = "cellbench: warning: the guest lags behind the wall clock."
            print(warning, end=self._line_end, file=sys.stderr, flush=True)


def _sum_up(outcome: Outcome, root: Path) -> None:
    run = outcome.run
    books, tally = audit(run, root)
    log.warning(summary(run, books, measure(run, books, tally)[0]))
    for caution in outcome.cautions:
        log.warning(f"cellbench: warning: {caution}.")


def run_shell(planned: Planned) -> int:
    """Returns the exit status of the command."""
    run, engine = planned.run, ENGINES[planned.run.engine]
    assert run.program is not None
    has_terminal = run.program.real_time and is_interactive()
    environment = dict(os.environ) | (PROMPT if has_terminal else {})
    engine.set_up()
    build_id()  # builds the guest, while every core is still ours
    with guest_root() as root:
        job = engine.prepare(run, planned.watch, root)
        lags = _Lags(root, "\r\n" if has_terminal else "\n")
        log.warning(opening(planned))
        stay_on_this_core()
        try:
            with lent_console(is_raw=has_terminal) as console:
                around = ProgramIO(console.streams, environment, has_terminal, lags.warn_once)
                outcome = run_program(run, job, root, around, console.stop)
            if outcome.server_status:
                raise RunFailed(f"the server failed with status {outcome.server_status}.")
            _sum_up(outcome, root)
        except Stopped:
            return SIGNALLED_STATUS + console.last_signal
        except RunFailed as error:
            raise RunFailed(f"cellbench: {error}") from None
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
