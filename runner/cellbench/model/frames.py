"""The frames of a video call, by the model of RFC 8593."""

import numpy as np
from numpy.typing import NDArray

from cellbench.model.flow import Call
from cellbench.support.digest import digest

FRAMES_PER_S = 30
LAPLACE_SCALE = 0.15  # of a frame's size, and of the gap after it
LATE_MS = 400
HEADER_BYTES = 28  # of IP and UDP
LEAST_FRAME_BYTES = 4  # each datagram begins with its number
DRAWN_AT_ONCE = 1024
FRAME = np.dtype([("made_ms", "<u4"), ("bytes", "<u4"), ("datagrams", "<u4")])  # of shells/call.c

Frames = NDArray[np.void]


def draw_frames(call: Call, seed: int, start_ms: int, stop_ms: int, mtu_bytes: int) -> Frames:
    """Draws the frames that are made before the stop. A shorter call has a longer one's first."""
    # Unlike Generator, RandomState draws the same in every version of numpy.
    random = np.random.RandomState(int(digest(str(seed), "call", call.stream)[:8], 16))
    batches, next_ms = [], float(start_ms)
    while next_ms < stop_ms:
        sizes, gaps = 1 + random.laplace(0, LAPLACE_SCALE, (2, DRAWN_AT_ONCE))
        times_ms = np.append(next_ms, gaps.clip(0) * 1000 / FRAMES_PER_S).cumsum()
        batch, next_ms = np.zeros(DRAWN_AT_ONCE, FRAME), times_ms[-1]
        batch["made_ms"] = np.rint(times_ms[:-1])
        batch["bytes"] = np.rint(sizes * call.rate_bps / 8 / FRAMES_PER_S).clip(LEAST_FRAME_BYTES)
        batches.append(batch)
    frames = np.concatenate(batches)
    frames["datagrams"] = np.ceil(frames["bytes"] / (mtu_bytes - HEADER_BYTES))
    return frames[frames["made_ms"] < stop_ms]
