"""Builds packets, pcap files and pcapng files byte by byte."""

import struct
from ipaddress import ip_address

START_S = 1_700_000_000
ETHERNET, RAW, COOKED, COOKED_V2 = 1, 101, 113, 276
SNAP_BYTES = 96


def tcp(number):
    return struct.pack(">HHIIHHHH", 80, 50000, number * 1448 % 2**32, 1, 0x5010, 999, 0, 0)


def ipv4(number, size=1500, sender=1, receiver=2, length=None):
    fields = 0x45, 0, size if length is None else length, number % 2**16, 0x4000, 64, 6, 0
    hosts = bytes([192, 0, 2, sender, 192, 0, 2, receiver])
    return (struct.pack(">BBHHHBBH", *fields) + hosts + tcp(number)).ljust(size, b"\0")


def ipv6(number, size=1500, next_header=6, extensions=b"", length=None):
    fields = 6 << 28, size - 40 if length is None else length, next_header, 64
    hosts = ip_address("2001:db8::1").packed + ip_address("2001:db8::2").packed
    return (struct.pack(">IHBB", *fields) + hosts + extensions + tcp(number)).ljust(size, b"\0")


def ethernet(packet):
    return bytes(12) + (b"\x86\xdd" if packet[0] >> 4 == 6 else b"\x08\0") + packet


def cooked_v2(packet, device):
    return struct.pack(">HHIHBB8x", 0x0800, 0, device, 1, 0, 6) + packet


def each_ms(make, times_ms=range(200)):
    """Pairs of a time and a frame. With packets of 1500 bytes, that is 12 Mbit/s."""
    return [(time_ms, make(time_ms)) for time_ms in times_ms]


def pcap(frames, link=RAW, order="<", ticks_per_s=10**6, snap_bytes=SNAP_BYTES):
    magic = 0xA1B2C3D4 if ticks_per_s == 10**6 else 0xA1B23C4D
    parts = [struct.pack(f"{order}IHHIIII", magic, 2, 4, 0, 0, snap_bytes, link)]
    for time_ms, frame in frames:
        time, kept = divmod(time_ms * ticks_per_s // 1000, ticks_per_s), frame[:snap_bytes]
        parts += [struct.pack(f"{order}IIII", START_S + time[0], time[1], len(kept), len(frame))]
        parts += [kept]
    return b"".join(parts)


def padded(data):
    return data + bytes(-len(data) % 4)


class Section:
    """One section of a pcapng file. Its packets are written in the order of their times."""

    def __init__(self, order="<"):
        self.order, self.interfaces, self.packets, self.last = order, [], [], b""

    def block(self, kind, body):
        length = struct.pack(f"{self.order}I", 12 + len(padded(body)))
        return struct.pack(f"{self.order}I", kind) + length + padded(body) + length

    def option(self, code, value):
        return struct.pack(f"{self.order}HH", code, len(value)) + padded(value)

    def interface(self, frames, link=RAW, resolution=6, offset_s=0, name="", block=6):
        index, order = len(self.interfaces), self.order
        options = self.option(2, name.encode()) if name else b""
        if resolution != 6:
            options += self.option(9, bytes([resolution]))
        if offset_s:
            options += self.option(14, struct.pack(f"{order}q", offset_s))
        header = struct.pack(f"{order}HHI", link, 0, SNAP_BYTES)
        self.interfaces.append(self.block(1, header + options + bytes(4)))
        ticks_per_s = 2 ** (resolution - 128) if resolution > 127 else 10**resolution
        for time_ms, frame in frames:
            ticks = -(-((START_S - offset_s) * 1000 + time_ms) * ticks_per_s // 1000)
            kept = frame[:SNAP_BYTES]
            rest = struct.pack(f"{order}IIII", *divmod(ticks, 2**32), len(kept), len(frame))
            header = {
                6: struct.pack(f"{order}I", index) + rest,
                2: struct.pack(f"{order}HH", index, 0xFFFF) + rest,
                3: struct.pack(f"{order}I", len(frame)),
            }[block]
            self.packets.append((time_ms, self.block(block, header + kept)))
        return self

    def missed(self, count):
        drops = self.option(5, struct.pack(f"{self.order}Q", count))
        self.last = self.block(5, bytes(12) + drops + bytes(4))
        return self

    def __bytes__(self):
        header = self.block(0x0A0D0D0A, struct.pack(f"{self.order}IHHq", 0x1A2B3C4D, 1, 0, -1))
        no_names = self.block(4, bytes(4))
        packets = [block for _, block in sorted(self.packets, key=lambda each: each[0])]
        return b"".join([header, *self.interfaces, no_names, *packets, self.last])
