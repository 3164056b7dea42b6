"""What a guest counted, and the checks that a run must pass before it gives a number."""

from dataclasses import dataclass
from pathlib import Path

from cellbench.engines.run import Run
from cellbench.engines.tally import Tally
from cellbench.errors import RunFailed
from cellbench.guest.records import Fate, read_counters, read_parameters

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


@dataclass
class Books:
    paths: dict[str, dict[str, int]]
    flows: list[dict[str, int]]  # a program's is empty
    algorithms: list[str]  # as read back from each flow's socket
    parameters: dict[str, dict[str, str]]  # as read back from each module
    counters: dict[str, dict[str, int]]  # of each namespace


def read_books(root: Path) -> Books:
    counters = {path.stem: read_counters(path) for path in root.glob("*.counters")}
    books = Books({}, [], [], read_parameters(root), counters)
    for line in (root / "link.books").read_text().splitlines():
        kind, name, *items = line.split()
        entry = dict(item.split("=") for item in items)
        if kind == "flow":
            books.algorithms.append(entry.pop("algorithm"))
            books.flows.append({key: int(value) for key, value in entry.items()})
        else:
            books.paths[name] = {key: int(value) for key, value in entry.items()}
    return books


def require_equal(first: str, first_count: int, second: str, second_count: int) -> None:
    if first_count != second_count:
        raise RunFailed(f"books: {first}: {first_count}, but {second}: {second_count}")


def check_books(run: Run, books: Books, tally: Tally) -> None:
    """Raises RunFailed at the first thing that does not add up."""
    _check_algorithms(run, books)
    if run.program:
        _check_beside_program(books)
    else:
        _check_no_other_drops(books)
        _check_no_limit_reached(run, books)
    _check_packets(books, tally)
    if (delivered := sum(tally.delivered_bytes)) > run.capacity_bytes:
        raise RunFailed(f"books: throughput of {delivered} bytes is above the capacity")
    for flow, delivered in zip(books.flows, tally.delivered_bytes, strict=True):
        if flow and flow["received_bytes"] > delivered:
            raise RunFailed(f"books: goodput of {flow['received_bytes']} bytes is above throughput")


def _check_algorithms(run: Run, books: Books) -> None:
    asked = [algorithm.name for algorithm in run.flows]
    if books.algorithms != asked:
        raise RunFailed(f"the sockets ran {', '.join(books.algorithms)}, not {', '.join(asked)}")
    for algorithm in run.flows:
        for name, value in algorithm.parameters:
            # A module may hide a parameter; one that it shows must have the value asked for.
            shown = books.parameters.get(algorithm.name, {}).get(name, str(value))
            if {"Y": "1", "N": "0"}.get(shown, shown) != str(value):
                raise RunFailed(f"the module {algorithm.name} has {name}={shown}, not {value}")


def _check_packets(books: Books, tally: Tally) -> None:
    for name, path in books.paths.items():
        accounted = path["left"] + path["dropped"] + path["lost"] + path["inside"]
        require_equal(f"packets into {name}", path["entered"], "out, dropped or inside", accounted)
    down, up = books.paths["down"], books.paths["up"]
    logged = int(sum(tally.packets[fate].sum() for fate in Fate))
    require_equal("packets into down", down["entered"], "packets with a known fate", logged)
    if all(books.flows):
        sent = sum(flow["data_segments"] for flow in books.flows)
        require_equal("segments sent by TCP", sent, "segments into down", down["entered_with_data"])
    for name, path, end in (("down", down, "client"), ("up", up, "server")):
        received = books.counters[end]["path.rx_packets"]
        require_equal(f"packets out of {name}", path["left"], f"into the {end}", received)


def _check_beside_program(books: Books) -> None:
    """What a program's own sockets refuse is its affair. What the guest loses is not."""
    for place, counters in books.counters.items():
        for name, count in counters.items():
            if count and name.endswith((*DEVICE_DROPS, "TCPMemoryPressures")):
                raise RunFailed(f"a drop outside the modelled link: {name} is {count} in {place}")
    if any(flow["socket_closed"] for flow in books.flows[1:]):
        raise RunFailed("the connection of the flow beside the program was closed")


def _check_no_other_drops(books: Books) -> None:
    strays = {"strays": sum(path["strays"] for path in books.paths.values())}
    for place, counters in (books.counters | {"path": strays}).items():
        for name, count in counters.items():
            if count and (name in STACK_DROPS or name.endswith((*DEVICE_DROPS, "strays"))):
                raise RunFailed(f"a drop outside the modelled link: {name} is {count} in {place}")


def _check_no_limit_reached(run: Run, books: Books) -> None:
    for place, counters in books.counters.items():
        for name in MEMORY_LIMITS:
            if counters[name]:
                raise RunFailed(
                    f"a memory limit was reached: {name} is {counters[name]} in {place}"
                )
    for index, flow in enumerate(books.flows):
        for end in ("receiver", "sender"):
            if (limited_ms := flow[f"{end}_limited_ms"]) and not run.autotunes:
                raise RunFailed(
                    f"a socket limit was reached: the {end}'s buffer held flow {index} back "
                    f"for {limited_ms} ms"
                )
        if flow["socket_closed"]:
            raise RunFailed(f"the connection of flow {index} was closed")
    if run.up.rate_bps is None and (waited_ms := books.paths["up"]["longest_wait_ms"]) > 1:
        raise RunFailed(f"the generated uplink was a bottleneck: an ACK waited {waited_ms} ms")
