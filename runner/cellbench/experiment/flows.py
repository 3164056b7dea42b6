"""The flows of one point of a sweep."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from cellbench.declarations.point import Point
from cellbench.experiment.keys import FLOW_KEYS, KEYS, MAX_FLOWS
from cellbench.model.algorithm import Algorithm, module_name
from cellbench.model.flow import Arrivals, Call, Datagrams, Flow, Load, Transfers, Video
from cellbench.model.sizes import LogNormalSizes

RIVAL = "against"
UDP_KEYS = ("udp", "call")
_OF_TCP = ("algorithm", "size", "arrivals", "video", "pacing_cap")


def flow_names(keys: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(key.split(".")[1] for key in keys if key.startswith("flow.")))


@dataclass(frozen=True)
class FlowTable:
    """The keys of a [flow.NAME], and those that it inherits. Without a table, the name is empty."""

    point: Point
    name: str

    def key(self, name: str) -> str:
        own = f"flow.{self.name}.{name}"
        return own if own in self.point.choices else name

    def __getitem__(self, name: str) -> Any:
        key = self.key(name)
        return None if key in FLOW_KEYS and key not in KEYS else self.point[key]

    def has_own(self, name: str) -> bool:
        return self.key(name) != name and self[name] is not None

    def refuse(self, name: str, reason: str) -> NoReturn:
        raise self.point.refusal(self.key(name), reason)

    @property
    def is_udp(self) -> bool:
        return any(map(self.__getitem__, UDP_KEYS))


def flow_tables(point: Point) -> list[FlowTable]:
    """Each flow's table. Those with the tested algorithm come first, as flow 0 is under test."""
    tables = [FlowTable(point, name) for name in flow_names(point.choices) or [""]]
    return sorted(tables, key=lambda table: (table.is_udp, bool(table["algorithm"])))


def _arrivals(table: FlowTable, number: int) -> Arrivals:
    if table["video"]:
        table.refuse("arrivals", 'a flow has arrivals or a video, not both. Set one to "off".')
    if table["transfers"] != 1:
        table.refuse("transfers", "arrivals go on until the flow's stop. Remove it, or `arrivals`.")
    if not table["size"] and not table["size_file"]:
        table.refuse("arrivals", 'the transfers have no size. Set size = "100KB", or a size_file.')
    for name in ("size", "size_sigma") if table["size_file"] else ():
        if table[name]:
            table.refuse(name, 'the sizes are those of `size_file`. Set one of the two to "off".')
    sizes = table["size_file"] or LogNormalSizes(table["size"], table["size_sigma"] or 0)
    return Arrivals(table["arrivals"], sizes, table["connections"], f"{table.name}.{number}")


def _load(table: FlowTable, number: int) -> Load | None:
    refuse = table.refuse
    size, count, pause_ms = table["size"], table["transfers"], table["pause"]
    video = table["video"], table["video_segment"], table["video_buffer"]
    if table["call"]:
        for name in filter(table.has_own, (*_OF_TCP, "udp")):
            refuse(name, "a call has none. Remove it, or `call`.")
        return Call(table["call"], f"{table.name}.{number}")
    if table["udp"]:
        for name in filter(table.has_own, _OF_TCP):
            refuse(name, "a UDP flow has none. Remove it, or `udp`.")
        return Datagrams(table["udp"])
    if table["arrivals"]:
        return _arrivals(table, number)
    for name in ("size_sigma", "size_file", "connections") if size else ():
        if table[name]:
            refuse(name, 'this needs `arrivals`. Remove it, or set arrivals = "5/s".')
    if size and table["video"]:
        refuse("size", 'a flow is a transfer or a video, not both. Set one of them to "off".')
    if size:
        return Transfers(size, None if count == "endless" else count, pause_ms if count != 1 else 0)
    if not table["video"]:
        return None
    if table["direction"] == "up":
        refuse("direction", 'the player is behind the link, so a video goes "down".')
    if table["video_buffer"] < 2 * table["video_segment"]:
        refuse("video_buffer", "that holds less than two segments. Give more.")
    return Video(*video)


def _flow(table: FlowTable, number: int, tested: Algorithm | None, own_rtt_ms: int) -> Flow:
    start_ms, duration_ms = table["start"] or 0, table.point["duration"]
    stop_ms, cap_bps = min(table["stop"] or duration_ms, duration_ms), table["pacing_cap"]
    if start_ms >= stop_ms:
        reason = "that is not before the flow's stop and the run's end. Give an earlier time."
        table.refuse("start", reason)
    return Flow(
        algorithm=None if table.is_udp else table["algorithm"] or tested,
        load=_load(table, number),
        is_upward=table["direction"] == "up",
        start_ms=start_ms,
        stop_ms=stop_ms if stop_ms < duration_ms else None,
        own_rtt_ms=own_rtt_ms,
        cap_bps=None if table.is_udp else cap_bps,
        name=table.name,
    )


def flows_of(point: Point, tested: Algorithm | None, own_rtts_ms: dict[str, int]) -> list[Flow]:
    flows, usual_count = [], point["flows"]
    for table in flow_tables(point):
        count = table["count"] or (1 if table.is_udp else usual_count)
        flows += [_flow(table, number, tested, own_rtts_ms[table.name]) for number in range(count)]
    if point[RIVAL]:
        ours = flows[0]
        timing = (ours.is_upward, ours.start_ms, None, ours.own_rtt_ms)
        flows.append(Flow(point[RIVAL], None, *timing, name=RIVAL))
    if len(flows) > MAX_FLOWS:
        raise point.refusal("flows", f"that makes {len(flows)} flows. Give {MAX_FLOWS} at most.")
    return flows


def with_distinct_modules(flows: Iterable[Flow]) -> Iterator[Flow]:
    """Renames the later of two different algorithms with one name, which no guest could load."""
    loaded: dict[str, Algorithm] = {}
    for flow in flows:
        if algorithm := flow.algorithm:
            name, number = algorithm.name, 1
            while loaded.setdefault(name, algorithm) != algorithm:
                number += 1
                name = module_name(f"{algorithm.name}_{number}")
            flow = replace(flow, algorithm=replace(algorithm, name=name))
        yield flow
