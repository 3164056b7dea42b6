"""Combines a trace with one point of a sweep into the two directions of a path."""

from dataclasses import dataclass, replace
from fractions import Fraction

from cellbench.experiment.flows import flow_tables
from cellbench.experiment.point import Point
from cellbench.link.direction import (
    PACKET_BYTES,
    Buffer,
    Bursts,
    Direction,
    Jitter,
    Outages,
    Queue,
)
from cellbench.model.run import AUTOTUNED_BYTES
from cellbench.traces.model import Steps, Trace

DEFAULT_RTT_MS = 40
MAX_BUFFER_BYTES = 2_000_000_000
LEAST_SOCKET_BYTES = 16_000
NO_LOSS = Steps.constant(0)
AQM_TIMES_MS = {"codel": (5, 100), "pie": (15, 150), "fq_codel": (5, 100), "cake": (5, 100)}


@dataclass(frozen=True)
class Path:
    down: Direction
    up: Direction
    uplink: str  # its name
    own_rtts_ms: dict[str, int]  # of each flow table, beyond the path's
    socket_bytes: int | None

    @property
    def periods_ms(self) -> list[int]:
        """After how long each series that varies begins again."""
        ways = (self.down, self.up)
        series = (steps for way in ways for steps in (way.rate_bps, way.delay_ms, way.loss_pct))
        return [steps.period_ms for steps in series if steps and not steps.is_constant]


def _delays(point: Point, trace: Trace) -> tuple[Steps, Steps, dict[str, int]]:
    """Down, up, and what each flow adds. A trace lends the delay of one direction to the other."""
    tables, recorded = flow_tables(point), trace.down.delay_ms or trace.up.delay_ms
    unset = [table.name for table in tables if table["rtt"] is None]
    if recorded and len(unset) == len(tables):
        return recorded, trace.up.delay_ms or recorded, dict.fromkeys(unset, 0)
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


def _bytes(point: Point, key: str, bdp_bytes: float | None, least: int, trace: Trace) -> int:
    size = point[key]
    if size.unit == "bdp" and bdp_bytes is None:
        reason = 'the flows differ in RTT, so a bdp could mean either. Set bdp_rtt, such as "50ms".'
        raise point.refusal(key, reason)
    unit_bytes = {"B": 1, "p": PACKET_BYTES, "bdp": bdp_bytes or 0}[size.unit]
    size_bytes: int = round(size.amount * Fraction(unit_bytes))
    said = f"{size_bytes} bytes" + f" on {trace.name}" * (size.unit == "bdp")
    if size_bytes < least and key == "buffer":
        reason = f"{said} is less than one packet of {least}, so nothing would get through."
        raise point.refusal(key, f'{reason} Give "1p" or more.')
    if size_bytes < least:
        raise point.refusal(key, f'{said} is too little for TCP. Give "{least}B" or more.')
    if size_bytes > MAX_BUFFER_BYTES:
        raise point.refusal(key, f'{said} is over 2GB. Give less, or "unlimited".')
    return size_bytes


def _buffer(point: Point, bdp_bytes: float | None, trace: Trace) -> Buffer:
    size = point["buffer"]
    if size.unit == "unlimited" or point["queue"] == "infinite":
        return Buffer()
    size_bytes = _bytes(point, "buffer", bdp_bytes, PACKET_BYTES, trace)
    return Buffer(packets=int(size.amount)) if size.unit == "p" else Buffer(bytes=size_bytes)


def _socket_bytes(point: Point, bdp_bytes: float | None, trace: Trace) -> int | None:
    if point["socket_buffers"] == "auto":
        return AUTOTUNED_BYTES
    if point["socket_buffers"].unit == "unlimited":
        return None
    return _bytes(point, "socket_buffers", bdp_bytes, LEAST_SOCKET_BYTES, trace)


def _queue(point: Point) -> Queue:
    if (kind := point["queue"]) not in AQM_TIMES_MS:
        return Queue("droptail" if kind == "infinite" else kind)
    target_ms, interval_ms = AQM_TIMES_MS[kind]
    return Queue(kind, point["queue_target"] or target_ms, point["queue_interval"] or interval_ms)


def _impaired(direction: Direction, point: Point) -> Direction:
    """The direction of the data, with all that an experiment adds to it."""
    if point["loss"] is not None:
        direction = replace(direction, loss_pct=Steps.constant(float(point["loss"])))
    if mean_us := point["jitter"]:
        spread_us = mean_us // 3 if point["jitter_spread"] is None else point["jitter_spread"]
        direction = replace(direction, jitter=Jitter(mean_us, spread_us))
    if point["outage"]:
        outages = Outages(point["outage_gap"], point["outage"], point["outage_timing"] == "random")
        direction = replace(direction, outages=outages)
    if point["loss_burst"] and direction.loss_pct.values.any():
        bursts = Bursts(point["loss_burst"], float(point["loss_in_burst"]))
        if direction.loss_pct.values.max() >= bursts.highest_mean_loss_pct:
            raise point.refusal(
                "loss_burst",
                f"such bursts lose less than {bursts.highest_mean_loss_pct:.3g}% of all packets. "
                "Give less loss, longer bursts, or a higher loss_in_burst.",
            )
        direction = replace(direction, bursts=bursts)
    return direction


def _for_acks(direction: Direction, point: Point) -> Direction:
    """`loss` replaces all of a trace's own, in both directions."""
    if point["ack_loss"] is None and point["loss"] is None:
        return direction
    return replace(direction, loss_pct=Steps.constant(float(point["ack_loss"] or 0)))


def path_of(point: Point, trace: Trace) -> Path:
    """The flow under test decides which direction is that of the data."""
    is_upward = flow_tables(point)[0]["direction"] == "up"
    down_ms, up_ms, own_rtts_ms = _delays(point, trace)
    uplink, up_rate_bps = _uplink(point, trace)
    rtt_ms = point["bdp_rtt"] or (None if any(own_rtts_ms.values()) else down_ms.mean + up_ms.mean)
    rate_bps = up_rate_bps if is_upward and up_rate_bps else trace.rate_bps
    bdp_bytes = None if rtt_ms is None else rate_bps.mean / 8000 * rtt_ms
    buffer, queue = _buffer(point, bdp_bytes, trace), _queue(point)

    down = Direction(trace.rate_bps, down_ms, trace.down.loss_pct or NO_LOSS, buffer, queue)
    up = Direction(None, up_ms, trace.up.loss_pct or NO_LOSS, Buffer())
    if up_rate_bps:
        up = replace(up, rate_bps=up_rate_bps, buffer=buffer, queue=queue)
    if is_upward:
        down, up = _for_acks(down, point), _impaired(up, point)
    else:
        down, up = _impaired(down, point), _for_acks(up, point)
    return Path(down, up, uplink, own_rtts_ms, _socket_bytes(point, bdp_bytes, trace))
