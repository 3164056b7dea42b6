"""A recording of the catalog, read into a trace."""

from dataclasses import replace

from cellbench.traces import catalog
from cellbench.traces.checks import noted
from cellbench.traces.edits import with_path
from cellbench.traces.formats import akamai, leocc
from cellbench.traces.identity import as_recording
from cellbench.traces.model import Channel, Trace
from cellbench.traces.origins import locate
from cellbench.traces.reading import Reading


def read_recording(name: str, ending: str = "") -> Trace:
    """Reads a recording of the catalog.

    With the ending `.up`, the uplink carries the data and the downlink the ACKs.
    """
    from cellbench.traces.formats.detect import read_trace  # slow to load

    trace_set, recording = catalog.recordings()[name]
    down, up = recording.down, recording.up
    if ending == ".up" and up:
        down, up = up, down
    source = locate(trace_set, down)
    if trace_set.script and source.name == trace_set.script.path:
        trace = akamai.read_script(source, recording.name)
    else:
        trace = read_trace(source, Reading(trace_set.rate_unit, trace_set.time_unit))
        # The catalog gave the units, so nothing was assumed about them.
        trace = replace(trace, notes=tuple(n for n in trace.notes if not n.endswith("as given.")))
    if up:
        trace = replace(trace, up=Channel(read_trace(locate(trace_set, up), Reading()).rate_bps))
    if recording.delay:
        trace = leocc.attach(trace, locate(trace_set, recording.delay))
    trace = as_recording(trace, name, trace.up if ending == ".up" else trace.down)
    return replace(
        as_catalogued(trace, name),
        recording=catalog.counts_as(name),
        recording_checksum=catalog.checksum_of_parts(name) or trace.recording_checksum,
        name=name + ending,
        group=recording.group,
        resolution=trace_set.resolution,
        citation=trace_set.citation,
    )


def as_catalogued(trace: Trace, name: str) -> Trace:
    """Gives a recording, or its stand-in, the path and the notes that the catalog has for it."""
    trace_set, recording = catalog.recordings()[name]
    if recording.borrowed:
        trace = with_path(trace, recording.borrowed, "borrowed")
    if recording.part_of:
        trace = noted(trace, "The files of one place count as one recording.")
    return noted(trace, trace_set.caveat) if trace_set.caveat else trace


def split_name(text: str) -> tuple[str, str] | None:
    """The recording that the text names, and its ending: `.down`, `.up` or none."""
    for ending in ("", ".down", ".up"):
        name = text.removesuffix(ending)
        if name in catalog.recordings() and (ending != ".up" or catalog.recordings()[name][1].up):
            return name, ending
    return None
