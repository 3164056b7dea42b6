"""Puts both ends' times on one clock, which starts with the recording."""

from dataclasses import dataclass, replace

import numpy as np

from cellbench.traces.saturation.log import Log
from cellbench.traces.series import Floats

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
    if len(own.inward_ms) and len(own.outward_ms):
        return _fitted(own)
    inward_ms = float(own.transit_ms.min()) if len(own.transit_ms) else 0
    if other and len(other.transit_ms) and len(own.transit_ms):
        return Offset((float(other.transit_ms.min()) - inward_ms) / 2)
    return Offset(-inward_ms, is_known=False)


def _least_by_window(log: Log, transits_ms: Floats) -> Floats:
    least_ms = np.full(int((log.end_ms - log.start_ms) // _WINDOW_MS) + 1, np.inf)
    windows = ((transits_ms[:, 0] - log.start_ms) // _WINDOW_MS).clip(0).astype(np.int64)
    np.minimum.at(least_ms, windows, transits_ms[:, 1])
    return least_ms


def _fitted(own: Log) -> Offset:
    """Estimates the clock offset and drift from the feedback's transit times.

    As NTP does, it takes the quickest crossings of the two directions to be equally long.
    """
    inward_ms, outward_ms = (_least_by_window(own, way) for way in (own.inward_ms, own.outward_ms))
    rtts_ms, length_ms = inward_ms + outward_ms, own.end_ms - own.start_ms
    overall_ms = float(outward_ms.min() - inward_ms.min()) / 2
    if length_ms < _DRIFT_MATTERS_MS:
        return Offset(overall_ms)
    quick = np.flatnonzero(np.isfinite(rtts_ms) & (rtts_ms <= rtts_ms.min() + _NEAR_LEAST_MS))
    middles_ms = (quick + 0.5) * _WINDOW_MS
    offsets_ms = (outward_ms[quick] - inward_ms[quick]) / 2
    if len(quick) and np.ptp(middles_ms) >= length_ms / 3:
        drift, at_start_ms = np.polyfit(middles_ms, offsets_ms - overall_ms, 1)
        if abs(drift) <= _MOST_DRIFT:
            return Offset(overall_ms + at_start_ms, drift)
    note = "The drift between the two clocks could not be measured, and is in the one-way delays."
    return Offset(overall_ms, notes=(note,))


def on_one_clock(log: Log, start_ms: float, offset: Offset, is_own: bool) -> Log:
    """Converts a log's times to ms from the start of the recording.

    `is_own` says whether `start_ms` and `offset` are by this log's clock.
    """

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
        stalls_ms=here(log.stalls_ms),
    )
