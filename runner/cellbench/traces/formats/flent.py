"""Flent's data files: named series of results, each with a value or null at every time."""

from typing import Any

import numpy as np
from pydantic import BaseModel, FiniteFloat

from cellbench.support.errors import suggest
from cellbench.support.units import bps_per
from cellbench.traces.formats.documents import Amount, validated
from cellbench.traces.formats.headings import Heading
from cellbench.traces.formats.iperf import goodput_trace
from cellbench.traces.formats.rows import ANY
from cellbench.traces.model import Trace
from cellbench.traces.reading import Reading
from cellbench.traces.source import Source


class _SeriesMeta(BaseModel):
    UNITS: str | None = None


class _Metadata(BaseModel):
    SERIES_META: dict[str, _SeriesMeta | None] = {}


class _Document(BaseModel):
    metadata: _Metadata
    x_values: list[FiniteFloat]
    results: dict[str, Any]

    def unit_bps(self, name: str) -> float | None:
        meta = self.metadata.SERIES_META.get(name)
        return bps_per(meta.UNITS or "", whole=True) if meta else None


def is_json(document: object) -> bool:
    return isinstance(document, dict) and {"metadata", "x_values", "results"} <= document.keys()


def read_json(source: Source, document: object, reading: Reading) -> Trace:
    data = validated(source, _Document, document)
    name = _chosen(source, data, reading.column)
    if any(condition != (name, ANY) for condition in reading.conditions):
        raise source.error(f"the only @where for this file of Flent's is @where={name}={ANY}.")
    return _series(source, data, name, reading)


def _chosen(source: Source, data: _Document, column: str | None) -> str:
    """The series to read: the one that is named, or all that was downloaded, or else uploaded."""
    if column:
        if column not in data.results:
            raise source.error(f'Flent has no series "{column}". {suggest(column, data.results)}')
        return column
    # Names like "TCP download::tcp_cwnd" are those of a socket's statistics.
    names = [name for name in data.results if "::tcp_" not in name and "fairness" not in name]
    rates = (
        [name for name in names if Heading(name).is_downlink]
        or [name for name in names if Heading(name).is_uplink]
        or [name for name in names if data.unit_bps(name)]
    )
    if not rates:
        raise source.error("this test of Flent's measured no throughput, so it is not a trace.")
    found = [name for name in rates if name.endswith(" sum")] or rates
    if len(found) > 1:
        raise source.error(
            f"it is not clear which of Flent's series is the rate: {', '.join(found)}. "
            "Add @column=NAME to the file's name."
        )
    return found[0]


def _series(source: Source, data: _Document, name: str, reading: Reading) -> Trace:
    if not (unit_bps := data.unit_bps(name) or reading.unit_bps):
        raise source.error(
            f'Flent names no unit of rate for "{name}". Add @rate-unit=Mbit/s or another to the '
            "file's name."
        )
    notes = [f'Rates are read from Flent\'s series "{name}". Its other series are not used.']
    notes += reading.unused(["rate-unit"], "Flent names another unit", unit_bps=unit_bps)
    values: list[float | None] = validated(source, list[Amount | None], data.results[name])
    times_ms = np.array(data.x_values) * 1000
    if len(values) != len(times_ms) or (np.diff(times_ms) <= 0).any():
        raise source.error(f'Flent\'s x_values do not rise, with one for each value of "{name}".')
    # The flows start after the pings and end before them, so both ends are null.
    measured = np.flatnonzero([value is not None for value in values])
    if not measured[measured > 0].size:
        raise source.error(f'Flent\'s series "{name}" has no values, so it is not a trace.')
    if (gaps := np.flatnonzero(np.diff(measured) > 1)).size and not reading.where:
        raise source.error(
            f'Flent has no value of "{name}" at {data.x_values[measured[gaps[0]] + 1]:g} s, so the '
            "flow stalled or samples were lost. To let the next value cover each gap, add "
            f"@where={name}={ANY} to the file's name."
        )
    measured = measured[measured > 0]
    lengths_ms = np.diff(times_ms[measured], prepend=times_ms[measured[0] - 1]).round(3)
    rates_bps = np.array([values[row] for row in measured], float) * unit_bps
    return goodput_trace(source, "flent", lengths_ms, rates_bps, notes)
