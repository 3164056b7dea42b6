"""A program's idle time, from a few packets."""

import numpy as np
import pytest

from cellbench.guest.abi import PACKET, Fate
from cellbench.measure.pauses import Pauses


@pytest.mark.parametrize("chunk_size", [1, 2, 99])
@pytest.mark.parametrize("has_drops, silence_ms", [(False, 300), (True, 0)])
def test_gaps_count_after_a_short_packet_or_as_a_long_silence(chunk_size, has_drops, silence_ms):
    rows = [
        (20, 21, 64, 0, Fate.DEPARTED),  # 20 ms before the first packet
        (61, 62, 1504, 0, Fate.DEPARTED),  # 40 after a short one
        (102, 103, 1504, 0, Fate.DEPARTED),  # a wait for ACKs
        (403, 404, 1504, 0, Fate.DEPARTED),  # a silence of 300, over 2 × 40 + 100
        (403, 600, 1400, 0, Fate.DEPARTED),  # an object's end, which waits out an outage
        (650, 651, 1504, 1, Fate.DEPARTED),  # a rival's
        (700, 1000, 1504, 0, Fate.QUEUED),  # 100 after the object's end
    ]
    packets = np.zeros(len(rows), PACKET)
    for name, values in zip(
        ("arrival_ms", "end_ms", "size", "flow", "fate"), zip(*rows, strict=True), strict=True
    ):
        packets[name] = values
    pauses = Pauses(rtt_ms=40)
    for first in range(0, len(rows), chunk_size):
        pauses.add(packets[first : first + chunk_size])
    assert pauses.total_ms(1000, has_drops) == 20 + 40 + 100 + silence_ms
