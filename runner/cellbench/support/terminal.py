"""The consoles for standard output and error. Markup is off, so that a user's text stays text."""

from functools import partial
from typing import TYPE_CHECKING

from rich.console import Console

if TYPE_CHECKING:
    from rich.table import Table

_console = partial(Console, markup=False, highlight=False, emoji=False, soft_wrap=True)
results_console = _console()
console = _console(stderr=True)


def print_table(table: "Table") -> None:
    """Prints a table on standard output. Without a terminal, no cell is wrapped."""
    is_terminal = results_console.is_terminal
    (results_console if is_terminal else _console(width=1000)).print(table, soft_wrap=False)
