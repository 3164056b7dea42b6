"""A video call. At 1.5 Mbit/s a mean frame has 6250 bytes, and the link carries 1504 each ms."""

import math

import numpy as np
import pytest
from building import GUEST, job_of, only_run
from cellreplay_folders import STEADY, write_folder
from pytest import approx

from cellbench.engines.execute import measure
from cellbench.guest.interface import guest_root
from cellbench.measure.call import ARRIVAL, frame_statistics, held_datagrams
from cellbench.measure.counters import read_counters
from cellbench.model.flow import Call
from cellbench.model.frames import FRAME, draw_frames
from cellbench.model.run import RecordingOptions
from cellbench.support.errors import BadInput, RunFailed

CALL = 'flow.talk.call = "1.5Mbit/s"\n'
BESIDE = f"{CALL}[flow.download]\n"


def frames_of(start_ms=0, stop_ms=5000, seed=1, stream="talk.0", mtu_bytes=1500):
    return draw_frames(Call(1_500_000, stream), seed, start_ms, stop_ms, mtu_bytes)


def idle_delays_ms(frames, bytes_per_ms):
    """Each frame waits for the one before it, and for its bytes and 32 more in each packet."""
    free_ms, delays_ms = 0, []
    for made_ms, size, datagrams in frames.tolist():
        free_ms = max(free_ms, made_ms) + (size + 32 * datagrams) / bytes_per_ms
        delays_ms.append(20 + free_ms - made_ms)
    return np.array(delays_ms)


def p95(values):
    return np.sort(values)[int(0.95 * len(values))]


def call_in(results):
    [row] = results.runs.query("kind == 'call'").itertuples()
    return row


def test_frames_follow_the_model():
    """A Laplace variable of scale 0.15 is 0.15 from its mean on average, and 0.45 in e^−3."""
    frames = frames_of(stop_ms=3_600_000)
    assert len(frames) == approx(30 * 3600, rel=0.003)
    for values in (frames["bytes"] / 6250, np.diff(frames["made_ms"]) * 30 / 1000):
        assert values.mean() == approx(1, abs=0.003)
        assert np.abs(values - 1).mean() == approx(0.15, abs=0.003)
        assert (np.abs(values - 1) > 0.45).mean() == approx(math.exp(-3), abs=0.006)
    assert frames["bytes"].min() == 4
    assert (frames["datagrams"] == np.ceil(frames["bytes"] / 1472)).all()


def test_frames_depend_only_on_the_seed_and_the_calls_name_and_number(plan):
    frames = frames_of()
    assert (frames_of(stop_ms=90_000)[: len(frames)] == frames).all()
    assert (frames_of(1000, 6000)["bytes"] == frames["bytes"]).all()
    for other in (frames_of(seed=2), frames_of(stream="talk.1")):
        assert (other["bytes"][:100] != frames["bytes"][:100]).mean() > 0.9
    runs = plan(f"flow.talk.count = 2\n{BESIDE}", algorithms=["cubic", "bbr"], harm=True).runs
    streams = [tuple(flow.load.stream for flow in each.run.flows if flow.load) for each in runs]
    assert list(filter(None, streams)) == [("talk.0", "talk.1")] * 3


def test_each_fate_of_a_frame():
    """Frames of two datagrams: on time, just so, late, lost, stuck, and two too young to count."""
    frames = np.array([(ms, 2000, 2) for ms in (0, 100, 200, 300, 1000, 1600, 1900)], FRAME)
    arrived_ms = np.array([30, 25, 400, 500, 600, 601, math.nan, 700, 1050, *[math.nan] * 5])
    seen = frame_statistics(frames, arrived_ms, held_datagrams(arrived_ms, 3, 2), range(2000))
    assert (seen.count, seen.late_pct, seen.lost_pct, seen.stuck_pct) == (5, 60, 20, 20)
    assert (seen.mean_ms, seen.p95_ms) == ((30 + 400 + 401 + 1000) / 4, 1000)
    # With nothing on the path, what is missing was lost.
    seen = frame_statistics(frames, arrived_ms, held_datagrams(arrived_ms, 0, 0), range(100, 2000))
    assert (seen.count, seen.late_pct, seen.lost_pct, seen.p95_ms) == (4, 75, 50, 401)


@pytest.mark.parametrize(
    ("keys", "bytes_per_ms"), [({}, 1504), ({"direction": "up", "uplink": "3Mbit/s"}, 376)]
)
def test_on_an_idle_link_a_frame_takes_the_one_way_delay_and_its_own_time(run, keys, bytes_per_ms):
    row = call_in(run(CALL, service="smooth", **keys))
    frames = frames_of(stop_ms=4600)
    delays_ms = idle_delays_ms(frames, bytes_per_ms)
    assert (row.frames_counted, row.frames_late_pct) == (len(frames), 0)
    assert row.frame_delay_mean_ms == approx(delays_ms.mean(), abs=0.1)
    assert row.frame_delay_p95_ms == approx(p95(delays_ms), abs=0.15)
    assert row.goodput_mbps == approx(frames_of()["bytes"].sum() * 8 / 5e6, rel=0.01)


def test_in_slots_a_frame_takes_whole_milliseconds(run, each_engine):
    toml = f'{CALL}flow.talk.start = "1s"\nflow.talk.stop = "4s"'
    row = call_in(run(toml, engine=each_engine, warm_up="2s"))
    frames = frames_of(1000, 4000)
    delays_ms = np.ceil(idle_delays_ms(frames, 1504))[frames["made_ms"] >= 2000]
    assert (row.frames_counted, row.frames_late_pct, row.call_setup_ms) == (len(delays_ms), 0, 0)
    assert row.frame_delay_mean_ms == approx(delays_ms.mean(), abs=0.1)
    assert row.frame_delay_p95_ms == p95(delays_ms)


def test_an_outage_makes_the_frames_of_all_but_its_last_400_ms_late(run, each_engine):
    """At 120 Mbit/s, the frames of the first 0.6 s are out 8 ms after its end: 30 × 0.6 = 18."""
    trace = "120Mbit/s:2s 0Mbit/s:1s 120Mbit/s:2s"
    row = call_in(run(CALL, traces=trace, buffer="1MB", engine=each_engine, warm_up="1s"))
    made_ms = frames_of()["made_ms"]
    late = ((made_ms >= 2000 - 20) & (made_ms < 3000 + 8 - 400)).sum()
    assert late == approx(18, abs=3)
    assert row.frames_late_pct / 100 * row.frames_counted == approx(late, abs=1.01)
    assert row.frames_lost_pct == row.frames_stuck_pct == 0


def test_frames_that_are_stuck_at_the_end_count_with_their_wait(run, each_engine):
    keys = {"traces": "12Mbit/s:3s 0Mbit/s:9s", "engine": each_engine, "warm_up": "1s"}
    deep, shallow = run(CALL, buffer=["1MB", "50p"], **keys).runs.itertuples()
    frames = frames_of(stop_ms=4600)
    frames = frames[frames["made_ms"] >= 1000]
    is_stuck = frames["made_ms"] + np.ceil(idle_delays_ms(frames, 1504)) > 3000
    assert deep.frames_late_pct == deep.frames_stuck_pct == approx(100 * is_stuck.mean())
    assert deep.frame_delay_p95_ms == p95((5000 - frames["made_ms"]) * is_stuck)
    # The queue holds the first 50 packets, and the rest are lost.
    queued = (frames["datagrams"][is_stuck].cumsum() <= 50).sum()
    assert shallow.frames_late_pct == deep.frames_late_pct
    assert shallow.frames_stuck_pct / 100 * len(frames) == approx(queued, abs=1.01)
    assert "the frame delays are lower bounds" in deep.caution


def test_a_frame_is_lost_with_any_of_its_packets(run, each_engine):
    """Of 290 frames, about 1 − 0.9^4.8 = 39% are lost, with a deviation of 3%."""
    row = call_in(run(CALL, loss="10%", duration="10s", engine=each_engine))
    expected_pct = 100 * (1 - 0.9 ** frames_of(stop_ms=9600)["datagrams"]).mean()
    assert row.frames_late_pct == row.frames_lost_pct == approx(expected_pct, abs=8)
    assert row.frame_delay_p95_ms == approx(27, abs=1.5)


def test_a_stage_behind_the_bottleneck_counts(run):
    """Of frames of 5 ms, 1 − 0.9^5 = 41% wait 8 ms or more for a retransmission."""
    plain, harq = run(CALL, harq=["off", "10%"], duration="20s").runs.itertuples()
    assert harq.queue_delay_mean_ms == approx(plain.queue_delay_mean_ms, abs=0.5)
    assert 1 < harq.frame_delay_mean_ms - plain.frame_delay_mean_ms < 0.41 * 16


def test_a_cellreplay_link_gets_smaller_packets(run):
    row = call_in(run(CALL, traces=write_folder("cell", STEADY)))
    assert row.packets_sent == frames_of(mtu_bytes=1392)["datagrams"].sum()
    assert row.packets_sent > frames_of()["datagrams"].sum()
    assert row.frames_late_pct == 0


def test_the_way_back_costs_no_frame_in_silence(run):
    fast, shells = run(CALL, uplink="0Mbit/s:1s 5Mbit/s:9s", engine=["fast", "mahimahi"]).runs.iloc
    made_ms = frames_of(stop_ms=4600)["made_ms"]
    assert (fast.frames_counted, fast.call_setup_ms, fast.caution) == (len(made_ms), 0, "")
    assert shells.call_setup_ms == approx(1020, abs=3)
    assert shells.frames_counted == (made_ms >= shells.call_setup_ms).sum()
    assert "neither sent nor counted" in shells.caution


def test_beside_cubic_a_frame_waits_for_the_full_buffer(run):
    """CUBIC keeps filling a buffer that takes 900 KB ÷ 1504 = 598 ms to drain."""
    keys = {"buffer": "900KB", "duration": "20s", "warm_up": "5s"}
    row = call_in(run(BESIDE, algorithms="cubic", harm=True, **keys))
    assert row.frame_delay_p95_ms == approx(20 + 598, abs=15)
    assert row.frames_late_pct > 50
    assert (row.frame_delay_p95_alone_ms, row.frames_late_alone_pct) == (approx(27, abs=1), 0)


def test_a_call_ends_with_the_program_beside_it(run, each_engine):
    toml = f"{CALL}flow.own = {{}}\nworkload.ping.client = 'ping -n -c 11 -i 0.2 $MAHIMAHI_BASE'"
    row = call_in(run(toml, algorithms="ping", engine=each_engine))
    made_ms = frames_of()["made_ms"]
    counted = (made_ms >= row.call_setup_ms) & (made_ms < round(1000 * row.window_s) - 400)
    assert row.window_s == approx(2.05, abs=0.05)
    assert (row.frames_counted, row.frames_late_pct) == (counted.sum(), 0)


@pytest.mark.guest
@pytest.mark.parametrize(
    ("name", "kind", "damage", "complaint"),
    [
        ("arrivals", ARRIVAL, lambda rows: rows[1:], "out of the bottleneck: .* but received"),
        ("arrivals", ARRIVAL, lambda rows: rows[[1, *range(1, len(rows))]], "distinct"),
        ("frames", FRAME, lambda rows: rows[1:], "frames: .* but into the path"),
    ],
)
def test_a_call_whose_datagrams_do_not_add_up_gives_no_number(here, name, kind, damage, complaint):
    run = only_run(flow={"talk": {"call": "1.5Mbit/s"}}, duration="1s")
    with guest_root() as root:
        GUEST.run(job := job_of(run, root), root)
        damage(np.fromfile(file := root / f"call.0.{name}", kind)).tofile(file)
        with pytest.raises(RunFailed, match=complaint):
            measure(run, RecordingOptions(), read_counters(job, root), root, here)


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        (f'{CALL}flow.talk.udp = "1Mbit/s"', "flow.talk.udp: a call has none"),
        (f'{CALL}flow.talk.size = "1MB"', "flow.talk.size: a call has none"),
        (f'{CALL}flow.talk.start = "59600ms"', "leaves none"),
        ('flow.talk.call = "101Mbit/s"', "too fast for a call"),
        (f"{CALL}flow.talk.count = 250", "over 2,000,000 packets"),
    ],
)
def test_what_a_call_cannot_be_is_refused(plan, toml, complaint):
    with pytest.raises(BadInput, match=complaint):
        plan(toml, duration="60s")
