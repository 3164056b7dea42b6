"""Jitter, bursty loss, outages and lost ACKs, mostly probed with a packet each millisecond."""

from itertools import groupby

import dpkt
import numpy as np
import pytest
from pytest import approx

PROBE = 'flow.probe.udp = "12Mbit/s"'
ROOMY = {"traces": "48Mbit/s", "interval": "1ms"}


def delivered_each_ms(results):
    """From the first delivery on."""
    counts = results.series(results.runs["run"][0])["throughput_mbps"].to_numpy() / 12.032
    return np.trim_zeros(np.rint(counts), "f")


def gaps(results):
    return [len(list(same)) for count, same in groupby(delivered_each_ms(results)) if not count]


def test_jitter_has_its_mean_and_spread(run):
    """Single packets, far apart: each comes 20 ms + jitter + 1 ms in the link after it was sent."""
    toml = 'flow.probe = { udp = "120kbit/s", start = "1s" }'
    results = run(toml, jitter="30ms", jitter_spread="8ms", duration="101s", **ROOMY)
    series = results.series(results.runs["run"][0])
    extra_ms = np.rint(series["time_s"][series["throughput_mbps"] > 0] * 1000) % 100 - 21
    assert len(extra_ms) == 1000
    assert extra_ms.mean() == approx(30, abs=0.8)  # 3 standard errors
    assert extra_ms.std() == approx(8, abs=0.6)


def test_jitter_reorders_only_when_allowed(run, each_engine):
    def duplicate_acks(reorder):
        keys = {"algorithms": "cubic", "jitter": "6ms", "duration": "2s", "pcap": True}
        results = run(reorder=reorder, engine=each_engine, **keys)
        with (results.run_folder(results.runs["run"][0]) / "server.pcap").open("rb") as file:
            segments = [dpkt.ip.IP(data).data for _, data in dpkt.pcap.Reader(file)]
        options = [dict(dpkt.tcp.parse_opts(segment.opts)) for segment in segments]
        return sum(dpkt.tcp.TCP_OPT_SACK in each for each in options)

    assert duplicate_acks(False) == 0
    assert duplicate_acks(True) > 50


@pytest.mark.parametrize(
    ("in_burst", "mean_gap"),
    [
        ("100%", 5),
        # A gap goes on if the burst does (4 in 5) and loses again (1 in 2): 1 / (1 - 0.4).
        ("50%", 1 / 0.6),
    ],
)
def test_bursts_have_their_length_and_keep_the_mean_loss(run, in_burst, mean_gap):
    keys = {"loss": "5%", "loss_burst": "5p", "loss_in_burst": in_burst, "duration": "100s"}
    results = run(PROBE, **keys, **ROOMY)
    assert results.runs["random_drops"][0] == approx(5000, rel=0.12)
    assert np.mean(gaps(results)) == approx(mean_gap, rel=0.09)


def test_fixed_outages_lose_all_that_is_sent_in_them(run, each_engine):
    keys = {"outage": "200ms", "outage_gap": "800ms", "outage_timing": "fixed"}
    results = run(PROBE, duration="2500ms", engine=each_engine, **keys, **ROOMY)
    assert results.runs["random_drops"][0] == 400
    assert [gap for gap in gaps(results) if gap > 5] == approx([200, 200], abs=2)


def test_random_outages_are_exponential(run):
    """1000 outages with a mean of 20 ms, whose deviation equals their mean."""
    lengths_ms = gaps(run(PROBE, outage="20ms", outage_gap="80ms", duration="100s", **ROOMY))
    assert len(lengths_ms) == approx(1000, rel=0.1)
    assert np.mean(lengths_ms) == approx(20, rel=0.1)
    assert np.std(lengths_ms) == approx(20, rel=0.15)


def test_ack_loss_drops_its_share_of_acks_and_no_data(run, each_engine):
    """The receiver acknowledges every second packet, and 30% of those never arrive."""
    keys = {"algorithms": "cubic", "duration": "4s", "pcap": True, "engine": each_engine}
    results = run(ack_loss="30%", **keys)
    [row] = results.runs.itertuples()
    with (results.run_folder(row.run) / "server.pcap").open("rb") as file:
        packets = [(time, dpkt.ip.IP(data)) for time, data in dpkt.pcap.Reader(file)]
    acks = sum(ip.dst == bytes([10, 9, 0, 1]) for time, ip in packets if 2 <= time < 4)
    assert acks == approx(0.7 * 1000, rel=0.07)
    assert row.drops == 0
