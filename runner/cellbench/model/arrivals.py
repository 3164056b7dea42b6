"""Draws when the transfers of an open-loop flow arrive, and their sizes."""

import numpy as np
from numpy.typing import NDArray

from cellbench.model.flow import Arrivals
from cellbench.model.run import Run
from cellbench.support.digest import digest

REQUEST_BYTES = 328  # as in 3GPP's model of the web
MOST_OPEN_CONNECTIONS = 14_000  # of one flow; Linux finds ports quickly for about as many
DRAWN_AT_ONCE = 1024


def _random(run: Run, load: Arrivals, purpose: str) -> np.random.RandomState:
    # Each recording has draws of its own, or a whole group would rest on one set of sizes.
    rate_bps = run.down.bottleneck.rate_bps
    trace = rate_bps.checksum if rate_bps and not rate_bps.is_constant else ""
    # Unlike Generator, RandomState draws the same in every version of numpy.
    return np.random.RandomState(int(digest(f"{run.seed} {load.stream}", trace, purpose)[:8], 16))


def _times_ns(run: Run, load: Arrivals, from_ms: int, until_ms: int) -> NDArray[np.int64]:
    random, batches = _random(run, load, "arrivals"), [np.array([from_ms * 10**6])]
    while batches[-1][-1] < until_ms * 10**6:
        gaps_ns = np.ceil(random.exponential(1e9 / load.rate_per_s, DRAWN_AT_ONCE))
        batches.append(batches[-1][-1] + gaps_ns.astype(np.int64).cumsum())
    times_ns = np.concatenate(batches)[1:]
    return np.asarray(times_ns[times_ns < until_ms * 10**6])


def draw_arrivals(run: Run, index: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The times in ns, and the sizes, of the transfers that arrive before a flow's stop.

    They do not depend on any algorithm, and a shorter run has the first of a longer one's.
    """
    flow = run.flows[index]
    assert isinstance(flow.load, Arrivals)
    until_ms = min(flow.stop_ms or run.duration_ms, run.duration_ms)
    times_ns = _times_ns(run, flow.load, flow.start_ms, until_ms)
    return times_ns, flow.load.sizes.draw(_random(run, flow.load, "sizes"), len(times_ns))
