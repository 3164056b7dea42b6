"""Which TCP congestion control does best on a cellular network? See docs/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING

from cellbench.support.errors import BadInput, CellbenchError, SetupError

if TYPE_CHECKING:
    from cellbench import analysis
    from cellbench.analysis.combine import compare, join
    from cellbench.api.loading import latest, load, save_report
    from cellbench.api.running import run
    from cellbench.api.searching import search
    from cellbench.api.tuning import tune
    from cellbench.report.presented import Results
    from cellbench.traces.frames import trace_library, trace_series

__all__ = [
    "BadInput",
    "CellbenchError",
    "Results",
    "SetupError",
    "analysis",
    "compare",
    "join",
    "latest",
    "load",
    "run",
    "save_report",
    "search",
    "trace_library",
    "trace_series",
    "tune",
]
_HOMES = {"run": "api.running", "Results": "report.presented"}
_HOMES |= {"tune": "api.tuning", "search": "api.searching"}
_HOMES |= dict.fromkeys(("compare", "join"), "analysis.combine")
_HOMES |= dict.fromkeys(("latest", "load", "save_report"), "api.loading")
_HOMES |= dict.fromkeys(("trace_library", "trace_series"), "traces.frames")


def __getattr__(name: str) -> object:
    """Imports each part when it is needed: --help is quick, and only runs need Linux."""
    if name in ("analysis", "gym"):
        return import_module(f"cellbench.{name}")
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"cellbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
