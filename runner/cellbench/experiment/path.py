"""Combines a trace with one point of a sweep into the two directions of a path."""

from fractions import Fraction

from cellbench.engines.run import PACKET_BYTES, Buffer, Direction
from cellbench.errors import BadInput
from cellbench.experiment.keys import Size
from cellbench.traces.model import Steps, Trace

DEFAULT_RTT_MS = 40
MAX_BUFFER_BYTES = 2_000_000_000
NO_LOSS = Steps.constant(0)


def delays(trace: Trace, rtt_ms: int | None) -> tuple[Steps, Steps]:
    """Down and up. A trace with the delay of one direction lends it to the other."""
    recorded = trace.down.delay_ms or trace.up.delay_ms
    if rtt_ms is None and recorded:
        return recorded, trace.up.delay_ms or recorded
    rtt_ms = DEFAULT_RTT_MS if rtt_ms is None else rtt_ms
    return Steps.constant(rtt_ms - rtt_ms // 2), Steps.constant(rtt_ms // 2)


def losses(trace: Trace, loss_pct: Fraction | None) -> tuple[Steps, Steps]:
    if loss_pct is None:
        return trace.down.loss_pct or NO_LOSS, trace.up.loss_pct or NO_LOSS
    return Steps.constant(float(loss_pct)), NO_LOSS


def buffer_of(size: Size, trace: Trace, rtt_ms: float) -> Buffer:
    if size.unit == "unlimited":
        return Buffer()
    unit_bytes = {"B": 1, "p": PACKET_BYTES, "bdp": trace.rate_bps.mean / 8000 * rtt_ms}[size.unit]
    size_bytes = round(size.amount * Fraction(unit_bytes))
    where = f" on {trace.name}" if size.unit == "bdp" else ""
    if size_bytes < PACKET_BYTES:
        raise BadInput(
            f"{size_bytes} bytes{where} is less than one packet of {PACKET_BYTES}, so nothing "
            'would get through. Give "1p" or more.'
        )
    if size_bytes > MAX_BUFFER_BYTES:
        raise BadInput(f'{size_bytes} bytes{where} is over 2GB. Give less, or "unlimited".')
    return Buffer(packets=int(size.amount)) if size.unit == "p" else Buffer(bytes=size_bytes)


def directions(
    rates_bps: tuple[Steps, Steps | None],
    delays_ms: tuple[Steps, Steps],
    losses_pct: tuple[Steps, Steps],
    buffer: Buffer,
) -> tuple[Direction, Direction]:
    """An uplink with a rate of its own has the same buffer as the downlink."""
    down = Direction(rates_bps[0], delays_ms[0], losses_pct[0], buffer)
    return down, Direction(
        rates_bps[1], delays_ms[1], losses_pct[1], buffer if rates_bps[1] else Buffer()
    )


def periods_ms(down: Direction, up: Direction) -> list[int]:
    """After how long each series that varies begins again."""
    series = (steps for way in (down, up) for steps in (way.rate_bps, way.delay_ms, way.loss_pct))
    return [steps.period_ms for steps in series if steps and not steps.is_constant]
