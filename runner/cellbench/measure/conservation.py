"""The conservation checks, which a run must pass before it gives a number."""

from cellbench.measure.counters import Counters, PathTotals
from cellbench.measure.packet_statistics import PacketStatistics
from cellbench.model.flow import Flow
from cellbench.model.run import Run
from cellbench.model.sysctl import SEND_BUFFER, UNSENT_LIMIT, WINDOW_SCALING, sender
from cellbench.support.errors import RunFailed

DEVICE_DROPS = ("rx_errors", "rx_dropped", "tx_errors", "tx_dropped")
# Not Ip.OutDiscards: each shell causes one as it waits for its dnsmasq. Not Tcp.InErrs: it counts
# the repeated SYN-ACKs that an outage at the start lets through together.
STACK_DROPS = (
    *("Ip.InHdrErrors", "Ip.InAddrErrors", "Ip.InDiscards", "Ip.OutNoRoutes", "IpExt.InNoRoutes"),
    *("Tcp.InCsumErrors", "TcpExt.ListenDrops", "TcpExt.TCPBacklogDrop", "TcpExt.TCPRcvQDrop"),
    *("TcpExt.TCPOFODrop", "TcpExt.TCPZeroWindowDrop", "TcpExt.RcvPruned", "TcpExt.OfoPruned"),
)
MEMORY_PRESSURE = "TcpExt.TCPMemoryPressures"
MEMORY_LIMITS = (
    *(MEMORY_PRESSURE, "TcpExt.TCPAbortOnMemory", "TcpExt.PruneCalled"),
    "TcpExt.TCPWqueueTooBig",
)


def failed_check(fault: str) -> RunFailed:
    return RunFailed(f"a conservation check failed: {fault}")


def require_equal(first: str, first_count: int, second: str, second_count: int) -> None:
    if first_count != second_count:
        raise failed_check(f"{first}: {first_count}, but {second}: {second_count}")


def check_conservation(run: Run, counters: Counters, packets: PacketStatistics) -> None:
    """Raises RunFailed at the first thing that does not add up."""
    _check_algorithms(run, counters)
    if run.program:
        _check_beside_program(counters)
    else:
        _check_no_other_drops(counters)
        _check_no_limit_reached(run, counters)
    for path in counters.paths.values():
        _check_stages(path)
    for name, end in (("down", "client"), ("up", "server")):
        received = counters.namespaces[end]["path.rx_packets"]
        left = counters.paths[name].whole.left
        require_equal(f"packets out of {name}", left, f"into the {end}", received)
        if gro := counters.paths[name].gro:
            merged = sum(flow.received for flow in gro)
            require_equal(f"packets into the {end}", received, "out of its GRO", merged)
    _check_each_flow(run, counters, packets)
    for is_upward in run.data_directions:
        _check_capacity(run, is_upward, counters, packets)
    for sockets, delivered_bytes in zip(counters.ended, packets.delivered_bytes, strict=True):
        if sockets.received_bytes > delivered_bytes:
            raise failed_check(f"goodput of {sockets.received_bytes} bytes is above throughput")


def _check_algorithms(run: Run, counters: Counters) -> None:
    asked = [flow.algorithm.name if flow.algorithm else "" for flow in run.flows]
    ran = [sockets.algorithm.decode() for sockets in counters.ended]
    if ran != asked:
        raise RunFailed(f"the sockets ran {', '.join(ran)}, not {', '.join(asked)}")
    for algorithm in run.algorithms:
        for name, value in algorithm.parameters:
            # A module may hide a parameter; one that it shows must have the value asked for.
            shown = counters.parameters.get(algorithm.name, {}).get(name, str(value))
            if {"Y": "1", "N": "0"}.get(shown, shown) != str(value):
                raise RunFailed(f"the module {algorithm.name} has {name}={shown}, not {value}")


def _check_stages(path: PathTotals) -> None:
    """Follows the packets from stage to stage. This one check covers every kind of stage."""
    passed = path.entered
    for position, (stage, counted) in enumerate(zip(path.job.stages, path.stages, strict=True)):
        into = f"packets into {path.job.name}'s {stage.name}"
        require_equal(into, counted.entered, "passed to it", passed)
        accounted = counted.left + counted.dropped + counted.held
        require_equal(into, counted.entered, "out, dropped or held", accounted)
        if counted.dropped and path.job.logs_packets and position > path.job.measured:
            raise failed_check(f"{stage.name} dropped packets that were logged as delivered")
        passed = counted.left
    require_equal(f"packets out of {path.job.name}", path.whole.left, "its last stage", passed)


def _check_each_flow(run: Run, counters: Counters, packets: PacketStatistics) -> None:
    for index, (flow, sockets) in enumerate(zip(run.flows, counters.ended, strict=True)):
        path = counters.path(flow.is_upward)
        entry, into = path.flows[index], f"of flow {index} into {path.job.name}"
        logged = int(packets.logged[int(flow.is_upward), index].sum())
        require_equal(f"packets {into}", entry.entered, "packets with a known fate", logged)
        if sockets.has_sockets:
            seen = entry.entered_with_data + entry.withheld
            require_equal("segments sent by TCP", sockets.data_segments, f"those {into}", seen)


def _check_capacity(
    run: Run, is_upward: bool, counters: Counters, packets: PacketStatistics
) -> None:
    path, capacity_bytes = counters.path(is_upward), run.offered_bytes(is_upward)
    link, bottleneck = path.stages[path.job.measured], run.direction(is_upward).bottleneck
    if path.job.stages[path.job.measured].name == bottleneck.name:
        offered_bytes = link.offered_bytes
        require_equal("bytes offered by the link", offered_bytes, "the trace's", capacity_bytes)
    # CellReplay's light service is no part of the capacity, and has opportunities of its own.
    if link.light_bytes > link.light_offered_bytes:
        raise failed_check(f"light service of {link.light_bytes} bytes is above its opportunities")
    pairs = zip(run.flows, packets.delivered_bytes, strict=True)
    delivered_bytes = sum(own for flow, own in pairs if flow.is_upward == is_upward)
    if delivered_bytes - link.light_bytes > capacity_bytes:
        raise failed_check(f"throughput of {delivered_bytes} bytes is above the capacity")


def _require_no_drops(counters: Counters, stack_names: tuple[str, ...]) -> None:
    for namespace, counts in counters.namespaces.items():
        for name in (*stack_names, *(name for name in counts if name.endswith(DEVICE_DROPS))):
            if counts[name]:
                raise RunFailed(
                    f"a drop outside the modelled link: {name} is {counts[name]} in {namespace}"
                )


def _check_beside_program(counters: Counters) -> None:
    """Checks that the guest lost nothing. What a program's own sockets refuse is allowed."""
    _require_no_drops(counters, (MEMORY_PRESSURE,))
    if any(sockets.socket_closed for sockets in counters.ended[1:]):
        raise RunFailed("the connection of the flow beside the program was closed")


def _check_no_other_drops(counters: Counters) -> None:
    _require_no_drops(counters, STACK_DROPS)
    for name, path in counters.paths.items():
        if strays := path.whole.strays:
            raise RunFailed(f"a drop outside the modelled link: strays is {strays} in {name}")


def _may_limit(run: Run, flow: Flow, end: str) -> bool:
    """Whether the experiment asked for a limit at the flow's receiver or sender."""
    if run.socket_limits:
        return True
    if end == "receiver":  # either end can turn scaling off for both
        return run.sysctl(WINDOW_SCALING) == (0,)
    names = {each.name for each in run.sysctls if each.end == sender(flow)}
    return bool(names & {SEND_BUFFER, UNSENT_LIMIT})


def _check_no_limit_reached(run: Run, counters: Counters) -> None:
    for namespace, counts in counters.namespaces.items():
        for name in MEMORY_LIMITS:
            if counts[name]:
                raise RunFailed(
                    f"a memory limit was reached: {name} is {counts[name]} in {namespace}"
                )
    for index, sockets in enumerate(counters.ended):
        limits_ms = {"receiver": sockets.receiver_limited_ms, "sender": sockets.sender_limited_ms}
        for end, limited_ms in limits_ms.items():
            if limited_ms and not _may_limit(run, run.flows[index], end):
                raise RunFailed(
                    f"a socket limit was reached: the {end}'s buffer held flow {index} back "
                    f"for {limited_ms} ms"
                )
        if sockets.socket_closed:
            raise RunFailed(f"the connection of flow {index} was closed")
    waited_ms = counters.paths["up"].whole.longest_wait_ms
    allowed_ms = 1 + (run.interruptions.longest_ms if run.interruptions else 0)
    if run.up.bottleneck.rate_bps is None and waited_ms > allowed_ms:
        raise RunFailed(f"the generated uplink was a bottleneck: an ACK waited {waited_ms} ms")
