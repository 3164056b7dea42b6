"""The sentences on what the runs took for granted."""

from pathlib import Path

import pandas as pd
import pytest

import cellbench
from cellbench.report.wording.assumptions import assumptions

STORED = cellbench.load(Path(__file__).parents[1] / "fixtures/format-1")
USUAL = STORED.runs.iloc[0].to_dict() | {"group": "g"}


@pytest.mark.parametrize(
    ("limits", "sysctl", "sentence"),
    [
        ("auto", "net.ipv4.tcp_wmem=1 2 3", "The receiver's socket buffer can grow far beyond"),
        ("android-lte", "", "The client has Android's receive buffer."),
    ],
)
def test_the_assumption_about_sockets_names_the_end_that_it_is_true_of(limits, sysctl, sentence):
    results = STORED.with_runs(STORED.runs.assign(socket_buffers=limits, sysctl=sysctl))
    [said] = [each for each in assumptions(results) if "socket" in each or "Android" in each]
    assert said.startswith(sentence)


def test_each_assumption_is_true_of_the_groups_that_it_names():
    ideal = USUAL | {"uplink": "generated", "loss_pct": 0.0, "random_drops": 0, "against": ""}
    ideal |= {"rtt_ms": 40.0, "buffer_bytes": 1.5e6, "queue": "droptail", "reorder": False}
    ideal |= {"socket_buffers": "unlimited"}
    rough = ideal | {"group": "h", "uplink": "recorded", "harq_pct": 10, "socket_buffers": "linux"}
    rows = [
        ideal,
        rough | {"loss_pct": 0.5},
        rough | {"loss_pct": 2, "rtt_ms": 97.4, "against": "x"},
    ]
    assert assumptions(STORED.with_runs(pd.DataFrame(rows)))[:-1] == [
        "The ACK path is ideal, in that it is never the bottleneck (g). "
        "The uplink is the trace's own (h).",
        "Data has no random loss (g). The mean random loss of data is 0.5% to 2% (h).",
        "The base RTT is 40 ms (g). The base RTT is 40 to 97.4 ms (h).",
        "The buffer is 1.5 MB, and its queue is droptail.",
        "Socket buffers can grow far beyond a stock system's limits (g).",
        "Packets are never reordered.",
        "The path adds no link-layer retransmission, handovers, uplink grants or promotion from "
        "idle to the trace (g). The path adds no handovers, uplink grants or promotion from idle "
        "to the trace (h).",
        "No other traffic shares the queue (g). "
        "In some runs, no other traffic shares the queue (h).",
    ]
