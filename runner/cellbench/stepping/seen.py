"""What an algorithm on the host is told at each step."""

import math
import socket
import struct
from dataclasses import fields
from typing import NamedTuple

from cellbench.guest.abi import TCP_STATES, StepReport

_REPORT = struct.Struct(f"<{len(fields(StepReport))}Q")
_COUNTS_WRAP_AT = 1 << 32


class Seen(NamedTuple):
    """What TCP saw. Counts are since the last step, and rates count payload.

    docs/own-algorithms.md defines each.
    """

    time_s: float
    elapsed_ms: float
    flow: int
    cwnd: int
    pacing_mbps: float
    in_flight: int
    mss_bytes: int
    rtt_ms: float
    mean_rtt_ms: float
    latest_rtt_ms: float
    min_rtt_ms: float
    delivery_mbps: float
    rate_sample_mbps: float
    sent: int
    delivered: int
    lost: int
    retransmissions: int
    ce_marks: int
    timeouts: int
    tcp_state: str
    is_app_limited: bool


def next_report(channel: socket.socket) -> StepReport | None:
    """Waits for the guest's next report. There is none once the guest has ended."""
    try:
        message = channel.recv(_REPORT.size)
    except ConnectionResetError:
        return None
    return StepReport(*_REPORT.unpack(message)) if message else None


def seen_between(before: StepReport, now: StepReport) -> Seen:
    """What TCP saw from one report of a connection to the next. The first is its own `before`."""
    elapsed_us, packet_bits = now.time_us - before.time_us, 8 * now.mss_bytes
    delivered = (now.delivered - before.delivered) % _COUNTS_WRAP_AT
    rtt_count, rtt_sum_us = now.rtt_count - before.rtt_count, now.rtt_sum_us - before.rtt_sum_us
    return Seen(
        time_s=now.time_us / 1e6,
        elapsed_ms=elapsed_us / 1000,
        flow=now.flow,
        cwnd=now.cwnd,
        pacing_mbps=now.pacing_bytes_per_s * 8 / 1e6 or math.inf,
        in_flight=now.in_flight,
        mss_bytes=now.mss_bytes,
        rtt_ms=now.srtt_us / 1000,
        mean_rtt_ms=(rtt_sum_us / rtt_count if rtt_count else now.latest_rtt_us) / 1000,
        latest_rtt_ms=now.latest_rtt_us / 1000,
        min_rtt_ms=now.min_rtt_us / 1000,
        delivery_mbps=delivered * packet_bits / elapsed_us if elapsed_us else 0.0,
        rate_sample_mbps=now.sample_packets * packet_bits / now.sample_us if now.sample_us else 0.0,
        sent=(now.sent - before.sent) % _COUNTS_WRAP_AT,
        delivered=delivered,
        lost=(now.lost - before.lost) % _COUNTS_WRAP_AT,
        retransmissions=(now.retransmitted - before.retransmitted) % _COUNTS_WRAP_AT,
        ce_marks=(now.ce_marks - before.ce_marks) % _COUNTS_WRAP_AT,
        timeouts=now.timeouts - before.timeouts,
        tcp_state=TCP_STATES[now.tcp_state],
        is_app_limited=bool(now.is_app_limited),
    )
