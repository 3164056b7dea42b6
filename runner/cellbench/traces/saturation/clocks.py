"""Puts both ends' times on one clock, which starts with the recording."""

from dataclasses import dataclass, replace

import numpy as np

from cellbench.traces.saturation.log import Floats, Log, least_by_group

_WINDOW_MS = 30_000
_NEAR_LEAST_MS = 10  # a round trip this near the least gives the offset within 5 ms
_MOST_DRIFT = 500e-6
_DRIFT_MATTERS_MS = 120_000


@dataclass(frozen=True)
class Offset:
    """How far the other end's clock is ahead: a straight line in our own time."""

    at_start_ms: float
    drift: float = 0
    is_known: bool = True  # if not, one-way delays are known only up to a constant
    notes: tuple[str, ...] = ()


def find_offset(own: Log, other: Log | None) -> Offset:
    if len(own.clock_ms):
        return _fitted(own)
    inward_ms = float(own.transit_ms.min()) if len(own.transit_ms) else 0
    if other and len(other.transit_ms) and len(own.transit_ms):
        return Offset((float(other.transit_ms.min()) - inward_ms) / 2)
    return Offset(-inward_ms, is_known=False)


def _fitted(own: Log) -> Offset:
    """As NTP does, it takes the quickest crossings of the two directions to be equally long."""
    times_ms, rtts_ms, aheads_ms = (own.clock_ms - [own.start_ms, 0, 0]).T
    windows = (times_ms // _WINDOW_MS).astype(np.int64)
    starts, inward_ms = least_by_group(windows, rtts_ms / 2 - aheads_ms)
    _, outward_ms = least_by_group(windows, rtts_ms / 2 + aheads_ms)
    is_quick = inward_ms + outward_ms <= (inward_ms + outward_ms).min() + _NEAR_LEAST_MS
    middles_ms = (windows[starts][is_quick] + 0.5) * _WINDOW_MS
    offsets_ms = (outward_ms - inward_ms)[is_quick] / 2
    length_ms = own.end_ms - own.start_ms
    if length_ms < _DRIFT_MATTERS_MS:
        return Offset(float(offsets_ms[np.argmin((inward_ms + outward_ms)[is_quick])]))
    if np.ptp(middles_ms) >= length_ms / 3:
        drift, at_start_ms = np.polyfit(middles_ms, offsets_ms - offsets_ms[0], 1)
        if abs(drift) <= _MOST_DRIFT:
            return Offset(offsets_ms[0] + at_start_ms, drift)
    note = "The drift between the two clocks could not be measured, and is in the one-way delays."
    return Offset(float(offsets_ms[0]), notes=(note,))


def on_one_clock(log: Log, start_ms: float, offset: Offset, is_own: bool) -> Log:
    """`is_own` says whether this is the log by whose clock `start_ms` and `offset` go."""

    def own(times_ms: Floats) -> Floats:
        return times_ms - start_ms

    def other(times_ms: Floats) -> Floats:
        return (times_ms - start_ms - offset.at_start_ms) / (1 + offset.drift)

    here, there = (own, other) if is_own else (other, own)
    first_ms, last_ms = here(np.array([log.start_ms, log.end_ms])).tolist()
    return replace(
        log,
        start_ms=first_ms,
        end_ms=last_ms,
        arrival_ms=here(log.arrival_ms),
        sent_ms=there(log.sent_ms),
        overflows_ms=here(log.overflows_ms),
        moves_ms=here(log.moves_ms),
    )
