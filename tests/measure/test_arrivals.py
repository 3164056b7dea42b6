"""Open-loop transfers. At 12 Mbit/s, a packet of 1448 bytes leaves each millisecond."""

import math
from dataclasses import replace

import numpy as np
import pytest
from building import GUEST, job_of, only_run
from pytest import approx

from cellbench import BadInput
from cellbench.guest.abi import COMPLETION
from cellbench.guest.interface import guest_root
from cellbench.measure.arrivals import read_arrivals
from cellbench.measure.completions import Completions, Times, open_loop
from cellbench.measure.counters import read_counters
from cellbench.measure.transfers import Transfer
from cellbench.model.arrivals import draw_arrivals
from cellbench.support.errors import RunFailed

SEGMENT_BYTES = 1448
# No packet waits for another, and the slots add 2 ms to a round trip.
IDLE_LINK = {"traces": "1200Mbit/s", "rtt": "100ms", "algorithms": "cubic"}
ROUND_TRIP_S = 0.102


def transfers_of(results, row=0):
    table = results.transfers_of(results.runs["run"][row])
    return table.assign(took_s=table["end_s"] - table["start_s"])


def test_arrivals_are_poisson_and_sizes_log_normal():
    """Of 60,000 gaps, 1/e are over their mean. The p99 size is 6 KB × e^(2.326 × 1.9) = 498 KB."""
    times_ns, sizes = draw_arrivals(only_run(arrivals="1000/s", size="6KB", size_sigma=1.9), 0)
    assert len(times_ns) == approx(60_000, abs=4 * math.sqrt(60_000))
    assert (np.diff(times_ns) > 1e6).mean() == approx(1 / math.e, abs=0.01)
    assert np.percentile(sizes, [50, 99]) == approx([6000, 498_000], rel=0.08)


def test_a_size_that_is_listed_thrice_is_drawn_thrice_as_often(here):
    (here / "sizes.txt").write_text("1KB\n1MB\n1KB\n1KB\n")
    _, sizes = draw_arrivals(only_run(arrivals="100/s", size_file="sizes.txt"), 0)
    assert set(sizes) == {1000, 1_000_000}
    assert (sizes == 1000).mean() == approx(0.75, abs=0.025)


def test_the_draws_follow_the_seed_the_flow_and_a_varying_trace_and_nothing_else():
    def first_sizes(index=0, **keys):
        run = only_run(arrivals="50/s", size="6KB", size_sigma=1, **keys)
        return draw_arrivals(run, index)[1][:20].tolist()

    for keys in ({"rtt": "9ms"}, {"duration": "2s"}, {"connections": 2}, {"traces": "1Mbit/s"}):
        assert first_sizes(**keys) == first_sizes()
    for keys in ({"seed": 2}, {"index": 1, "flows": 2}, {"traces": "1Mbit/s:1s 2Mbit/s:1s"}):
        assert first_sizes(**keys) != first_sizes()


def test_every_algorithm_gets_the_same_arrivals_and_sizes(run):
    results = run(algorithms=["cubic", "bbr"], arrivals="20/s", size="20KB", size_sigma=1.5)
    cubic, bbr = transfers_of(results, 0), transfers_of(results, 1)
    assert cubic[["start_s", "bytes"]].equals(bbr[["start_s", "bytes"]])
    assert not cubic["end_s"].equals(bbr["end_s"])
    counted = results.runs["transfers_done"] + results.runs["transfers_unfinished"]
    assert counted.tolist() == [len(cubic)] * 2
    assert results.runs["offered_mbps"].tolist() == approx([cubic["bytes"].sum() * 8 / 5e6] * 2)


def test_light_load_gives_each_size_its_slow_start_time(run, here):
    """One round trip connects. Then 10, 20, 40 and 80 segments come in one each."""
    rounds = {1: 1, 10: 1, 11: 2, 30: 2, 31: 3, 70: 3, 71: 4, 150: 4}
    (here / "sizes.txt").write_text("".join(f"{count * SEGMENT_BYTES}\n" for count in rounds))
    keys = {"arrivals": "2/s", "size_file": "sizes.txt"}
    done = transfers_of(run(duration="60s", **IDLE_LINK, **keys)).dropna(subset="end_s")
    segments = done["bytes"] // SEGMENT_BYTES
    assert set(segments) == set(rounds)
    expected_s = (1 + segments.map(rounds)) * ROUND_TRIP_S
    assert done["took_s"].tolist() == approx(expected_s.tolist(), abs=0.002)


def test_without_slow_start_after_idle_later_objects_take_one_round_trip(run):
    """The first takes a handshake and four rounds, and leaves a window of 160 for its 150 segments.

    By default, each idle RTO of 0.3 s halves that, so after 2 s it is 10 again.
    """
    keys = {"arrivals": "10/min", "size": f"{150 * SEGMENT_BYTES}B", "connections": 1}
    sysctl = {"net.ipv4.tcp_slow_start_after_idle": [0, 1]}
    results = run(duration="60s", sysctl=sysctl, **IDLE_LINK, **keys)
    for row, later_rounds in enumerate((1, 4)):
        table = transfers_of(results, row).dropna(subset="end_s")
        later_s = table["took_s"][table["start_s"] > table["end_s"].shift() + 2]
        assert table["took_s"][0] == approx(5 * ROUND_TRIP_S, abs=0.002)
        assert len(later_s) > 3
        assert later_s.tolist() == approx([later_rounds * ROUND_TRIP_S] * len(later_s), abs=0.003)


def test_both_engines_and_an_upload_take_their_packets_time(run, each_engine):
    """SYN, SYN-ACK and the request cross in 21 ms each. Then come 20 ms and 10 packets: 93 ms.

    An upload follows its request at once, so it saves a crossing, but has the ACK before it.
    """
    keys = {"algorithms": "cubic", "arrivals": "2/s", "size": "14000B", "engine": each_engine}
    assert run(**keys).runs["completion_p50_s"][0] == approx(0.093, abs=0.004)
    if each_engine == "fast":
        upload = run(direction="up", uplink="12Mbit/s", **keys)
        assert upload.runs["completion_p50_s"][0] == approx(0.072, abs=0.002)


@pytest.mark.parametrize("connections", [1, 3])
def test_time_counts_from_the_arrival_with_the_wait_for_a_connection(run, connections):
    """Each transfer holds a connection for a round trip, and for two if it has to open it."""
    keys = {"arrivals": f"{9 * connections}/s", "size": "1KB", "connections": connections}
    done = transfers_of(run(duration="10s", **IDLE_LINK, **keys)).dropna(subset="end_s")
    free_s, ends_s = [], []
    for arrival_s in done["start_s"]:
        is_new = len(free_s) < connections and min(free_s, default=math.inf) > arrival_s
        begin_s = arrival_s + ROUND_TRIP_S if is_new else max(arrival_s, free_s.pop(0))
        ends_s.append(math.floor(begin_s * 1000 + 1e-6) / 1000 + ROUND_TRIP_S)  # slots are whole ms
        free_s = sorted([*free_s, ends_s[-1]])
    assert done["end_s"].tolist() == approx(ends_s, abs=0.0015)
    assert done["took_s"].max() > 3 * ROUND_TRIP_S


def test_a_load_near_capacity_waits_as_in_an_md1_queue(run):
    """Five packets hold the link for S = 5 ms, and 180 transfers a second load it to 0.9.

    With a connection free for each, and all five in its first window, the link is an M/D/1 queue.
    By Pollaczek and Khinchine the mean wait is 0.9 S / (2 × 0.1) = 22.5 ms. Over 50,000 transfers
    that mean has a standard error of 8%, so the bound is 20%. For the arrivals that were drawn,
    Lindley's recursion gives each wait, and there the bound on the mean is 2%.
    """
    keys = {"arrivals": "180/s", "size": "7240B", "connections": 200, "buffer": "unlimited"}
    results = run(algorithms="cubic", rtt="200ms", duration="300s", warm_up="20s", **keys)
    table, waits_s = transfers_of(results), [0.0]
    for gap_s in np.diff(table["start_s"]):
        waits_s.append(max(0, waits_s[-1] + 0.005 - gap_s))
    table = table.assign(wait_s=waits_s).query("start_s >= 20 and end_s > 0")
    # Alone, a request waits for half of its slot, and the five packets for theirs.
    measured_s = table["took_s"] - (0.2 + 0.0005 + 0.005)
    assert measured_s.mean() == approx(0.0225, rel=0.2)
    assert measured_s.mean() == approx(table["wait_s"].mean(), rel=0.02)
    p99_s = results.runs["completion_p99_s"][0] - 0.2055
    assert p99_s == approx(table["wait_s"].quantile(0.99), rel=0.03)


def test_arrivals_show_the_tail_that_transfers_in_turn_hide(run):
    """For half of the time, 100 KB takes 4 s, unless the fast half begins meanwhile."""
    keys = {"traces": "20Mbit/s:10s 0.2Mbit/s:10s", "size": "100KB", "duration": "400s"}
    in_turn = run(algorithms="cubic", transfers="endless", **keys)
    arriving = run(algorithms="cubic", arrivals="0.5/s", **keys)
    assert (transfers_of(in_turn)["took_s"] > 1).mean() < 0.1
    assert (transfers_of(arriving)["took_s"] > 1).mean() == approx(0.45, abs=0.12)
    assert arriving.runs["completion_p95_s"][0] > 4


def test_unfinished_transfers_count_with_the_time_that_they_had_lasted():
    ends_s = {0: 9, 2: 3, 3: 5, 4: math.nan, 9: math.nan}  # the first arrives in the warm-up
    own = [Transfer(0, start_s, end_s, 1, math.nan) for start_s, end_s in ends_s.items()]
    expected = Completions(2, 2, 6, 1, 2.5, Times(2.5, 2, 6), doubled=Times(4.25, 2, 12))
    assert open_loop(own, 1, 10) == expected


@pytest.mark.parametrize(("count", "p99_s"), [(199, math.nan), (200, 199)])
def test_there_is_no_p99_of_too_few(count, p99_s):
    own = [Transfer(0, 0, end_s + 1, 1, math.nan) for end_s in range(count)]
    assert open_loop(own, 0, 1000).times.p99_s == approx(p99_s, nan_ok=True)


def test_a_dead_link_leaves_only_lower_bounds(run):
    results = run(algorithms="cubic", loss="100%", arrivals="20/s", size="1KB")
    [row], arrivals_s = results.runs.itertuples(), transfers_of(results)["start_s"]
    assert (row.transfers_done, row.transfers_unfinished) == (0, len(arrivals_s))
    assert math.isnan(row.completion_mean_s) and math.isnan(row.queue_delay_p99_ms)
    assert row.completion_at_least_s == approx(5 - arrivals_s.mean())
    assert row.completion_p95_doubled_s == approx(2 * row.completion_p95_s)
    assert "only a lower bound" in row.caution


def test_arrivals_keep_to_the_flows_start_and_stop(run):
    flow = 'flow.web = { arrivals = "50/s", size = "100KB", start = "1s", stop = "3s" }'
    results = run(flow, algorithms="cubic")
    table = transfers_of(results)
    assert 1 < table["start_s"].min() < 1.2 and 2.8 < table["start_s"].max() < 3
    assert table["end_s"].max() < 3.001 and results.runs["transfers_unfinished"][0] > 50


def test_ten_thousand_transfers_add_up(run):
    """With loss, since each closed connection must still give up all that it sent."""
    keys = {"arrivals": "100/s", "size": "3KB", "size_sigma": 1.4, "loss": "1%", "ack_loss": "1%"}
    results = run(algorithms="cubic", duration="105s", **keys)
    [row], table = results.runs.itertuples(), transfers_of(results)
    assert row.transfers_done > 10_000 and row.retransmit_pct > 0.5
    done_bytes = table["bytes"][table["end_s"].notna()].sum()
    assert done_bytes <= round(row.goodput_mbps * 105e6 / 8) <= table["bytes"].sum()
    series = results.series(row.run)
    assert series["goodput_mbps"].mean() == approx(row.goodput_mbps)


def test_too_many_open_connections_fail_the_run_with_the_fix(run):
    keys = {"arrivals": "10000/s", "size": "1MB", "duration": "2s", "traces": "1Mbit/s"}
    [error] = run(algorithms="cubic", may_fail=True, **keys).failures["error"]
    assert "14000 connections are open at once" in error and "`connections`" in error


@pytest.mark.guest
def test_a_completion_that_the_sockets_do_not_bear_out_fails_the_run():
    run = only_run(arrivals="20/s", size="1MB", duration="2s")
    with guest_root() as root:
        GUEST.run(job := job_of(run, root), root)
        counters, log = read_counters(job, root), root / "flow0.completions"
        count = len([*read_arrivals(run, counters, root)])
        np.array([(2e9, number) for number in range(count)], COMPLETION).tofile(log)
        with pytest.raises(RunFailed, match="but its finished transfers have"):
            [*read_arrivals(run, counters, root)]
        np.array([(2e9, 0), (2e9, 0)], COMPLETION).tofile(log)
        with pytest.raises(RunFailed, match="completions of flow 0: 2, but transfers done: 1"):
            [*read_arrivals(run, counters, root)]


def test_a_shorter_run_has_the_first_arrivals_of_a_longer_one():
    longer = only_run(arrivals="100/s", size="6KB", size_sigma=1)
    shorter = draw_arrivals(replace(longer, duration_ms=15_000), 0)
    for own, more in zip(shorter, draw_arrivals(longer, 0), strict=True):
        assert own.tolist() == more[: len(own)].tolist()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"arrivals": 5, "size": "1KB"}, 'has no unit. Write it like "5/s"'),
        ({"arrivals": "0/s", "size": "1KB"}, "out of range"),
        ({"arrivals": "5/s"}, "arrivals: the transfers have no size"),
        ({"arrivals": "2000/s", "size": "1KB"}, "120,000 transfers in a run, and the limit"),
        ({"arrivals": "5/s", "size": "1KB", "transfers": 3}, "transfers: arrivals go on"),
        ({"arrivals": "5/s", "video": "1Mbit/s"}, "arrivals or a video"),
        ({"arrivals": "5/s", "size": "1KB", "size_file": "sizes.txt"}, "size: the sizes are those"),
        ({"arrivals": "5/s", "size": "1KB", "size_sigma": "1.9KB"}, "a number from 0 to 4"),
        ({"arrivals": "5/s", "size": "1KB", "connections": 0}, 'Or give "new"'),
        ({"size": "1KB", "size_sigma": 1}, "size_sigma: this would be ignored"),
        ({"size": "1KB", "connections": 6}, "connections: this would be ignored"),
        ({"size": "1KB", "connections": 6, "arrivals": ["5/s", "off"]}, "needs `arrivals`"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(here, keys, message):
    (here / "sizes.txt").write_text("1KB")
    with pytest.raises(BadInput, match=message):
        only_run(**keys)
