"""The two consoles. Markup is off, so that a user's text stays text."""

import math
from functools import partial

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Table

_console = partial(Console, markup=False, highlight=False, emoji=False, soft_wrap=True)
results_console = _console()
console = _console(stderr=True)


def print_table(table: Table) -> None:
    """Without a terminal there is no width to fit, so no cell is broken."""
    is_terminal = results_console.is_terminal
    (results_console if is_terminal else _console(width=1000)).print(table, soft_wrap=False)


def say(message: str) -> None:
    """Tells the user what is happening or was assumed, on standard error."""
    console.print(message)


class Counter:
    """Progress and time left: a bar on a terminal, and about ten plain lines elsewhere."""

    def __init__(self, label: str, total: int, total_cost: float | None = None) -> None:
        """Time left goes by cost, where the steps differ in it."""
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[done]} of " + str(total)),
            TimeElapsedColumn(),
            TextColumn("left"),
            TimeRemainingColumn(),
            console=console,
            disable=not console.is_terminal,
            speed_estimate_period=3600,
        )
        self._id = self._progress.add_task(label, total=total_cost or total, done=0)
        self._done, self._total = 0, total

    def __enter__(self) -> "Counter":
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if console.is_terminal:
            self._progress.stop()

    def advance(self, cost: float = 1) -> None:
        self._done += 1
        self._progress.update(self._id, advance=cost, done=self._done)
        task, is_tenth = self._progress.tasks[0], self._done % math.ceil(self._total / 10) == 0
        if not console.is_terminal and is_tenth and self._done < self._total:
            left_s = (task.elapsed or 0) * (task.remaining or 0) / task.completed
            say(f"{task.description}: {self._done} of {self._total}, about {left_s:.0f} s left")
