"""How much memory a run's guest is given."""

import math

import numpy as np

from cellbench.model.arrivals import MOST_OPEN_CONNECTIONS, draw_arrivals
from cellbench.model.flow import Arrivals, Flow, Transfers
from cellbench.model.run import Run

LARGEST_WINDOW_BYTES = 900_000_000
CONNECTION_BYTES = 16_000  # for both ends of one that is over
UNSENT_BYTES, UNSENT_OVERHEAD = 8 << 20, 0.05  # what a socket holds, and what its packets take
UNREAD_BYTES = 1 << 20  # what a receiver holds, and about what its packets take
CLOSED_BYTES = 1000  # in TIME_WAIT, and in the tables of Mahimahi's NAT
BASE_MB = {"fast": 48, "mahimahi": 160}
PROGRAM_MB = 2048  # the host gives only what is touched


def most_in_flight_bytes(run: Run, is_upward: bool) -> float:
    """What the path holds at its peak rate, with its queues full."""
    bottleneck, offered_bytes = run.direction(is_upward).bottleneck, run.offered_bytes(is_upward)
    assert bottleneck.rate_bps is not None
    rtt_ms = run.down.longest_delay_ms + run.up.longest_delay_ms
    rtt_ms += max(flow.own_rtt_ms for flow in run.flows)
    bdp_bytes = min(bottleneck.rate_bps.values.max() / 8000 * rtt_ms, offered_bytes)
    # A window grows by at most a packet for each that is delivered.
    most_sent_bytes = 2 * offered_bytes + run.udp_bps / 8000 * run.duration_ms
    buffer_bytes = sum(stage.most_queued_bytes for stage in run.direction(is_upward).stages)
    queue_bytes = min(buffer_bytes, most_sent_bytes)
    in_flight_bytes = min(bdp_bytes + queue_bytes, LARGEST_WINDOW_BYTES * len(run.flows))
    return float(in_flight_bytes + run.udp_bps / 8000 * rtt_ms)


def _connections(run: Run, flow: Flow) -> float:
    """The most connections that a flow can open."""
    if not isinstance(flow.load, Transfers):
        return 1
    rtt_ms = sum(way.base_delay_ms.values.min() for way in (run.down, run.up)) + flow.own_rtt_ms
    most = run.duration_ms / (2 * rtt_ms + flow.load.pause_ms + 1)
    if not run.down.cellreplay:  # whose light service goes beyond the capacity
        most = min(most, run.capacity_bytes / flow.load.size_bytes)
    return float(min(flow.load.count or most, most) + 1)


def _open_loop_bytes(run: Run, index: int) -> float:
    """What a flow's connections take if an outage leaves as many open as there can be."""
    load = run.flows[index].load
    assert isinstance(load, Arrivals)
    sizes_bytes = np.sort(draw_arrivals(run, index)[1]).clip(max=UNSENT_BYTES)
    largest_bytes = sizes_bytes[-(load.pool_size or MOST_OPEN_CONNECTIONS) :]
    open_bytes = (CONNECTION_BYTES + UNSENT_OVERHEAD * largest_bytes).sum()
    open_bytes += min(largest_bytes.clip(max=UNREAD_BYTES).sum(), run.capacity_bytes)
    return float(open_bytes + (0 if load.pool_size else CLOSED_BYTES * len(sizes_bytes)))


def memory_mb(run: Run) -> int:
    """The kernel's own need, plus four times what can be in flight, for loss recovery."""
    packet_bytes = 4 * sum(most_in_flight_bytes(run, way) for way in run.data_directions)
    socket_bytes = CONNECTION_BYTES * sum(_connections(run, flow) for flow in run.flows)
    socket_bytes += sum(_open_loop_bytes(run, index) for index in run.open_loop_flows)
    fixed_mb = BASE_MB[run.engine] + 2 * len(run.flows) + (PROGRAM_MB if run.program else 0)
    links = filter(None, (run.down.cellreplay, run.up.cellreplay))
    train_bytes = 4 * sum(link.train_numbers for link in links)
    return fixed_mb + math.ceil((packet_bytes + socket_bytes + train_bytes) / 2**20)
