"""Records a minute of each of Mahimahi's driving pairs through the emulated link, and prints how
near the recording comes to what was played. Feedback shares the link, which is the harder case.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from cellbench.record.program import saturatr
from cellbench.traces.library import Lookup, find_traces
from cellbench.traces.model import Steps, Trace

PAIRS = "Verizon-LTE ATT-LTE TMobile-LTE TMobile-UMTS Verizon-EVDO"
BIN_MS = 100


def record(played: Trace, direction: str) -> Trace:
    link = ["--traces", played.name, "--uplink", "recorded", "--server", f"{saturatr()} server"]
    client = f"{saturatr()} client $MAHIMAHI_BASE --direction {direction}"
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [Path(sys.executable).with_name("cellbench"), "shell", *link, "sh", "-c", client],
            cwd=folder,
            env=os.environ | {"SATURATR_TOKEN": "only inside a guest"},
            capture_output=True,
            check=True,
        )
        return find_traces("recording.client.log", Lookup(Path(folder)))[0]


def cell(recording: Trace, got: Steps | None, played: Steps | None) -> str:
    start = re.search(r"The trace is ([\d.]+) to", " ".join(recording.notes))
    if not (got and played and start):
        return "refused"
    ours, truth = (
        steps.each_ms(start_ms, got.period_ms // BIN_MS * BIN_MS).reshape(-1, BIN_MS).mean(axis=1)
        for steps, start_ms in ((got, 0), (played, round(float(start[1]) * 1000)))
    )
    return f"{ours.mean() / truth.mean() - 1:+.1%}, {np.corrcoef(ours, truth)[0, 1]:.3f}"


def main() -> None:
    print("| Played | `down` | `up` | `both`: down | `both`: up |\n|---|---|---|---|---|")
    for pair in PAIRS.split():
        [played] = find_traces(f"mahimahi/{pair}-driving", Lookup())
        down, up, both = (record(played, direction) for direction in ("down", "up", "both"))
        cells = (
            cell(down, down.rate_bps, played.rate_bps),
            cell(up, up.rate_bps, played.up.rate_bps),
            cell(both, both.rate_bps, played.rate_bps),
            cell(both, both.up.rate_bps, played.up.rate_bps),
        )
        print(f"| {pair} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
