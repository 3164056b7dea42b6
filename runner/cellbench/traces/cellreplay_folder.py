"""A CellReplay recording: a folder with a light and a heavy file for each direction."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from cellbench.support.errors import BadInput, at
from cellbench.traces.checks import checked
from cellbench.traces.formats import cellreplay
from cellbench.traces.formats.cellreplay import CORRECTIONS, HEAVY, LIGHT, plain_name
from cellbench.traces.identity import as_recording
from cellbench.traces.light import DEFAULT_IDLE_MS
from cellbench.traces.model import MAX_DELAY_MS, Channel, Trace
from cellbench.traces.reading import READING_OPTIONS, Reading
from cellbench.traces.source import Source

IDLE_NOTE = (
    "A CellReplay folder does not hold its idle timer F, the pause that ends a burst. "
    f"It is taken as the paper's {DEFAULT_IDLE_MS} ms. To set another, add it like @idle=7ms."
)
_SIDES = ("down", "up")


def marks_folder(file_name: str) -> bool:
    """Whether this file makes its folder one recording, rather than a group of traces."""
    return cellreplay.is_kind(LIGHT, file_name)


def read_folder(name: str, sources: Sequence[Source], reading: Reading) -> Trace:
    """Reads the recording from the files that are in its folder."""
    from cellbench.traces.formats.detect import refuse_non_traces  # slow to load

    wanted = [kind.format(side) for side in _SIDES for kind in (LIGHT, HEAVY, CORRECTIONS)]
    found: dict[str, Source] = {}
    for source in sources:
        if (plain := plain_name(source.file_name)) in found:
            raise source.error(f"{found[plain].file_name} is there too. Remove one of the two.")
        if plain in wanted:
            refuse_non_traces(source)
            found[plain] = source
    needed = [kind.format(side) for side in _SIDES for kind in (LIGHT, HEAVY)]
    if missing := [each for each in needed if each not in found]:
        raise BadInput(
            f"{name}: this CellReplay folder has no {' and no '.join(missing)}. "
            f"It needs {', '.join(needed)}."
        )
    with at(name):
        notes = reading.unused(READING_OPTIONS, "it is a CellReplay folder", unit_ms=1)
    if others := [each.file_name for each in sources if each not in found.values()]:
        notes.append(f"Not read, since they are not CellReplay's files: {', '.join(others[:9])}.")
    down, up = (_channel(side, found, reading.sort, notes) for side in _SIDES)
    trace = Trace(
        name,
        down,
        up,
        format="cellreplay",
        shapes_uplink=True,
        files=tuple(dict.fromkeys(found[each].path for each in wanted if each in found)),
        notes=(IDLE_NOTE, *notes),
    )
    with at(name):
        return as_recording(checked(trace), str(PurePosixPath(name)))


def _channel(side: str, found: dict[str, Source], sort: bool, notes: list[str]) -> Channel:
    """Reads one direction, and adds to the notes."""
    delay_ms, light = cellreplay.read_light(found[LIGHT.format(side)])
    if corrections := found.get(CORRECTIONS.format(side)):
        light = replace(light, corrections_ms=cellreplay.read_corrections(corrections))
    rate_bps, own_notes = cellreplay.read_heavy(found[HEAVY.format(side)], sort)
    notes += [f"{HEAVY.format(side)}: {note}" for note in own_notes]
    return Channel(rate_bps, delay_ms, light=light)


def with_idle(trace: Trace, idle_ms: int) -> Trace:
    """Sets the pause that ends a burst."""
    if not trace.down.light:
        raise BadInput("@idle is for a CellReplay folder, which this trace is not. Remove it.")
    if idle_ms > MAX_DELAY_MS:
        raise BadInput(f"@idle is at most {MAX_DELAY_MS // 1000} s. Write it like @idle=7ms.")
    down, up = (
        replace(each, light=each.light and replace(each.light, idle_ms=idle_ms))
        for each in (trace.down, trace.up)
    )
    notes = tuple(note for note in trace.notes if note != IDLE_NOTE)
    return replace(trace, down=down, up=up, notes=notes)
