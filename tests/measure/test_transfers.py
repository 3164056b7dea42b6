"""Transfers and video. At 12 Mbit/s, a packet of 1448 bytes leaves each millisecond."""

import math

import pytest
from pytest import approx

from cellbench.measure.transfers import Playback, Transfer, playback
from cellbench.model.flow import Video

LADDER = "1Mbit/s 2Mbit/s 4Mbit/s 8Mbit/s"


def transfers_of(results):
    return results.transfers_of(results.runs["run"][0])


def test_a_transfer_within_the_first_window(run, each_engine):
    """SYN, SYN-ACK and ACK cross in 21 ms each. Then come 20 ms and 10 packets: 93 ms."""
    [row] = run(
        algorithms="cubic", size="14480B", duration="1s", engine=each_engine
    ).runs.itertuples()
    assert row.completion_mean_s == approx(0.093, abs=0.001 if each_engine == "fast" else 0.005)
    assert row.goodput_mbps == approx(14480 * 8 / row.completion_mean_s / 1e6, rel=1e-4)
    assert (row.kind, row.transfers_done, row.transfers_unfinished) == ("transfer", 1, 0)


def test_the_initial_window_saves_round_trips(run):
    """30 packets need two rounds from a window of 10, and one from a window of 30."""
    keys = {"algorithms": "cubic", "traces": "1200Mbit/s", "rtt": "100ms", "duration": "1s"}
    runs = run(size="43440B", initial_window=["10p", "30p"], **keys).runs
    assert runs["completion_mean_s"].tolist() == approx([0.306, 0.204], abs=0.002)


@pytest.mark.parametrize("direction", ["down", "up"])
def test_a_long_transfer_takes_its_packets_time(run, direction):
    """5000 packets, with a first window that fills the path, after 60 to 83 ms of handshake."""
    keys = {"size": "7240KB", "initial_window": "44p", "buffer": "unlimited", "duration": "6s"}
    results = run(algorithms="cubic", direction=direction, uplink="12Mbit/s", **keys)
    assert results.runs["completion_mean_s"][0] == approx(5.072, abs=0.012)


def test_each_repeated_transfer_starts_afresh(run):
    results = run(algorithms="cubic", size="100KB", transfers=4, pause="500ms")
    table = transfers_of(results)
    took_s = table["end_s"] - table["start_s"]
    assert took_s.tolist() == approx([took_s[0]] * 4, abs=0.002)
    assert (table["start_s"] - table["end_s"].shift())[1:].tolist() == approx([0.5] * 3, abs=0.001)
    series = results.series(results.runs["run"][0])
    assert series["goodput_mbps"].sum() * 1e5 / 8 == approx(400_000)


def test_unfinished_transfers_never_flatter(run):
    """A megabyte takes about 0.8 s, so 2 s hold two."""
    keys = {"algorithms": "cubic", "size": "1MB", "duration": "2s"}
    counted, endless = run(transfers=[5, "endless"], **keys).runs.itertuples()
    assert (counted.transfers_done, counted.transfers_unfinished) == (2, 3)
    assert math.isnan(counted.completion_mean_s)
    assert (endless.transfers_done, endless.transfers_unfinished) == (2, 1)
    assert endless.completion_mean_s == approx(0.85, abs=0.1)


def test_a_video_climbs_to_the_top_and_then_keeps_its_buffer(run, each_engine):
    """Once 6 s are buffered, it asks for one segment of 1 s each second."""
    keys = {"video": "250kbit/s 1Mbit/s 2Mbit/s", "video_segment": "1s", "video_buffer": "6s"}
    results = run(algorithms="cubic", duration="10s", engine=each_engine, **keys)
    [row], table = results.runs.itertuples(), transfers_of(results)
    assert (table["quality"][0], table["bytes"][0]) == (0, 31_250)
    assert (table["quality"][3:] == 2).all()
    assert table["start_s"].diff()[-4:].tolist() == approx([1] * 4, abs=0.001)
    assert (row.video_stalls, row.video_switches) == (0, approx(1.5, abs=0.5))


def test_a_video_takes_what_the_link_sustains(run):
    """3 Mbit/s carries 2.9 of payload, between two rungs; the buffer rule uses it all."""
    keys = {"algorithms": "cubic", "traces": "3Mbit/s", "duration": "600s", "warm_up": "100s"}
    [row] = run(video=LADDER, **keys).runs.itertuples()
    assert row.video_mbps == approx(2.8, abs=0.15)
    assert row.video_stalls == 0


def test_a_video_stalls_in_an_outage_longer_than_its_buffer(run):
    """The buffer holds 8 to 10 s when the link dies, 30 s before the end."""
    keys = {"algorithms": "cubic", "traces": "50Mbit/s:20s 0Mbit/s:30s", "duration": "50s"}
    [row] = run(video=LADDER, video_buffer="10s", **keys).runs.itertuples()
    assert (row.video_stalls, row.video_stall_s) == (1, approx(21, abs=1.1))


def test_playback_by_hand():
    """Segments of 2 s come at 1, 2 and 7 s: play 1 to 5, stall to 7, play to 9, stall to 10."""
    got = [(1, 0), (2, 1), (7, 1), (math.nan, 0)]
    segments = [Transfer(0, 0, end_s, 1, quality) for end_s, quality in got]
    assert playback(segments, Video((10**6, 4 * 10**6), 2000, 30_000), 0, 0, 10) == Playback(
        startup_s=1, stalls=2, stall_s=3, quality=approx(2 / 3), mbps=3, switches=1
    )
