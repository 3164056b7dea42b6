"""Reads which open-loop transfers finished and when, and checks that against the sockets."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cellbench.guest.abi import COMPLETION
from cellbench.measure.conservation import failed_check, require_equal
from cellbench.measure.counters import Counters
from cellbench.measure.transfers import NS_PER_S, Transfer
from cellbench.model.arrivals import REQUEST_BYTES, draw_arrivals
from cellbench.model.run import Run

# The sockets are counted when a millisecond is over, and the flows' clock lags the link's by 10 µs.
COUNTED_AFTER_NS = 990_000


def _check_bytes(index: int, received_bytes: int, done_bytes: int, arrived_bytes: int) -> None:
    if not done_bytes <= received_bytes <= arrived_bytes:
        raise failed_check(
            f"flow {index} received {received_bytes} bytes, but its finished transfers have "
            f"{done_bytes}, and all that arrived {arrived_bytes}"
        )


def read_arrivals(run: Run, counters: Counters, root: Path) -> Iterator[Transfer]:
    """Yields each open-loop flow's transfers, in the order of their arrival."""
    for index in run.open_loop_flows:
        flow, (times_ns, sizes_bytes) = run.flows[index], draw_arrivals(run, index)
        sockets = counters.stopped.get(index) or counters.ended[index]
        log = np.fromfile(root / f"flow{index}.completions", COMPLETION)
        log = log[log["time_ns"] < sockets.time_ms * 10**6 + COUNTED_AFTER_NS]
        log = log[log["number"] < len(times_ns)]  # a program can end the run early
        ends_ns = np.full(len(times_ns), np.nan)
        ends_ns[log["number"]] = log["time_ns"]
        is_done = ends_ns > times_ns
        require_equal(f"completions of flow {index}", len(log), "transfers done", is_done.sum())
        sent_bytes = sizes_bytes + REQUEST_BYTES * flow.is_upward
        _check_bytes(index, sockets.received_bytes, sent_bytes[is_done].sum(), sent_bytes.sum())
        for time_ns, end_ns, size_bytes in zip(times_ns, ends_ns, sizes_bytes, strict=True):
            yield Transfer(index, time_ns / NS_PER_S, end_ns / NS_PER_S, int(size_bytes), np.nan)
