"""Each check fires. The books are those of real guests, with one entry falsified."""

import copy
import shutil
from dataclasses import replace

import pytest

from cellbench.algorithms.catalog import catalog
from cellbench.engines import execute
from cellbench.guest.boot import boot, guest_root
from cellbench.link.direction import Buffer, Direction
from cellbench.measure.conservation import check_conservation, read_counters_of_run
from cellbench.measure.packet_statistics import PacketStatistics
from cellbench.model.flow import Flow
from cellbench.model.run import RecordingOptions, Run
from cellbench.support.errors import RunFailed
from cellbench.traces.model import Steps


def make_run(engine):
    delay, no_loss = Steps.constant(20), Steps.constant(0)
    down = Direction(Steps.constant(12e6), delay, no_loss, Buffer(packets=20))
    cubic = replace(catalog()["cubic"].algorithm(), parameters=(("beta", 700),))
    return Run(engine, (Flow(cubic),), down, Direction(None, delay, no_loss, Buffer()), 1500)


@pytest.fixture(scope="module", params=["fast", "mahimahi"])
def finished(request):
    run = make_run(request.param)
    with guest_root() as root:
        boot(
            root, execute.ENGINES[run.engine].prepare(run, RecordingOptions(), root), run.seed, 200
        )
        yield run, root


only_mahimahi = pytest.mark.parametrize("finished", ["mahimahi"], indirect=True)


def audit(run, books, root, falsify_tally=lambda tally: None):
    tally = PacketStatistics(run)
    for packets in execute.ENGINES[run.engine].packets(run, books, root):
        tally.add(packets)
    falsify_tally(tally)
    check_conservation(run, books, tally)


def falsified(root, section, key, name, amount):
    books = copy.deepcopy(read_counters_of_run(root))
    getattr(books, section)[key][name] += amount
    return books


def test_true_books_pass(finished):
    run, root = finished
    books = read_counters_of_run(root)
    assert books.paths["down"]["entered"] > 1000
    audit(run, books, root)


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        (("paths", "down", "inside", 1), "packets into down.*out, dropped or inside"),
        (("paths", "up", "lost", 1), "packets into up"),
        (("flows", 0, "data_segments", 1), "segments sent by TCP"),
        (("paths", "up", "strays", 1), "outside the modelled link: strays"),
        (("paths", "up", "longest_wait_ms", 2), "generated uplink was a bottleneck"),
        (("counters", "client", "path.rx_packets", -1), "packets out of down"),
        (("counters", "server", "path.rx_packets", -1), "packets out of up"),
        (
            ("counters", "client", "path.rx_dropped", 1),
            "outside the modelled link: path.rx_dropped",
        ),
        (("counters", "server", "TcpExt.TCPBacklogDrop", 1), "outside the modelled link"),
        (("counters", "client", "TcpExt.TCPMemoryPressures", 1), "memory limit"),
        (("flows", 0, "receiver_limited_ms", 1), "socket limit.*receiver"),
        (("flows", 0, "sender_limited_ms", 1), "socket limit.*sender"),
        (("flows", 0, "socket_closed", 1), "was closed"),
        (("flows", 0, "received_bytes", 200_000), "goodput .* above throughput"),
        (("parameters", "cubic", "beta", "0"), "has beta=7000, not 700"),
    ],
)
def test_a_false_entry_fails_the_run(finished, entry, complaint):
    run, root = finished
    with pytest.raises(RunFailed, match=complaint):
        audit(run, falsified(root, *entry), root)


def test_another_algorithm_on_the_socket_fails_the_run(finished):
    run, root = finished
    with pytest.raises(RunFailed, match="ran reno, not cubic"):
        audit(run, replace(read_counters_of_run(root), algorithms=["reno"]), root)


def test_a_false_tally_fails_the_run(finished):
    def inflate(tally):
        tally.departed_bytes *= 2

    def mislay(tally):
        tally.logged[0, 0, 0] -= 1

    run, root = finished
    with pytest.raises(RunFailed, match="above the capacity"):
        audit(run, read_counters_of_run(root), root, inflate)
    with pytest.raises(RunFailed, match="with a known fate"):
        audit(run, read_counters_of_run(root), root, mislay)


@only_mahimahi
@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        (("mm-delay", "ingress.rx_packets", -1), "into mm-delay"),
        (("mm-loss", "ingress.rx_packets", -1), "into mm-loss"),
        (("mm-link", "ingress.rx_packets", -1), "departures from mm-link"),
        (("mm-loss", "link.tx_dropped", 1), "outside the modelled link"),
    ],
)
def test_a_packet_lost_between_shells_fails_the_run(finished, entry, complaint):
    run, root = finished
    with pytest.raises(RunFailed, match=complaint):
        audit(run, falsified(root, "counters", *entry), root)


@only_mahimahi
@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (" + 1504\n", " + 1503\n", "departure with no arrival"),
        (" # 1504\n", "99999 # 1504\n", "offered by mm-link"),
    ],
)
def test_a_false_link_log_fails_the_run(finished, tmp_path, old, new, complaint):
    run, root = finished
    for name in ("down.log", "down.packets", "tap.packets", "received.flows"):
        shutil.copy(root / name, tmp_path)
    (tmp_path / "down.log").write_text((root / "down.log").read_text().replace(old, new, 1))
    with pytest.raises(RunFailed, match=complaint):
        audit(run, read_counters_of_run(root), tmp_path)


@only_mahimahi
def test_a_drop_from_a_queue_with_room_fails_the_run(finished):
    run, root = finished
    roomier = replace(run, down=replace(run.down, buffer=Buffer(packets=30)))
    with pytest.raises(RunFailed, match="its queue had room"):
        audit(roomier, read_counters_of_run(root), root)


def test_a_guest_out_of_memory_fails_its_run(run, monkeypatch):
    monkeypatch.setattr(execute, "memory_mb", lambda _: 48)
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
