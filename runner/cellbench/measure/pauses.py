"""The time for which a user's program had nothing to send, as far as its packets show it.

A sender with data waiting fills its packets, however slowly its congestion control lets them go.
So the program, and not its algorithm, is why the bottleneck is empty after a short packet.
"""

import numpy as np

from cellbench.guest.abi import Fate, Records
from cellbench.measure.histogram import Counts

LEAST_FULL_BYTES = 1232  # QUIC's smallest full datagram, as the link counts it
SIZE_SLACK_BYTES = 32  # full packets differ by their options and the lengths of their numbers
SILENCE_SLACK_MS = 100  # beyond two round trips, for delayed ACKs and a varying delay


class Pauses:
    """Sums up the gaps between the packets of flow 0, which are given as they depart."""

    def __init__(self, rtt_ms: float) -> None:
        self._silence_ms = 2 * rtt_ms + SILENCE_SLACK_MS
        self._after_short_ms = self._of_silences_ms = 0
        self._last_end_ms, self._last_sizes = 0, np.zeros(2, np.int64)
        self._first_queued_ms: int | None = None

    def _count(self, gaps_ms: Counts, sizes: Counts) -> tuple[int, int]:
        """The gaps after a short packet, and the other long ones. Two sizes precede each gap."""
        is_short = sizes[1:] < np.maximum(LEAST_FULL_BYTES, sizes[:-1] - SIZE_SLACK_BYTES)
        is_silence = ~is_short & (gaps_ms > self._silence_ms)
        return int(gaps_ms[is_short].clip(0).sum()), int(gaps_ms[is_silence].sum())

    def add(self, packets: Records) -> None:
        own = packets[packets["flow"] == 0]
        if len(queued := own[own["fate"] == Fate.QUEUED]):
            first_ms = int(queued["arrival_ms"].min())
            self._first_queued_ms = min(first_ms, self._first_queued_ms or first_ms)
        departed = own[own["fate"] == Fate.DEPARTED]
        ends_ms = np.append(self._last_end_ms, departed["end_ms"].astype(np.int64))
        sizes = np.append(self._last_sizes, departed["size"])
        after_short_ms, of_silences_ms = self._count(
            departed["arrival_ms"] - ends_ms[:-1], sizes[:-1]
        )
        self._after_short_ms += after_short_ms
        self._of_silences_ms += of_silences_ms
        self._last_end_ms, self._last_sizes = int(ends_ms[-1]), sizes[-2:]

    def total_ms(self, duration_ms: int, has_drops: bool) -> int:
        """After drops, a long silence may be a retransmission timeout, and so does not count."""
        last_gap_ms = (self._first_queued_ms or duration_ms) - self._last_end_ms
        after_short_ms, of_silences_ms = self._count(np.array([last_gap_ms]), self._last_sizes)
        silent_ms = 0 if has_drops else self._of_silences_ms + of_silences_ms
        return self._after_short_ms + after_short_ms + silent_ms
