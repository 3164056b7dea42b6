"""The policer."""

import re

import numpy as np
import pytest
from building import FLOOD, delivered_each_ms
from pytest import approx

import cellbench

ROOMY = {"traces": "48Mbit/s", "policer": "1.5Mbit/s"}


@pytest.mark.parametrize("keys", [{}, {"engine": "mahimahi"}, {"service": "smooth"}], ids=str)
def test_the_bucket_is_empty_after_76_ms_and_then_7_in_8_are_dropped(run, keys):
    """100 kB drain at 12 - 1.5 Mbit/s, which takes 800 / 10.5 = 76 ms. Then 1.5 in 12 pass.

    Packet n finds 100,000 + 187.5 n - 1500 n bytes, which is under 1500 from n = 76 on.
    """
    results = run(FLOOD, policer_burst="100KB", duration="2s", interval="1ms", **ROOMY, **keys)
    counts = delivered_each_ms(results)
    assert counts[:77].tolist() == [1] * 76 + [0]
    assert np.unique(np.diff(np.flatnonzero(counts[77:]))).tolist() == [8]
    assert 1 - counts[100:1700].mean() == 0.875


def test_its_drops_are_counted_apart_and_leave_out_the_warm_up(run, each_engine):
    [row] = run(FLOOD, duration="3s", warm_up="1s", engine=each_engine, **ROOMY).runs.itertuples()
    assert (row.policer_mbps, row.policer_burst_bytes) == (1.5, 100_000)
    assert (row.drops, row.policer_drops, row.queue_drops, row.random_drops) == (1750, 1750, 0, 0)
    assert row.throughput_mbps == approx(1.5 * 1504 / 1500)
    assert row.added_stage == (each_engine == "mahimahi")


def test_fractions_of_a_byte_are_kept(run):
    """12 kbit/s is 1.5 bytes each millisecond, and so a packet each second."""
    keys = {"policer": "12kbit/s", "policer_burst": "1500B", "duration": "10500ms"}
    counts = delivered_each_ms(run(FLOOD, interval="1ms", **keys))
    assert np.flatnonzero(counts).tolist() == list(range(0, 10_001, 1000))


def test_an_idle_bucket_fills_only_up_to_its_size(run):
    toml = 'flow.flood = { udp = "12Mbit/s", start = "5s" }'
    counts = delivered_each_ms(run(toml, duration="6s", interval="1ms", **ROOMY))
    assert counts[:77].tolist() == [1] * 76 + [0]


def test_a_packet_lost_at_random_takes_no_tokens(run):
    keys = {"loss": "20%", "duration": "11s", "warm_up": "1s"}
    [row] = run(FLOOD, **keys, **ROOMY).runs.itertuples()
    assert row.random_drops == approx(2000, rel=0.07)
    assert row.drops == row.random_drops + row.policer_drops == approx(8750, abs=1)


def test_it_polices_the_data_of_the_flow_under_test_whichever_way_that_goes(run):
    toml = 'flow.put = { direction = "up" }\nflow.get.udp = "6Mbit/s"'
    keys = {"algorithms": "cubic", "uplink": "12Mbit/s", "duration": "20s", "warm_up": "5s"}
    put, get = run(toml, **keys, **ROOMY).runs.itertuples()
    assert put.policer_drops > 0
    assert put.throughput_mbps == approx(1.5, rel=0.04)
    assert (get.drops, np.isnan(get.policer_drops), np.isnan(get.policer_mbps)) == (0, True, True)


def test_it_can_be_swept_and_the_report_names_it(run):
    results = run(algorithms="cubic", policer=["off", "3Mbit/s"])
    assert results.runs["policer_mbps"].tolist() == approx([np.nan, 3], nan_ok=True)
    assert "A policer drops data" in (results.folder / "report.html").read_text()
    assert "policer 3 Mbit/s" in results.where(policer="3Mbit/s")._repr_html_()


def test_the_answer_gives_the_retransmissions_that_a_low_delay_hides(run):
    results = run(algorithms=["cubic", "bbr2"], policer=["off", "1.5Mbit/s"], loss="1%")
    free, policed = results.answers
    assert free.cautions == []
    [caution] = policed.cautions
    stated_pct = [float(each) for each in re.findall(r"([\d.]+)% with", caution)]
    assert stated_pct == approx(results.runs["retransmit_pct"][2:].tolist(), rel=0.01)


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"policer_burst": "1MB"}, "policer_burst: this would be ignored.*set a policer"),
        ({"policer": "1Mbit/s", "policer_burst": "1KB"}, "less than one full packet"),
        ({"policer": "1.5"}, '"1.5Mbit/s"'),
    ],
)
def test_bad_keys_are_refused(here, keys, complaint):
    with pytest.raises(cellbench.BadInput, match=complaint):
        cellbench.run(traces="12Mbit/s", **keys)
