"""Combines a trace with one point of a sweep into the two directions of a path."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cellbench.declarations.point import Point
from cellbench.experiment.flows import flow_tables
from cellbench.link.cellreplay import refusal_text
from cellbench.link.direction import Direction, direction_at
from cellbench.link.sizes import size_in_bytes
from cellbench.link.stage import Site
from cellbench.model.flow import Flow
from cellbench.model.socket_limits import SocketLimits, limited_to
from cellbench.traces.model import Steps, Trace

DEFAULT_RTT_MS = 40
LEAST_SOCKET_BYTES = 16_000


@dataclass(frozen=True)
class Path:
    down: Direction
    up_for_acks: Direction
    up_for_data: Direction
    uplink: str  # its name
    own_rtts_ms: dict[str, int]  # of each flow table, beyond the path's
    socket_limits: SocketLimits | None
    counted_twice: tuple[str, ...]  # warnings about what both the trace and a stage add

    def up(self, flows: Sequence[Flow]) -> Direction:
        return self.up_for_data if any(flow.is_upward for flow in flows) else self.up_for_acks

    @property
    def periods_ms(self) -> list[int]:
        """After how long each series that varies begins again."""
        ways = self.down, self.up_for_acks
        series = (
            steps
            for way in ways
            for steps in (way.bottleneck.rate_bps, way.base_delay_ms, way.loss.loss_pct)
        )
        periods_ms = [steps.period_ms for steps in series if steps and not steps.is_constant]
        lights = (way.cellreplay.light for way in ways if way.cellreplay)
        return periods_ms + [light.period_ms for light in lights if not light.is_constant]


def _delays(point: Point, trace: Trace) -> tuple[Steps, Steps, dict[str, int]]:
    """Returns the delays down and up, and what each flow adds to them.

    If a trace has a delay in one direction only, the other gets the same.
    """
    tables, recorded = flow_tables(point), trace.down.delay_ms or trace.up.delay_ms
    unset = [table.name for table in tables if table["rtt"] is None]
    if recorded and len(unset) == len(tables):
        return recorded, trace.up.delay_ms or recorded, dict.fromkeys(unset, 0)
    if trace.down.light:
        key = next(table.key("rtt") for table in tables if table.name not in unset)
        raise point.refusal(key, refusal_text(trace.name, "has its own base delay"))
    if recorded and unset:
        raise point.refusal(
            f"flow.{unset[0]}.algorithm",
            f"this flow would take the delays of {trace.name}, which another's rtt replaces. "
            "Give it an rtt too.",
        )
    rtts_ms = {each.name: DEFAULT_RTT_MS if each.name in unset else each["rtt"] for each in tables}
    least_ms = min(rtts_ms.values())
    own_ms = {name: rtt_ms - least_ms for name, rtt_ms in rtts_ms.items()}
    return Steps.constant(least_ms - least_ms // 2), Steps.constant(least_ms // 2), own_ms


def _uplink(point: Point, trace: Trace) -> tuple[str, Steps | None]:
    chosen = point["uplink"]
    if trace.down.light and chosen not in (None, "recorded"):
        raise point.refusal("uplink", refusal_text(trace.name, "has its own uplink"))
    if isinstance(chosen, Trace) and chosen.down.light:
        reason = f"{chosen.name} is a CellReplay recording, which is a link in both directions."
        raise point.refusal("uplink", f"{reason} For that capacity, use its file up-heavy-pdo.")
    if isinstance(chosen, Trace):
        return chosen.name, chosen.rate_bps
    goes_up = any(table["direction"] == "up" for table in flow_tables(point))
    if chosen == "generated" and goes_up:
        raise point.refusal(
            "uplink", 'a generated one is only for ACKs. Name a trace or "recorded".'
        )
    if chosen == "generated" or not (chosen or trace.shapes_uplink or goes_up):
        return "generated", None
    if trace.up.rate_bps is None:
        other = "" if goes_up else ', or use "generated"'
        raise point.refusal(
            "uplink", f"{trace.name} has no recorded uplink. Name a trace for it{other}."
        )
    return "recorded", trace.up.rate_bps


def _socket_limits(site: Site) -> SocketLimits | None:
    size = site.point["socket_buffers"]
    if isinstance(size, SocketLimits):
        return size
    if size.unit == "unlimited":
        return None
    too_small = f'too little for TCP. Give "{LEAST_SOCKET_BYTES}B" or more.'
    return limited_to(size_in_bytes(site, "socket_buffers", LEAST_SOCKET_BYTES, too_small))


def path_of(point: Point, trace: Trace) -> Path:
    """Builds the path. Impairments go in the direction of the data of the flow under test."""
    is_upward = flow_tables(point)[0]["direction"] == "up"
    down_ms, up_ms, own_rtts_ms = _delays(point, trace)
    uplink, up_rate_bps = _uplink(point, trace)
    rtt_ms = point["bdp_rtt"] or (None if any(own_rtts_ms.values()) else down_ms.mean + up_ms.mean)
    rate_bps = up_rate_bps if is_upward and up_rate_bps else trace.rate_bps
    down = Site(
        point,
        trace,
        is_upward=False,
        is_tested=not is_upward,
        carries_data=True,
        rate_bps=trace.rate_bps,
        delay_ms=down_ms,
        bdp_bytes=None if rtt_ms is None else rate_bps.mean / 8000 * rtt_ms,
    )
    up = replace(down, is_upward=True, is_tested=is_upward, rate_bps=up_rate_bps, delay_ms=up_ms)
    downlink, uplink_for_data = direction_at(down), direction_at(up)
    warnings = (
        warning
        for site, direction in ((down, downlink), (up, uplink_for_data))
        for stage in direction.stages
        for warning in stage.counted_twice(site)
    )
    return Path(
        down=downlink,
        up_for_acks=direction_at(replace(up, carries_data=False)),
        up_for_data=uplink_for_data,
        uplink=uplink,
        own_rtts_ms=own_rtts_ms,
        socket_limits=_socket_limits(down),
        counted_twice=tuple(dict.fromkeys(warnings)),
    )
