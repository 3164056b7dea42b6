"""Each check fires. The counters are those of real guests, with one of them falsified."""

import shutil
from dataclasses import replace

import pytest
from building import GUEST, job_of, only_run, plain_run

from cellbench.algorithms.catalog import catalog
from cellbench.engines.execute import ENGINES
from cellbench.guest.interface import guest_root
from cellbench.link.bottleneck import Buffer
from cellbench.measure.conservation import check_conservation
from cellbench.measure.counters import read_counters
from cellbench.measure.packet_statistics import PacketStatistics
from cellbench.measure.stage_waits import read_stage_waits
from cellbench.model.flow import Flow
from cellbench.support.errors import RunFailed
from cellbench.traces.model import Steps

pytestmark = pytest.mark.guest


@pytest.fixture(scope="module", params=["fast", "mahimahi"])
def finished(request):
    cubic = Flow(replace(catalog()["cubic"].algorithm(), parameters=(("beta", 700),)))
    rate_bps, buffer = Steps.constant(12e6), Buffer(packets=20)
    run = plain_run(request.param, cubic, rate_bps, 20, buffer, duration_ms=1500)
    with guest_root() as root:
        job = job_of(run, root, memory_mb=200)
        GUEST.run(job, root)
        yield run, job, root


only_fast = pytest.mark.parametrize("finished", ["fast"], indirect=True)
only_mahimahi = pytest.mark.parametrize("finished", ["mahimahi"], indirect=True)


def check(run, counters, root, falsify_statistics=lambda statistics: None):
    statistics = PacketStatistics(run)
    for packets in ENGINES[run.engine].packets(run, counters, root):
        statistics.add(packets)
    falsify_statistics(statistics)
    check_conservation(run, counters, statistics)


def check_falsified(finished, change):
    """Checks the run after a statement about its counters, such as "up.whole.strays += 1"."""
    run, job, root = finished
    counters = read_counters(job, root)
    exec(change, counters.paths | vars(counters) | {"sockets": counters.ended[0]})
    check(run, counters, root)


def test_true_counters_pass(finished):
    run, job, root = finished
    counters = read_counters(job, root)
    assert counters.paths["down"].entered > 1000
    check(run, counters, root)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("down.stages[0].held += 1", "packets into down.*out, dropped or held"),
        ("up.stages[-1].dropped += 1", "packets into up"),
        ("down.stages[-1].entered += 1", "packets into down.*passed to it"),
        ("up.whole.left += 1", "packets out of up.*its last stage"),
        ("sockets.data_segments += 1", "segments sent by TCP"),
        ("up.whole.strays += 1", "outside the modelled link: strays"),
        ("up.whole.longest_wait_ms += 2", "generated uplink was a bottleneck"),
        ("namespaces['client']['path.rx_packets'] -= 1", "packets out of down"),
        ("namespaces['server']['path.rx_packets'] -= 1", "packets out of up"),
        ("namespaces['client']['path.rx_dropped'] += 1", "modelled link: path.rx_dropped"),
        ("namespaces['server']['TcpExt.TCPBacklogDrop'] += 1", "outside the modelled link"),
        ("namespaces['client']['TcpExt.TCPMemoryPressures'] += 1", "memory limit"),
        ("sockets.receiver_limited_ms += 1", "socket limit.*receiver"),
        ("sockets.sender_limited_ms += 1", "socket limit.*sender"),
        ("sockets.socket_closed += 1", "was closed"),
        ("sockets.received_bytes += 200_000", "goodput .* above throughput"),
        ("sockets.algorithm = b'reno'", "ran reno, not cubic"),
        ("parameters['cubic']['beta'] += '0'", "has beta=7000, not 700"),
    ],
)
def test_a_false_counter_fails_the_run(finished, change, complaint):
    with pytest.raises(RunFailed, match=complaint):
        check_falsified(finished, change)


@only_fast
def test_a_link_that_offered_other_than_the_trace_fails_the_run(finished):
    with pytest.raises(RunFailed, match="bytes offered by the link"):
        check_falsified(finished, "down.stages[-1].offered_bytes += 1")


@only_fast
def test_a_drop_behind_the_measured_stage_fails_the_run(finished):
    """Such packets would have been logged as delivered."""
    run, job, root = finished
    counters = read_counters(job, root)
    counters.paths["down"].job = replace(job.paths[0], measured=0)
    with pytest.raises(RunFailed, match="bottleneck dropped packets that were logged as delivered"):
        check(run, counters, root)


def test_false_packet_statistics_fail_the_run(finished):
    def inflate(statistics):
        statistics.departed_bytes *= 2

    def mislay(statistics):
        statistics.logged[0, 0, 0] -= 1

    run, job, root = finished
    with pytest.raises(RunFailed, match="above the capacity"):
        check(run, read_counters(job, root), root, inflate)
    with pytest.raises(RunFailed, match="with a known fate"):
        check(run, read_counters(job, root), root, mislay)


@only_mahimahi
@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("namespaces['mm-delay']['ingress.rx_packets'] -= 1", "into mm-delay"),
        ("namespaces['mm-loss']['ingress.rx_packets'] -= 1", "into mm-loss"),
        ("namespaces['mm-link']['ingress.rx_packets'] -= 1", "departures from mm-link"),
        ("namespaces['mm-loss']['link.tx_dropped'] += 1", "outside the modelled link"),
    ],
)
def test_a_packet_lost_between_shells_fails_the_run(finished, change, complaint):
    with pytest.raises(RunFailed, match=complaint):
        check_falsified(finished, change)


@only_mahimahi
@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (" + 1504\n", " + 1503\n", "departure with no arrival"),
        (" # 1504\n", "99999 # 1504\n", "offered by mm-link"),
    ],
)
def test_a_false_link_log_fails_the_run(finished, tmp_path, old, new, complaint):
    run, job, root = finished
    for name in ("down.log", "down.packets", "tap.packets", "received.flows"):
        shutil.copy(root / name, tmp_path)
    (tmp_path / "down.log").write_text((root / "down.log").read_text().replace(old, new, 1))
    with pytest.raises(RunFailed, match=complaint):
        check(run, read_counters(job, root), tmp_path)


@only_mahimahi
def test_a_drop_from_a_queue_with_room_fails_the_run(finished):
    run, job, root = finished
    roomier = run.down.with_stage(replace(run.down.bottleneck, buffer=Buffer(packets=30)))
    with pytest.raises(RunFailed, match="its queue had room"):
        check(replace(run, down=roomier), read_counters(job, root), root)


def test_a_guest_out_of_memory_fails_its_run(run, monkeypatch):
    monkeypatch.setattr("cellbench.engines.job.memory_mb", lambda _: 48)
    keys = {"traces": "200Mbit/s", "buffer": "unlimited", "rtt": "2s", "duration": "60s"}
    [row] = run(algorithms="reno", may_fail=True, **keys).runs.itertuples()
    assert row.status == "failed"
    assert "memory" in row.error


def test_a_real_socket_limit_fails_the_run(run, edited_copy):
    start = "static void bbr_init(struct sock *sk)\n{"
    limit = "\n\tsk->sk_sndbuf = 80000;\n\tsk->sk_userlocks |= SOCK_SNDBUF_LOCK;"
    cramped = edited_copy("bbr", "cramped", start, start + limit)
    results = run(algorithms=cramped, traces="100Mbit/s", may_fail=True)
    assert "socket limit was reached: the sender's buffer" in results.runs["error"][0]


def test_each_stage_of_the_cell_has_counters_that_are_checked():
    keys = {"wired": "8Mbit/s", "promotion": "100ms", "uplink_grant": "10ms", "harq": "10%"}
    run = only_run(**keys, handover="50ms", handover_gap="300ms", duration="2s")
    with guest_root() as root:
        GUEST.run(job := job_of(run, root), root)
        for path in job.paths:
            for position, stage in enumerate(path.stages):
                assert read_counters(job, root).paths[path.name].stages[position].left > 100
                change = f"{path.name}.stages[{position}].held += 1"
                with pytest.raises(RunFailed, match=f"{path.name}'s {stage.name}"):
                    check_falsified((run, job, root), change)
        (root / "up.1.packets").write_bytes(b"")
        with pytest.raises(RunFailed, match=r"out of up's uplink_grant.*with a known wait: 0"):
            read_stage_waits(run, read_counters(job, root), root)


def test_a_packet_that_gro_loses_is_missed():
    run = only_run(traces="96Mbit/s", gro=True, gro_flush="2ms", duration="1s")
    with guest_root() as root:
        GUEST.run(job := job_of(run, root), root)
        check_falsified((run, job, root), "")
        for path, end in (("down", "client"), ("up", "server")):
            with pytest.raises(RunFailed, match=f"into the {end}.*out of its GRO"):
                check_falsified((run, job, root), f"{path}.gro[0].received -= 1")
