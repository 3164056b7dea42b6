"""OpenNetLab's JSON: for each direction, periods with a duration in ms and a capacity in kbit/s."""

from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, Field

from cellbench.traces.formats.documents import Amount, validated
from cellbench.traces.model import Channel, Steps, Trace
from cellbench.traces.series import from_lengths, resolution_of
from cellbench.traces.source import Source


class _Period(BaseModel):
    duration: Amount
    capacity: Amount
    rtt: Amount | None = None
    loss: Annotated[float, Field(ge=0, le=1)] | None = None
    jitter: Amount = 0


class _Direction(BaseModel):
    trace_pattern: list[_Period] = []


class _Document(BaseModel):
    downlink: _Direction = _Direction()
    uplink: _Direction = _Direction()


def is_json(document: object) -> bool:
    sides = (
        [document.get(name) for name in _Document.model_fields]
        if isinstance(document, dict)
        else []
    )
    return any(isinstance(side, dict) and "trace_pattern" in side for side in sides)


def read_json(source: Source, document: object) -> Trace:
    parsed = validated(source, _Document, document)
    downlink, uplink = parsed.downlink.trace_pattern, parsed.uplink.trace_pattern
    if not (periods := downlink or uplink):
        raise source.error("its trace_pattern is empty.")
    down = _channel(source, periods)
    up = _channel(source, uplink) if downlink and uplink else Channel()
    up = replace(up, delay_ms=up.delay_ms or down.delay_ms)
    down = replace(down, delay_ms=down.delay_ms or up.delay_ms)
    remarks = {
        "The uplink's pattern is the only one, and is taken as the trace.": not downlink,
        "The uplink's pattern is taken as the recorded uplink.": up.rate_bps,
        "rtt is replayed as the base round trip, in ms.": down.delay_ms,
        "loss is a fraction, and is replayed as random loss.": down.loss_pct or up.loss_pct,
        "Warning: jitter is not replayed.": any(each.jitter for each in downlink + uplink),
    }
    return Trace(
        source.name,
        down,
        up,
        "opennetlab-json",
        resolution=resolution_of([period.duration for period in periods]),
        notes=("Capacities are in kbit/s.", *(note for note, holds in remarks.items() if holds)),
    )


def _channel(source: Source, periods: list[_Period]) -> Channel:
    lengths_ms = [period.duration for period in periods]

    def series(name: str, factor: float) -> Steps | None:
        values = [getattr(period, name) for period in periods]
        if not any(values):
            return None
        if None in values:
            raise source.error(f"entry {values.index(None) + 1} has no {name}; others do.")
        return from_lengths(lengths_ms, [value * factor for value in values])

    rate_bps = from_lengths(lengths_ms, [period.capacity * 1000 for period in periods])
    return Channel(rate_bps, series("rtt", 0.5), series("loss", 100))
