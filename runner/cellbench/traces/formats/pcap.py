"""A capture of a flow that saturates the link, taken at its receiver: pcap or pcapng."""

import ipaddress
import struct
from collections import Counter, defaultdict, deque
from collections.abc import Iterator

import numpy as np

from cellbench.traces.model import Channel, Trace
from cellbench.traces.series import check_period, from_impulses
from cellbench.traces.source import MAX_STREAMED_BYTES, Source

_MAGIC = {"a1b2c3d4", "d4c3b2a1", "a1b23c4d", "4d3cb2a1", "0a0d0d0a"}
_MTU_BYTES = 1500
_ETHERNET, _COOKED, _COOKED_V2 = 1, 113, 276
# Link types whose header has a fixed size: BSD loopback, and raw IP under its four numbers.
_HEADER_BYTES = {0: 4, 108: 4, 12: 0, 101: 0, 228: 0, 229: 0}
# The fractions of duplicates that 2 to 10 copies give. Above that, all packets are identical.
_DOUBLED = 0.25, 0.91
_REMEMBERED_PACKETS = 256  # each interface may be captured a batch at a time

Hosts = tuple[bytes, bytes]


class _Repeats:
    """Counts the packets that are just like one shortly before them."""

    def __init__(self) -> None:
        self._recent: deque[int] = deque(maxlen=_REMEMBERED_PACKETS)
        self._counts: Counter[tuple[Hosts, bool]] = Counter()

    def add(self, hosts: Hosts, fingerprint: int) -> None:
        self._counts[hosts, fingerprint in self._recent] += 1
        self._recent.append(fingerprint)

    def share(self, hosts: Hosts) -> float:
        return self._counts[hosts, True] / (self._counts[hosts, True] + self._counts[hosts, False])


def matches(source: Source) -> bool:
    return source.head_bytes[:4].hex() in _MAGIC


def read(source: Source) -> Trace:
    """The IP bytes in each ms, between the two hosts and in the direction that carried most."""
    flows: defaultdict[Hosts, Counter[int]] = defaultdict(Counter)
    oversized: Counter[Hosts] = Counter()
    repeats = _Repeats()
    for time_us, hosts, size, fingerprint in _packets(source):
        flows[hosts][time_us // 1000] += size
        oversized[hosts] += size > _MTU_BYTES
        repeats.add(hosts, fingerprint)
    if not flows:
        raise source.error("the capture holds no IP packets.")
    hosts = max(flows, key=lambda each: flows[each].total())
    times_ms, sizes = np.array(sorted(flows[hosts].items()), np.int64).T
    if len(times_ms) < 2:
        raise source.error("its busiest flow lasts under 1 ms. Capture a long transfer.")
    if _DOUBLED[0] < (repeated := repeats.share(hosts)) < _DOUBLED[1]:
        raise source.error(
            f"{repeated:.0%} of its packets are there twice or more, which would multiply the "
            "rate. That comes from capturing on several interfaces, as with -i any. "
            "Capture on one."
        )
    check_period(times_ms[-1] - times_ms[0] + 1)
    sender, receiver = map(ipaddress.ip_address, hosts)
    share = sizes.sum() / sum(flow.total() for flow in flows.values())
    notes = [
        f"The packets from {sender} to {receiver}, {share:.0%} of the bytes, are taken as the "
        "capacity. That holds only if they kept the link full and were captured at the receiver."
    ]
    if oversized[hosts]:
        notes.append(
            f"Warning: {oversized[hosts]} packets are over {_MTU_BYTES} bytes. Offloading has "
            "merged them, so the trace is burstier than the link."
        )
    rate_bps = from_impulses(times_ms - times_ms[0] + 1, sizes * 8000)
    return Trace(source.name, Channel(rate_bps), format="pcap", notes=tuple(notes))


def _packets(source: Source) -> Iterator[tuple[int, Hosts, int, int]]:
    """Each IP packet's time in µs, hosts, size before the capture cut it short, and a hash."""
    import dpkt  # type: ignore[import-untyped]  # slow to load, and seldom needed

    frames = {_ETHERNET: dpkt.ethernet.Ethernet, _COOKED: dpkt.sll.SLL, _COOKED_V2: dpkt.sll2.SLL2}
    number = read_bytes = 0
    with source.open() as file:
        try:
            reader = dpkt.pcap.UniversalReader(file)
            link = reader.datalink()
            if link not in frames and link not in _HEADER_BYTES:
                raise source.error(f"link type {link} is not read. Capture Ethernet or raw IP.")
            for time_s, data in reader:
                number, read_bytes = number + 1, read_bytes + len(data) + 16
                if read_bytes > MAX_STREAMED_BYTES:
                    raise source.too_large(MAX_STREAMED_BYTES)
                if link in frames:
                    packet = frames[link](data).data
                else:
                    data = data[_HEADER_BYTES[link] :]
                    packet = (dpkt.ip6.IP6 if data[0] >> 4 == 6 else dpkt.ip.IP)(data)
                if isinstance(packet, dpkt.ip.IP | dpkt.ip6.IP6):
                    if packet.v != (4 if isinstance(packet, dpkt.ip.IP) else 6):
                        raise ValueError("not IP after all")
                    size = packet.len if packet.v == 4 else packet.plen + 40
                    if not size:
                        raise source.error(
                            f"packet {number} has no length, as with offloading at a sender. "
                            "Capture at the receiver."
                        )
                    hosts = packet.src, packet.dst
                    fingerprint = hash((hosts, getattr(packet, "id", 0), bytes(packet.data)))
                    yield round(time_s * 1_000_000), hosts, size, fingerprint
        except (dpkt.Error, ValueError, IndexError, struct.error):
            raise source.error(
                f"the capture is damaged or cut short near packet {number + 1}. "
                "Keep the part before it, as with editcap -r."
            ) from None
