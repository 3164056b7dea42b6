"""Finds keys that make no sense together. Each stage of the path checks its own keys."""

import math
from collections.abc import Iterator

from cellbench.declarations.point import Point
from cellbench.experiment.flows import flow_tables
from cellbench.model.flow import Datagrams
from cellbench.model.run import RecordingOptions, Run
from cellbench.support.errors import BadInput

MAX_SERIES_ROWS = 10_000_000
SYN_WINDOW_PACKETS = 44


def refuse_conflicts(point: Point, run: Run, options: RecordingOptions) -> None:
    if run.warm_up_ms >= run.duration_ms:
        raise point.refusal("warm_up", "that would leave nothing of the run. Give a shorter one.")
    for table in flow_tables(point):
        if table["stop"] and table["stop"] <= run.warm_up_ms:
            reason = "that is within the warm-up, so the flow would have no metrics."
            raise point.refusal(table.key("stop"), f"{reason} Give a later time.")
    if run.has_upward_flows and (run.initial_window or 0) > SYN_WINDOW_PACKETS:
        reason = "a flow that goes up begins within the 64 KB that a SYN-ACK can offer."
        raise point.refusal("initial_window", f'{reason} Give "{SYN_WINDOW_PACKETS}p" at most.')
    if options.link_log and (run.is_smooth or run.has_upward_flows):
        reason = "an mm-link log holds a downlink served in slots."
        raise point.refusal("link_log", f"{reason} Turn it off, or drop `service` and `direction`.")
    if options.link_log and run.down.cellreplay:
        reason = "an mm-link log cannot show the light service of a CellReplay recording."
        raise point.refusal("link_log", f"{reason} Turn it off; `interval` and `pcap` work.")
    refuse_too_many_samples(run, options, point.places["interval"])


def notes_on_conflicts(point: Point, run: Run) -> Iterator[str]:
    """Yields a note for each pair of keys that can be run, but not as one would expect."""
    for flow in run.flows if point["promotion"] else ():
        if isinstance(flow.load, Datagrams) and flow.start_ms and not flow.is_upward:
            yield (
                f"The client of the UDP flow {flow.name} greets its server every 500 ms from time "
                "0 until the flow starts. That wakes the radio, whatever the other flows do."
            )


def refuse_too_many_samples(run: Run, options: RecordingOptions, place: str) -> None:
    if run.duration_ms * len(run.flows) > MAX_SERIES_ROWS * (options.interval_ms or math.inf):
        raise BadInput(
            f"{place}: that is over {MAX_SERIES_ROWS:,} samples in a run. Give a longer interval."
        )
