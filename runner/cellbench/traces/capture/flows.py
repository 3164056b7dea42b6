"""A capture's bytes, added up for each interface, sender and receiver."""

from collections import Counter, OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv6Address, ip_address

from cellbench.traces.capture.container import Frame, Interface
from cellbench.traces.capture.packets import Broken, Packet, Unread, device_index, ip_packet

MTU_BYTES = 1500
_REMEMBERED_PACKETS = 4096  # a copy may come a whole queue after its original

Address = IPv4Address | IPv6Address


@dataclass(frozen=True)
class Device:
    """An interface of the capture or, where that is `any`, one of the devices behind it."""

    interface: Interface
    index: int = 0

    @property
    def key(self) -> str:
        """Its own name for `@interface=`: 1 for an interface, and if3 or 1.if3 for a device."""
        number = self.interface.number
        if not self.index:
            return str(number)
        return f"{number}.if{self.index}" if number else f"if{self.index}"

    @property
    def names(self) -> set[str]:
        return {self.key, str(self.interface.number), self.interface.name} - {""}

    def __str__(self) -> str:
        name = self.interface.name
        return f"interface {self.key}" + (f" ({name})" if name else "")


@dataclass(eq=False)
class Flow:
    """The packets from one host to another, on one device."""

    device: Device
    sender: Address
    receiver: Address
    bytes_by_ms: Counter[int] = field(default_factory=Counter)
    total_bytes: int = 0
    packets: int = 0
    oversized_packets: int = 0
    # How many of its packets are just like one shortly before, by the device that had that one.
    copies: Counter[Device] = field(default_factory=Counter)
    # The numbers of the first packets, if any, that have no length and no time.
    first_without_length: int = 0
    first_without_time: int = 0
    # The furthest that its time goes back, and at which packet.
    step_back: tuple[int, int] = (0, 0)
    latest_ms: int | None = None

    @property
    def hosts(self) -> tuple[Address, Address]:
        return self.sender, self.receiver

    def add(self, number: int, frame: Frame, packet: Packet) -> None:
        if not packet.size_bytes:
            self.first_without_length = self.first_without_length or number
        # A packet with no length still weighs, so that its flow is not passed over for the ACKs.
        self.total_bytes += packet.size_bytes or max(frame.wire_bytes, MTU_BYTES)
        self.packets += 1
        self.oversized_packets += packet.size_bytes > MTU_BYTES
        if frame.time_us is None:
            self.first_without_time = self.first_without_time or number
            return
        time_ms = frame.time_us // 1000
        self.bytes_by_ms[time_ms] += packet.size_bytes
        if self.latest_ms is None or time_ms > self.latest_ms:
            self.latest_ms = time_ms
        elif self.latest_ms - time_ms > self.step_back[0]:
            self.step_back = self.latest_ms - time_ms, number


@dataclass
class Skipped:
    """The frames of one device that gave no IP packet for one reason."""

    device: Device
    reason: str
    is_broken: bool
    frames: int = 0
    total_bytes: int = 0


def flows_of(frames: Iterable[Frame]) -> tuple[list[Flow], list[Skipped]]:
    flows: dict[tuple[Interface, int, bytes, bytes], Flow] = {}
    skipped: dict[tuple[Device, str], Skipped] = {}
    recent: OrderedDict[Packet, Device] = OrderedDict()
    for number, frame in enumerate(frames, 1):
        index = device_index(frame)
        try:
            packet = ip_packet(frame)
        except Unread as error:
            device, reason = Device(frame.interface, index), str(error)
            new = Skipped(device, reason, isinstance(error, Broken))
            like_it = skipped.setdefault((device, reason), new)
            like_it.frames += 1
            like_it.total_bytes += frame.wire_bytes
            continue
        key = frame.interface, index, packet.sender, packet.receiver
        if not (flow := flows.get(key)):
            hosts = ip_address(packet.sender), ip_address(packet.receiver)
            flow = flows[key] = Flow(Device(frame.interface, index), *hosts)
        flow.add(number, frame, packet)
        if earlier := recent.get(packet):
            flow.copies[earlier] += 1
        recent[packet] = flow.device
        if len(recent) > _REMEMBERED_PACKETS:
            recent.popitem(last=False)
    return list(flows.values()), list(skipped.values())
