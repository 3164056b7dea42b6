"""Shows progress and the time left."""

import logging
from importlib.util import find_spec

from cellbench.support.messages import goes_to_console, log
from cellbench.support.terminal import console


def shows_bars() -> bool:
    """Whether progress is drawn as bars, which need a terminal or Jupyter's widgets."""
    has_widgets = console.is_jupyter and find_spec("ipywidgets") is not None
    is_wanted = log.isEnabledFor(logging.INFO) and goes_to_console()
    return (console.is_terminal or has_widgets) and is_wanted


class ProgressMeter:
    """A bar on a terminal, and about ten messages elsewhere."""

    def __init__(self, label: str, total: int, total_cost: float | None = None) -> None:
        """With `total_cost`, progress and the time left go by each step's cost."""
        from rich import progress  # not above, since a command with nothing to do would wait for it

        self._progress = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[done]} of " + str(total)),
            progress.TimeElapsedColumn(),
            progress.TextColumn("left"),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[note]}", markup=False),
            console=console,
            disable=not shows_bars(),
            speed_estimate_period=3600,
        )
        self._id = self._progress.add_task(label, total=total_cost or total, done=0, note="")
        self._done, self._total, self._tenths_told = 0, total, 0

    def __enter__(self) -> "ProgressMeter":
        self._progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if shows_bars():
            self._progress.stop()

    def advance(self, cost: float = 1, note: str = "") -> None:
        """Counts one step. The note, such as the best result so far, is shown after it."""
        self._done += 1
        self._progress.update(self._id, advance=cost, done=self._done, note=note)
        task, tenths_told = self._progress.tasks[0], self._tenths_told
        self._tenths_told = min(int(task.percentage // 10), 9)
        if not shows_bars() and self._tenths_told > tenths_told and self._done < self._total:
            left_s = (task.elapsed or 0) * (task.remaining or 0) / task.completed
            done = f"{self._done} of {self._total}"
            log.info(f"{task.description}: {done}, about {left_s:.0f} s left{note and '. '}{note}")
