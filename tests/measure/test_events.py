"""The drops and timeouts of the time series."""

import pytest


@pytest.mark.parametrize(
    "keys", [{"buffer": "20p"}, {"loss": "2%"}, {"buffer": "20p", "against": "reno"}], ids=str
)
def test_the_drops_of_the_intervals_add_up_to_each_flows(run, each_engine, keys):
    results = run(algorithms="cubic", duration="2s", engine=each_engine, **keys)
    assert results.runs["drops"].min() > 0
    for points in (None, 3):
        series = results.series(results.runs["run"][0], points)
        assert series.groupby("flow")["drops"].sum().tolist() == results.runs["drops"].tolist()


def test_a_policers_drops_count_too(one_run):
    row, series = one_run(policer="3Mbit/s", duration="2s")
    assert series["drops"].sum() == row.drops > row.queue_drops


def test_each_timeout_of_an_outage_counts_though_no_sample_falls_in_it(one_run):
    """The timer is 200 ms plus the RTT, and doubles: it runs out three times in 2.5 s."""
    keys = {"traces": "12Mbit/s:1s 0Mbit/s:2500ms 12Mbit/s:5s", "buffer": "20p", "duration": "8s"}
    _, series = one_run(**keys)
    times_s = series.index[series["timeouts"] > 0].to_numpy()
    assert series["timeouts"].sum() == len(times_s) == 3
    assert times_s[2] - times_s[1] == pytest.approx(2 * (times_s[1] - times_s[0]), abs=0.25)
    _, coarse = one_run(**keys, interval="8s")
    assert coarse["timeouts"].tolist() == [3]
    assert coarse["tcp_state"].tolist() != ["loss"]


def test_fast_recovery_is_no_timeout(one_run):
    _, series = one_run(buffer="40p", duration="3s")
    assert series["retransmissions"].sum() > 0 == series["timeouts"].sum()
