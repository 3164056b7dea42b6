"""What is said about a trace on the path of a run, such as what became of its own RTT and loss."""

from cellbench.declarations.point import Point
from cellbench.experiment.flows import flow_tables
from cellbench.experiment.path import Path
from cellbench.traces.caveats import path_caveats, set_caveats
from cellbench.traces.model import Trace

_WITHOUT_WIRE = (
    "Delays in the CSV files and figures are the cell's alone, without the wired queue's."
)


def _caveats(point: Point, trace: Trace, path: Path) -> list[str]:
    return path_caveats(
        trace,
        keeps_rtt=path.down.delay.delay_ms is trace.down.delay_ms,
        keeps_loss=path.down.loss.loss_pct is trace.down.loss_pct,
        has_bursts=bool(point["loss_burst"]),
    )


def trace_note(point: Point, trace: Trace, path: Path) -> str:
    """The value of the column `trace_note`."""
    of_wire = [_WITHOUT_WIRE] if point["wired"] else []
    return " ".join([*_caveats(point, trace, path), *set_caveats(trace), *of_wire])


def path_notes(point: Point, trace: Trace, path: Path) -> list[str]:
    """The notes for the console and the report, without the trace's name."""
    given = {"rtt": ("delay_ms", flow_tables(point)[0]["rtt"]), "loss": ("loss_pct", point["loss"])}
    replaced = [
        f"`{key}` replaces the trace's own {key}."
        for key, (own, value) in given.items()
        if value is not None and (getattr(trace.down, own) or getattr(trace.up, own))
    ]
    return [*replaced, *_caveats(point, trace, path), *path.counted_twice]
