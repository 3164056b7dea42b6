"""What a guest counted, and the checks that a run must pass before it gives a number."""

from dataclasses import dataclass, field
from pathlib import Path

from cellbench.guest.abi import read_counters, read_parameters
from cellbench.measure.packet_statistics import PacketStatistics
from cellbench.model.run import Run
from cellbench.support.errors import RunFailed

DEVICE_DROPS = ("rx_errors", "rx_dropped", "tx_errors", "tx_dropped")
# Not Ip.OutDiscards: each shell causes one as it waits for its dnsmasq. Not Tcp.InErrs: it counts
# the repeated SYN-ACKs that an outage at the start lets through together.
STACK_DROPS = (
    *("Ip.InHdrErrors", "Ip.InAddrErrors", "Ip.InDiscards", "Ip.OutNoRoutes", "IpExt.InNoRoutes"),
    *("Tcp.InCsumErrors", "TcpExt.ListenDrops", "TcpExt.TCPBacklogDrop", "TcpExt.TCPRcvQDrop"),
    *("TcpExt.TCPOFODrop", "TcpExt.TCPZeroWindowDrop", "TcpExt.RcvPruned", "TcpExt.OfoPruned"),
)
MEMORY_LIMITS = (
    *("TcpExt.TCPMemoryPressures", "TcpExt.TCPAbortOnMemory", "TcpExt.PruneCalled"),
    "TcpExt.TCPWqueueTooBig",
)


Counts = dict[str, int]


@dataclass
class Counters:
    parameters: dict[str, dict[str, str]]  # as read back from each module
    counters: dict[str, Counts]  # of each namespace
    paths: dict[str, Counts] = field(default_factory=dict)
    accounts: dict[str, list[Counts]] = field(default_factory=dict)  # each path's, for each flow
    algorithms: list[str] = field(default_factory=list)  # as read back from each flow's socket
    # What each flow's sockets had counted at three moments. Only those of TCP flows are read.
    flows: list[Counts] = field(default_factory=list)
    warmed: dict[int, Counts] = field(default_factory=dict)
    stopped: dict[int, Counts] = field(default_factory=dict)


def read_counters_of_run(root: Path) -> Counters:
    counters = {path.stem: read_counters(path) for path in root.glob("*.counters")}
    books = Counters(read_parameters(root), counters)
    for line in (root / "link.books").read_text().splitlines():
        kind, name, *items = line.split()
        entry = dict(item.split("=") for item in items)
        algorithm = entry.pop("algorithm", "")
        counts = {key: int(value) for key, value in entry.items()}
        if kind == "flow":
            books.algorithms.append(algorithm)
            books.flows.append(counts)
        elif kind == "path":
            books.paths[name] = counts
        elif kind == "account":
            books.accounts.setdefault(name, []).append(counts)
        else:
            (books.warmed if kind == "warmed" else books.stopped)[int(name)] = counts
    return books


def require_equal(first: str, first_count: int, second: str, second_count: int) -> None:
    if first_count != second_count:
        raise RunFailed(f"books: {first}: {first_count}, but {second}: {second_count}")


def check_conservation(run: Run, books: Counters, tally: PacketStatistics) -> None:
    """Raises RunFailed at the first thing that does not add up."""
    _check_algorithms(run, books)
    if run.program:
        _check_beside_program(books)
    else:
        _check_no_other_drops(books)
        _check_no_limit_reached(run, books)
    _check_packets(books)
    _check_each_flow(run, books, tally)
    for is_upward in run.data_ways:
        pairs = zip(run.flows, tally.delivered_bytes, strict=True)
        delivered = sum(own for flow, own in pairs if flow.is_upward == is_upward)
        if delivered > run.offered_bytes(is_upward):
            raise RunFailed(f"books: throughput of {delivered} bytes is above the capacity")
    for flow, delivered in zip(books.flows, tally.delivered_bytes, strict=True):
        if flow and flow["received_bytes"] > delivered:
            raise RunFailed(f"books: goodput of {flow['received_bytes']} bytes is above throughput")


def _check_algorithms(run: Run, books: Counters) -> None:
    asked = [flow.algorithm.name if flow.algorithm else "" for flow in run.flows]
    if books.algorithms != asked:
        raise RunFailed(f"the sockets ran {', '.join(books.algorithms)}, not {', '.join(asked)}")
    for algorithm in run.algorithms:
        for name, value in algorithm.parameters:
            # A module may hide a parameter; one that it shows must have the value asked for.
            shown = books.parameters.get(algorithm.name, {}).get(name, str(value))
            if {"Y": "1", "N": "0"}.get(shown, shown) != str(value):
                raise RunFailed(f"the module {algorithm.name} has {name}={shown}, not {value}")


def _check_packets(books: Counters) -> None:
    for name, path in books.paths.items():
        accounted = path["left"] + path["dropped"] + path["lost"] + path["inside"]
        require_equal(f"packets into {name}", path["entered"], "out, dropped or inside", accounted)
    for name, end in (("down", "client"), ("up", "server")):
        left, received = books.paths[name]["left"], books.counters[end]["path.rx_packets"]
        require_equal(f"packets out of {name}", left, f"into the {end}", received)


def _check_each_flow(run: Run, books: Counters, tally: PacketStatistics) -> None:
    for index, (flow, counted) in enumerate(zip(run.flows, books.flows, strict=True)):
        name = "up" if flow.is_upward else "down"
        account, into = books.accounts[name][index], f"of flow {index} into {name}"
        logged = int(tally.logged[int(flow.is_upward), index].sum())
        require_equal(f"packets {into}", account["entered"], "packets with a known fate", logged)
        if counted:
            seen = account["entered_with_data"] + account["withheld"]
            require_equal("segments sent by TCP", counted["data_segments"], f"those {into}", seen)


def _check_beside_program(books: Counters) -> None:
    """What a program's own sockets refuse is its affair. What the guest loses is not."""
    for place, counters in books.counters.items():
        for name, count in counters.items():
            if count and name.endswith((*DEVICE_DROPS, "TCPMemoryPressures")):
                raise RunFailed(f"a drop outside the modelled link: {name} is {count} in {place}")
    if any(flow.get("socket_closed") for flow in books.flows[1:]):
        raise RunFailed("the connection of the flow beside the program was closed")


def _check_no_other_drops(books: Counters) -> None:
    strays = {"strays": sum(path["strays"] for path in books.paths.values())}
    for place, counters in (books.counters | {"path": strays}).items():
        for name, count in counters.items():
            if count and (name in STACK_DROPS or name.endswith((*DEVICE_DROPS, "strays"))):
                raise RunFailed(f"a drop outside the modelled link: {name} is {count} in {place}")


def _check_no_limit_reached(run: Run, books: Counters) -> None:
    for place, counters in books.counters.items():
        for name in MEMORY_LIMITS:
            if counters[name]:
                raise RunFailed(
                    f"a memory limit was reached: {name} is {counters[name]} in {place}"
                )
    for index, flow in enumerate(books.flows):
        for end in ("receiver", "sender"):
            if (limited_ms := flow.get(f"{end}_limited_ms")) and not run.socket_bytes:
                raise RunFailed(
                    f"a socket limit was reached: the {end}'s buffer held flow {index} back "
                    f"for {limited_ms} ms"
                )
        if flow.get("socket_closed"):
            raise RunFailed(f"the connection of flow {index} was closed")
    if run.up.rate_bps is None and (waited_ms := books.paths["up"]["longest_wait_ms"]) > 1:
        raise RunFailed(f"the generated uplink was a bottleneck: an ACK waited {waited_ms} ms")
