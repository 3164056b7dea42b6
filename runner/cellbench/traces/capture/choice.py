"""Which of a capture's flows show the link's capacity. Where that is unclear, the user says."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from ipaddress import ip_address
from itertools import pairwise

from cellbench.support.errors import BadInput
from cellbench.traces.capture.flows import Address, Device, Flow
from cellbench.traces.reading import Reading

# Traffic with this share of the busiest flow's bytes may be the one that was meant.
_RIVAL_HOSTS_SHARE, _RIVAL_INTERFACE_SHARE = 0.5, 0.25
# dumpcap starts its next file at once. After a longer gap, it may not have been running.
_LONGEST_CHANGEOVER_MS = 1000


def total_bytes(flows: Iterable[Flow]) -> int:
    return sum(flow.total_bytes for flow in flows)


def is_wanted(device: Device, reading: Reading) -> bool:
    name = reading.interface
    return name is None or not device.names.isdisjoint([name, *name.split("+")])


def chosen_flows(flows: list[Flow], reading: Reading) -> list[Flow]:
    """The busiest hosts' flows. `@sender` or `@receiver` alone takes all of that host's."""
    flows = _wanted(flows, reading)
    by_hosts = [flows] if reading.sender or reading.receiver else _ranked(flows, lambda f: f.hosts)
    chosen, *others = by_hosts
    if "+" not in (reading.interface or ""):
        _refuse_parallel_devices(chosen)
    devices = {flow.device for flow in chosen}
    for rival in others:
        share = total_bytes(rival) / total_bytes(chosen)
        if devices.isdisjoint(flow.device for flow in rival) and share >= _RIVAL_INTERFACE_SHARE:
            raise BadInput(
                f"it holds {_on_device(chosen)}, and {_on_device(rival)}. Either could be the "
                f"link. Choose with {_option(chosen)} or {_option(rival)}."
            )
        if share >= _RIVAL_HOSTS_SHARE:
            raise BadInput(
                f"it holds {_described(chosen)}, and {_described(rival)}. Either could have "
                f"filled the link. {_how_to_choose_hosts(chosen[0], rival[0])}"
            )
    return chosen


def _how_to_choose_hosts(one: Flow, other: Flow) -> str:
    options = [f"@sender={flow.sender}@receiver={flow.receiver}" for flow in (one, other)]
    choice = f"Choose with {' or '.join(options)}"
    if one.receiver == other.receiver:
        return f"{choice}, or add them up with @receiver={one.receiver}."
    if one.sender == other.sender:
        return f"{choice}, or add them up with @sender={one.sender}."
    return f"{choice}."


def hosts_of(flows: list[Flow]) -> str:
    """A phrase like "from 192.0.2.1 to 192.0.2.2", or "from 3 hosts to 192.0.2.2"."""
    senders, receivers = (
        str(*hosts) if len(hosts) == 1 else f"{len(hosts)} hosts"
        for hosts in ({flow.sender for flow in flows}, {flow.receiver for flow in flows})
    )
    return f"from {senders} to {receivers}"


def _wanted(flows: list[Flow], reading: Reading) -> list[Flow]:
    devices = list(dict.fromkeys(flow.device for flow in flows))
    known = {name for device in devices for name in device.names}
    if (name := reading.interface) and name not in known and not known >= set(name.split("+")):
        raise BadInput(
            f"@interface={name} names an interface that has no IP packets. "
            f"There are some on {', '.join(map(str, devices))}."
        )
    flows = [flow for flow in flows if is_wanted(flow.device, reading)]
    sender, receiver = _address("sender", reading.sender), _address("receiver", reading.receiver)
    wanted = [f for f in flows if sender in (None, f.sender) and receiver in (None, f.receiver)]
    if not wanted:
        raise BadInput(
            f"it holds no packets from {sender or 'any host'} to {receiver or 'any host'}. "
            f"Its busiest flow goes {hosts_of(_ranked(flows, lambda f: f.hosts)[0])}."
        )
    return wanted


def _address(option: str, text: str | None) -> Address | None:
    try:
        return ip_address(text) if text else None
    except ValueError:
        raise BadInput(f"@{option}={text} is not an IP address. Write it like 192.0.2.1.") from None


def _ranked(flows: list[Flow], key: Callable[[Flow], Hashable]) -> list[list[Flow]]:
    """Groups the flows by the key, with the busiest group first."""
    groups = defaultdict(list)
    for flow in flows:
        groups[key(flow)].append(flow)
    return sorted(groups.values(), key=total_bytes, reverse=True)


def _refuse_parallel_devices(flows: list[Flow]) -> None:
    """Allows the flows several devices only if each takes over from the one before."""
    timed = [flow for flow in flows if flow.bytes_by_ms]
    by_device = sorted(_ranked(timed, lambda flow: flow.device), key=_span_ms)
    for first, second in pairwise(by_device):
        gap_ms = _span_ms(second)[0] - _span_ms(first)[1]
        if 0 <= gap_ms <= _LONGEST_CHANGEOVER_MS:
            continue
        both = f"it holds {_on_device(first)}, and {_on_device(second)}"
        choose = f"with {_option(first)} or {_option(second)}"
        join = "@interface=" + "+".join(group[0].device.key for group in by_device)
        if gap_ms > 0:
            raise BadInput(
                f"{both}, which start {gap_ms / 1000:g} s after those end. They could be two "
                f"captures, or one with an outage. Choose one {choose}, "
                f"or keep the gap with {join}."
            )
        raise BadInput(
            f"{both}, at the same time. They could be the same packets seen twice, or those of two "
            f"links. Capture on one interface, choose one {choose}, or add them up with {join}."
        )


def _span_ms(flows: list[Flow]) -> tuple[int, int]:
    return min(min(f.bytes_by_ms) for f in flows), max(max(f.bytes_by_ms) for f in flows)


def _described(flows: list[Flow]) -> str:
    return f"{total_bytes(flows) / 1e6:.3g} MB {hosts_of(flows)}"


def _on_device(flows: list[Flow]) -> str:
    return f"{_described(flows)} on {flows[0].device}"


def _option(flows: list[Flow]) -> str:
    return f"@interface={flows[0].device.key}"
