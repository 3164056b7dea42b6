"""Runs random valid experiments. Each must pass its checks, or be refused with a reason.

python fuzz/experiments.py COUNT [FIRST_SEED]

Every second experiment has at least one of the cell's stages or a wired bottleneck.
"""

import math
import random
import re
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

from cellbench.algorithms.catalog import catalog
from cellbench.engines.execute import execute
from cellbench.experiment.read import read_experiment
from cellbench.guest.choose import default_guest
from cellbench.scheduling.planning import checked_plan
from cellbench.support.errors import BadInput
from cellbench.support.messages import be_quiet

Keys = dict[str, object]
IN_PYTHON = str(Path(__file__).with_name("random_steps.py"))
TRACES = ["50kbit/s", "1Mbit/s", "12Mbit/s", "100Mbit/s", "20Mbit/s:300ms 0Mbit/s:700ms"]
TRACES += [
    "mahimahi/Verizon-LTE-short",
    "mahimahi/ATT-LTE-driving",
    "mahimahi/Verizon-EVDO-driving",
]
TRACES += ["stand-in/akamai/loss_based-poor", str(Path(__file__).parent / "samples/cellreplay")]
# Each entry is given or not as a whole, so that no key is without effect.
OF_PATH: list[dict[str, list[object]]] = [
    {"rtt": ["0ms", "1ms", "7ms", "40ms", "600ms"]},
    {"buffer": ["1p", "10p", "20KB", "30bdp", "unlimited"], "bdp_rtt": ["50ms"]},
    {"loss": ["0.1%", "5%", "50%", "100%"]},
    {"loss": ["1%", "10%"], "loss_burst": ["2.5p", "30p"], "loss_in_burst": ["40%", "100%"]},
    {"ack_loss": ["1%", "60%"]},
    {"queue": ["drophead", "infinite", "codel", "pie", "fq_codel", "cake"]},
    {"queue": ["fq_codel", "cake"], "ecn": [True]},
    {"ce_threshold": ["1ms", "20ms"]},
    {"service": ["smooth"], "burst": ["off", "100KB"]},
    {"jitter": ["1ms", "50ms"], "reorder": [False, True]},
    {"outage": ["10ms", "2s"], "outage_gap": ["50ms", "1s"]},
    {"policer": ["50kbit/s", "3Mbit/s"], "policer_burst": ["1500B", "100KB"]},
    {"pacing": ["fq"]},
    {"initial_window": ["1p", "40p"]},
    {"socket_buffers": ["auto", "linux", "android-lte", "android-5g", "64KB"]},
    {
        "sysctl": [
            {"net.ipv4.tcp_slow_start_after_idle": 0, "net.ipv4.tcp_notsent_lowat": 16384},
            {"net.ipv4.tcp_wmem": "4096 16384 262144", "net.ipv4.tcp_timestamps": 0},
            {"net.ipv4.tcp_sack": 0, "net.ipv4.tcp_mtu_probing": 2},
            {"net.ipv4.tcp_window_scaling": 0, "net.ipv4.tcp_rto_min_us": 5000},
        ]
    },
    {"warm_up": ["1ms", "100ms"]},
    {"offset": ["-1s", "77s"]},
    {"interval": ["1ms", "7ms", "1h", "off"]},
    {"pcap": [True]},
]
OF_STAGES: list[dict[str, list[object]]] = [
    {"wired": ["50kbit/s", "7Mbit/s", "1Gbit/s"], "wired_buffer": ["1p", "100KB", "unlimited"]},
    {"harq": ["1%", "10%", "60%", "100%"], "harq_delay": ["1ms", "8ms", "100ms"]},
    {
        "handover": ["1ms", "50ms", "2s"],
        "handover_gap": ["100ms", "1s"],
        "handover_failure": ["0%", "0%", "12%", "100%"],
    },
    {"promotion": ["1ms", "400ms", "2s"], "promotion_idle": ["1ms", "100ms", "10s"]},
    {"uplink_grant": ["1ms", "10ms", "80ms"], "uplink_grant_delay": ["0ms", "8ms", "300ms"]},
    {"gro": [True], "gro_flush": ["off", "off", "1ms", "4ms", "100ms"]},
]
OF_FLOW: list[dict[str, list[object]]] = [
    {"rtt": ["3ms", "150ms"]},
    {"count": [2, 20]},
    {"start": ["1ms", "140ms"]},
    {"stop": ["150ms", "1s"]},
    {"direction": ["up"]},
]
LOADS: list[dict[str, list[object]]] = [
    {"pacing_cap": ["off", "off", "100kbit/s", "5Mbit/s"]},
    {"size": ["1B", "30KB", "3MB"], "transfers": [1, 3, "endless"]},
    {
        "arrivals": ["1/s", "30/s", "500/s"],
        "size": ["1B", "6KB", "3MB"],
        "size_sigma": [0, 1.9],
        "connections": ["new", "new", 1, 6],
    },
    {
        "video": ["100kbit/s 1Mbit/s 9Mbit/s"],
        "video_segment": ["100ms", "1s"],
        "direction": ["down"],
    },
]


def _some(entries: list[dict[str, list[object]]], share: float, draw: random.Random) -> Keys:
    chosen = [entry for entry in entries if draw.random() < share]
    return {key: draw.choice(values) for entry in chosen for key, values in entry.items()}


def _flow(draw: random.Random) -> Keys:
    keys = _some(OF_FLOW, 0.2, draw)
    if draw.random() < 0.15:
        kind = draw.choice(["udp", "call"])
        return keys | {kind: draw.choice(["10kbit/s", "5Mbit/s"]), "count": 1}
    algorithm = IN_PYTHON if draw.random() < 0.25 else draw.choice([*catalog()])
    return keys | _some([draw.choice(LOADS)], 1, draw) | {"algorithm": algorithm}


def random_experiment(seed: int) -> Keys:
    draw = random.Random(seed)
    flows = {f"f{number}": _flow(draw) for number in range(draw.choice([1, 1, 2, 3]))}
    keys = {"traces": draw.choice(TRACES), "seed": seed, "flow": flows} | _some(OF_PATH, 0.15, draw)
    keys["duration"] = draw.choice(["200ms", "2s", "5s"])
    if draw.random() < 0.2 or any(flow.get("direction") == "up" for flow in flows.values()):
        keys["uplink"] = draw.choice(TRACES[:4])
    if any("rtt" in flow for flow in flows.values()):
        keys.setdefault("rtt", "40ms")
    if draw.random() < 0.06 and keys["traces"] != "100Mbit/s":
        keys |= {"engine": "mahimahi", "duration": "1s"}
    if seed % 2:
        keys |= _some(OF_STAGES, 0.3, draw) | _some([draw.choice(OF_STAGES)], 1, draw)
    return keys


def outcome(keys: Keys) -> str:
    """Says how the experiment ended. A run that fails, or an impossible value, is our fault."""
    try:
        [planned] = checked_plan(read_experiment(None, keys), default_guest()).runs
        with tempfile.TemporaryDirectory() as folder:
            flows = execute(planned.run, planned.options, default_guest(), Path(folder))
    except BadInput as error:
        reason = str(error).replace(str(keys["traces"]), "TRACE")
        return f"refused: {re.sub(r'[0-9]+', 'N', reason)}"
    for name, value in (item for flow in flows for item in flow.items()):
        if not isinstance(value, str) and (value < 0 or math.isinf(value)):
            raise AssertionError(f"{name} is {value}")
    return "ok"


def main(count: int, first_seed: int = 0) -> None:
    be_quiet()
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", ResourceWarning)  # the sweeper of folders is to outlive us
    outcomes = Counter[str]()
    for seed in range(first_seed, first_seed + count):
        try:
            found = outcome(keys := random_experiment(seed))
        except Exception as error:
            found = f"FAULT: {error!r}"
        if not outcomes[found] and found.startswith("FAULT"):
            print(f"{found}\n  first with {keys}", flush=True)
        outcomes[found] += 1
    for found, times in outcomes.most_common():
        print(times, found)
    sys.exit(any(found.startswith("FAULT") for found in outcomes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
