"""The logs of one recording, as one trace whose directions have the same start and length."""

from dataclasses import replace

from cellbench.traces.model import Channel, Trace
from cellbench.traces.saturation.clocks import find_offset, on_one_clock
from cellbench.traces.saturation.delay import base_delay
from cellbench.traces.saturation.direction import SHORTEST_MS, Direction, NotMeasured, measure
from cellbench.traces.saturation.log import Log

_HOW = {
    "both": (
        "Both directions were filled at once. On a shared medium such as Wi-Fi, each then shows "
        "only its share; --direction in-turn avoids that."
    ),
    "in-turn": "The uplink was recorded after the downlink, so their changes do not coincide.",
}


def assemble(name: str, client: Log | None, server: Log | None, directions: str) -> Trace:
    """Builds a trace from the logs of the two ends.

    The client's log holds the downlink. An uplink by itself becomes the trace's data path.
    """
    own, other = (client, server) if client else (server, None)
    assert own is not None
    offset = find_offset(own, other)
    logs = {
        way: on_one_clock(log.without_repeats(), own.start_ms, offset, log is own)
        for way, log in (("downlink", client), ("uplink", server))
        if log
    }
    if client and server:
        logs["uplink"] = _at_the_client(logs["uplink"])
    main, back = "downlink", "uplink"
    notes = [*dict.fromkeys(note for log in logs.values() for note in log.notes), *offset.notes]
    if directions == "up" or not client:
        main, back = back, main
        notes.append("This is the uplink. As a trace it is the direction that data takes.")
    measured = [measure(main, logs[main])]
    if directions in _HOW and back in logs:
        try:
            measured.append(_beside(measured[0], measure(back, logs[back]), directions))
        except NotMeasured as error:
            notes.append(f"The {back}'s rate is left out: {error}")
    if directions in _HOW:
        notes.append(_HOW[directions])

    starts_ms, length_ms = _common_time(measured, directions)
    channels = [Channel(), Channel()]
    for index, direction in enumerate(measured):
        direction.require_proof(starts_ms[index], length_ms)
        channels[index], found = direction.channel(starts_ms[index], length_ms, offset.is_known)
        notes += found
    if len(measured) == 1 and back in logs and len(logs[back].arrival_ms) and offset.is_known:
        delay_ms = base_delay(logs[back]).steps(starts_ms[0], length_ms)
        channels[1] = replace(channels[1], delay_ms=delay_ms)
    notes.append(
        f"The trace is {starts_ms[0] / 1000:.3f} to {(starts_ms[0] + length_ms) / 1000:.3f} s of "
        f"the recording's {(own.end_ms - own.start_ms) / 1000:.1f} s. Outside that, as in the "
        "ramp-up, a queue was not shown to be full."
    )
    files = tuple(log.source.path for log in logs.values())
    return Trace(name, channels[0], channels[1], files=files, notes=tuple(notes))


def _at_the_client(uplink: Log) -> Log:
    """Shifts the uplink's times back by the base delay.

    The radio is beside the client, so it served each packet that long before its arrival.
    """
    base_ms = uplink.transit_ms.min() if len(uplink.transit_ms) else 0
    return replace(
        uplink,
        arrival_ms=uplink.arrival_ms - base_ms,
        sent_ms=uplink.sent_ms - base_ms,
        overflows_ms=uplink.overflows_ms - base_ms,
        stalls_ms=uplink.stalls_ms - base_ms,
    )


def _common_time(measured: list[Direction], directions: str) -> tuple[list[int], int]:
    """Where the trace starts in each direction, and its length."""
    starts_ms = [direction.capacity.proved_span_ms[0] for direction in measured]
    if directions == "both":
        starts_ms = [max(starts_ms)] * len(measured)
    ends_ms = [direction.capacity.proved_span_ms[1] for direction in measured]
    return starts_ms, min(end - start for start, end in zip(starts_ms, ends_ms, strict=True))


def _beside(main: Direction, back: Direction, directions: str) -> Direction:
    starts_ms, length_ms = _common_time([main, back], directions)
    if length_ms < SHORTEST_MS / 2:
        raise NotMeasured(f"it was not measured at the same time as the {main.name}.")
    back.require_proof(starts_ms[1], length_ms)
    return back
