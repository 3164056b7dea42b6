"""However a recording ends, what it had measured is kept."""

from pathlib import Path

import pytest

from cellbench.support.errors import BadInput

STEADY = "--traces", "12Mbit/s", "--uplink", "6Mbit/s"


def assert_both(trace, seconds):
    assert trace.duration_ms / 1000 == pytest.approx(seconds, abs=0.6)
    assert trace.mean_mbps == pytest.approx(12, rel=0.01)
    assert trace.up.rate_bps.mean == pytest.approx(6e6, rel=0.01)


def test_ctrl_c_collects_the_uplink_over_a_lossy_link(guest, load, here):
    guest("$CLIENT & sleep 9; kill -INT $!; wait $!", *STEADY, "--loss", "10%")
    [original] = here.glob("logs/*")
    assert (here / "r.server.log").read_bytes() == original.read_bytes()
    assert original.stat().st_size > 100_000  # more than one block
    assert_both(load("r.client.log"), 8.5)


def test_after_kill_9_the_log_converts_and_the_uplink_can_be_collected(guest, load, here):
    guest(
        "$CLIENT & sleep 4; kill -9 $!; sleep 9; saturatr collect $MAHIMAHI_BASE --out r", *STEADY
    )
    trace = load("r.client.log")
    assert_both(trace, 3.5)
    assert "r.client.log was cut short, and is read up to its last whole record." in trace.notes
    (here / "r.server.log").unlink()
    alone = load("r.client.log")
    assert alone.up.rate_bps is None and "record collect" in alone.notes[-1]
    assert alone.down.delay_ms.mean == pytest.approx(20, abs=1)


def test_a_full_disk_at_the_client(guest, load):
    """100 KB hold 4200 packets, which take 3.9 s. The server is told, and stops at once."""
    outcome = guest(
        "mkdir small; mount -t tmpfs -o size=100k none small; record --out small/r || echo $?;"
        "cp small/* .; sleep 1; cp logs/* r.server.log",
        *STEADY,
    )
    assert outcome.output == "1\n" and "No space left on device" in outcome.errors
    assert "the client is done" in outcome.server
    assert_both(load("r.client.log"), 3.6)


def test_a_full_disk_at_the_server(guest, load):
    outcome = guest("prlimit --pid $SERVER_PID --fsize=60000; record || echo $?", *STEADY)
    assert outcome.output == "1\n" and "The server has ended the session" in outcome.errors
    assert "File too large" in outcome.server
    assert_both(load("r.client.log"), 3.8)


def test_cut_padded_damaged_and_mismatched_logs(guest, load):
    guest("record --duration 3s; record --duration 3s --out other", *STEADY)
    log, cut = Path("r.client.log").read_bytes(), Path("cut")
    durations_ms = []
    for size in range(len(log) - 5000, len(log) - 4974):
        for tail in (b"", bytes(4096)):
            cut.write_bytes(log[:size] + tail)
            durations_ms.append(load("cut").duration_ms)
    assert 2000 < min(durations_ms) <= max(durations_ms) < min(durations_ms) + 5

    for content, problem in (
        (log[:30], "header is cut short"),
        (log[:400], "no data arrived"),
        (log.replace(b"\n", b"\r\n"), "as binary"),
        (log.replace(b"log 1", b"log 2", 1), "Upgrade cellbench"),
        (log[:20_000] + b"x" + log[20_000:], r"damaged after (199|200)\d\d bytes"),
        (log[:20_000] + bytes(48) + log[20_048:], "damaged after"),
    ):
        cut.write_bytes(content)
        with pytest.raises(BadInput, match=problem):
            load("cut")

    assert load("r.server.log").mean_mbps == pytest.approx(6, rel=0.01)
    Path("other.server.log").replace("r.server.log")
    with pytest.raises(BadInput, match="is not the server's log of it"):
        load("r.client.log")
