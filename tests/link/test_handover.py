"""Handovers."""

from dataclasses import replace

import numpy as np
import pytest
from building import FLOOD, job_of, logs_of, only_run, packets_each_ms
from pytest import approx

from cellbench import BadInput
from cellbench.guest.abi import Fate
from cellbench.link.handover import Handover

OFTEN = {"handover": "34ms", "handover_gap": "1s"}


def spans_ms(**keys):
    drawn = only_run(**keys).interruptions
    return list(zip(drawn.starts_ms.tolist(), drawn.ends_ms.tolist(), strict=True))


def test_gaps_are_exponential_and_lengths_log_normal():
    drawn = Handover(34, 20_000, 12).interruptions(1, 24 * 3_600_000)
    gaps_ms, lengths_ms = drawn.starts_ms[1:] - drawn.ends_ms[:-1], drawn.ends_ms - drawn.starts_ms
    assert (gaps_ms.mean(), gaps_ms.std()) == approx((20_000, 20_000), rel=0.06)
    assert drawn.has_failed.mean() == approx(0.12, abs=0.015)
    assert set(lengths_ms[drawn.has_failed]) == {2000}
    assert np.median(lengths_ms[~drawn.has_failed]) == 34
    assert np.log(lengths_ms[~drawn.has_failed]).std() == approx(0.3, rel=0.05)


def test_the_seed_decides_them_and_the_duration_does_not():
    short = spans_ms(**OFTEN, duration="10s")
    assert spans_ms(**OFTEN, duration="600s", algorithms="bbr")[: len(short)] == short
    assert spans_ms(**OFTEN, duration="10s", seed=2) != short


def test_one_of_34_ms_holds_34_packets_and_its_opportunities_lapse(run, each_engine):
    """At 12 Mbit/s each millisecond of it holds a packet. They then leave 4 at a time."""
    keys = OFTEN | {"duration": "4s", "traces": "48Mbit/s"}
    results, spans = run(FLOOD, interval="1ms", engine=each_engine, **keys), spans_ms(**keys)
    [row] = results.runs.itertuples()
    delivered, queued = packets_each_ms(results), results.series(row.run)["queue_bytes"] / 1504
    assert row.handovers == len(spans) > 2
    for start_ms, end_ms in spans:
        assert delivered[start_ms:end_ms].sum() == 0
        assert delivered[end_ms] == 4
        assert queued[end_ms - 1] - queued[start_ms - 1] == end_ms - start_ms
    lapsed_ms = sum(end_ms - start_ms for start_ms, end_ms in spans)
    assert row.capacity_mbps == approx(48.128 * (1 - lapsed_ms / 4000))
    assert (row.drops, row.longest_outage_ms) == (0, max(end - start for start, end in spans))


def test_it_causes_no_timeout(one_run):
    row, series = one_run(**OFTEN, buffer="unlimited", duration="10s", interval="10ms")
    assert row.handovers > 5
    assert (row.retransmit_pct, set(series["tcp_state"].dropna())) == (0, {"open"})


def test_the_queue_keeps_to_its_limit_meanwhile(run):
    """Of the packets that arrive in a handover or just before, all but the first 10 are dropped."""
    keys = OFTEN | {"duration": "4s", "traces": "480Mbit/s"}
    [row] = run(FLOOD, buffer="10p", **keys).runs.itertuples()
    assert row.queue_drops == sum(end - start + 1 - 10 for start, end in spans_ms(**keys))


@pytest.mark.guest
@pytest.mark.parametrize("service", ["slots", "smooth"])
@pytest.mark.parametrize("uplink", ["generated", "12Mbit/s"])
def test_the_uplink_is_interrupted_at_the_same_times(service, uplink):
    """Only `harq` makes ACKs come in a handover: it releases data that had left the cell."""
    keys = OFTEN | {"duration": "10s", "service": service, "uplink": uplink, "harq": "30%"}
    run = only_run(**keys)
    down, up = job_of(run, None).paths
    for log in logs_of(run, "down", "up", paths=(down, replace(up, logs_packets=True))):
        departed = log[log["fate"] == Fate.DEPARTED]
        assert not run.interruptions.cover(-1, 10_001)[departed["end_ms"]].any()
        assert (departed["end_ms"] - departed["arrival_ms"]).max() > 25


def test_a_failed_one_drops_the_queue_and_all_arrivals_for_2_s(run):
    """The flood is twice the capacity, so the queue of 50 is full as the handover begins."""
    keys = {"handover": "34ms", "handover_gap": "3s", "handover_failure": "100%", "seed": 3}
    [(start_ms, end_ms), *_] = spans_ms(**keys)
    keys |= {"duration": f"{end_ms + 1}ms", "traces": "6Mbit/s", "buffer": "50p"}
    results = run(FLOOD, interval="1ms", **keys)
    [row] = results.runs.itertuples()
    queued = results.series(row.run)["queue_bytes"] / 1504
    assert (row.handovers, row.handover_drops, end_ms - start_ms) == (1, 2000, 2000)
    assert (queued[start_ms - 2], queued[start_ms - 1 : end_ms - 1].max()) == (50, 0)
    assert row.drops == row.handover_drops + row.queue_drops


def test_those_of_the_warm_up_are_not_counted(run):
    keys = OFTEN | {"duration": "8s"}
    [row] = run(FLOOD, warm_up="4s", **keys).runs.itertuples()
    late = [(start, end) for start, end in spans_ms(**keys) if start >= 4000]
    assert 0 < row.handovers == len(late) < len(spans_ms(**keys))
    assert row.capacity_mbps == approx(12.032 * (1 - sum(b - a for a, b in late) / 4000))


def test_saved_tokens_are_refused(plan):
    with pytest.raises(BadInput, match="handover: the tokens that `burst` saves"):
        plan(**OFTEN, service="smooth", burst="1MB")
