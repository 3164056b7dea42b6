"""Logs that the tests make up, so that the true answer is known.

The link serves a packet of 1428 bytes each millisecond: 11.424 Mbit/s, not 12.
"""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import pytest

from cellbench.support.errors import BadInput
from cellbench.traces.formats.saturatr import RECORD, Kind
from cellbench.traces.outages import outages
from cellbench.traces.series import bin_means

EPOCH_NS = 1_700_000_000 * 10**9
MBPS = 11.424


def served(sent_ms, base_ms=20, each_ms=1.0, outage_ms=(0, 0)):
    arrivals_ms, free_ms = [], 0
    for time_ms in sent_ms:
        free_ms = max(free_ms + each_ms, time_ms + base_ms)
        if outage_ms[0] <= free_ms < outage_ms[1]:
            free_ms = outage_ms[1]
        arrivals_ms.append(free_ms)
    return arrivals_ms


def full(start_ms, end_ms, each_ms=1):
    """Send times that keep 300 packets in the queue."""
    return [start_ms] * 300 + list(range(start_ms, end_ms, each_ms))


def original(sent_ms, session=7, ahead_ms=0, **link):
    lines = []
    for number, (sent, arrival) in enumerate(zip(sent_ms, served(sent_ms, **link), strict=True)):
        sent_ns, arrival_ns = (EPOCH_NS + round(ms * 1e6) for ms in (sent, arrival + ahead_ms))
        common = f"RECEIVED senderid={session}, seq={number}, send_time={sent_ns},"
        delay_s = (arrival_ns - sent_ns) / 1e9
        lines.append(f"INCOMING DATA {common} recv_time={arrival_ns}, 1delay={delay_s:.4f} \n")
        if number % 50 == 0:
            lines.append(f"OUTGOING ACK {common}  recv_time={arrival_ns}, rtt=0.3400, 20 => 21\n")
    return "".join(lines)


def test_the_originals_pair_is_aligned_and_counted_in_bytes(command, load):
    """The server's clock is 5 s ahead, and the uplink starts 1 s late. Both fail at 3 s."""
    down = original([ms + 5000 for ms in full(0, 5000)], ahead_ms=-5000, outage_ms=(8000, 9500))
    up = original(full(1000, 5000, 2), ahead_ms=5000, each_ms=2, outage_ms=(3020, 4520))
    Path("client-7-7").write_text(down)
    Path("server-1-99").write_text(original(full(0, 100), session=3) + up)
    Path("server-0-98").write_text(original(full(0, 100), session=2))
    assert command("trace", "convert", "client-7-7", "pair.json").returncode == 0
    trace = load("pair.json")
    assert trace.duration_ms == trace.up.rate_bps.period_ms
    assert np.array(outages(trace.rate_bps)) == pytest.approx(np.array([[2000, 3500]]), abs=5)
    assert np.array(outages(trace.up.rate_bps)) == pytest.approx(np.array([[2000, 3500]]), abs=5)
    assert trace.rate_bps.each_ms(0, 1900).mean() == pytest.approx(MBPS * 1e6, rel=0.002)
    assert (trace.down.delay_ms.mean, trace.up.delay_ms.mean) == (20, 20)

    with zipfile.ZipFile("logs.zip", "w") as archive:
        archive.write("client-7-7", "day/client-7-7")
        archive.writestr("day/server-1-99.gz", gzip.compress(up.encode()))
    assert load("logs.zip/day/client-7-7").up.rate_bps.checksum == trace.up.rate_bps.checksum


def test_ramp_up_and_stalled_feedback_are_not_low_capacity(load):
    """A packet each 40 ms at first, and one a second from 9 to 12 s."""
    sent_ms = [*range(0, 1000, 40), *full(1000, 9000), 10_000, 11_000, *full(12_000, 20_000)]
    Path("log").write_text(original(sent_ms))
    trace = load("log")
    assert bin_means(trace.rate_bps, 500) == pytest.approx(MBPS * 1e6, rel=0.005)
    assert trace.duration_ms == pytest.approx(19_300, abs=5)
    assert any("Longest: 8.3 to 11.0 s" in note for note in trace.notes)
    assert trace.down.delay_ms is None  # one log cannot tell it from the clocks' offset


def test_a_link_that_serves_in_bursts_is_not_taken_for_full(load):
    """Every packet waits for the next burst, although each burst could carry more."""
    lines = (
        f"INCOMING DATA RECEIVED senderid=1, seq={ms}, send_time={EPOCH_NS + ms * 10**6}, "
        f"recv_time={EPOCH_NS + (ms // 80 * 80 + 100) * 10**6}, 1delay=0.05 \n"
        for ms in range(5000)
    )
    Path("log").write_text("".join(lines))
    with pytest.raises(BadInput, match="could not keep the downlink's queue full for 100%"):
        load("log")


def test_sessions_clock_steps_and_broken_lines(load):
    text = original(full(0, 2000))
    Path("server-1-1").write_text(text + original(full(0, 2000, 2), session=8, each_ms=2))
    assert load("server-1-1@session=8").mean_mbps == pytest.approx(MBPS / 2, rel=0.002)
    with pytest.raises(BadInput, match=r"7 \(2300 packets\), 8 .* like server-1-1@session=8"):
        load("server-1-1")

    Path("log").write_text(text[:-30])
    assert "log was cut short, and is read up to line 2345." in load("log").notes
    for content, problem in (
        (text + text, "line 2347: recv_time goes back by 2299 ms"),
        (text.replace("seq=5,", "seq=five,"), "line 7: .* is not a line of a saturatr log"),
    ):
        Path("log").write_text(content)
        with pytest.raises(BadInput, match=problem):
            load("log")


def write_own(rows):
    header = "saturatr log 1\nend client\nsession 0123456789abcdef\nstart_ns 0\ndirections down\n\n"
    Path("log").write_bytes(header.encode() + np.array(rows, RECORD).tobytes())


def test_a_sleeping_receiver_is_not_an_outage(load):
    sent_ms = full(0, 20_000)
    rows = [
        (Kind.PACKET, 1500, number, arrival * 1e6, sent * 1e6)
        for number, (sent, arrival) in enumerate(zip(sent_ms, served(sent_ms), strict=True))
        if not 5000 < arrival < 7000
    ]
    write_own(rows)
    assert len(outages(load("log").rate_bps)) == 1
    write_own([*rows, (Kind.STALL, 0, 0, 7000e6, 4998e6)])
    assert bin_means(load("log").rate_bps, 500) == pytest.approx(12e6, rel=0.005)


def test_drift_between_the_clocks_is_taken_out(load):
    """The server's clock gains 100 parts in a million: 60 ms in these ten minutes."""
    sent_ms = np.array(full(0, 600_000, 10), float)
    arrival_ms, seconds_ms = np.array(served(sent_ms, each_ms=10)), np.arange(0, 600_000, 1000)
    rows = [
        (Kind.PACKET, 1500, number, arrival * 1e6, (sent * 1.0001 + 7000) * 1e6)
        for number, (sent, arrival) in enumerate(zip(sent_ms, arrival_ms, strict=True))
    ]
    for kind, sign in ((Kind.INWARD, -1), (Kind.OUTWARD, 1)):
        rows += [(kind, 0, 0, ms * 1e6, (20 + sign * (7000 + ms / 1e4)) * 1e6) for ms in seconds_ms]
    # A probe at the end, into the empty queue.
    rows += [(Kind.PACKET, 180, len(sent_ms), 604_020e6, (604_000 * 1.0001 + 7000) * 1e6)]
    write_own(rows)
    trace = load("log")
    assert trace.down.delay_ms.values == pytest.approx(20, abs=1)
    assert trace.mean_mbps == pytest.approx(1.2, rel=0.001)
