"""Tables in which the wrong column or the wrong rows are easy to take."""

import re

import pytest

from cellbench.support.errors import BadInput


def table(header, *rows):
    """Rows may be given on one line, with blanks between them."""
    return "\n".join([header, *(row for each in rows for row in each.split(" "))]) + "\n"


def series(name, labels, step_s=0):
    """Two series of 20 and 2 Mbit/s over 2 s, the second `step_s` after the first."""
    rows = [f"{s},{labels[0]},20 {s + step_s},{labels[1]},2" for s in range(3)]
    return table(f"time_s,{name},rate_mbps", *rows)


PLAIN = table("time_s,rate_mbps", "0,5 1,10 2,30")
DAY = "2024-05-06T09:00:0"


def assert_is_20_mbps_for_2_s(trace):
    assert (trace.duration_ms, trace.mean_mbps) == (2000, pytest.approx(20))


@pytest.mark.parametrize(
    "text",
    [
        *(f"{mark * 70}\n# ring road\n{mark * 70}\n{PLAIN}{mark * 70}\n" for mark in "#/%-=*"),
        "##########\n# time_ms rate_kbps #\n##########\n0 5\n1000 10000\n2000 30000\n",
        "time_s rate_mbps\n------ ---------\n0 5\n1 10\n2 30\n",
        *(
            f"# {remark}\n" + "0,5\n1,10\n2,30\n".replace(",", blank)
            for remark in ("downlink trace", "throughput (LTE)", "ring road, evening (wet)")
            for blank in ", "
        ),
        table("time_ms (phone),mbps", "0,5 1000,10 2000,30"),
        table("timestamp,interval_start,interval_end,mbps", f"{DAY}1,0,1,10 {DAY}2,1,2,30"),
        table("t,mbps,note", "0,5, 1,20,up 1.5,20,down", "1.7,20, 2,20,"),
        f"The log:\n\n```csv\n{PLAIN}```\n\nIt is from Monday.\n",
        "| time_s | rate_mbps |\n|--:|:--|\n| 0 | 5 |\n| 1 | 10 |\n| 2 | 30 |\n",
        table("TIME_S,RATE_MBIT_S", "0,5 1,10 2,30"),
        table("time_s,DL Bandwidth (MHz),dl_prb_rate,mbps", "0,9,9,5 1,9,9,10 2,9,9,30"),
        table("time_s,dl_code_rate,dl_error_rate,mbps", "0,9,9,5 1,9,9,10 2,9,9,30"),
        table("time_s,total_mbps,dl_mbps", "0,9,5 1,9,10 2,9,30"),
        table("response_time_s,time_s,mbps", "1,0,5 2,1,10 9,2,30"),
        table("download_time_ms,when,mbps", f"1,{DAY}0,5 2,{DAY}1,10 9,{DAY}2,30"),
        table("chunk_time,clock,mbps", ".1,0,5 .2,1,10 .3,2,30"),
        table("time_s,rate (K-bps)", "0,5 1,10000 2,30000"),
        table("time_s,mbps", "0,5 0,6 1,4 1,16 2,50 2,10"),
        table("offset,elapsed_s,mbps", "1,0,5 2,1,10 9,2,30"),
        table("start_time,t,mbps", "7,0,5 7,1,10 7,2,30"),
        table("time,timestamp,mbps", ".4,1700000000,5 .9,1700000001,10 .5,1700000002,30"),
        table("timestamp,elapsed_ms,mbps", f"{DAY}0,0,5 {DAY}1,1010,10 {DAY}2,2020,30"),
        table("seconds_since_start,mbps", "0,5 1,10 2,30"),
        table("time,mbps", "20240506090059,5 20240506090100,10 20240506090101,30"),
        'time_s,mbps,note\n0,5,"a\n\n""b"",\nc"\n1,10,5" mast\n2,30,\n',
        'time_s,mbps,note\n0,5,"\n1,10,"\n2,30,"\n',
        f"time,rsrp,mbps,a,b\n{DAY}0,-,5\n{DAY}1,-90,10,1,1\n{DAY}2,-90,30,1,1\n",
        series("link", ["UL", "DL"]).replace("UL,20", "UL,1").replace("DL,2", "DL,20"),
        series("test", ["Download", "Upload"], 0.5),
        table("time_s,cell_id,mbps", "0,7,20 .5,7,20 1,8,20 1.5,8,20 1.7,7,20 2,7,20"),
        table("time_s,cqi,mbps", "0,7,20 .5,8,20 1,7,20 1.5,8,20 1.7,7,20 2,8,20"),
    ],
    ids=lambda text: repr(text[:40]),
)
def test_what_has_one_plausible_reading_is_read(read, text):
    assert_is_20_mbps_for_2_s(read(text))


@pytest.mark.parametrize(
    ("text", "named", "option"),
    [
        (table("time_s,dl_bandwidth,mbps", "0,9,5 1,9,10 2,9,30"), "dl_bandwidth", "@column=mbps"),
        (table("t,dl_max_mbps,mbps", "0,9,5 1,9,10 2,9,30"), "dl_max_mbps", "@column=mbps"),
        (table("t,ul_mbps,rx", "0,9,5 1,9,10 2,9,30"), '"rx"', "@column=rx@rate-unit=Mbps"),
        (table("t,video_kbps,dl", "0,9,5 1,9,10 2,9,30"), '"dl"', "@rate-unit=Mbps"),
        (table("T,DL_MBPS", "0,5 1,10 2,30"), "bits or bytes", "@rate-unit=Mbit/s"),
        (table("t,rate (0.1 Mbps)", "0,5 1,10 2,30"), "no unit", "@rate-unit=Mbit/s"),
        (table("t,time,mbps", "0,0,5 4,1,10 8,2,30"), '"t" spans 8 s', "@time-column=time"),
        (table("fetch_time_s,mbps", "0,5 1,10 2,30"), "or a clock", "@time-column=fetch_time_s"),
        (series("iface", ["wwan0", "wlan0"]), '"wwan0", "wlan0"', "@where=iface=wwan0"),
        (series("Netz", ["A", "B"], 0.5), '"A", "B"', "@where=Netz=A"),
        (series("flow", [1, 2], 0.1), '"1", "2"', "@where=flow=1"),
        (series("x", [1, 2]), '"1", "2"', "@where=x=1"),
        (series("way", ["rx", "tx"], 5), "both directions", "@where=way=RX"),
        (series("dir", ["dl", "ul"]) + "3,idle,0\n", '"dl", "ul", "idle"', "@where=dir=dl"),
        (series("is_uplink", [0, 1], 5), "both directions", "@where=is_uplink=0"),
        (table("t,flow,mbps", "0,1,20 1,1,20 1,2,2 2,2,2 2,1,20"), '"1", "2"', "@where=flow=1"),
        (
            table("t,cell,mbps", *(f"{n / 10},{'AABB'[n % 4]},20" for n in range(21))),
            '"A", "B"',
            "@where=cell=A",
        ),
        (
            table("part_time_s,dt,mbps", ".1,1700000000,5 .2,1700000001,10 .3,1700000002,30"),
            '"dt" 2 s',
            "@time-column=dt",
        ),
        (series("mode", "DU", 5), "both directions", "@where=mode=D"),
        (series("reverse", ["true", "false"], 5), "both directions", "@where=reverse=true"),
        (table("t,mbps", "0,36 0,4 1,36 1,4 2,36 2,4"), "two directions", "@where=mbps=*"),
        (table("t,dl_retx_rate,mbps", "0,9,5 1,9,10 2,9,30"), "dl_retx_rate", "@column=mbps"),
        (
            table("t,max_mbps,measured", "0,9,5 1,9,10 2,9,30"),
            '"measured"',
            "@column=measured@rate-unit=Mbps",
        ),
        (series("dir", [0, 1], 5), "both directions", "@where=dir=0"),
        (table("t,state,mbps", "0,up,5 1,down,0 2,up,40"), '"up", "down"', "@where=state=*"),
        (table("t,mbps,event", "0,5, 1,10, 1.5,, 2,30,"), "write 0", "@where=mbps=*"),
    ],
    ids=lambda each: repr(each[:30]),
)
def test_two_readings_are_named_with_the_option_that_chooses(read, text, named, option):
    with pytest.raises(BadInput, match=re.escape(named)) as raised:
        read(text)
    assert option.partition("=")[0] in str(raised.value)
    assert_is_20_mbps_for_2_s(read(text, option))


def test_the_uplinks_rows_are_its_recorded_uplink(read):
    assert read(series("direction", ["down", "up"], 0.5)).up.rate_bps.mean == 2e6


def test_sorting_does_not_average_one_interface_with_another(read):
    with pytest.raises(BadInput, match="several series"):
        read(table("t,dev,mbps", "0,a,1 1,a,1 2,a,1 0,b,9 1,b,9 2,b,9"), "@sort")


def test_an_event_in_the_place_of_a_sample_may_be_an_outage(read):
    with pytest.raises(BadInput, match='line 5: column "mbps" is empty'):
        read(table("t,mbps,event", "0,5, 1,5, 2,5, 3,,lost 4,5, 5,5,"))


@pytest.mark.parametrize(
    "header",
    [
        "time (ticks),mbps",
        "time_jiffies,mbps",
        "time_s,rate (thousand kbps)",
        "time_s,rate (log Mbps)",
        "time_s,rate (µbit/s)",
        "time_s,rate (Mbit/s/km)",
        "time (?s),mbps",
        "time_\ufffds,mbps",
        "time (Î¼s),mbps",
        "time [100 ms],mbps",
        "time (tenths of s),mbps",
        "time,rate\nticks,Mbit/s",
        "time,rate\nticks,packets",
        "duration (frames),mbps",
        "time_s,rate (packets/s)",
        "time_s,rate (Mbit/min)",
        "Zeit (Takte),Durchsatz (Pakete)",
        "Zeit,Durchsatz (Pakete/s)",
        "zeit_us,durchsatz",
        "# time (ticks), then the rate, and more",
    ],
)
def test_a_unit_that_is_not_understood_is_never_replaced(read, header):
    with pytest.raises(BadInput, match=r"unit|@column"):
        read(f"{header}\n0,5\n1,10\n2,30\n")


@pytest.mark.parametrize("header", ["ticks,pkts", "tti,kbit"])
def test_a_header_of_other_amounts_is_not_skipped_as_a_title(read, header):
    with pytest.raises(BadInput, match="which column holds the rate"):
        read(table(header, "0,5 1,10 2,30"))


def test_a_mahimahi_trace_in_another_unit_is_refused(read):
    with pytest.raises(BadInput, match="is not ms"):
        read("time (ticks)\n1\n2\n3\n")


@pytest.mark.parametrize("title", ["# downlink", "uplink", "# start of the drive (evening)"])
def test_a_title_leaves_a_mahimahi_trace_what_it_is(read, title):
    assert read(f"{title}\n1\n2\n3\n").mean_mbps == 12


def test_a_damaged_first_row_is_not_taken_for_a_title(read):
    with pytest.raises(BadInput, match='line 2: "about 5"'):
        read("time,mbps\n09:00:00 CDT,about 5\n09:00:01 CDT,1\n09:00:02 CDT,1\n")


def test_a_change_of_time_zone_is_refused(read):
    with pytest.raises(BadInput, match="line 3: the time zone changes from CDT to CST"):
        read("time,mbps\n2024-11-03 01:59:59 CDT,1\n2024-11-03 01:00:00 CST,1\n")


def test_lines_are_counted_through_a_cell_of_several(read):
    with pytest.raises(BadInput, match='line 4: "x"'):
        read('t,mbps,note\n0,5,"a\nb"\n1,x,\n')


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    "unit", ["#", "/", " ", "1", "1 ", '"', ',"', "(", " (", "-", "\n", "# \n"]
)
def test_a_long_line_is_read_or_refused_and_does_not_hang(read, unit):
    long = unit * 200_000
    for text in (f"{long}\n{PLAIN}", f"{PLAIN}{long}x\n", f"1\n2\n{long}x\n"):
        try:
            assert read(text).duration_ms in (2, 2000)
        except BadInput as error:
            assert str(error).startswith("file")
