"""Several flows on one bottleneck. At 12 Mbit/s, a packet of 1448 bytes leaves each millisecond."""

import pytest
from pytest import approx

import cellbench

FULL_GOODPUT_MBPS = 12 * 1448 / 1500


def test_each_flow_has_its_own_rtt(run, each_engine):
    """Capped far below the link, neither queues. The two links add 1 ms each."""
    toml = 'flow.near.rtt = "10ms"\nflow.far.rtt = "91ms"'
    runs = run(
        toml, algorithms="cubic", pacing_cap="3Mbit/s", engine=each_engine, warm_up="2s"
    ).runs
    assert runs["flow_name"].tolist() == ["near", "far"]
    assert runs["rtt_ms"].tolist() == [10, 91]
    assert (runs["rtt_mean_ms"] - runs["rtt_ms"]).between(1, 6).all()
    assert runs["goodput_mbps"].tolist() == approx([3, 3], rel=0.02)


def test_goodput_is_over_a_flows_own_lifetime(run, each_engine):
    """It sends 2 Mbit/s of payload for 4 of 8 s. The link also counts 56 bytes of each 1504."""
    toml = 'flow.brief = { start = "2s", stop = "6s", pacing_cap = "2Mbit/s" }'
    results = run(toml, algorithms="cubic", duration="8s", rtt="4ms", engine=each_engine)
    [row] = results.runs.itertuples()
    assert row.goodput_mbps == approx(2, rel=0.02)
    assert row.throughput_mbps == approx(1504 / 1448, rel=0.02)
    assert row.retransmit_pct == 0
    series = results.series(row.run).set_index("time_s")["throughput_mbps"]
    assert series[:2].sum() == series[6.2:].sum() == 0


def test_a_flow_goes_up_on_the_uplinks_capacity(run):
    keys = {"uplink": "6Mbit/s", "direction": "up", "buffer": "2bdp", "loss": "0.1%"}
    [row] = run(algorithms="bbr", duration="20s", warm_up="2s", **keys).runs.itertuples()
    assert row.capacity_mbps == approx(6 * 1504 / 1500)
    assert row.buffer_bytes == 2 * 6e6 / 8 * 0.040
    assert row.goodput_mbps == approx(FULL_GOODPUT_MBPS / 2, rel=0.04)
    assert 2 <= row.random_drops <= 20  # of 9000


def test_flows_go_both_ways_at_once(run):
    toml = (
        'flow.get.pacing_cap = "8Mbit/s"\nflow.put = { direction = "up", pacing_cap = "2Mbit/s" }'
    )
    runs = run(toml, algorithms="cubic", uplink="6Mbit/s", warm_up="1s").runs
    assert runs["direction"].tolist() == ["down", "up"]
    # Neither's throughput holds the other's ACKs.
    assert runs["throughput_mbps"].tolist() == approx([8 * 1504 / 1448, 2 * 1504 / 1448], rel=0.01)


def test_udp_takes_its_rate_and_tcp_the_rest(run, each_engine):
    """3 Mbit/s of IP packets carries 1472 of each 1500 bytes, and leaves 9."""
    toml = 'flow.cross.udp = "3Mbit/s"\nflow.ours = {}'
    keys = {"duration": "8s", "warm_up": "4s", "buffer": "unlimited", "engine": each_engine}
    ours, cross = run(toml, algorithms="bbr", **keys).runs.itertuples()
    assert (ours.kind, cross.kind, cross.algorithm, cross.tested) == ("bulk", "udp", "udp", "bbr")
    assert cross.goodput_mbps == approx(3 * 1472 / 1500, rel=0.02)
    assert ours.goodput_mbps == approx(FULL_GOODPUT_MBPS * 9 / 12, rel=0.02)


@pytest.mark.parametrize("keys", [{}, {"queue": "fq_codel", "pacing": "fq", "service": "smooth"}])
def test_the_conservation_checks_pass_for_each_of_100_flows(run, keys):
    """A run gives numbers only if each flow's packets add up; here many are dropped and lost."""
    toml = 'flow.a = {}\nflow.b = { algorithm = "cubic", rtt = "25ms" }'
    link = {"traces": "100Mbit/s", "buffer": "200p", "loss": "0.5%"}
    runs = run(toml, algorithms="bbr", flows=50, **link, **keys).runs
    assert runs["algorithm"].tolist() == ["bbr"] * 50 + ["cubic"] * 50
    assert runs["against"][0] == "49×bbr 50×cubic"
    assert (runs["packets_sent"] > 0).all()
    assert runs["queue_drops"].sum() > 1000
    assert 0.95 < runs["throughput_mbps"].sum() / runs["capacity_mbps"][0] <= 1


def test_fq_paces_an_algorithm_that_does_not_pace_itself(run):
    """Unpaced, the first window of 40 packets reaches the link at once, so the last waits 40 ms."""
    keys = {"algorithms": "cubic", "initial_window": "40p", "rtt": "200ms", "duration": "500ms"}
    unpaced, paced = run(pacing=["tcp", "fq"], size="57920B", **keys).runs.itertuples()
    assert unpaced.queue_delay_p95_ms == approx(39, abs=1)
    assert paced.queue_delay_p95_ms < 20


def test_a_socket_buffer_limits_the_rate(run):
    """A window of at most 100 KB each 100 ms is at most 8 Mbit/s."""
    keys = {"algorithms": "cubic", "traces": "100Mbit/s", "rtt": "100ms"}
    capped, free = run(socket_buffers=["100KB", "unlimited"], **keys).runs.itertuples()
    assert 2 < capped.goodput_mbps < 8 < free.goodput_mbps
    assert capped.receiver_limited_ms + capped.sender_limited_ms > 3000


def test_a_warm_up_is_left_out(run, each_engine):
    keys = {"algorithms": "cubic", "traces": "1.2Mbit/s:2s 12Mbit/s:3s", "engine": each_engine}
    results = run(warm_up="2s", buffer="30p", loss="0.2%", **keys)
    [row] = results.runs.itertuples()
    series = results.series(row.run).query("time_s > 2")
    assert row.capacity_mbps == approx(12.032)
    assert row.throughput_mbps == approx(series["throughput_mbps"].mean())
    assert row.goodput_mbps == approx(series["goodput_mbps"].mean())
    assert row.queue_delay_mean_ms < 31  # a full queue took 300 ms during the warm-up


def test_harm_plans_a_solo_run_for_each_flow(run, capsys):
    runs = run(algorithms=["bbr", "bbr2"], against="cubic", harm=True, buffer="1bdp").runs
    alone = run(algorithms=["bbr", "cubic", "bbr2"], buffer="1bdp").runs["goodput_mbps"].tolist()
    assert runs["goodput_alone_mbps"].tolist() == [*alone, alone[1]]


def test_flows_that_all_name_their_algorithm_need_no_others(run):
    runs = run('flow.a.algorithm = ["bbr", "reno"]\nflow.b.algorithm = "cubic"').runs
    assert runs["algorithm"].tolist() == ["bbr", "cubic", "reno", "cubic"]
    assert runs["setting"].unique().tolist() == [""]


def test_the_resolved_experiment_runs_the_same(run):
    toml = """
        flow.a.rtt = ["10ms", "20ms"]
        [case.x]
        flow.b = { algorithm = "reno", count = 2 }
        [case.x.quick]
        flow.b.count = 1
    """
    first = run(toml, algorithms="cubic", duration="1s", quick=True)
    assert first.runs["flow_name"].tolist() == ["a", "b"] * 2
    assert first.runs["swept_flow.a.rtt"].tolist() == ["10ms", "10ms", "20ms", "20ms"]
    again = cellbench.run(first.folder / "experiment.toml", out="again", figures=False)
    assert again.runs.equals(first.runs)


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        ('buffer = "2bdp"\nflow.a.rtt = "10ms"\nflow.b.rtt = "50ms"', "line 1: buffer.*bdp_rtt"),
        ('[flow.a]\nrtt = "1ms"\n[flow.b]\nrtt = 5', "line 4: flow.b.rtt.*no unit"),
        ('flow.a.strat = "1s"', "flow.a.strat.*Did you mean start"),
        ('flow.a.start = "9s"', "flow.a.start.*earlier"),
        ('flow.a.buffer = "1MB"', "Move it above"),
        ('flow.a = { udp = "1Mbit/s", size = "1MB" }', "UDP flow has none"),
        ('algorithms = "bbr"\nflow.a.algorithm = "cubic"', "algorithms: this would be ignored"),
        ("flows = 126\nflow.a = {}\nflow.b = {}", "252 flows"),
        ('direction = "up"', "no recorded uplink"),
        ("harm = true", "no other flow"),
        ('warm_up = "5s"', "nothing of the run"),
        ('burst = "1MB"', 'ignored.*service = "smooth"'),
        ("ecn = true", "ignored.*fq_codel"),
        ("transfers = 3", "ignored.*size"),
        ('ce_threshold = "242us"', "all would be marked"),
        ('loss = "60%"\nloss_burst = "1p"', "less than 50%"),
        ('video = "3Mbit/s 1Mbit/s"', "rates that rise"),
        ('engine = "mahimahi"\nqueue = "cake"', "mahimahi engine.*no queue cake"),
        ('engine = "mahimahi"\nqueue = "drophead"', "mahimahi engine.*aborts"),
        ('engine = "mahimahi"\nservice = "smooth"', "mahimahi engine.*service"),
        ('engine = "mahimahi"\nuplink = "1Mbit/s"\ndirection = "up"', "mahimahi engine.*direction"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(here, toml, complaint):
    (here / "e.toml").write_text(toml)
    with pytest.raises(cellbench.BadInput, match=complaint):
        cellbench.run("e.toml", traces="12Mbit/s", duration="5s", out="out")
    assert not (here / "out").exists()
