"""Reads the log in which a path records the fate of each packet."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cellbench.guest.abi import PACKET, Records

PACKETS_PER_CHUNK = 1 << 17  # small enough for the processor's cache


def read_packets(path: Path) -> Iterator[Records]:
    """Yields the packets in chunks, so that memory does not grow with a run's length."""
    with path.open("rb") as file:
        while len(chunk := np.fromfile(file, PACKET, PACKETS_PER_CHUNK)):
            yield chunk
