"""@measured, on logs small enough to work out by hand."""

import re
from pathlib import Path

import pytest

from cellbench.support.errors import BadInput
from cellbench.traces import catalog
from cellbench.traces.caveats import path_caveats
from cellbench.traces.library import Lookup, find_traces
from cellbench.traces.saving import save

HEADER = "Timestamp,CellID,DL_bitrate,UL_bitrate,PINGAVG,PINGMIN,PINGLOSS\n"
# By second: PINGAVG, PINGMIN and PINGLOSS. Most series wait behind the download from first to last.
PINGS = {5: "90,60,0", 15: "300,250,20", 24: "-,-,100", 28: "90,61,40", 45: "300,200,20"}
PINGS |= {55: "300,220,0"}


def log(pings=PINGS, outage=range(20, 26)):
    return HEADER + "".join(
        f"2020.01.16_12.10.{s:02},1,{0 if s in outage else 8000},9,{pings.get(s, '-,-,-')}\n"
        for s in range(60)
    )


def path(trace):
    return trace.down.delay_ms.mean + trace.up.delay_ms.mean, trace.down.loss_pct.mean


def test_the_queue_and_the_outages_are_left_out(read):
    """Of 30 pings, 7 were lost in series that reach into the outage, and 2 of the other 23."""
    trace = read(log(), "@measured")
    assert path(trace) == (60, 8.7)
    assert trace.up.loss_pct is None
    assert trace.rate_bps.checksum == read(log()).rate_bps.checksum
    assert "not used" not in " ".join(trace.notes)


def test_without_an_outage_all_loss_counts(read):
    assert path(read(log(outage=()), "@measured")) == (60, 30)


def test_pings_that_are_answered_while_the_download_pauses_count(read):
    assert path(read(log({22: "70,70,0", 50: "70,70,20"}), "@measured")) == (70, 10)


def test_pings_on_a_row_without_a_rate_count(read):
    content = log({40: "70,70,20"}).replace("40,1,8000", "40,1,-")
    assert path(read(content, "@measured")) == (70, 20)


def test_one_quick_ping_does_not_set_the_rtt(read):
    pings = dict.fromkeys(range(20), "90,70,0") | {30: "90,3,0"}
    assert path(read(log(pings), "@measured")) == (70, 0)


def test_without_the_option_the_pings_change_nothing(read):
    traces = [read(log(pings)) for pings in ({}, PINGS, {5: "x,y,z"})]
    for trace in traces:
        assert (trace.down.delay_ms, trace.down.loss_pct, trace.up.delay_ms) == (None,) * 3
        assert (trace.rate_bps.checksum, trace.notes) == (
            traces[0].rate_bps.checksum,
            traces[0].notes,
        )
    assert read(log(), "@measured").recording_checksum == traces[0].recording_checksum


@pytest.mark.parametrize("other", ["@window=30s..40s", "@mean=1kbit/s", "@step=20s", "@measured"])
def test_other_options_leave_the_whole_recordings_path(read, other):
    for options in (f"@measured{other}", f"{other}@measured"):
        assert path(read(log(), options)) == (60, 8.7)


def test_a_file_of_delays_replaces_only_the_rtt(read):
    Path("delays").write_text("7\n")
    trace = read(log(), "@measured@delay=delays")
    assert path(trace) == (14, 8.7)
    assert path_caveats(trace)[0] == "The loss is from the recording's pings."
    with pytest.raises(BadInput, match="would replace the delays of @delay"):
        read(log(), "@delay=delays@measured")


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (log({}), "it has no value of PINGMIN"),
        (log().replace("PINGLOSS", "Other"), "it has no value of PINGLOSS"),
        (log({5: "0,0,100"}), "none of its pings was answered"),
        (log({5: "90,fast,0"}), 'line 7: "fast" in column "PINGMIN" is not a number'),
        (log({5: "90,60,101"}), "line 7: PINGLOSS is above 100"),
        ("1\n2\n", "it holds no pings"),
    ],
    ids=lambda each: each[-30:],
)
def test_a_file_without_usable_pings_is_refused(read, content, reason):
    with pytest.raises(BadInput, match=re.escape(f"@measured cannot be used: {reason}")):
        read(content, "@measured")


@pytest.mark.parametrize(
    "name", ["12Mbit/s", "nyc-2019/home1", "hsr-pitree/trace1", "akamai", "stationary@first=2"]
)
def test_other_traces_are_refused(name):
    with pytest.raises(BadInput, match=r"@measured cannot be used|has a use for @measured"):
        find_traces(f"{name}@measured", Lookup(stand_ins=True))


def test_a_group_says_which_members_have_no_pings():
    traces = find_traces("stationary@measured@first=3", Lookup(stand_ins=True))
    assert [trace.rtt_origin for trace in traces] == ["", "", "pings"]
    assert "@measured is not used, because it holds no pings." in traces[0].notes
    assert path(traces[2]) == (72, 1.26)
    assert "Its RTT and loss are those of the recording that it stands in for." in traces[2].notes


def test_a_log_without_pings_refuses_its_group():
    Path("logs").mkdir()
    Path("logs/a.csv").write_text(log())
    Path("logs/b.csv").write_text(log({}))
    with pytest.raises(BadInput, match=r"logs/b\.csv@measured: @measured cannot be used"):
        find_traces("logs@measured", Lookup())


def test_a_converted_trace_keeps_the_origin_of_its_path_or_says_that_it_does_not(read, one):
    trace = read(log(), "@measured")
    save(trace, Path("kept.json"))
    assert path_caveats(one("kept.json")) == path_caveats(trace) != []
    assert "where its RTT and loss are from" in save(trace, Path("table.csv"))[-1]


def test_the_catalog_has_the_pings_of_each_ucc_recording(public):
    traces = find_traces("ucc-5g@measured", Lookup())
    for trace, entry in zip(traces, catalog.sets()["ucc-5g"].recordings, strict=True):
        assert path(trace) == (entry.pings.rtt_ms, entry.pings.loss_pct)
