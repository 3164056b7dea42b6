"""Our link module against the real mm-link, packet for packet, each in its guest."""

import random
from dataclasses import replace

import pytest
from building import GUEST, job_of, plain_run

from cellbench.engines.mahimahi import LEAD_IN_MS
from cellbench.engines.mahimahi_log import base_ms
from cellbench.guest.abi import Fate
from cellbench.guest.interface import guest_root
from cellbench.link.bottleneck import Buffer, Queue
from cellbench.measure.packet_log import read_packets
from cellbench.model.flow import Datagrams, Flow
from cellbench.traces.library import Lookup, find_traces

pytestmark = pytest.mark.guest
DELAY_MS, DURATION_MS = 5, 4000
# It loops 13 times. Its leading 0 falls on the last entry of the lap before.
TRACE = [0, 0, 1, 2, 2, 2, 9, 30, 31, 31, *range(40, 140, 2), 250, 250, 250, 250, 299, 307]


def bursts_of_mixed_sizes():
    draw = random.Random(7)
    times_ms = sorted(draw.choices(range(400, 3000, 7), k=1500) + list(range(3000, 3900, 45)))
    return [(time, draw.choice([28, 52, 300, 748, 1499, 1500, 1500])) for time in times_ms]


def send(run, schedule, root, mahimahi_trace=None):
    """Runs the engine's own job, with datagrams on a schedule."""
    job = job_of(run, root, udp_schedule=tuple(schedule), memory_mb=256)
    if mahimahi_trace:
        (root / "down.trace").write_text(mahimahi_trace)
    GUEST.run(job, root)


def logged_events(log):
    start_ms = base_ms(log) + LEAD_IN_MS
    lines = [line.split() for line in log.read_text().splitlines() if not line.startswith("#")]
    events = [(kind, int(time) - start_ms, *map(int, rest)) for time, kind, *rest in lines]
    return [event for event in events if event[1] <= DURATION_MS]


@pytest.mark.parametrize(
    ("buffer", "queue", "least_drops"),
    [
        (Buffer(bytes=30_000), Queue(), 100),
        (Buffer(packets=25), Queue(), 100),
        (Buffer(), Queue(), 0),
        (Buffer(packets=25), Queue("drophead"), 100),
        (Buffer(), Queue("codel", 5, 100), 30),
        (Buffer(packets=60), Queue("codel", 20, 40), 100),
    ],
)
def test_same_arrivals_give_the_same_departures(buffer, queue, least_drops, tmp_path):
    text = "".join(f"{time}\n" for time in TRACE)
    (tmp_path / "looping").write_text(text)
    [trace] = find_traces("looping", Lookup(tmp_path))
    window = {"duration_ms": DURATION_MS, "offset_ms": LEAD_IN_MS}
    flow = Flow(None, Datagrams(1))
    run = plain_run("mahimahi", flow, trace.rate_bps, DELAY_MS, buffer, queue, **window)

    # mm-link gets the file itself, so that it does its own looping.
    with guest_root() as root:
        send(run, bursts_of_mixed_sizes(), root, text)
        events = logged_events(root / "down.log")
    arrivals = [event[1:] for event in events if event[0] == "+"]
    departures = [event[1:] for event in events if event[0] == "-"]

    with guest_root() as root:
        schedule = [(time - DELAY_MS, size - 4) for time, size in arrivals]
        send(replace(run, engine="fast"), schedule, root)
        [packets] = read_packets(root / "down.packets")
    in_order = packets[packets["order"].argsort()]
    assert in_order[["arrival_ms", "size"]].tolist() == arrivals
    departed = packets[packets["fate"] == Fate.DEPARTED][["end_ms", "size", "arrival_ms"]].tolist()
    assert [(end, size, end - arrival) for end, size, arrival in departed] == departures

    assert len(arrivals) == 1520
    assert len(departures) > 800
    drops = (packets["fate"] == Fate.DROPPED).sum()
    assert drops > least_drops if least_drops else drops == 0
