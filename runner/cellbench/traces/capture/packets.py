"""The IP packet in a frame. Only its link and IP headers are read, so what it carries is free."""

from typing import NamedTuple

from cellbench.traces.capture.container import Frame

# Link types, by tcpdump's numbers.
_ETHERNET, _COOKED, _COOKED_V2 = 1, 113, 276
_PPP = 9, 50
_RAW_IP = 12, 14, 101, 228, 229
_LOOPBACK = 0, 108
# Where the EtherType is, and where the header ends.
_ETHERTYPE_LAYOUT = {_ETHERNET: (12, 14), _COOKED: (14, 16), _COOKED_V2: (0, 20)}

_IP_ETHERTYPES = 0x0800, 0x86DD
_VLAN_ETHERTYPES = 0x8100, 0x88A8, 0x9100, 0x9200
_MPLS_ETHERTYPES = 0x8847, 0x8848
_PPPOE_ETHERTYPE = 0x8864
_PPP_IP_PROTOCOLS = b"\x00\x21", b"\x00\x57", b"\x21", b"\x57"  # in full, and compressed

_HOP_BY_HOP, _TCP, _ROUTING, _NO_NEXT_HEADER, _DESTINATION_OPTIONS = 0, 6, 43, 59, 60
_JUMBO_OPTION = b"\xc2\x04"


class Packet(NamedTuple):
    sender: bytes
    receiver: bytes
    size_bytes: int  # by its header; 0 where offloading left that blank
    fingerprint: bytes  # the same for two copies of it, even if a router lies between them


class Unread(Exception):
    """The frame gives no IP packet. The text says why, as a phrase about several frames."""


class Broken(Unread):
    """The frame should hold an IP packet, but its header cannot be read."""


def device_index(frame: Frame) -> int:
    """Linux's index of the device, which `-i any` records in each frame; otherwise 0."""
    return int.from_bytes(frame.data[4:8]) if frame.interface.link_type == _COOKED_V2 else 0


def ip_packet(frame: Frame) -> Packet:
    data = frame.data[_ip_start(frame.interface.link_type, frame.data) :]
    version = data[0] >> 4 if data else 4
    if version not in (4, 6):
        raise Broken("are damaged, or not of the link type that the capture names")
    if len(data) < (20 if version == 4 else 40):
        raise Broken("end before their IP addresses (capture with -s 128)")
    return _ipv4(data) if version == 4 else _ipv6(data)


def _ip_start(link_type: int, data: bytes) -> int:
    if link_type in _RAW_IP:
        return 0
    if link_type in _LOOPBACK:
        return 4
    if link_type in _PPP:
        return _after_ppp(data, 2 if data.startswith(b"\xff\x03") else 0)
    if link_type not in _ETHERTYPE_LAYOUT:
        raise Unread(f"have link type {link_type}, which is not read (capture Ethernet or raw IP)")
    type_at, start = _ETHERTYPE_LAYOUT[link_type]
    while (ethertype := int.from_bytes(data[type_at : type_at + 2])) in _VLAN_ETHERTYPES:
        type_at, start = start + 2, start + 4
    if ethertype in _IP_ETHERTYPES:
        return start
    if ethertype == _PPPOE_ETHERTYPE:
        return _after_ppp(data, start + 6)
    if ethertype in _MPLS_ETHERTYPES:
        for label_at in range(start, len(data) - 4, 4):
            is_last_label = data[label_at + 2] & 1
            if is_last_label and data[label_at + 4] >> 4 in (4, 6):
                return label_at + 4
    raise Unread("are not IP")


def _after_ppp(data: bytes, start: int) -> int:
    for protocol in _PPP_IP_PROTOCOLS:
        if data.startswith(protocol, start):
            return start + len(protocol)
    raise Unread("are not IP")


def _ipv4(data: bytes) -> Packet:
    header_bytes, size_bytes = 4 * (data[0] & 0xF), int.from_bytes(data[2:4])
    if header_bytes < 20 or 0 < size_bytes < header_bytes:
        raise Broken("have a damaged IP header")
    identification_and_offset = data[4:8]
    payload = _telling_part(data[9], data[header_bytes:size_bytes])
    return Packet(data[12:16], data[16:20], size_bytes, identification_and_offset + payload)


def _ipv6(data: bytes) -> Packet:
    protocol, payload_bytes = data[6], int.from_bytes(data[4:6])
    if not payload_bytes and protocol == _HOP_BY_HOP and data[42:44] == _JUMBO_OPTION:
        payload_bytes = int.from_bytes(data[44:48]) if len(data) >= 48 else 0
    size_bytes = 40 + payload_bytes if payload_bytes or protocol == _NO_NEXT_HEADER else 0
    start = 40
    while protocol in (_HOP_BY_HOP, _ROUTING, _DESTINATION_OPTIONS) and start + 2 <= len(data):
        protocol, start = data[start], start + 8 * (data[start + 1] + 1)
    payload = _telling_part(protocol, data[start:size_bytes])
    return Packet(data[8:24], data[24:40], size_bytes, payload)


def _telling_part(protocol: int, payload: bytes) -> bytes:
    """Enough to tell packets apart, and so little that every copy has it, wherever it was cut."""
    return payload[: 16 if protocol == _TCP else 32]
