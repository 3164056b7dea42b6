import bz2
import gzip
import io
import json
import lzma
import re
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

from cellbench.support.errors import BadInput
from cellbench.traces import source
from cellbench.traces.model import opportunities


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner/trace", data)
        archive.writestr("__MACOSX/inner/._trace", "x")
    return buffer.getvalue()


def iperf_json(*sums):
    return json.dumps({"start": {}, "intervals": [{"sum": each} for each in sums]})


# Each is 1 s at 1.5 Mbit/s and then 2 s at 6 Mbit/s: 4.5 Mbit/s over 3 s.
MAHIMAHI = "".join(f"{ms}\n" for ms in [*range(8, 1001, 8), *range(1002, 3001, 2)])
IPERF_TEXT = """Connecting to host 192.0.2.1, port 5201
[ ID] Interval           Transfer     Bitrate
[  5]   0.00-1.00   sec  9.00 MBytes  75.5 Mbits/sec                  (omitted)
[  5]   0.00-1.00   sec   183 KBytes  1500 Kbits/sec
[  5]   1.00-3.00   sec  1.43 MBytes  6.00 Mbits/sec
- - - - - - - - - - - - - - - - - - - - - - - - -
[  5]   0.00-3.00   sec  1.61 MBytes  4.50 Mbits/sec                  receiver
"""
SAMPLES = {
    "mahimahi": MAHIMAHI,
    "time-rate": "0 9\n1 1.5\n3 6\n",
    "csv": "time_ms,rate_kbps\n0,9\n1000,1500\n3000,6000\n",
    "nyu-mets": "1500,Kbits/sec\n6,Mbits/sec\n6000000,bits/sec\n",
    "norway-ghent": "1285675666 5000 59.8 10.7 187500 1000\n1285675668 7000 59.8 10.7 1500000 2000",
    "ucc": "Timestamp,Speed,RSRP,DL_bitrate,UL_bitrate\n2020.01.01_23.59.59,0,-90,1000,1\n"
    "2020.01.01_23.59.59,0,-,2000,1\n2020.01.02_00.00.00,0,-90,-,1\n"
    "2020.01.02_00.00.00,0,-90,6000,1\n2020.01.02_00.00.01,0,-90,6000,1\n",
    "sabre-json": '[{"duration_ms": 1000, "bandwidth_kbps": 1500, "latency_ms": 20},\n'
    '{"duration_ms": 2000, "bandwidth_kbps": 6000, "latency_ms": 20}]',
    "iperf3-json": iperf_json(
        {"seconds": 1, "bits_per_second": 9e7, "omitted": True},
        {"seconds": 1, "bits_per_second": 1.5e6},
        {"seconds": 2, "bits_per_second": 6e6},
    ),
    "iperf3-text": IPERF_TEXT,
    "cellbench": '{"cellbench_trace": 1,\n'
    '"down": {"rate_bps": {"ends_ms": [1000, 3000], "values": [1.5e6, 6e6]}}}',
}
SAVINGS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "comment": lambda text: ("# recorded in a café\n" + text).encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "zip": zipped,
    "gzip in a zip": lambda text: zipped(gzip.compress(text.encode())),
}


def assert_is_the_sample(trace):
    assert trace.duration_ms == 3000
    assert trace.mean_mbps == pytest.approx(4.5)
    assert trace.rate_bps.each_ms(0, 1000).mean() == pytest.approx(1.5e6)


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("form", SAMPLES)
def test_each_format_however_it_was_saved(read, form, saving):
    trace = read(SAVINGS[saving](SAMPLES[form]))
    assert trace.format == form
    assert_is_the_sample(trace)


@pytest.mark.parametrize(
    "text",
    [
        "Drive test, Bob's car\ntime (s),throughput (Mbit/s)\n0,9\n1,1.5\n3,6\n",
        "Throughput over time\n0 9\n1 1.5\n3 6\n",
        "Zeit (s);Durchsatz (Mbit/s)\n0,0;9,0\n1,0;1,500\n3,0;6,0\n",
        "0,0 9,0\n1,0 1,5\n3,0 6,0\n",
        '"0","9"\n"1","1,5"\n"3","6"\n',
        ",time_s,rate_mbps\n0,0,9\n1,1,1.5\n2,3,6\n",
        ",0,1\n0,0,9\n1,1,1.5\n2,3,6\n",
        "time,rate\nms,kbit/s\n0,9\n1000,1500\n3000,6000\n",
        "# time_ms rate_kbps\n0.0e+00 9.0e+00\n1.0e+03 1.5e+03\n3.0e+03 6.0e+03\n",
        "time (s)  rate (kB/s)\n0  9\n1  187.5\n3  750\n",
        "timeMs\tdownlinkKbps\n0\t9\n1000\t1500\n3000\t6000\n",
        "1700000000 9\n1700000001 1.5\n1700000003 6\n",
        "1700000000000,9\n1700000001000,1.5\n1700000003000,6\n",
        "2024-02-29 23:59:59 9\n2024-03-01 00:00:00 1.5\n2024-03-01 00:00:02 6\n",
        "time,Mbps\n2024-03-01T10:00:00Z,9\n2024-03-01T11:00:01+01:00,1.5\n2024-03-01T10:00:03Z,6",
        "date,time,Mbps\n1/3/24,11:59:59 AM,9\n1/3/24,12:00:00 PM,1.5\n1/3/24,12:00:02 PM,6\n",
        "duration_s,capacity_mbit_s\n1,1.5\n2,6\n",
        "start_s,end_s,bits_per_second\n0,1,1500000\n1,3,6000000\n",
        "start_s,mbps\n0,1.5\n1,6\n2,6\n",
        "time_s,rate,unit\n0,9,Mbit/s\n1,1500,kbit/s\n3,6,Mbit/s\n",
        "time_s;kbps\n0;9,5\n1;1.500,0\n3;6 000\n",
        "1,5;Mbits/sec\n6,0;Mbits/sec\n6;Mbits/sec\n",
        "time_ms\n" + MAHIMAHI,
        "".join(f"{float(ms):.18e}\n" for ms in MAHIMAHI.split()),
        IPERF_TEXT.replace("[  5]", "[SUM]") + "[  7] 0.00-1.00 sec 1 KBytes 8 Kbits/sec\n",
    ],
    ids=lambda text: repr(text[:30]),
)
def test_other_spellings(read, text):
    assert_is_the_sample(read(text))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("0 9\n1 1500\n3 6000\n", "@rate-unit=kbit/s"),
        ("time_s,rate\n0,9\n1,1.5\n3,6\n", "@rate-unit=Mbps"),
        ("TIME_S,RATE_KBPS\n0,9\n1,187.5\n3,750\n", "@rate-unit=kB/s"),
        ("0 9\n1000 1.5\n3000 6\n", "@time-unit=ms"),
        ("rate_mbps\n1.5\n6\n6\n", "@time-unit=1s"),
        ("1.5\n6\n6\n", "@rate-unit=Mbit/s@time-unit=1s"),
        ("time_s,a_mbps,b_mbps\n0,1,9\n1,1,1.5\n3,1,6\n", "@column=b_mbps"),
    ],
)
def test_what_is_ambiguous_is_asked_for(read, text, options):
    with pytest.raises(BadInput, match=options.partition("=")[0]):
        read(text)
    assert_is_the_sample(read(text, options))


def test_flags_for_other_files_do_not_turn_a_broken_mahimahi_trace_into_rates(read):
    with pytest.raises(BadInput, match="time goes back"):
        read(MAHIMAHI + "5\n", rate_unit="kbit/s", time_unit="s")


def test_assumed_units_are_said(read):
    notes = " ".join(read(SAMPLES["time-rate"]).notes)
    assert "taken as seconds" in notes and "taken as Mbit/s" in notes


def test_a_files_own_unit_beats_the_flag(read):
    assert_is_the_sample(read(SAMPLES["csv"], rate_unit="Gbit/s", time_unit="s"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "line 1: the file is empty"),
        ("0\n0\n0\n", "line 1: every time is 0"),
        ("0 0\n1 0\n2 0\n", "line 1: the rate is 0"),
        ("1\n\n5\n3\n", "line 4: time goes back from 5 to 3 ms"),
        ("0 1\n2 1\n1 1\n", "line 3: time goes back"),
        ("\n<!DOCTYPE html>\n<html>1\n", "line 2: this is an HTML page"),
        ("version https://git-lfs.github.com/spec/v1\nsize 9\n", "line 1: this is a Git LFS"),
        ("404: Not Found", "server's error"),
        ("1\n2\nthree\n4\n", 'line 3: "three" is not a time'),
        ("1\n2\n0x10\n", 'line 3: "0x10" is not a time'),
        ("NaN\n2\n3\n", 'line 1: "NaN" is not a time'),
        ("-1\n2\n", "line 1: -1 ms is not within"),
        ("1700000000000\n1700000000001\n", "subtract the first time"),
        ("0 1\n1 -2\n", "line 2: -2 in column 2 is negative"),
        ("0 1\n1 nan\n2 1\n", 'line 2: "nan" in column 2'),
        ("t_s,mbps\n#DIV/0!,1\n1,1\n2,1\n", 'line 2: "#DIV/0!"'),
        ("oops,Mbits/sec\n1,Mbits/sec\n2,Mbits/sec\n", 'line 1: "oops"'),
        ("0 1\n1 1\n2\n3 1\n", "line 3: this row has 1 values"),
        ('t_s,kbps\n0,"1,500"\n1,"2,500"\n', "could be 1500 or 1.500"),
        ("t_s;kbps\n0;1.500\n1;2.500\n", "could be 1500 or 1.500"),
        ("# rates in kbit/s, by the second\n0 5\n1 5\n", "names a unit"),
        ("time,Mbps\n1/2/24 23:59:59,1\n2/2/24 00:00:00,1\n", "order of day and month"),
        ("".join(f"{n},{3 * n}\n" for n in range(20)), "rows numbered"),
        ("t_s,Gbps\n0,1\n1,900\n", "Check its unit"),
        ("t_s,mbps,loss_pct\n0,1,0\n1,1,101\n", "the loss is 101%"),
        (IPERF_TEXT * 2, "one whole test in each file"),
        (IPERF_TEXT + "[  5]   3.00-4.00   sec  1.4", "line 8: this interval is cut short"),
        (iperf_json({"seconds": 1, "bits_per_second": 1e6, "packets": 9}), "what was offered"),
        (SAMPLES["ucc"] + "2020.01.02_01.00.00,0,-90,1,1\n", "line 7: nothing was logged"),
        ('[{"duration_ms": 5, "bandwidth_kbps": -1}]', "entry 1, bandwidth_kbps"),
        ('{"intervals": [\n{"sum"', "line 2: the JSON is broken"),
        ('{"cellbench_trace": 2, "new": 1}', "version 2 of its format"),
        (SAMPLES["cellbench"].replace("3000", "900"), "ends that rise"),
        (gzip.compress(MAHIMAHI.encode(), mtime=0)[:-20], "damaged"),
        (bytes(range(256)), "binary"),
    ],
    ids=lambda each: repr(each[:24]),
)
def test_refusals_name_the_file_and_the_cause(read, content, message):
    with pytest.raises(BadInput, match=f"^file.*{re.escape(message)}"):
        read(content)


def test_a_rate_in_a_file_is_replayed_as_mahimahi_would_with_a_warning(read):
    trace = read("500000\n")
    assert opportunities(trace.rate_bps, 0, 1_000_000).nonzero()[0].tolist() == [499_999, 999_999]
    assert "one packet in 500 s" in trace.notes[0]


def test_a_time_of_zero_falls_on_the_end_of_the_period(read):
    assert opportunities(read("0\n2\n2\n4\n").rate_bps, 0, 8).tolist() == [0, 2, 0, 2] * 2


def test_silence_at_the_end_of_a_log_is_kept(read):
    trace = read("0 12\n1 12\n2 0\n4 0\n")
    assert (trace.duration_ms, trace.mean_mbps) == (4000, 3)
    assert opportunities(trace.rate_bps, 0, 5000).tolist() == [1] * 1000 + [0] * 3000 + [1] * 1000


def test_rows_closer_than_a_millisecond_keep_their_bits(read):
    trace = read("t_us,mbps\n" + "".join(f"{250 * n},{40 * (n % 4 == 1)}\n" for n in range(41)))
    assert trace.rate_bps.each_ms(0, 10) == pytest.approx([10e6] * 10)


def test_skipped_seconds_of_a_ucc_log_do_not_move_its_mean(read):
    trace = read(SAMPLES["ucc"].replace("00.00.01", "00.00.04"))
    assert (trace.duration_ms, trace.mean_mbps) == (6000, 4.5)


def test_columns_of_uplink_delay_and_loss(read):
    trace = read("duration_s,ul_kbps,dl_mbps,rtt_ms,loss (%),rsrp\n1,500,8,50,2,-90\n")
    assert (trace.mean_mbps, trace.up.rate_bps.mean) == (8, 500_000)
    assert (trace.down.delay_ms.mean, trace.up.delay_ms.mean) == (25, 25)
    assert (trace.down.loss_pct.mean, trace.up.loss_pct) == (2, None)
    assert "Columns not used: rsrp." in trace.notes


def test_a_delay_file_needs_a_capacity(read, one):
    with pytest.raises(BadInput, match="TRACE@delay=file"):
        read("10\n10\n30\n" * 100)
    trace = one("12Mbit/s@delay=file")
    assert trace.up.delay_ms.each_ms(0, 40).tolist() == [10] * 20 + [30] * 10 + [10] * 10


@pytest.mark.parametrize("block_chars", [1, 7, 64])
def test_blocks_change_neither_counts_nor_line_numbers(read, monkeypatch, block_chars):
    monkeypatch.setattr(source, "BLOCK_CHARS", block_chars)
    times_ms = np.sort(np.random.default_rng(1).integers(1, 130, 400))
    text = "".join(f"{ms}\n" for ms in times_ms)
    counts = opportunities(read(text).rate_bps, 0, times_ms[-1])
    assert counts.tolist() == np.bincount(times_ms)[1:].tolist()
    with pytest.raises(BadInput, match="line 402: time goes back"):
        read(text + "# the end\n5\n")


def test_memory_follows_the_length_of_a_trace_and_not_its_lines(one):
    def peak_bytes(packets_per_ms):
        Path("file").write_bytes(b"".join(b"%d\n" % ms * packets_per_ms for ms in range(1, 20_001)))
        tracemalloc.start()
        assert one("file").mean_mbps == 12 * packets_per_ms
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(400) < 1.5 * peak_bytes(40)


def test_an_archive_may_not_expand_beyond_the_limit(read, monkeypatch):
    monkeypatch.setattr(source, "MAX_WHOLE_BYTES", 1000)
    with pytest.raises(BadInput, match="the limit for its format"):
        read(gzip.compress(b"0 1\n" * 1000))
