"""The library's stand-ins: `stand-in/NAME` is drawn from the model that was fitted to NAME."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from cellbench.support.errors import BadInput, suggest
from cellbench.support.paths import data_folder
from cellbench.traces import catalog
from cellbench.traces.model import STAND_IN_PREFIX, Trace
from cellbench.traces.recordings import as_catalogued
from cellbench.traces.source import Source
from cellbench.traces.synthesis.drawing import draw
from cellbench.traces.synthesis.model import Part, read_model

SEED = 1


@cache
def _group_model(group: str) -> list[Part]:
    path = data_folder("traces") / "models" / f"{group}.json"
    return read_model(Source(path.name, path))


def stand_in(name: str, ending: str = "") -> Trace:
    trace_set, recording = catalog.recordings()[name]
    if ending == ".up":
        raise BadInput(f"{name}.up has no stand-in: only downlinks do.")
    (part,) = find_model(name)
    # As long as what the model saw, so that the windows of a group hold all of its outages.
    trace = draw(
        part, max(part.duration_ms, catalog.WINDOW_MS // part.step_ms * part.step_ms), SEED
    )
    per_packet = trace_set.resolution == "per-packet"
    return replace(
        as_catalogued(trace, name),
        name=STAND_IN_PREFIX + name,
        pings=recording.pings or trace.pings,
        group=STAND_IN_PREFIX + recording.group,
        resolution=trace.resolution if per_packet else trace_set.resolution,
        citation=f"a model fitted to data of {trace_set.citation}",
    )


def in_place_of_real(trace: Trace, name: str) -> Trace:
    """Puts a stand-in in the real trace's group, and in one recording with its other parts."""
    group = trace.group.removeprefix(STAND_IN_PREFIX)
    return replace(trace, group=group, recording_checksum=catalog.checksum_of_parts(name))


def taken_in_turn(model: str, recordings: list[str], seed: int) -> str:
    """The recording that a seed imitates. Later additions to a group do not change that."""
    if model.removeprefix(STAND_IN_PREFIX) in catalog.group_names():
        editions = [catalog.recordings()[name][1].edition for name in recordings]
        recordings = recordings[: editions.count(editions[0])]
    return recordings[(seed - 1) % len(recordings)]


def find_model(text: str) -> list[Part]:
    """The model of a group or a recording of the library, or one in a file."""
    name = text.removeprefix(STAND_IN_PREFIX)
    if name in catalog.group_names():
        return _group_model(name)
    if name in catalog.recordings():
        group = catalog.recordings()[name][1].group
        return [part for part in _group_model(group) if part.recording == name]
    if not Path(text).is_file():
        raise BadInput(f'"{text}" is not a model. {suggest(text, catalog.group_names())}')
    return read_model(Source(text, Path(text)))
