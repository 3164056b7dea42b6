"""The link's own loss, apart from what our filling its buffer caused."""

import numpy as np

from cellbench.traces.model import Steps
from cellbench.traces.saturation.capacity import Capacity
from cellbench.traces.saturation.delay import BaseDelay
from cellbench.traces.saturation.log import Log, Mask
from cellbench.traces.series import merged

_NEARLY_FULL = 0.8  # of the longest queue seen; saturatr aims for 0.7 at most
_STEP_MS = 1000
_FEWEST_PACKETS = 20  # a step with fewer takes the mean of all
_LEAST_SHARE = 0.25  # of the packets must count, or the loss is not known


def _met_full_buffer(log: Log, base: BaseDelay) -> Mask:
    """Marks the packets that found the buffer nearly full, in packets or in bytes.

    The packet after such a one is marked too, since a loss is counted on the packet that follows
    it.
    """
    ahead = np.searchsorted(log.arrival_ms, log.sent_ms + base.at(log.arrival_ms))
    total_bytes = np.r_[0, log.size_bytes.cumsum()]
    is_full = np.zeros(len(ahead), bool)
    for queue in (np.arange(len(ahead)) - ahead, total_bytes[:-1] - total_bytes[ahead]):
        is_full |= queue >= _NEARLY_FULL * queue.max()
    return np.asarray(is_full | np.r_[False, is_full[:-1]])


def measure_loss(
    log: Log, base: BaseDelay, capacity: Capacity, start_ms: int, length_ms: int
) -> tuple[Steps | None, float]:
    """The loss over time, if it can be told, and the percentage that overflowed the buffer."""
    into_ms = log.sent_ms + base.at(log.arrival_ms) - start_ms
    is_inside = (into_ms >= 0) & (into_ms < length_ms) & ~capacity.follows_outage
    is_full = is_inside & _met_full_buffer(log, base)
    overflowed = int(log.lost_before[is_full].sum())
    overflow_pct = 100 * overflowed / max(1, int((log.lost_before[is_inside] + 1).sum()))
    counts = is_inside & ~is_full if overflowed else is_inside
    if counts.sum() <= _LEAST_SHARE * is_inside.sum():
        return None, overflow_pct
    ends_ms = np.r_[np.arange(_STEP_MS, length_ms, _STEP_MS), length_ms]
    steps = (into_ms[counts] // _STEP_MS).astype(np.int64)
    lost = np.bincount(steps, log.lost_before[counts], len(ends_ms))
    sent = lost + np.bincount(steps, minlength=len(ends_ms))
    shares = np.where(sent >= _FEWEST_PACKETS, lost / sent.clip(1), lost.sum() / sent.sum())
    return merged(Steps.of(ends_ms, (100 * shares).round(3))), overflow_pct
