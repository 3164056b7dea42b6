"""Which TCP congestion control does best on a cellular network?"""

from importlib import import_module
from typing import TYPE_CHECKING

from cellbench.errors import BadInput, CellbenchError, SetupError

if TYPE_CHECKING:
    from cellbench.api import Results, load, run

__all__ = ["BadInput", "CellbenchError", "Results", "SetupError", "load", "run"]


def __getattr__(name: str) -> object:
    """Imports pandas and the rest only when they are needed, so that --help is quick."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("cellbench.api"), name)
