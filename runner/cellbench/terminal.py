"""The two consoles. Markup is off, so that a user's text stays text."""

from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING

from rich.console import Console

if TYPE_CHECKING:
    from rich.table import Table

_console = partial(Console, markup=False, highlight=False, emoji=False, soft_wrap=True)
results_console = _console()
console = _console(stderr=True)
_is_quiet = False


def be_quiet() -> None:
    """Drops progress. Assumptions, warnings and errors are still told."""
    global _is_quiet
    _is_quiet = True


def shows_bars() -> bool:
    """In Jupyter, a bar is a widget."""
    has_widgets = console.is_jupyter and find_spec("ipywidgets") is not None
    return (console.is_terminal or has_widgets) and not _is_quiet


def print_table(table: "Table") -> None:
    """Without a terminal there is no width to fit, so no cell is broken."""
    is_terminal = results_console.is_terminal
    (results_console if is_terminal else _console(width=1000)).print(table, soft_wrap=False)


def say(message: str) -> None:
    """Tells the user what was assumed or went wrong, on standard error."""
    console.print(message)


def mention(message: str) -> None:
    """Tells the user what is happening, unless they asked for quiet."""
    if not _is_quiet:
        say(message)


class Counter:
    """Progress and time left: a bar on a terminal, and about ten plain lines elsewhere."""

    def __init__(self, label: str, total: int, total_cost: float | None = None) -> None:
        """The lines and the time left go by cost, where the steps differ in it."""
        from rich import progress  # not above, since --help would wait for it

        self._progress = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[done]} of " + str(total)),
            progress.TimeElapsedColumn(),
            progress.TextColumn("left"),
            progress.TimeRemainingColumn(),
            console=console,
            disable=not shows_bars(),
            speed_estimate_period=3600,
        )
        self._id = self._progress.add_task(label, total=total_cost or total, done=0)
        self._done, self._total, self._tenths_told = 0, total, 0

    def __enter__(self) -> "Counter":
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if shows_bars():
            self._progress.stop()

    def advance(self, cost: float = 1) -> None:
        self._done += 1
        self._progress.update(self._id, advance=cost, done=self._done)
        task, tenths_told = self._progress.tasks[0], self._tenths_told
        self._tenths_told = min(int(task.percentage // 10), 9)
        if not shows_bars() and self._tenths_told > tenths_told and self._done < self._total:
            left_s = (task.elapsed or 0) * (task.remaining or 0) / task.completed
            mention(f"{task.description}: {self._done} of {self._total}, about {left_s:.0f} s left")
