"""The flows of one point of a sweep."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from cellbench.declarations.point import Point
from cellbench.experiment.keys import FLOW_KEYS, KEYS, MAX_FLOWS
from cellbench.model.algorithm import Algorithm, module_name
from cellbench.model.flow import Datagrams, Flow, Transfers, Video

RIVAL = "against"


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


def flow_tables(point: Point) -> list[FlowTable]:
    """Each flow's table. Those with the tested algorithm come first, as flow 0 is under test."""
    tables = [FlowTable(point, name) for name in flow_names(point.choices) or [""]]
    return sorted(tables, key=lambda table: (bool(table["udp"]), bool(table["algorithm"])))


def _load(table: FlowTable) -> Transfers | Video | Datagrams | None:
    def refuse(name: str, reason: str) -> None:
        raise table.point.refusal(table.key(name), reason)

    size, count, pause_ms = table["size"], table["transfers"], table["pause"]
    video = table["video"], table["video_segment"], table["video_buffer"]
    if table["udp"]:
        for name in filter(table.has_own, ("algorithm", "size", "video", "pacing_cap")):
            refuse(name, "a UDP flow has none. Remove it, or `udp`.")
        return Datagrams(table["udp"])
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


def _flow(table: FlowTable, tested: Algorithm | None, own_rtt_ms: int) -> Flow:
    start_ms, duration_ms = table["start"] or 0, table.point["duration"]
    stop_ms, cap_bps = min(table["stop"] or duration_ms, duration_ms), table["pacing_cap"]
    if start_ms >= stop_ms:
        reason = "that is not before the flow's stop and the run's end. Give an earlier time."
        raise table.point.refusal(table.key("start"), reason)
    return Flow(
        algorithm=None if table["udp"] else table["algorithm"] or tested,
        load=_load(table),
        is_upward=table["direction"] == "up",
        start_ms=start_ms,
        stop_ms=stop_ms if stop_ms < duration_ms else None,
        own_rtt_ms=own_rtt_ms,
        cap_bps=None if table["udp"] else cap_bps,
        name=table.name,
    )


def flows_of(point: Point, tested: Algorithm | None, own_rtts_ms: dict[str, int]) -> list[Flow]:
    flows, usual_count = [], point["flows"]
    for table in flow_tables(point):
        count = table["count"] or (1 if table["udp"] else usual_count)
        flows += [_flow(table, tested, own_rtts_ms[table.name])] * count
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
