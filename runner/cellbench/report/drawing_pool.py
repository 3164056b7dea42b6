"""Shares the drawing of many figures with helper processes, as far as cores and memory allow.

The helpers are plain commands: a fork is unsafe beside Arrow's threads, and multiprocessing's
other ways would run a user's script again.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile

from cellbench.report.gallery import Panel
from cellbench.report.saved_figures import Drawn
from cellbench.support.machine import free_memory_mb, usable_cores
from cellbench.support.messages import log

FIGURES_FOR_A_PROCESS = 5  # a helper takes as long to start as to draw about four
PROCESS_MB = 400

Figures = dict[str, list[Panel]]  # by name


@contextmanager
def _helper(figures: Figures) -> Iterator[Callable[[], dict[str, Drawn]]]:
    """Starts a process on the figures. Yields a function that waits for those that it drew."""
    with TemporaryFile() as task, TemporaryFile() as answer:
        pickle.dump(list(figures.values()), task)
        task.seek(0)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "cellbench.report.drawing"],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            stdin=task,
            stdout=answer,
            stderr=subprocess.DEVNULL,
        )

        def wait() -> dict[str, Drawn]:
            if process.wait():
                log.debug(f"A helper ended with status {process.returncode}, and drew nothing.")
                return {}
            answer.seek(0)
            return dict(zip(figures, pickle.load(answer), strict=True))

        try:
            yield wait
        finally:
            process.kill()
            process.wait()


def process_count(figure_count: int, jobs: int | None) -> int:
    most = min(jobs or usable_cores(), usable_cores(), figure_count // FIGURES_FOR_A_PROCESS)
    return max(1, min(most, (free_memory_mb() or 0) // PROCESS_MB))


def _draw_here(figures: Figures) -> dict[str, Drawn]:
    from cellbench.report.drawing import draw  # Matplotlib is slow to load

    return dict(zip(figures, draw(figures.values()), strict=True)) if figures else {}


def draw_all(figures: Figures, jobs: int | None) -> dict[str, Drawn]:
    count = process_count(len(figures), jobs)
    own, *others = (dict(list(figures.items())[first::count]) for first in range(count))
    with ExitStack() as stack:
        waits = [stack.enter_context(_helper(share)) for share in others]
        drawn = _draw_here(own)
        for wait in waits:
            drawn |= {name: each for name, each in wait().items() if not each.lacks_letters}
    # What went wrong in a helper is drawn again, so that the error or the warning comes from here.
    return drawn | _draw_here({name: each for name, each in figures.items() if name not in drawn})
