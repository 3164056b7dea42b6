"""Captures of every shape give the link's rate, or name what is unclear and how to settle it."""

import gzip
import io
import random
import re
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

import dpkt
import pytest
from captures import (
    COOKED,
    COOKED_V2,
    ETHERNET,
    RAW,
    START_S,
    Section,
    cooked_v2,
    each_ms,
    ethernet,
    ipv4,
    ipv6,
    pcap,
)

from cellbench.support.errors import BadInput
from cellbench.traces.model import opportunities

FULL = each_ms(ipv4)
ON_ETHERNET = each_ms(lambda ms: ethernet(ipv4(ms)))
CHATTER = each_ms(lambda ms: ethernet(ipv4(ms, 100, 8, 9)), range(0, 200, 20))
MACS, VLAN = bytes(12), b"\x81\0\0\x07"
BLUETOOTH = 201


def in_turn(*frames):
    return sorted((frame for each in frames for frame in each), key=lambda frame: frame[0])


def rate(trace):
    return trace.duration_ms, pytest.approx(trace.mean_mbps)


def refusal(read, content, options=""):
    with pytest.raises(BadInput) as caught:
        read(content, options)
    return str(caught.value)


def rates_of_choices(read, content):
    """The mean rate under each option that the refusal offers."""
    options = re.findall(r"@\S*[^\s.,]", refusal(read, content))
    return {option: round(read(content, option).mean_mbps, 2) for option in options}


def first_and_second_half(order="<", **second):
    return bytes(Section().interface(FULL[:100])) + bytes(Section(order).interface(**second))


SHAPES = {
    "big-endian": pcap(FULL, order=">"),
    "nanoseconds": pcap(FULL, ticks_per_s=10**9),
    "checksum bits": pcap(ON_ETHERNET, ETHERNET | 0x24000000),
    "VLAN": pcap(each_ms(lambda ms: MACS + VLAN + b"\x08\0" + ipv4(ms)), ETHERNET),
    "three VLANs": pcap(
        each_ms(lambda ms: MACS + b"\x88\xa8\0\1" + 2 * VLAN + b"\x86\xdd" + ipv6(ms)), ETHERNET
    ),
    "cooked VLAN": pcap(each_ms(lambda ms: bytes(14) + VLAN + b"\x08\0" + ipv4(ms)), COOKED),
    "cooked v2": pcap(each_ms(lambda ms: cooked_v2(ipv4(ms), 3)), COOKED_V2),
    "MPLS": pcap(each_ms(lambda ms: MACS + b"\x88\x47\0\1\0\x40\0\2\1\x40" + ipv4(ms)), ETHERNET),
    "PPPoE": pcap(
        each_ms(lambda ms: MACS + b"\x88\x64\x11\0\0\1\x05\xde\0\x21" + ipv4(ms)), ETHERNET
    ),
    "PPP": pcap(each_ms(lambda ms: b"\xff\x03\0\x57" + ipv6(ms)), 9),
    "loopback": pcap(each_ms(lambda ms: b"\2\0\0\0" + ipv4(ms)), 0),
    "extension headers": pcap(
        each_ms(lambda ms: ipv6(ms, 1500, 0, b"\x3c\0\1\4\0\0\0\0\6\0\1\4\0\0\0\0"))
    ),
    "cut in an extension header": pcap(
        each_ms(lambda ms: ipv6(ms, 1500, 60, b"\6\x20\1\xff" + bytes(260)))
    ),
    "fragments of ESP": pcap(
        each_ms(lambda ms: ipv6(ms, 1500, 44, struct.pack(">BxHI", 50, ms % 2 * 1447 + 1, ms // 2)))
    ),
    "ESP": pcap(each_ms(lambda ms: ipv6(ms, 1500, 50))),
    "big-endian pcapng": bytes(Section(">").interface(FULL, resolution=9)),
    "obsolete blocks": bytes(Section().interface(CHATTER, ETHERNET).interface(FULL, block=2)),
    "two link types": bytes(Section().interface(CHATTER, ETHERNET).interface(FULL)),
    "two clocks": bytes(
        Section().interface(CHATTER, ETHERNET).interface(ON_ETHERNET, ETHERNET, resolution=9)
    ),
    "binary clock": bytes(
        Section().interface([], ETHERNET, 9).interface(FULL, resolution=128 + 20)
    ),
    "unread interface": bytes(Section().interface([(0, b"\4\x0e\0")], BLUETOOTH).interface(FULL)),
    "simple blocks beside": bytes(Section().interface(CHATTER, ETHERNET, block=3).interface(FULL)),
    "handover": bytes(Section().interface(FULL[:100]).interface(FULL[100:], offset_s=START_S)),
    "negative offset": bytes(Section().interface(FULL[:100]).interface(FULL[100:], offset_s=-60)),
    "two sections": first_and_second_half(frames=FULL[100:]),
    "unlike sections": first_and_second_half(
        ">", frames=ON_ETHERNET[100:], link=ETHERNET, resolution=9, offset_s=1000
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_packet_each_ms_is_12_mbps_whatever_holds_it(read, shape):
    trace = read(SHAPES[shape])
    assert rate(trace) == (200, 12)
    assert len(trace.notes) == 1


@pytest.mark.parametrize("shape", ["unlike sections", "binary clock", "obsolete blocks", "PPPoE"])
def test_tshark_finds_the_same_packets_in_the_files_built_here(shape):
    Path("file").write_bytes(SHAPES[shape])
    command = ["tshark", "-r", "file", "-Y", "ip.len == 1500", "-Tfields", "-eframe.time_epoch"]
    times_s = subprocess.run(command, capture_output=True, check=True).stdout.split()
    assert [round(1000 * (float(each) - START_S)) for each in times_s] == list(range(200))


def test_what_mergecap_joins_is_read(read):
    Path("lan").write_bytes(pcap(CHATTER, ETHERNET))
    Path("modem").write_bytes(pcap(FULL, ticks_per_s=10**9))
    subprocess.run(["mergecap", "-w", "merged", "lan", "modem"], check=True)
    trace = read(Path("merged").read_bytes())
    assert rate(trace) == (200, 12)
    assert "on interface 1" in trace.notes[0]


def test_packets_seen_on_two_interfaces_are_never_counted_twice(read):
    late = [(time_ms + 30, frame) for time_ms, frame in ON_ETHERNET]
    both = bytes(Section().interface(FULL, name="wwan0").interface(late, ETHERNET, name="br0"))
    assert re.search(r"\(wwan0\).*\(br0\).*@interface=0 or @interface=1", refusal(read, both))
    for name in ("0", "1", "wwan0", "br0"):
        assert rate(read(both, f"@interface={name}")) == (200, 12)
    assert "50% of its packets are there twice" in refusal(read, both, "@interface=0+1")
    assert "interface 0 (wwan0), interface 1 (br0)" in refusal(read, both, "@interface=0+eth9")


def test_the_devices_behind_any_are_interfaces(read):
    frames = [(ms, cooked_v2(packet, device)) for ms, packet in FULL for device in (2, 5)]
    assert "@interface=if2 or @interface=if5" in refusal(read, pcap(frames, COOKED_V2))
    assert rate(read(pcap(frames, COOKED_V2), "@interface=if5")) == (200, 12)
    twice = 2 * bytes(Section().interface(frames[::2], COOKED_V2))
    assert "@interface=if2 or @interface=1.if2" in refusal(read, twice)
    assert rate(read(twice, "@interface=1.if2")) == (200, 12)


def test_copies_that_are_cut_at_different_places_are_still_copies(read):
    tags = (b"", VLAN)
    frames = [(ms, bytes(14) + tag + b"\x08\0" + packet) for ms, packet in FULL for tag in tags]
    assert "there twice" in refusal(read, pcap(frames, COOKED))


def test_a_few_copies_are_counted_with_a_warning(read):
    assert "9% of the packets look like copies" in read(pcap(in_turn(FULL, FULL[:20]))).notes[1]


def test_one_flow_on_two_links_is_either_link_or_their_sum(read):
    content = bytes(Section().interface(FULL[::2]).interface(FULL[1::2]))
    choices = {"@interface=0": 6.03, "@interface=1": 6.03, "@interface=0+1": 12}
    assert rates_of_choices(read, content) == choices


def test_two_busy_interfaces_are_both_named(read):
    other = each_ms(lambda ms: ethernet(ipv4(ms, 500, 8, 9)))
    content = bytes(Section().interface(other, ETHERNET).interface(FULL))
    assert rates_of_choices(read, content) == {"@interface=1": 12, "@interface=0": 4}


def test_a_gap_between_sections_is_not_taken_for_an_outage(read):
    content = first_and_second_half(frames=each_ms(ipv4, range(9900, 10_000)))
    choices = {"@interface=0": 12, "@interface=1": 12, "@interface=0+1": 0.24}
    assert rates_of_choices(read, content) == choices


def test_two_busy_senders_are_both_named(read):
    content = pcap(in_turn(FULL, each_ms(lambda ms: ipv4(ms, 1000, sender=3))))
    assert rates_of_choices(read, content) == {
        "@sender=192.0.2.1@receiver=192.0.2.2": 12,
        "@sender=192.0.2.3@receiver=192.0.2.2": 8,
        "@receiver=192.0.2.2": 20,
    }
    assert "busiest flow goes from 192.0.2.1" in refusal(read, content, "@sender=192.0.2.2")
    assert "not an IP address" in refusal(read, content, "@sender=phone")


def test_a_lesser_sender_is_left_out_with_a_warning(read):
    trace = read(pcap(in_turn(FULL, each_ms(lambda ms: ipv4(ms, 300, sender=3)))))
    assert rate(trace) == (200, 12)
    assert re.search("20% more.*@receiver=192.0.2.2", trace.notes[1])


@pytest.mark.parametrize("make", [ipv4, ipv6])
@pytest.mark.parametrize("blank_ms", [range(200), [77]])
def test_a_length_of_0_is_refused_as_offloading(read, make, blank_ms):
    data = each_ms(lambda ms: make(ms, length=0 if ms in blank_ms else None))
    acks = each_ms(lambda ms: ipv4(ms, 40, 2, 1))
    assert "no length, as with offloading" in refusal(read, pcap(in_turn(data, acks)))


def test_a_length_of_0_in_another_flow_does_no_harm(read):
    assert rate(read(pcap([(0, ipv4(0, 3000, 2, 1, length=0)), *FULL]))) == (200, 12)


def test_an_empty_ipv6_packet_is_40_bytes(read):
    frames = [*each_ms(ipv6), (199, ipv6(0, 40, 59)[:40])]
    assert rate(read(pcap(frames))) == (200, 12 + 40 * 8 / 200_000)


def test_a_jumbogram_has_the_length_in_its_option(read):
    option = b"\6\0\xc2\4" + (75_000 - 40).to_bytes(4)
    trace = read(pcap(each_ms(lambda ms: ipv6(ms, 75_000, 0, option, length=0))))
    assert rate(trace) == (200, 600)
    assert "Offloading has merged them" in trace.notes[1]


def test_a_stray_broken_packet_is_left_out_with_a_warning(read):
    trace = read(pcap([(0, b""), *FULL]))
    assert rate(trace) == (200, 12)
    assert "1 of the frames on interface 0 end before" in trace.notes[1]


def test_packets_that_the_capture_missed_are_told(read):
    assert "missed 31 packets" in read(bytes(Section(">").interface(FULL).missed(31))).notes[1]


def test_a_busier_interface_that_is_not_read_is_not_passed_over(read):
    content = bytes(Section().interface(FULL, BLUETOOTH).interface(CHATTER, ETHERNET))
    assert "link type 201" in refusal(read, content)
    assert list(rates_of_choices(read, content).values()) == [0.04]
    assert len(read(content, "@interface=1").notes) == 1


def test_packets_out_of_order_are_sorted_only_if_that_is_slight_or_asked_for(read):
    assert rate(read(pcap([*FULL[5:10], *FULL[:5], *FULL[10:]]))) == (200, 12)
    swapped = pcap([*FULL[100:], *FULL[:100]])
    assert "time goes back by 199 ms at packet 101" in refusal(read, swapped)
    assert rate(read(swapped, "@sort")) == (200, 12)


REFUSED = {
    "no timestamp": bytes(Section().interface(FULL, block=3)),
    "resolution of 100 ms": bytes(Section().interface(FULL, resolution=1)),
    "end before their IP addresses": pcap(each_ms(ipv6), snap_bytes=30),
    "rate would be too low": pcap(in_turn(FULL, each_ms(lambda ms: ipv4(ms, length=7)))),
    "link type 127": pcap(FULL, 127),
    "are not IP": pcap(FULL, ETHERNET),
    "holds no IP packets.": pcap([], RAW),
    "under 1 ms": pcap(FULL[:1]),
    "24 hours": pcap([*FULL, (10**8, ipv4(0))]),
}


@pytest.mark.parametrize("complaint", REFUSED)
def test_what_gives_no_rate_is_refused_by_its_cause(read, complaint):
    assert complaint in refusal(read, REFUSED[complaint])


@pytest.mark.parametrize("shape", ["nanoseconds", "big-endian pcapng"])
@pytest.mark.parametrize("lost_bytes", [1, 50, 105])
def test_the_fix_for_a_capture_that_is_cut_short_works(read, shape, lost_bytes):
    said = refusal(read, SHAPES[shape][:-lost_bytes])
    assert "cut short near packet 200" in said
    command = said.rpartition(": ")[2].replace("IN OUT", "file fixed")
    subprocess.run(command.split(), capture_output=True)
    assert rate(read(Path("fixed").read_bytes())) == (199, 12)


def test_damage_anywhere_raises_nothing_but_bad_input(read):
    draw = random.Random(1)
    section = Section().interface(CHATTER[:1], ETHERNET, 9, 5, "eth0").interface(FULL[:3]).missed(1)
    for whole in (bytes(section), pcap(each_ms(lambda ms: ethernet(ipv6(ms)), range(3)), ETHERNET)):
        for at in range(4, len(whole)):
            for content in (whole[:at], whole[:at] + draw.randbytes(1) + whole[at + 1 :]):
                with suppress(BadInput):
                    assert read(content).mean_mbps > 0


def written_by_dpkt(writer, link, wrap, copies=1, is_numbered=True):
    """1500 bytes each 2 ms one way, cut to 60 by the capture, and small ACKs the other way."""
    buffer = io.BytesIO()
    out = writer(buffer, linktype=link)
    for ms in range(0, 1000, 2):
        for hosts, size in (((1, 2), 1500), ((2, 1), 40)):
            src, dst = (bytes([192, 0, 2, host]) for host in hosts)
            segment = dpkt.tcp.TCP(seq=ms * is_numbered, data=bytes(size - 40))
            packet = bytes(dpkt.ip.IP(src=src, dst=dst, p=6, data=segment))
            for _ in range(copies):
                out.writepkt(wrap + packet[:60], 1_700_000_000 + (ms + 0.5) / 1000)
    return buffer.getvalue()


@pytest.mark.parametrize("writer", [dpkt.pcap.Writer, dpkt.pcapng.Writer])
@pytest.mark.parametrize(
    ("link", "wrap"),
    [
        (1, bytes(12) + b"\x08\0"),
        (113, bytes(14) + b"\x08\0"),
        (276, b"\x08\0" + bytes(18)),
        (101, b""),
    ],
)
def test_a_capture_gives_its_busiest_direction(read, writer, link, wrap):
    trace = read(gzip.compress(written_by_dpkt(writer, link, wrap)))
    assert opportunities(trace.rate_bps, 0, trace.duration_ms).tolist() == [1, 0] * 499 + [1]
    assert "from 192.0.2.1 to 192.0.2.2" in trace.notes[0]


@pytest.mark.parametrize("copies", [2, 3])
def test_a_capture_that_saw_each_packet_on_several_interfaces_is_refused(read, copies):
    with pytest.raises(BadInput, match="Capture on one"):
        read(written_by_dpkt(dpkt.pcap.Writer, 113, bytes(14) + b"\x08\0", copies))


def test_packets_that_are_all_identical_are_not_copies(read):
    trace = read(written_by_dpkt(dpkt.pcap.Writer, 101, b"", is_numbered=False))
    assert trace.mean_mbps == pytest.approx(6, rel=0.002)


def test_a_capture_of_something_else_is_refused(read):
    with pytest.raises(BadInput, match="damaged"):
        read(written_by_dpkt(dpkt.pcap.Writer, 101, b"\x55" * 40))
