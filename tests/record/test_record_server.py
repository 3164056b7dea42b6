"""The server floods nobody. All of this happens inside a guest."""

import json
import re
import sys
from pathlib import Path

import pytest

PEERS = f"{sys.executable} -S {Path(__file__).with_name('peers.py')}"
SLOW = "--traces", "2Mbit/s", "--uplink", "2Mbit/s"
RECEIVED_PACKETS = "sed -n 's/^ *path://p' /proc/net/dev | awk '{ print $2 }'"


def test_a_wrong_token_gets_no_answer(guest, here):
    outcome = guest(
        f"SATURATR_TOKEN=not-the-right-token record || echo $?; {RECEIVED_PACKETS}", *SLOW
    )
    assert outcome.output.split() == ["1", "0"]
    assert "No answer from 10.9.0.1 port 9001" in outcome.errors and "same token" in outcome.errors
    assert re.search(
        r"Ignored 0 malformed datagrams, and [34]\d with a wrong token", outcome.server
    )
    assert not [*here.glob("r.*"), *here.glob("logs/*")]


def test_malformed_datagrams_are_counted_and_ignored(guest, load):
    outcome = guest(f"$CLIENT --duration 5s & sleep 1; {PEERS} noise; wait $!", *SLOW)
    assert json.loads(outcome.output) == {"answers": 0}
    assert "Ignored 200 malformed datagrams, and 0 with" in outcome.server
    trace = load("r.client.log")
    assert trace.mean_mbps == pytest.approx(2, rel=0.01)
    assert "r.server.log: 200 stray datagrams were ignored." in trace.notes


def test_a_spoofed_source_gets_a_few_challenges_and_no_data(guest):
    outcome = guest(f"ip address add 10.9.0.66/8 dev path; {PEERS} spoof", *SLOW)
    seen = json.loads(outcome.output)
    assert len(seen["sent"]) > 30
    assert 0 < len(seen["received"]) < len(seen["sent"]) / 2
    assert max(seen["received"]) <= min(seen["sent"])
    assert "10.9.0.66" not in outcome.server


def test_a_vanished_client_is_sent_nothing_after_4_s(guest):
    """What is in the queue by then, at most 30 KB, takes another 0.12 s."""
    outcome = guest(f"{PEERS} vanish", *SLOW, "--buffer", "30KB")
    seen = json.loads(outcome.output)
    assert 3 < seen["last_heard_s"] < 4.3 and seen["listened_s"] > 9
    assert "The client is silent. Sending nothing." in outcome.server


def test_one_client_at_a_time(guest, load):
    outcome = guest(
        "$CLIENT & sleep 1; record --out second || echo $?; kill -9 $!; sleep 6;"
        "record --out third --duration 3s",
        *SLOW,
    )
    assert outcome.output == "1\n" and "busy with another client" in outcome.errors
    assert load("third.client.log").mean_mbps == pytest.approx(2, rel=0.01)


def test_the_originals_protocol_needs_compat(guest):
    seen = json.loads(guest(f"add_feedback_link; {PEERS} original_client", *SLOW).output)
    assert seen == {"data": [], "acks": [], "last_heard_s": 0}


def test_compat_serves_the_originals_client(guest, load):
    outcome = guest(
        f"add_feedback_link; {PEERS} original_client", *SLOW, "--buffer", "100KB", server="--compat"
    )
    assert outcome.server.startswith("Warning: --compat has no authentication")
    assert "Ignored 1 malformed" in outcome.server
    seen = json.loads(outcome.output)
    assert seen["data"][:50] == [[1400, sequence, -1] for sequence in range(50)]
    assert seen["acks"][:200] == [[32, -1, number, 1_700_000_000] for number in range(200)]
    assert seen["last_heard_s"] < 5
    assert load("logs/000000006553f100.server.log").mean_mbps == pytest.approx(2, rel=0.01)


def test_compat_records_both_ways(guest, load):
    script = "add_feedback_link; record --compat --duration 3s; cp logs/* r.server.log"
    outcome = guest(script, "--traces", "6Mbit/s", "--uplink", "3Mbit/s", server="--compat")
    assert "no authentication" in outcome.errors
    trace = load("r.client.log")
    assert trace.mean_mbps == pytest.approx(6, rel=0.01)
    assert trace.up.rate_bps.mean == pytest.approx(3e6, rel=0.01)
