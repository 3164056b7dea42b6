"""The stage cellreplay in a guest, packet for packet against the original's queue."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from building import GUEST, job_of, only_run
from cellreplay_folders import HEAVY, LIGHT, write_folder

from cellbench.guest.abi import Fate
from cellbench.guest.interface import guest_root
from cellbench.measure.packet_log import read_packets
from cellbench.model.flow import Datagrams, Flow

pytestmark = pytest.mark.guest
VECTORS = json.loads((Path(__file__).parents[1] / "fixtures/cellreplay/vectors.json").read_text())
LEAD_MS = 200  # before the trace's time 0, for the client's greeting to cross the uplink
DROP = -1
EVEN_CORRECTIONS = [round(-6.8 * (13 - row) / 13, 2) for row in range(14)]


def logged(trace, arrivals, duration_ms=3000, has_fault=False, **keys):
    """Sends packets, each a time and a size on the link, and returns their records in order."""
    run = only_run(traces=trace, offset=f"-{LEAD_MS}ms", **keys)
    run = replace(run, flows=(Flow(None, Datagrams(1)),), duration_ms=LEAD_MS + duration_ms)
    schedule = tuple((LEAD_MS + time_ms, size - 4) for time_ms, size in arrivals)
    with guest_root() as root:
        # The cases have packets of a whole opportunity, which is 4 bytes more than our MTU allows.
        job = job_of(run, root, udp_schedule=schedule, mtu_bytes=1396)
        down, up = job.paths
        *before, link = down.stages
        assert not link.options["drops_block_light_lane"]
        link = replace(link, options=link.options | {"drops_block_light_lane": has_fault})
        GUEST.run(replace(job, paths=(replace(down, stages=(*before, link)), up)), root)
        [packets] = read_packets(root / "down.packets")
    return packets[packets["order"].argsort()]


def departures(packets):
    assert set(packets["fate"]) <= {Fate.DEPARTED, Fate.DROPPED}
    ends = packets[["end_ms", "fate"]].tolist()
    return [end_ms - LEAD_MS if fate == Fate.DEPARTED else DROP for end_ms, fate in ends]


def full(*times_ms):
    return [(time_ms, 1400) for time_ms in times_ms]


@pytest.mark.parametrize("number", range(24))
def test_each_packet_leaves_or_is_dropped_as_in_the_original(number, tmp_path):
    case = VECTORS[number]
    folder = write_folder(tmp_path, case["light"], case["heavy"], case["offsets"])
    buffer = f"{case['buffer_bytes']}B" if case["buffer_bytes"] else "unlimited"
    has_fault = DROP in case["departures"]  # the others run just as a user's would
    trace = f"{folder}@idle={case['F']}ms"
    packets = logged(trace, case["arrivals"], has_fault=has_fault, buffer=buffer)
    assert packets["size"].tolist() == [size for _, size in case["arrivals"]]
    assert departures(packets) == case["departures"]


@pytest.mark.parametrize(
    ("arrivals", "corrections", "wanted"),
    [
        (full(*[0] * 6), (), [20, 23, 25, 26, 27, 28]),
        (full(0, *[10] * 6), (), [20, 32, 35, 37, 38, 39, 40]),  # the paper's Figure 7
        (full(*[0] * 6, 6, 6, 6), (), [20, 23, 25, 26, 27, 28, 29, 30, 32]),
        (full(0, 25, 50), (), [20, 50, 80]),
        ([(0, 700)] * 4 + [(0, 800)] * 2, (), [20, 20, 23, 23, 25, 26]),
        ([(0, 100), (200, 750), (400, 1400)], EVEN_CORRECTIONS, [13, 217, 420]),
        ([(0, 100), (200, 1400)], [-25, 0], [0, 220]),  # no packet leaves before it has come
    ],
)
def test_worked_examples(arrivals, corrections, wanted, tmp_path):
    packets = logged(write_folder(tmp_path, LIGHT, HEAVY, corrections), arrivals)
    assert departures(packets) == wanted


@pytest.mark.parametrize(
    ("keys", "wanted"),
    [
        ({"buffer": "2800B", "has_fault": True}, [26, 27, DROP, DROP, 221, 224, 226]),
        ({"buffer": "2800B"}, [26, 27, DROP, DROP, 220, 223, 225]),
        ({"buffer": "2p"}, [26, 27, DROP, DROP, 220, 223, 225]),
        ({"buffer": "2p", "queue": "drophead"}, [DROP, DROP, 26, 27, 220, 223, 225]),
        ({"buffer": "2p", "queue": "infinite"}, [26, 27, 28, 29, 220, 223, 225]),
    ],
)
def test_only_the_heavy_queue_drops_and_the_light_lane_opens_again(keys, wanted, tmp_path):
    packets = logged(write_folder(tmp_path), full(*[0] * 7, 200, 200, 200), **keys)
    assert departures(packets) == [20, 23, 25, *wanted]


def test_a_wait_counts_from_the_end_of_the_base_delay_and_its_correction(tmp_path):
    """The run ends 26 ms after the second burst, whose base delay is 20 ms."""
    arrivals = [(0, 100), *full(*[200] * 6, 220)]
    folder = write_folder(tmp_path, corrections=EVEN_CORRECTIONS)
    packets = logged(folder, arrivals, duration_ms=226)
    departed, queued = (packets[packets["fate"] == each] for each in (Fate.DEPARTED, Fate.QUEUED))
    assert (departed["arrival_ms"] - LEAD_MS).tolist() == [13, 220, 220, 220, 220]
    assert (departed["end_ms"] - departed["arrival_ms"]).tolist() == [0, 0, 3, 5, 6]
    assert (queued["arrival_ms"] - LEAD_MS).tolist() == [220, 220]
    assert (packets["fate"] == Fate.DELAYED).sum() == 1
