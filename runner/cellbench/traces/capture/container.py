"""The frames of a pcap or pcapng file, each with its own interface and that interface's clock.

dpkt gives every frame the first interface's link type and clock. Scapy ignores a clock's offset,
and takes damage for the end of the file. So the two containers are read here.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple

from cellbench.support.errors import BadInput
from cellbench.traces.source import MAX_STREAMED_BYTES, Source

# A pcap file's first bytes give its byte order, and the ticks of its clock in a second.
_PCAP = {
    b"\xa1\xb2\xc3\xd4": (">", 10**6),
    b"\xd4\xc3\xb2\xa1": ("<", 10**6),
    b"\xa1\xb2\x3c\x4d": (">", 10**9),
    b"\x4d\x3c\xb2\xa1": ("<", 10**9),
}
_SECTION = b"\x0a\x0d\x0d\x0a"
_SECTION_ORDER = {b"\x1a\x2b\x3c\x4d": ">", b"\x4d\x3c\x2b\x1a": "<"}
MAGIC_NUMBERS = {*_PCAP, _SECTION}

_INTERFACE, _OBSOLETE_PACKET, _SIMPLE_PACKET, _STATISTICS, _ENHANCED_PACKET = 1, 2, 3, 5, 6
# Interface, the time's two halves, captured length and original length.
_PACKET_FIELDS = {_ENHANCED_PACKET: "IIIII", _OBSOLETE_PACKET: "H2xIIII"}
_NAME, _RESOLUTION, _OFFSET = 2, 9, 14  # options of an interface
_DROP_COUNTS = 5, 7  # options of its statistics: by the interface, and by the system
_MAX_RECORD_BYTES = 2**27  # a longer record is damage, and must not be allocated


@dataclass(eq=False)
class Interface:
    number: int  # counted through the whole file, whose sections each start again at 0
    link_type: int
    ticks_per_s: int
    offset_s: int = 0
    name: str = ""
    missed_packets: int = 0  # by the capture's own count, which follows its frames

    def time_us(self, ticks: int) -> int:
        nearest_us = (ticks * 10**6 + self.ticks_per_s // 2) // self.ticks_per_s
        return self.offset_s * 10**6 + nearest_us


class Frame(NamedTuple):
    interface: Interface
    time_us: int | None  # a simple packet block has none
    data: bytes
    wire_bytes: int  # its length before the capture cut it short


class _Damaged(Exception):
    """The file ends inside a record, or a record contradicts itself."""


def frames(source: Source) -> Iterator[Frame]:
    count = 0
    with source.open() as file:
        read = _pcapng_frames if source.head_bytes.startswith(_SECTION) else _pcap_frames
        try:
            for frame in read(_LimitedFile(source, file)):
                count += 1
                yield frame
        except (_Damaged, struct.error):
            fix = f"To keep the part before it: editcap -r IN OUT 1-{count}"
            raise BadInput(
                f"the capture is damaged or cut short near packet {count + 1}. "
                + (fix if count else "Copy it again, or capture anew.")
            ) from None


class _LimitedFile:
    def __init__(self, source: Source, file: IO[bytes]) -> None:
        self._source, self._file, self._read_bytes = source, file, 0

    def read(self, size: int, may_end: bool = False) -> bytes:
        """Exactly `size` bytes. With `may_end`, none at the end of the file."""
        if not 0 <= size <= _MAX_RECORD_BYTES:
            raise _Damaged
        data = self._file.read(size)
        if len(data) < size and (data or not may_end):
            raise _Damaged
        self._read_bytes += len(data)
        if self._read_bytes > MAX_STREAMED_BYTES:
            raise self._source.too_large(MAX_STREAMED_BYTES)
        return data


def _pcap_frames(file: _LimitedFile) -> Iterator[Frame]:
    order, ticks_per_s = _PCAP[file.read(4)]
    (link_field,) = struct.unpack(f"{order}16xI", file.read(20))
    interface = Interface(0, link_field & 0xFFFF, ticks_per_s)  # the high bits describe checksums
    record = struct.Struct(f"{order}IIII")
    while header := file.read(record.size, may_end=True):
        seconds, ticks, captured_bytes, wire_bytes = record.unpack(header)
        time_us = interface.time_us(seconds * ticks_per_s + ticks)
        yield Frame(interface, time_us, file.read(captured_bytes), wire_bytes)


def _pcapng_frames(file: _LimitedFile) -> Iterator[Frame]:
    interfaces: list[Interface] = []  # of this section
    earlier_interfaces = 0

    def known(index: int) -> Interface:
        if index >= len(interfaces):
            raise _Damaged
        return interfaces[index]

    for order, kind, body in _blocks(file):
        if fields := _PACKET_FIELDS.get(kind):
            index, high, low, captured_bytes, wire_bytes = struct.unpack_from(order + fields, body)
            interface, data = known(index), body[20 : 20 + captured_bytes]
            if len(data) < captured_bytes:
                raise _Damaged
            yield Frame(interface, interface.time_us(high << 32 | low), data, wire_bytes)
        elif kind == _SIMPLE_PACKET:
            (wire_bytes,) = struct.unpack_from(f"{order}I", body)
            yield Frame(known(0), None, body[4 : 4 + wire_bytes], wire_bytes)
        elif kind == _INTERFACE:
            interfaces.append(_interface(earlier_interfaces + len(interfaces), order, body))
        elif kind == _STATISTICS:
            (index,) = struct.unpack_from(f"{order}I", body)
            counts = (_options(order, body[12:]).get(code, bytes(8)) for code in _DROP_COUNTS)
            known(index).missed_packets = sum(struct.unpack(f"{order}Q", c)[0] for c in counts)
        elif kind == int.from_bytes(_SECTION):
            earlier_interfaces += len(interfaces)
            interfaces.clear()


def _blocks(file: _LimitedFile) -> Iterator[tuple[str, int, bytes]]:
    """Each block's byte order, which is its section's, and its type and body."""
    order = ""
    while start := file.read(12, may_end=True):
        if start.startswith(_SECTION):
            if start[8:] not in _SECTION_ORDER:
                raise _Damaged
            order = _SECTION_ORDER[start[8:]]
        kind, length = struct.unpack_from(f"{order}II", start)
        block = start + file.read(length - len(start))
        if block[-4:] != block[4:8]:  # a block ends with its length again
            raise _Damaged
        yield order, kind, block[8:-4]


def _interface(number: int, order: str, body: bytes) -> Interface:
    (link_type,) = struct.unpack_from(f"{order}H", body)
    options = _options(order, body[8:])
    (resolution,) = struct.unpack_from("B", options.get(_RESOLUTION, b"\x06"))
    ticks_per_s = (2 if resolution & 0x80 else 10) ** (resolution & 0x7F)
    (offset_s,) = struct.unpack(f"{order}q", options.get(_OFFSET, bytes(8)))
    name = "".join(filter(str.isprintable, options.get(_NAME, b"").decode(errors="replace")))
    return Interface(number, link_type, ticks_per_s, offset_s, name)


def _options(order: str, data: bytes) -> dict[int, bytes]:
    options, at = {}, 0
    while at < len(data):
        code, length = struct.unpack_from(f"{order}HH", data, at)
        if not code:
            break
        options[code] = data[at + 4 : at + 4 + length]
        at += 4 + length + -length % 4
    return options
