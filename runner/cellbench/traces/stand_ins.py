"""The library's stand-ins: `stand-in/NAME` is drawn from the model that was fitted to NAME."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from cellbench.support.errors import BadInput, suggest
from cellbench.support.paths import data_folder
from cellbench.traces import catalog
from cellbench.traces.model import Trace
from cellbench.traces.source import Source
from cellbench.traces.synthesis.drawing import draw
from cellbench.traces.synthesis.model import Part, read_model

PREFIX = "stand-in/"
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
        trace,
        name=PREFIX + name,
        group=PREFIX + recording.group,
        resolution=trace.resolution if per_packet else trace_set.resolution,
        citation=f"a model fitted to data of {trace_set.citation}",
    )


def find_model(text: str) -> list[Part]:
    """The model of a group or a recording of the library, or one in a file."""
    name = text.removeprefix(PREFIX)
    if name in catalog.group_names():
        return _group_model(name)
    if name in catalog.recordings():
        group = catalog.recordings()[name][1].group
        return [part for part in _group_model(group) if part.recording == name]
    if not Path(text).is_file():
        raise BadInput(f'"{text}" is not a model. {suggest(text, catalog.group_names())}')
    return read_model(Source(text, Path(text)))
