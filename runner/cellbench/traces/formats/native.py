"""cellbench's own format: JSON that holds every part of a trace. See docs/trace-formats.md."""

import json
import re
from typing import IO, Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from cellbench.traces.formats.documents import Amount, refuse_other_version, validated
from cellbench.traces.light import MAX_CORRECTION_MS, LightService, is_train
from cellbench.traces.model import MAX_DELAY_MS, MAX_PERIOD_MS, Channel, Origin, Steps, Trace
from cellbench.traces.source import Source

VERSION_KEY, VERSION = "cellbench_trace", 1
_SERIES = ("rate_bps", "delay_ms", "loss_pct")
# Written only where they are set, since version 0.1.0 refuses a key that it does not know.
_LATER_LABELS = ("reorders", "rtt_origin", "loss_origin")
_CHECKSUM = re.compile(r"#([0-9a-f]{16})\Z")  # ends the label of a recording
_Ends = list[Annotated[int, Field(gt=0, le=MAX_PERIOD_MS)]]
_Delay = Annotated[int, Field(ge=0, le=MAX_DELAY_MS)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Series(_Strict):
    ends_ms: _Ends
    values: list[Amount]


class _Light(_Strict):
    ends_ms: _Ends
    trains: list[list[_Delay]]
    corrections_ms: list[Annotated[float, Field(ge=-MAX_CORRECTION_MS, le=MAX_CORRECTION_MS)]]
    idle_ms: _Delay


class _Channel(_Strict):
    rate_bps: _Series | None = None
    delay_ms: _Series | None = None
    loss_pct: _Series | None = None
    light: _Light | None = None


class _Labels(_Strict):
    group: str = "ungrouped"
    recording: str = ""
    resolution: Annotated[str, Field(min_length=1)] = "exact"
    synthetic: bool = False
    shapes_uplink: bool = False
    operator: str = ""
    place: str = ""
    citation: str = ""
    notes: tuple[str, ...] = ()


class _Document(_Labels):
    cellbench_trace: int
    reorders: bool = False
    rtt_origin: Origin = ""
    loss_origin: Origin = ""
    down: _Channel
    up: _Channel = _Channel()


def is_json(document: object) -> bool:
    return isinstance(document, dict) and VERSION_KEY in document


def read_json(source: Source, document: dict[str, Any]) -> Trace:
    refuse_other_version(source, document[VERSION_KEY], VERSION)
    parsed = validated(source, _Document, document)
    down, up = _channel(source, "down", parsed.down), _channel(source, "up", parsed.up)
    if down.rate_bps is None:
        raise source.error("down has no rate_bps, which every trace needs.")
    if parsed.shapes_uplink and up.rate_bps is None:
        raise source.error("shapes_uplink is true, but up has no rate_bps.")
    is_whole = parsed.shapes_uplink and all(each.light and each.delay_ms for each in (down, up))
    if (down.light or up.light) and not is_whole:
        raise source.error(
            "light needs shapes_uplink, and light, rate_bps and delay_ms in both directions."
        )
    labels = {name: getattr(parsed, name) for name in (*_Labels.model_fields, *_LATER_LABELS)}
    if checksum := _CHECKSUM.search(parsed.recording):
        labels["recording"] = parsed.recording.removesuffix(checksum[0])
        labels["recording_checksum"] = checksum[1]
    return Trace(source.name, down, up, "cellbench", **labels)


def _channel(source: Source, direction: str, channel: _Channel) -> Channel:
    found = {}
    for name in _SERIES:
        if series := getattr(channel, name):
            try:
                found[name] = Steps.of(series.ends_ms, series.values)
            except ValueError as error:
                raise source.error(f"{direction}, {name}: {error}.") from None
    try:
        return Channel(**found, light=_light(channel.light) if channel.light else None)
    except ValueError as error:
        raise source.error(f"{direction}, light: {error}.") from None


def _light(light: _Light) -> LightService:
    trains = tuple(np.array(train, np.int32) for train in light.trains)
    for number, train in enumerate(trains, 1):
        if not is_train(train):
            raise ValueError(f"the offsets of train {number} must begin with 0 and never fall")
    ends_ms = np.array(light.ends_ms, np.int64)
    return LightService(ends_ms, trains, tuple(light.corrections_ms), light.idle_ms)


def _written(channel: Channel) -> dict[str, object]:
    written: dict[str, object] = {
        name: {"ends_ms": steps.ends_ms.tolist(), "values": steps.values.tolist()}
        for name in _SERIES
        if (steps := getattr(channel, name))
    }
    if light := channel.light:
        written["light"] = {
            "idle_ms": light.idle_ms,
            "corrections_ms": light.corrections_ms,
            "ends_ms": light.ends_ms.tolist(),
            "trains": [train.tolist() for train in light.trains],
        }
    return written


def write(trace: Trace, file: IO[bytes]) -> None:
    document: dict[str, object] = {VERSION_KEY: VERSION}
    document |= {name: getattr(trace, name) for name in _Labels.model_fields}
    if trace.recording_checksum:
        # The checksum identifies the recording, so the file need not name a folder of this machine.
        folder = trace.recording.rpartition("/")[0] + "/" if trace.recording[:1] == "/" else ""
        document["recording"] = f"{trace.recording.removeprefix(folder)}#{trace.recording_checksum}"
        if len(folder) > 1:
            document["notes"] = [note.replace(folder, "") for note in trace.notes]
    document |= {name: value for name in _LATER_LABELS if (value := getattr(trace, name))}
    document |= {"down": _written(trace.down), "up": _written(trace.up)}
    # One line for each key, so that the labels can be read and changed in an editor.
    lines = (
        f'"{key}": {json.dumps(value, separators=(",", ":"))}' for key, value in document.items()
    )
    file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())
