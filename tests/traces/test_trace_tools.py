"""The reports of measuring tools: iperf, nuttcp, Flent, OpenNetLab, G-NetTrack and ping."""

import json
from pathlib import Path

import pytest

from cellbench.support.errors import BadInput

FIXTURES = Path(__file__).parents[1] / "fixtures"


def printed(name, folder="iperf"):
    return (FIXTURES / folder / name).read_text()


def rates_mbps(trace):
    return (trace.rate_bps.values / 1e6).round(2).tolist()


# The seconds and the means are those of the tool's own intervals, added up.
@pytest.mark.parametrize(
    ("name", "duration_s", "mean_mbps", "at_sender"),
    [
        ("iperf2-enhanced-parallel-server.txt", 3, 21.33, False),
        ("iperf2-reverse-client.txt", 3, 10.5, False),
        ("iperf2-full-duplex-client.txt@where=stream=*1", 3, 10.5, False),
        ("iperf2-sum-only-server.txt", 3.01, 21.6, False),
        ("iperf2-udp-server.txt", 3, 10.5, False),
        ("iperf2-udp-server.csv", 3, 10.48, False),
        ("iperf2-parallel-server.csv", 3, 20.97, False),
        ("iperf3-omit-reverse-parallel-client.txt", 3, 20.3, False),
        ("iperf3-omit-server.json", 3, 9.79, False),
        ("iperf3-omit-long-intervals-server.json", 4.006, 20.01, False),
        ("iperf3-bidir-parallel-client.txt@where=direction=received", 3, 20.3, False),
        ("iperf3-bidir-parallel-client.txt@where=direction=sent", 3, 20.3, True),
        ("iperf3-bidir-client.json@where=direction=received", 3, 10.13, False),
        ("iperf3-bidir-client.json@where=direction=sent", 3, 10.13, True),
        ("iperf3-interrupted-client.txt", 2.42, 10.43, False),
        ("iperf3-interrupted-server.txt", 2, 21, False),
        ("iperf3-interrupted-server.json", 2, 10.47, True),
        ("iperf3-timestamps-client.txt", 3, 10.15, False),
        ("iperf3-udp-server-output-client.txt", 3, 10.04, False),
        ("iperf3-udp-server-output-client.json", 3, 10.04, False),
        ("nuttcp.txt", 2, 9.96, False),
        ("nuttcp-parse.txt", 1.51, 9.76, False),
    ],
)
def test_what_the_tools_print(one, name, duration_s, mean_mbps, at_sender):
    trace = one(name, folder=FIXTURES / "iperf")
    assert trace.duration_ms / 1000 == pytest.approx(duration_s, abs=0.006)
    assert trace.mean_mbps == pytest.approx(mean_mbps, abs=0.03)
    assert any("sender's report" in note for note in trace.notes) == at_sender


IPERF2 = printed("iperf2-server.txt", "misread")
STREAM = printed("iperf3-json-stream.txt", "misread")
OMIT = printed("iperf3-omit.json", "misread")
CSV = printed("iperf2-parallel-server.csv")
DUAL = """[  3] local 192.0.2.2 port 40000 connected with 192.0.2.1 port 5001
[  4] local 192.0.2.2 port 5001 connected with 192.0.2.1 port 40001
[  3]  0.0- 1.0 sec  1.19 MBytes  10.0 Mbits/sec
[  4]  0.0- 1.0 sec  11.9 MBytes   100 Mbits/sec
"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (printed("iperf2-udp-client.txt"), "what was offered"),
        (printed("iperf2-udp-client.csv"), "what was offered"),
        (printed("iperf3-udp-client.txt"), "what was offered"),
        (printed("iperf2-full-duplex-client.txt"), "@where=stream=1"),
        (DUAL, "different tests or directions"),
        (printed("iperf3-bidir-parallel-client.txt"), "=received or @where=direction=sent"),
        (printed("iperf3-bidir-client.json"), "=received or @where=direction=sent"),
        (IPERF2 * 2, "line 15: another test starts"),
        (IPERF2 + IPERF2.replace("[  3]", "[  4]"), "streams 3, 4 belong to different tests"),
        (CSV + CSV.replace(",1,", ",3,").replace(",2,", ",4,"), "different tests"),
        (CSV * 2, "one whole test"),
        ("#N/A" + CSV[14:], "line 1: this interval is cut short or garbled"),
        (CSV[:-25], "line 8: this interval is cut short"),
        (STREAM + STREAM.replace("10403045", "20403045"), "holds 2 tests"),
        (STREAM.replace(':"interval"', ':"Interval"', 1), "entry 2, event"),
        (STREAM[:-30], "line 5: the JSON is broken"),
        (printed("nuttcp.txt") * 2, "line 7: another test"),
        ("Reply from 192.0.2.1: bytes=32 time=41ms TTL=55\n" * 3, "output of ping"),
        ("[1700000000.1] 64 bytes from a (192.0.2.1): icmp_seq=1 time=4 ms\n", "output of ping"),
        ('{"time": 0, "mbps": 1}\n{"time": 1, "mbps": 2}\n', "as CSV"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda each: repr(each[-24:]),
)
def test_what_is_not_one_test_of_one_direction_is_refused(read, text, message):
    with pytest.raises(BadInput, match=message):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        f"^C{OMIT}\niperf3: interrupt - the client has terminated\n",
        f"iperf3: interrupt - the client has terminated\n{OMIT}",
        f"{OMIT}\n{OMIT}",
        OMIT + '\n{"start": {}, "intervals": [], "error": "interrupt - the server has terminated"}',
        STREAM.rpartition('{"event":"end"')[0] + '^C{"event":"error","data":"interrupt"}\n',
        f"```json\n{OMIT}\n```\n",
    ],
    ids=range(6),
)
def test_json_with_what_ctrl_c_adds(read, text):
    trace = read(text)
    assert trace.duration_ms == pytest.approx(3000, abs=10)
    assert trace.mean_mbps == pytest.approx(10.1, abs=0.05)


def iperf3_text(*rows):
    return "".join(
        f"[  5] {span} sec {size} KBytes {rate} Kbits/sec\n" for span, size, rate in rows
    )


@pytest.mark.parametrize(
    ("rows", "lengths_ms", "rates"),
    [
        # -O 1 with no omitted line; -O 1 -i 2; a file without its first line; -O 1 -i 0.9;
        # a short last interval; an outage after -O; a skipped interval.
        ([("1.00-1.00", 1000, 4096), ("1.00-2.00", 1000, 8192)], [1000] * 2, [8.19] * 2),
        ([("1.00-2.00", 2000, 5461), ("2.00-4.00", 2000, 8192)], [2000] * 2, [8.19] * 2),
        ([("1.00-2.00", 1000, 8192), ("2.00-5.00", 3000, 8192)], [1000, 3000], [8.19] * 2),
        ([("0.10-0.90", 900, 7373), ("0.90-1.80", 900, 8192)], [900] * 2, [8.19] * 2),
        ([("1.00-2.00", 2000, 5461), ("2.00-2.01", 5, 4096)], [2000, 10], [8.19, 4.1]),
        ([("1.00-1.00", 0, 0), ("1.00-2.00", 1000, 8192)], [1000] * 2, [0, 8.19]),
        ([("0.00-1.00", 1000, 8192), ("1.05-2.00", 950, 8192)], [1000, 50, 950], [8.19, 0, 8.19]),
    ],
)
def test_intervals_that_iperf3_labels_oddly(read, rows, lengths_ms, rates):
    trace = read(iperf3_text(*rows))
    assert (trace.rate_bps.lengths_ms.tolist(), rates_mbps(trace)) == (lengths_ms, rates)


def flent(**results):
    meta = {name: {"UNITS": "ms" if "Ping" in name else "Mbits/s"} for name in results}
    document = {"metadata": {"SERIES_META": meta}, "x_values": [0, 1, 2, 3, 4], "results": results}
    return json.dumps(document)


def test_flent_gives_the_sum_of_its_downloads_while_they_ran(read):
    series = {
        "Ping (ms) ICMP": [30] * 5,
        "TCP upload sum": [None, None, 1, 1, None],
        "TCP download BE": [None, None, 4, 8, None],
        "TCP download avg": [None, None, 5, 10, None],
        "TCP download sum": [None, None, 10, 20, None],
    }
    assert rates_mbps(read(flent(**series))) == [10, 20]
    assert rates_mbps(read(flent(**series), "@column=TCP upload sum")) == [1, 1]
    del series["TCP download sum"]
    with pytest.raises(BadInput, match=r"TCP download BE, TCP download avg\. Add @column"):
        read(flent(**series))


def test_a_gap_in_flents_series_is_asked_about(read):
    text = flent(**{"TCP download": [None, 10, None, 4, 6]})
    with pytest.raises(BadInput, match=r"at 2 s.*@where=TCP download=\*"):
        read(text)
    assert read(text, "@where=TCP download=*").mean_mbps == 6


def test_flents_pings_are_not_rates(read):
    with pytest.raises(BadInput, match="no throughput"):
        read(flent(**{"Ping (ms) ICMP": [30] * 5}))


def test_opennetlab_gives_both_directions_with_delay_and_loss(read):
    down = [{"duration": 1000, "capacity": 8000, "rtt": 80, "loss": 0.1, "jitter": 5}]
    up = [{"duration": 1000, "capacity": 500}]
    trace = read(json.dumps({"downlink": {"trace_pattern": down}, "uplink": {"trace_pattern": up}}))
    assert (trace.mean_mbps, trace.up.rate_bps.mean) == (8, 500_000)
    assert (trace.down.delay_ms.mean, trace.up.delay_ms.mean) == (40, 40)
    assert (trace.down.loss_pct.mean, trace.up.loss_pct) == (10, None)
    assert "Warning: jitter is not replayed." in trace.notes


def test_gnettrack_may_have_unnamed_neighbours_in_every_row_and_events(read):
    header = "Timestamp\tOperatorname\tNetworkTech\tDL_bitrate\tUL_bitrate\tEVENT\tNTech1\t\n"
    rows = [(0, 4000, ""), (1, 6000, ""), (1, 6000, "HANDOVER_DATA_4G4G"), (2, 8000, "")]
    text = header + "".join(
        f"2024.05.06_09.00.0{second}\tA, Inc.\t4G\t{rate}\t9\t{event}" + "\t4G\t-101" * 3 + "\n"
        for second, rate, event in rows
    )
    assert rates_mbps(read(text)) == [4, 6, 8]
    with pytest.raises(BadInput, match="@where=Operatorname="):
        read(text + text.replace("A, Inc.", "B"), "@sort")
