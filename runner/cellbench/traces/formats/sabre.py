"""Sabre's JSON: a list of periods, each with a duration, a bandwidth and a latency."""

from pydantic import BaseModel

from cellbench.traces.checks import noted
from cellbench.traces.edits import with_delay
from cellbench.traces.formats.documents import Amount, validated
from cellbench.traces.model import Channel, Trace
from cellbench.traces.series import from_lengths, resolution_of
from cellbench.traces.source import Source


class _Period(BaseModel):
    duration_ms: Amount
    bandwidth_kbps: Amount
    latency_ms: Amount | None = None


def is_json(document: object) -> bool:
    periods = document if isinstance(document, list) else []
    return any(isinstance(period, dict) and "bandwidth_kbps" in period for period in periods)


def read_json(source: Source, document: object) -> Trace:
    periods = validated(source, list[_Period], document)
    lengths_ms = [period.duration_ms for period in periods]
    rate_bps = from_lengths(lengths_ms, [period.bandwidth_kbps * 1000 for period in periods])
    trace = Trace(
        source.name, Channel(rate_bps), format="sabre-json", resolution=resolution_of(lengths_ms)
    )
    latencies_ms = [period.latency_ms for period in periods]
    if not any(latencies_ms):
        return trace
    if None in latencies_ms:
        raise source.error(f"entry {latencies_ms.index(None) + 1} has no latency_ms; others do.")
    one_way_ms = from_lengths(lengths_ms, [(each or 0) / 2 for each in latencies_ms])
    return noted(with_delay(trace, one_way_ms), "latency_ms is replayed as the base round trip.")
