"""The two consoles. Markup is off, so that a user's text stays text."""

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

results_console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    """Tells the user what is happening or was assumed, on standard error."""
    console.print(message)


class Counter:
    """Progress and time left: a bar on a terminal, and about ten plain lines elsewhere."""

    def __init__(self, label: str, total: int) -> None:
        self._progress = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("left"),
            TimeRemainingColumn(),
            console=console,
            disable=not console.is_terminal,
            speed_estimate_period=3600,
        )
        self._id = self._progress.add_task(label, total=total)
        self._total = total

    def __enter__(self) -> "Counter":
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if console.is_terminal:
            self._progress.stop()

    def advance(self) -> None:
        self._progress.advance(self._id)
        task = self._progress.tasks[0]
        done, elapsed_s = int(task.completed), task.elapsed or 0
        if not console.is_terminal and done % -(-self._total // 10) == 0 and done < self._total:
            left_s = elapsed_s * (self._total - done) / done
            say(f"{task.description}: {done} of {self._total}, about {left_s:.0f} s left")
