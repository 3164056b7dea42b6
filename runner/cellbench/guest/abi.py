"""The files that the runner and the guest exchange. kernel/link/records.h is the other side."""

from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Records = NDArray[np.void]

SLOT = np.dtype([("budget_bytes", "<u4"), ("delay_ms", "<u4"), ("loss_ppb", "<u4")])
PACKET = np.dtype(
    [(name, "<u4") for name in ("order", "arrival_ms", "end_ms")]
    + [("size", "<u2"), ("flow", "u1"), ("fate", "u1"), ("wait_us", "<u4")]
)
SAMPLE = np.dtype(
    [(name, "<u8") for name in ("received_bytes", "pacing_bytes_per_s")]
    + [(name, "<u4") for name in ("time_ms", "flow", "srtt_us", "cwnd", "in_flight")]
    + [(name, "<u4") for name in ("retransmitted", "receiver_limited_ms", "tcp_state", "bbr_bytes")]
    + [("bw", "<u8"), ("min_rtt_us", "<u4"), ("pacing_gain", "<u4"), ("cwnd_gain", "<u4")]
    + [("max_bw", "<u8"), ("bw_lo", "<u8")]
    + [(name, "u1") for name in ("mode", "phase", "variant_detail", "version")]
    + [(name, "<u4") for name in ("inflight_lo", "inflight_hi", "extra_acked")]
)
PACKETS_PER_CHUNK = 1 << 17  # small enough for the processor's cache


class Fate(IntEnum):
    DEPARTED = 0
    DROPPED = 1  # by the queue
    LOST = 2  # at random
    QUEUED = 3  # still, at the end
    DELAYED = 4  # still, at the end


def read_packets(path: Path) -> Iterator[Records]:
    """In chunks, so that memory does not grow with a run's length."""
    with path.open("rb") as file:
        while len(chunk := np.fromfile(file, PACKET, PACKETS_PER_CHUNK)):
            yield chunk


def read_parameters(root: Path) -> dict[str, dict[str, str]]:
    """For each module, the parameters that it showed once loaded."""
    modules: dict[str, dict[str, str]] = {}
    for line in (root / "parameters").read_text(errors="replace").splitlines():
        module, name, value = line.split(" ", 2)
        modules.setdefault(module, {})[name] = value
    return modules


def read_counters(path: Path) -> dict[str, int]:
    """A namespace's counters, named like TcpExt.PruneCalled and ingress.rx_packets."""
    counters: dict[str, int] = {}
    lines = iter(path.read_text().splitlines())
    for line in lines:
        if "|" in line:
            continue
        section, _, rest = (part.strip() for part in line.partition(":"))
        words = rest.split()
        if words[0].isdigit():
            device = section.partition("-")[0]  # Mahimahi adds its process id
            columns = {"rx_packets": 1, "rx_errors": 2, "rx_dropped": 3}
            columns |= {"tx_packets": 9, "tx_errors": 10, "tx_dropped": 11}
            counters |= {f"{device}.{name}": int(words[i]) for name, i in columns.items()}
        else:
            values = next(lines).split()[1:]
            counters |= {f"{section}.{n}": int(v) for n, v in zip(words, values, strict=True)}
    return counters
