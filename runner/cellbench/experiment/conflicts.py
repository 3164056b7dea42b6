"""Finds keys that make no sense together. Each stage of the path checks its own keys."""

import math
from collections.abc import Iterator
from functools import partial

from cellbench.declarations.point import Point
from cellbench.experiment.flows import FlowTable, flow_tables
from cellbench.experiment.load_keys import MAX_TRANSFERS
from cellbench.link.sizes import PACKET_BYTES
from cellbench.model.flow import Call, Datagrams
from cellbench.model.frames import FRAMES_PER_S, LATE_MS
from cellbench.model.run import RecordingOptions, Run
from cellbench.support.errors import BadInput

MAX_SERIES_ROWS = 10_000_000
SYN_WINDOW_PACKETS = 44
MAX_CALL_BPS = 100_000_000
MAX_CALL_PACKETS = 2_000_000  # in a run: each is held in memory while the frames are measured


def refuse_conflicts(point: Point, run: Run, options: RecordingOptions) -> None:
    if run.warm_up_ms >= run.duration_ms:
        raise point.refusal("warm_up", "that would leave nothing of the run. Give a shorter one.")
    for table in flow_tables(point):
        if table["stop"] and table["stop"] <= run.warm_up_ms:
            reason = "that is within the warm-up, so the flow would have no metrics."
            table.refuse("stop", f"{reason} Give a later time.")
        if table["call"]:
            _refuse_unmeasurable_call(table, run)
    if (count := sum(map(run.expected_arrivals, run.flows))) > MAX_TRANSFERS:
        table = next(table for table in flow_tables(point) if table["arrivals"])
        reason = f"that is {count:,.0f} transfers in a run, and the limit is {MAX_TRANSFERS:,}."
        table.refuse("arrivals", f"{reason} Give a lower rate, or a shorter duration and repeats.")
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


def _refuse_unmeasurable_call(table: FlowTable, run: Run) -> None:
    refuse = partial(table.refuse, "call")
    if table["call"] > MAX_CALL_BPS:
        refuse('that is too fast for a call. Give "100Mbit/s" at most, or use `udp`.')
    if max(table["start"] or 0, run.warm_up_ms) + LATE_MS >= run.duration_ms:
        refuse(
            f"frames count from the call's start and the warm-up until {LATE_MS} ms before the "
            "end, which leaves none. Give a longer duration."
        )
    packets = sum(
        (flow.load.rate_bps / 8 / PACKET_BYTES + FRAMES_PER_S / 2)
        * ((flow.stop_ms or run.duration_ms) - flow.start_ms)
        / 1000
        for flow in run.flows
        if isinstance(flow.load, Call)
    )
    if packets > MAX_CALL_PACKETS:
        refuse(
            f"the calls of a run would send over {MAX_CALL_PACKETS:,} packets. Give a lower rate "
            "or a shorter duration."
        )


def notes_on_conflicts(point: Point, run: Run) -> Iterator[str]:
    """Yields a note for each pair of keys that can be run, but not as one would expect."""
    for flow in run.flows if point["promotion"] else ():
        if type(flow.load) is Datagrams and flow.start_ms and not flow.is_upward:
            yield (
                f"The client of the UDP flow {flow.name} greets its server every 500 ms from time "
                "0 until the flow starts. That wakes the radio, whatever the other flows do."
            )


def refuse_too_many_samples(run: Run, options: RecordingOptions, place: str) -> None:
    if run.duration_ms * len(run.flows) > MAX_SERIES_ROWS * (options.interval_ms or math.inf):
        raise BadInput(
            f"{place}: that is over {MAX_SERIES_ROWS:,} samples in a run. Give a longer interval."
        )
