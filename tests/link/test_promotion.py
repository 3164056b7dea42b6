"""The radio's promotion from idle."""

import pandas as pd
import pytest
from building import logs_of, only_run
from pytest import approx

pytestmark = pytest.mark.guest
TINY = {"algorithms": "cubic", "size": "1B"}


def completions_ms(results, row):
    table = pd.read_parquet(results.folder / "runs" / row.run / "transfers.parquet")
    return ((table["end_s"] - table["start_s"]) * 1000).tolist()


def departures_ms(times_ms, others=None, **keys):
    """When datagrams that the server sends at these times leave the cell, 20 ms away."""
    flows = {"f": {"udp": "1Mbit/s"}} | (others or {})
    run = only_run(flow=flows, promotion="435ms", duration="16s", **keys)
    [log] = logs_of(run, "down", udp_schedule=tuple((time_ms, 1500) for time_ms in times_ms))
    return log["end_ms"][log["size"] == 1504].tolist()


def test_at_40_ms_a_handshake_takes_475_ms(one_run):
    """With smooth service, only the SYN-ACK's 0.04 ms on the link come on top of 435 + 40."""
    run = only_run(promotion="435ms", service="smooth", duration="1s")
    [log] = logs_of(run, "down")
    assert log["arrival_ms"][0] in (475, 476)  # the log rounds up
    row, _ = one_run(promotion="435ms")
    assert row.promotion_wait_max_ms == 435


@pytest.mark.parametrize("service", ["slots", "smooth"])
@pytest.mark.parametrize(("pause", "later_ms"), [("9s", 0), ("11s", 435)])
def test_only_a_transfer_that_finds_the_radio_idle_pays(run, service, pause, later_ms):
    keys = TINY | {"transfers": 3, "pause": pause, "duration": "30s", "service": service}
    results = run(promotion=["off", "435ms"], **keys)
    off, on = (completions_ms(results, row) for row in results.runs.itertuples())
    assert [b - a for a, b in zip(off, on, strict=True)] == approx([435, later_ms, later_ms], abs=1)


def test_above_1_s_the_syn_is_resent():
    def syns(promotion):
        [log] = logs_of(only_run(promotion=promotion, duration="3s"), "up.0")
        return log["arrival_ms"][log["end_ms"] == log["end_ms"][0]].tolist()

    assert syns("900ms") == [0]
    assert syns("1200ms") == [0, approx(1000, abs=70)]


def test_the_downlink_waits_for_paging():
    """13,020 ms is after 10 s of silence. The next multiple of 1280 is 14,080."""
    assert departures_ms([480, 13_000, 13_500, 15_000]) == [501, 14_516, 14_517, 15_021]


def test_a_phone_that_has_something_to_send_does_not_wait_for_paging():
    other = {"get": {"size": "1B", "start": "13100ms", "algorithm": "cubic"}}
    assert departures_ms([480, 13_000], other) == [501, 13_536]


def test_a_radio_with_packets_in_its_queue_is_not_idle():
    """At 120 kbit/s, 20 packets take 2 s. The last one comes 1.5 s after the others."""
    keys = {"traces": "120kbit/s", "promotion_idle": "1s"}
    assert departures_ms([480] * 20 + [2000], **keys) == list(range(600, 2700, 100))


def test_a_late_udp_flow_is_said_to_wake_the_radio(plan):
    toml = 'flow.noise = { udp = "1Mbit/s", start = "2s" }'
    assert any("noise greets" in note for note in plan(toml, promotion="400ms").notes)
    assert not plan(toml).notes
