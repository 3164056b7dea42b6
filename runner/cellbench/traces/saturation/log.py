"""What one end of a recording saw, whichever program logged it."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cellbench.traces.series import Floats, Integers
from cellbench.traces.source import Source

Mask = NDArray[np.bool_]

MAX_PACKETS = 80_000_000
MIN_DATA_BYTES = 1280  # anything smaller is a probe


def _none() -> Floats:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Log:
    """The packets that one end received, in order of arrival.

    Only `sent_ms` is by the other end's clock.
    """

    source: Source
    start_ms: float
    end_ms: float
    arrival_ms: Floats
    sent_ms: Floats
    sequence: Integers
    size_bytes: Integers  # at the IP layer
    # Before each packet, how long the sender had sent nothing. None if the sender does not say.
    paused_ms: Floats | None = None
    overflows_ms: Floats = field(default_factory=_none)  # arrivals after our socket dropped some
    moves_ms: Floats = field(default_factory=_none)  # when the client's address had changed
    stalls_ms: Floats = field(default_factory=_none)  # rows of from and to: this end did not run
    # Rows of a time, and the least transit of feedback to this end and from it about then.
    inward_ms: Floats = field(default_factory=_none)
    outward_ms: Floats = field(default_factory=_none)
    notes: tuple[str, ...] = ()

    @cached_property
    def transit_ms(self) -> Floats:
        return self.arrival_ms - self.sent_ms

    @cached_property
    def is_data(self) -> Mask:
        return self.size_bytes >= MIN_DATA_BYTES

    @cached_property
    def gaps_ms(self) -> Floats:
        """The time from the previous arrival to each arrival."""
        return np.diff(self.arrival_ms, prepend=self.arrival_ms[:1])

    @cached_property
    def lost_before(self) -> Integers:
        """How many numbers just below each packet's never arrived."""
        order = np.argsort(self.sequence, kind="stable")
        lost = np.zeros(len(order), np.int64)
        lost[order[1:]] = np.diff(self.sequence[order]) - 1
        return lost

    def without_repeats(self) -> "Log":
        """Drops duplicates.

        A packet that was duplicated on the way crossed the bottleneck once, for all we know.
        """
        if (np.diff(self.sequence) > 0).all():
            return self
        keep = np.sort(np.unique(self.sequence, return_index=True)[1])
        return replace(
            self,
            arrival_ms=self.arrival_ms[keep],
            sent_ms=self.sent_ms[keep],
            sequence=self.sequence[keep],
            size_bytes=self.size_bytes[keep],
            paused_ms=None if self.paused_ms is None else self.paused_ms[keep],
        )
