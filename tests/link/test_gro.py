"""A receiver with GRO, for built-in flows. tests/shell/test_shell_gro.py has its exact rules."""

from dataclasses import replace

import numpy as np
import pytest
from building import job_of, logs_of, only_run
from pytest import approx

from cellbench import BadInput
from cellbench.guest.abi import Fate
from cellbench.guest.interface import guest_root
from cellbench.model.identity import describe

# Linux sends 1/1024 s of its pacing rate as one burst: 15 MB/s / 1024 / 1448 B = 10 segments.
# The link serves 100 packets in a slot, so each burst arrives at one moment.
BURSTS_OF_10 = {"algorithms": "bbr", "pacing_cap": "120Mbit/s", "traces": "1200Mbit/s"}
BURSTS_OF_10 |= {"warm_up": "1s", "duration": "2s"}
OUTCOME = ["throughput_mbps", "goodput_mbps", "queue_delay_mean_ms", "rtt_mean_ms", "drops"]


def segments_per_ack(**keys):
    """In the second second of a run."""
    run = only_run(**BURSTS_OF_10 | keys)
    with guest_root() as root:
        paths = tuple(replace(path, logs_packets=True) for path in job_of(run, root).paths)
    logs = logs_of(run, "down", "up", paths=paths)
    acks, segments = sorted(
        np.sum((log["end_ms"] > 1000) & (log["fate"] == Fate.DEPARTED)) for log in logs
    )
    assert segments == approx(15e6 / 1448, rel=0.01)
    return segments / acks


@pytest.mark.guest
@pytest.mark.parametrize("way", [{}, {"direction": "up", "uplink": "1200Mbit/s"}], ids=str)
def test_a_burst_of_ten_segments_draws_one_ack_and_not_five(way):
    assert segments_per_ack(**way) == approx(2, rel=0.01)
    assert segments_per_ack(**way, gro=True) == approx(10, rel=0.01)


@pytest.mark.guest
def test_smooth_service_needs_a_flush_time_that_spans_the_burst(run):
    """Segments come 10 us apart, so 45 us take in five of them and 200 us all ten."""
    flushes = ["off", "45us", "200us"]
    runs = run(**BURSTS_OF_10, service="smooth", gro=True, gro_flush=flushes).runs
    assert runs["gro_flush_ms"].tolist() == [0, 0.045, 0.2]
    assert runs["gro_segments_mean"].tolist() == approx([1, 5, 10], rel=0.01)


@pytest.mark.guest
def test_at_one_packet_in_a_slot_it_merges_nothing_and_changes_nothing(run):
    runs = (results := run(algorithms="cubic", buffer="30p", gro=[False, True])).runs
    assert "In some runs, the receiver has GRO, which merged no segments." in results.assumptions
    assert runs["gro_segments_mean"].tolist() == approx([np.nan, 1], nan_ok=True)
    off, on = runs[OUTCOME].to_numpy().tolist()
    assert off == on and runs["drops"][0] > 0


@pytest.mark.guest
def test_the_flush_time_delays_data_but_not_acks(run):
    """The one segment of a transfer waits 7 ms. The handshake has no data, and does not wait."""
    runs = run(algorithms="cubic", size="1KB", gro=True, gro_flush=["off", "7ms"]).runs
    assert runs["completion_mean_s"].diff()[1] == approx(0.007, abs=1e-4)


@pytest.mark.guest
def test_each_flow_has_its_own_count(run):
    """A cap of 60 Mbit/s gives bursts of 7.5 MB/s / 1024 / 1448 B = 5 segments."""
    flows = {"a": {}, "b": {"pacing_cap": "60Mbit/s"}, "c": {"udp": "24Mbit/s"}}
    runs = (results := run(**BURSTS_OF_10, flow=flows, gro=True)).runs
    said = "The receiver has GRO, which put a mean of 5 to 10 segments in a packet."
    assert said in results.assumptions
    assert runs["gro_segments_mean"].tolist() == approx([10, 5, np.nan], rel=0.01, nan_ok=True)


@pytest.mark.guest
@pytest.mark.parametrize("sockets", ["unlimited", "linux", "64KB"])
def test_a_rough_path_passes_the_checks_and_repeats_exactly(run, sockets):
    keys = {"algorithms": "bbr", "traces": "96Mbit/s", "duration": "2s", "socket_buffers": sockets}
    keys |= {"loss": "2%", "jitter": "2ms", "reorder": True, "gro": True, "gro_flush": "2ms"}
    first, second = (run(**keys).runs[[*OUTCOME, "gro_segments_mean"]] for _ in range(2))
    assert first.equals(second)
    assert first["gro_segments_mean"][0] > 1 and first["drops"][0] > 0


def test_it_comes_last_in_both_directions():
    for keys in ({}, {"direction": "up", "uplink": "1Mbit/s"}):
        run = only_run(gro=True, harq="10%", **keys)
        assert [way.stages[-1].name for way in (run.down, run.up)] == ["gro", "gro"]
    assert describe(only_run(gro=False)) == describe(only_run())


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"gro": True, "engine": "mahimahi"}, r"mahimahi engine cannot run.*\bgro\b"),
        ({"gro_flush": "2ms"}, "gro_flush: this would be ignored.*gro = true"),
        ({"gro": True, "gro_flush": "500us"}, "gro_flush: in slots.*whole milliseconds"),
        ({"gro": True, "gro_flush": "1s"}, '"0us" to "100ms"'),
    ],
)
def test_what_cannot_work_is_refused(plan, keys, message):
    with pytest.raises(BadInput, match=message):
        plan(**keys)
