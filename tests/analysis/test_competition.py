"""Fairness covers the time in which flows compete. At 12 Mbit/s, payload is 11.58 Mbit/s."""

import math

import pytest
from pytest import approx

from cellbench import analysis

LATE_CUBIC = 'flow.first = {}\nflow.late = { algorithm = "cubic", start = "15s" }'


def rates_in(results, from_s, until_s, column):
    """Each flow's mean rate by the time series, which the guest counts apart from the totals."""
    series = results.series(results.runs["run"][0])
    inside = series[(series["time_s"] > from_s) & (series["time_s"] <= until_s)]
    return inside.groupby("flow")[column].mean().to_numpy()


def test_vegas_is_starved_by_a_cubic_that_joins_late(run):
    keys = {"algorithms": "vegas", "buffer": "8bdp", "duration": "30s", "interval": "off"}
    results = run(LATE_CUBIC, harm=True, **keys)
    [row] = results.fairness.itertuples()
    assert results.runs["competing_goodput_mbps"].tolist() == approx([1.05, 10.54], abs=0.1)
    assert (row.jain, row.share_first, row.harm_first) == approx((0.60, 0.09, 0.91), abs=0.01)
    lifetimes = row.jain_lifetime, row.share_first_lifetime, row.harm_first_lifetime
    assert lifetimes == approx((0.94, 0.54, 0.46), abs=0.01)
    assert "Jain's index, shares and harm cover 15 s to 30 s" in str(results.answers[0])


def test_each_metric_covers_the_time_of_its_own_flows(run, each_engine):
    """The two TCP flows run from 1 s to 4 s, and UDP with them from 2 s to 3 s."""
    flows = """
    flow.a = { stop = "4s" }
    flow.b = { start = "1s" }
    flow.noise = { udp = "3Mbit/s", start = "2s", stop = "3s" }
    """
    results = run(flows, algorithms="cubic", buffer="1bdp", engine=each_engine, warm_up="500ms")
    [row] = results.fairness.itertuples()
    assert row.jain == approx(analysis.jain(rates_in(results, 1, 4, "goodput_mbps")[:2]))
    throughputs_mbps = rates_in(results, 2, 3, "throughput_mbps")
    assert (row.share_a, row.share_b, row.share_noise) == approx(
        throughputs_mbps / throughputs_mbps.sum()
    )
    goodputs_mbps = results.runs["competing_goodput_mbps"].to_numpy()
    assert goodputs_mbps == approx(rates_in(results, 2, 3, "goodput_mbps"))
    assert results.answers[0].sentences[-2:] == [
        "Jain's index covers 1 s to 4 s, when all of its TCP flows run.",
        "Shares and harm cover 2 s to 3 s, when all flows run.",
    ]


def test_harm_compares_the_same_stretch_of_the_trace(run):
    """Alone, the first flow would have 11.58 Mbit/s while the rival runs, and not its mean of 6."""
    flows = 'flow.first = {}\nflow.late = { udp = "6Mbit/s", start = "6s" }'
    keys = {"traces": "2Mbit/s:5s 12Mbit/s:5s", "duration": "10s", "buffer": "100KB"}
    results = run(flows, algorithms="cubic", harm=True, **keys)
    assert results.runs["competing_goodput_alone_mbps"][0] == approx(11.58, abs=0.3)
    assert results.fairness["harm_first"].item() == approx(0.5, abs=0.05)


def test_flows_that_never_run_together_have_no_fairness(run):
    results = run('flow.a.stop = "2s"\nflow.b.start = "3s"', algorithms=["cubic", "bbr"])
    assert results.fairness[["jain", "share_a"]].isna().all(axis=None)
    assert (results.fairness["jain_lifetime"] > 0.9).all()
    [answer] = results.answers
    assert answer.headline.startswith("No recommendation: fairness was not measured")
    assert "At no time do all flows run, so there are no shares and no harm." in answer.sentences


@pytest.mark.parametrize(("transfers", "by_lifetime"), [("2", True), ('"endless"', False)])
def test_flows_that_finish_their_transfers_are_taken_over_their_lifetimes(
    run, transfers, by_lifetime
):
    """The endless flow is in its pause at the end, so it too has no unfinished transfer."""
    page = f'flow.page = {{ size = "50KB", transfers = {transfers}, pause = "3s", start = "1s" }}'
    results = run(f"flow.bulk = {{}}\n{page}", algorithms="bbr", duration="6s", buffer="1bdp")
    [row] = results.fairness.itertuples()
    assert results.runs["transfers_unfinished"][1] == 0
    assert (row.share_page == row.share_page_lifetime) == by_lifetime
    assert math.isnan(row.competing_from_s) == by_lifetime
    assert ("over its own lifetime" in str(results.answers[0])) == by_lifetime


def test_an_expectation_can_name_either_index(run):
    expectations = "".join(
        f'\n[expect.{name}]\ncolumn = "{name}"\nat_least = 0.8'
        for name in ("jain", "jain_lifetime")
    )
    results = run(LATE_CUBIC + expectations, algorithms="vegas", buffer="8bdp", duration="30s")
    assert results.expectations["held"].tolist() == [False, True]
