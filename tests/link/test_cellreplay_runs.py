"""Experiments on a CellReplay recording: what their keys and their metrics mean there."""

from pathlib import Path

import pytest
from building import GUEST, job_of, only_run
from cellreplay_folders import STEADY, write_folder
from pytest import approx

import cellbench
from cellbench.engines.execute import measure, run_id
from cellbench.guest.interface import guest_root
from cellbench.measure.counters import read_counters
from cellbench.model.run import RecordingOptions
from cellbench.scheduling.cluster.blobs import pack, unpack
from cellbench.support.errors import BadInput, RunFailed

PINGS = {"size": "500B", "transfers": "endless", "pause": "100ms"}


@pytest.fixture
def cell(here):
    """15 ms each way, 11.2 Mbit/s down and half of that up."""
    return write_folder("cell", STEADY, up_heavy=range(2, 1001, 2))


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"rtt": "40ms"}, "rtt: cell is a CellReplay recording, whose link has its own base delay"),
        ({"queue": "codel"}, "queue: cell is a CellReplay"),
        ({"queue": "fq_codel"}, "queue: cell is a CellReplay"),
        ({"service": "smooth"}, "service: cell is a CellReplay"),
        ({"ce_threshold": "2ms"}, "ce_threshold: cell is a CellReplay"),
        ({"reorder": True}, "reorder: cell is a CellReplay"),
        ({"handover": "50ms"}, "handover: cell is a CellReplay"),
        ({"uplink_grant": "10ms"}, "uplink_grant: cell is a CellReplay"),
        ({"uplink": "generated"}, "uplink: cell is a CellReplay"),
        ({"uplink": "12Mbit/s"}, "uplink: cell is a CellReplay"),
        ({"traces": "12Mbit/s", "uplink": "cell"}, "uplink: cell is a CellReplay"),
        ({"link_log": True}, "link_log: .* CellReplay"),
        ({"engine": "mahimahi"}, "mm-link has no light service.* Use the fast engine"),
        ({"cross_check": "2s"}, "mm-link has no light service.* Set cross_check to off"),
        ({"buffer": "1395B"}, "less than one packet of 1396"),
    ],
)
def test_what_its_rules_do_not_describe_is_refused_by_name(plan, cell, keys, complaint):
    with pytest.raises(BadInput, match=complaint):
        plan(**{"traces": cell} | keys)


def test_a_flows_own_rtt_is_refused(plan, cell):
    with pytest.raises(BadInput, match=r"flow\.b\.rtt: cell is a CellReplay"):
        plan('[flow.a]\n[flow.b]\nalgorithm = "bbr"\nrtt = "80ms"', traces=cell)


def test_sizes_follow_its_packets_and_its_base_delay(plan, cell):
    planned = plan(traces=cell, algorithms="cubic", buffer=["10p", "1bdp"]).runs
    assert [each.labels["buffer_bytes"] for each in planned] == [13_960, 1400 * 30]


def test_harq_warns_that_the_recording_holds_it_already(plan, cell):
    assert any("already holds the waits" in note for note in plan(traces=cell, harq="10%").notes)


def test_repeats_start_elsewhere_if_only_the_trains_vary(plan, here):
    write_folder("cell", [(0, 15, [0]), (30_000, 15, [0, 9]), (60_000, 15, [0])])
    planned = plan(traces="cell", algorithms="cubic", repeats=3).runs
    assert len({each.run.offset_ms for each in planned}) == 3


@pytest.mark.guest
def test_a_run_reaches_a_worker_whole_and_its_id_follows_the_light_service(here):
    write_folder("cell", [(time_ms, 15, [0, time_ms]) for time_ms in range(50)])
    run = only_run(traces="cell")
    pickled, blobs = pack(run, GUEST)
    assert run.down.cellreplay.light.checksum in [blob.key for blob in blobs]
    assert run_id(unpack(pickled, [each.pickled() for each in blobs]), GUEST) == run_id(run, GUEST)
    assert run_id(only_run(traces="cell@idle=7ms"), GUEST) != run_id(run, GUEST)


@pytest.mark.parametrize(("direction", "mbps"), [("down", 11.2), ("up", 5.6)])
def test_a_bulk_flow_fills_the_heavy_trace(one_run, cell, direction, mbps):
    row, series = one_run(traces=cell, direction=direction, buffer="50p", warm_up="1s")
    assert (row.rtt_ms, row.uplink, row.cellreplay_idle_ms) == (30, "recorded", 5)
    assert (row.capacity_mbps, row.throughput_mbps) == (approx(mbps), approx(mbps, rel=0.002))
    # The ACKs wait for a heavy opportunity too, and a smoothed RTT lags.
    assert row.rtt_mean_ms == approx(30 + row.queue_delay_mean_ms + 1.5, abs=2)
    assert series["capacity_mbps"].mean() == approx(mbps)
    assert 0 <= series["queue_bytes"].min() < series["queue_bytes"].max() <= 52 * 1396


def test_a_segment_has_1340_bytes_of_payload_and_takes_1396(one_run, cell):
    row, _ = one_run(traces=cell, buffer="unlimited")
    assert row.goodput_mbps / row.throughput_mbps == approx(1340 / 1396, rel=0.001)


def test_lone_packets_meet_the_base_delay_and_no_queue(one_run, cell):
    row, _ = one_run(traces=cell, **PINGS)
    assert (row.completion_mean_s, row.queue_delay_mean_ms) == (approx(0.06, abs=1e-4), 0)


@pytest.mark.parametrize(
    ("keys", "seconds"),
    [
        ({"promotion": "400ms"}, 0.46),
        ({"jitter": "10ms", "jitter_spread": "0ms"}, 0.08),  # twice on the downlink
        ({"offset": "1s"}, 0.1),
    ],
)
def test_other_keys_add_what_they_say(one_run, here, keys, seconds):
    delays_ms = {0: 15, 900: 15, 901: 25, 2000: 25}
    write_folder("cell", [(time_ms, delay_ms, [0]) for time_ms, delay_ms in delays_ms.items()])
    row, _ = one_run(traces="cell", size="500B", **keys)
    assert row.completion_mean_s == approx(seconds, abs=0.003)


def test_udp_fits_the_mtu_and_meets_loss_a_wire_and_harq(run, cell):
    keys = {"loss": "20%", "wired": "5Mbit/s", "harq": "10%", "duration": "20s"}
    [row] = run('[flow.a]\nudp = "5568kbit/s"', traces=cell, **keys).runs.itertuples()
    assert row.packets_sent == approx(10_000, abs=10)  # one of 1392 bytes each 2 ms
    assert row.goodput_mbps / row.throughput_mbps == approx(1364 / 1396)
    assert row.random_drops == approx(2000, rel=0.06)
    assert min(row.wired_queue_delay_mean_ms, row.harq_wait_mean_ms) > 0.5


@pytest.mark.guest
def test_a_program_sees_the_mtu(command, cell):
    finished = command("shell", "--traces", cell, "--", "cat", "/sys/class/net/path/mtu")
    assert (finished.stdout, finished.returncode) == ("1392\n", 0)
    assert "RTT 30 ms" in finished.stderr


def test_stored_results_open_without_the_folder(run, cell):
    results = run(traces=f"{cell}@idle=7ms", algorithms="cubic", pcap=True, out="stored")
    Path(cell).rename("gone")
    [row] = cellbench.load("stored").runs.itertuples()
    assert (row.status, row.cellreplay_idle_ms) == ("ok", 7)
    assert (results.run_folder(row.run) / "server.pcap").stat().st_size > 100_000


@pytest.mark.guest
def test_light_service_may_exceed_the_capacity_but_each_lane_is_checked(here):
    """Each transfer fits a train, and the heavy trace offers two packets a second."""
    write_folder("cell", [(time_ms, 15, [0] * 20) for time_ms in (0, 1, 2)], heavy=[500])
    run = only_run(traces="cell", duration="3s", **PINGS | {"size": "10KB"})
    with guest_root() as root:
        GUEST.run(job := job_of(run, root), root)

        def measured(**falsified):
            counters = read_counters(job, root)
            vars(counters.paths["down"].stages[-1]).update(falsified)
            return measure(run, RecordingOptions(), counters, root, here)[0]

        metrics = measured()
        assert metrics["throughput_mbps"] > 10 * metrics["capacity_mbps"] > 0
        for name, complaint in (
            ("light_bytes", "throughput of .* is above the capacity"),
            ("light_offered_bytes", "light service of .* is above its opportunities"),
            ("offered_bytes", "bytes offered by the link"),
        ):
            with pytest.raises(RunFailed, match=complaint):
                measured(**{name: 1400})
