"""Resolves what a user writes under `traces` to the traces themselves."""

from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path

from cellbench.support.errors import BadInput, Unavailable, at
from cellbench.support.own_files import Folder, Start
from cellbench.support.units import parse_bps, parse_ms
from cellbench.traces import catalog, edits, files, pings, stand_ins
from cellbench.traces.cellreplay_folder import read_folder, with_idle
from cellbench.traces.checks import checked, noted
from cellbench.traces.formats import akamai, leocc
from cellbench.traces.formats.times import TAKEN_AS_SECONDS
from cellbench.traces.identity import as_recording
from cellbench.traces.model import STAND_IN_PREFIX, Trace
from cellbench.traces.options import (
    Option,
    parse_count,
    parse_window,
    refuse_unknown_option,
    split_options,
)
from cellbench.traces.rates import is_rate, is_steps, rate_trace
from cellbench.traces.reading import READING_OPTIONS, Reading, unused_note
from cellbench.traces.recordings import read_recording, split_name


@dataclass(frozen=True)
class Lookup:
    """How to find and read traces."""

    folder: Path | Folder = field(default_factory=Path)  # relative paths start here
    stand_ins: bool = False  # may a model replace a set that is unavailable?
    rate_unit: str | None = None  # for files whose unit is ambiguous
    time_unit: str | None = None


def find_traces(text: str, lookup: Lookup) -> list[Trace]:
    """One trace for a file, library name, rate or steps; several for a group, folder or glob."""
    with at(text):
        base, options = split_options(text)
        count = min((parse_count(o.value) for o in options if o.key == "first"), default=None)
    if not base:
        raise BadInput('A trace has no name. "cellbench trace list" shows the library.')
    start = Folder.of(lookup.folder).start(base)
    try:
        names, group = _members(base, start)
        if names is None:
            return [_one(text, lookup, start)]
        others = "".join(str(option) for option in options if option.key != "first")
        names = names[:count]
        traces = [_one(name + others, lookup, start, is_alone=len(names) == 1) for name in names]
    except OSError as error:
        raise BadInput(f"{text} cannot be read: {error.strerror}.") from None
    for option in options:
        note = unused_note(option)
        if all(any(each.startswith(note) for each in trace.notes) for trace in traces):
            raise BadInput(f"{text}: none of its files has a use for {option}. Remove it.")
    if group:
        return [replace(trace, group=group) for trace in traces]
    if start.path(base).exists():
        traces[0] = noted(traces[0], f'"{base}" is the library\'s. For yours, write "./{base}".')
    return traces


def is_file_name(base: str, start: Start) -> bool:
    """Whether a trace's name, without its options, means files of the user's."""
    real = base.removeprefix(STAND_IN_PREFIX)
    if catalog.members(real) or split_name(real) or is_steps(base):
        return False
    return not is_rate(base) or start.path(base).exists()


def _members(base: str, start: Start) -> tuple[list[str] | None, str | None]:
    """The names in a group, and the group that the user's own files are to be filed under."""
    real = base.removeprefix(STAND_IN_PREFIX)
    if names := catalog.members(real):
        return [base.removesuffix(real) + name for name in names], None
    if split_name(real) or is_steps(base) or files.find_file(base, start):
        return None, None
    if files.find_cellreplay(base, start):
        return None, None
    group = base.rstrip("/")
    return files.find_files(base, start), f"./{group}" if catalog.members(group) else group


def _one(text: str, lookup: Lookup, start: Start, is_alone: bool = True) -> Trace:
    """Reads a trace and applies its options, which `is_alone` says are given for it alone."""
    base, options = split_options(text)
    folder = Folder.of(lookup.folder)
    may_stand_in = bool(lookup.stand_ins and split_name(base) and not base.endswith(".up"))

    def stand_in(why: str) -> Trace:
        folder.stood_in[base] = True
        trace = _one(STAND_IN_PREFIX + text, lookup, start, is_alone)
        trace = stand_ins.in_place_of_real(trace, base.removesuffix(".down"))
        return noted(trace, f"A stand-in replaces the real trace, {why}")

    if may_stand_in and folder.stood_in_before.get(base):
        return stand_in(
            "as in the results that this experiment is from. For the real one, set stand_ins to "
            "false."
        )
    try:
        trace, line_unit = _read_with_line_unit(base, options, lookup, start, is_alone)
    except Unavailable as error:
        if not may_stand_in:
            raise
        if base in folder.stood_in_before:
            raise Unavailable(
                f"The results that this experiment is from used the real {base}, so no stand-in "
                f"replaces it. To allow one, delete [inputs.library] from the file.\n{error}"
            ) from None
        return stand_in(f"which is unavailable. {error}")
    if may_stand_in:
        folder.stood_in[base] = False
    start.mark_read(*trace.files)
    with at(text):
        pings.refuse_replaced_delay(options)
        for option in options:
            trace = checked(_apply(option, trace, lookup, line_unit, is_alone))
    return replace(trace, name=text, recording=trace.recording or base)


def _read_with_line_unit(
    base: str, options: list[Option], lookup: Lookup, start: Start, is_alone: bool
) -> tuple[Trace, str | None]:
    """Reads the trace, and finds the time unit of its file of delays, if one is given.

    A @time-unit after @delay is that one, unless the trace cannot be read without it.
    """
    keys = [option.key for option in options]
    if "delay" not in keys or "time-unit" not in keys[keys.index("delay") :]:
        return _read(base, options, lookup, start, is_alone), None
    place = keys.index("time-unit", keys.index("delay"))
    unit = options[place]
    try:
        trace = _read(base, options[:place] + options[place + 1 :], lookup, start, is_alone)
    except BadInput as error:
        if "@time-unit" not in str(error) or "time-unit" in keys[:place]:
            raise
        return _read(base, options, lookup, start, is_alone), None
    if TAKEN_AS_SECONDS in trace.notes:
        raise BadInput(
            f"{base}: {unit} could be for this file or for the delays. Write this file's before "
            "@delay and the delays' after it, like @time-unit=s@delay=FILE@time-unit=1ms."
        )
    return trace, unit.value


def _read(base: str, options: list[Option], lookup: Lookup, start: Start, is_alone: bool) -> Trace:
    real = base.removeprefix(STAND_IN_PREFIX)
    if found := split_name(real):
        with at(base):
            _refuse_reading_options(options, "it is a trace of the library")
        return read_recording(*found) if real == base else stand_ins.stand_in(*found)

    def reading() -> Reading:
        with at(base):
            return Reading.of(options, lookup.rate_unit, lookup.time_unit, is_alone)

    if not is_steps(base) and (sources := files.find_cellreplay(base, start)):
        return read_folder(base, sources, reading())
    if not is_steps(base) and (source := files.find_file(base, start)):
        return files.read_file(source, start, reading())
    with at(base):
        if is_rate(base):
            _refuse_reading_options(options, "it is a rate and not a file")
            return as_recording(checked(rate_trace(base)), base)
        refuse_unknown_option(base)
    raise BadInput(f'"{base}" is not a file, library trace, group or rate. {_nearest(base, start)}')


def _refuse_reading_options(options: list[Option], because: str) -> None:
    Reading.of(options, None, None, are_own=True).unused(READING_OPTIONS, because)


def _apply(
    option: Option, trace: Trace, lookup: Lookup, line_unit: str | None, is_alone: bool
) -> Trace:
    match option.key:
        case "window":
            return edits.window(trace, *parse_window(option.value))
        case "mean":
            return edits.scaled(trace, parse_bps(option.value))
        case "step":
            return edits.averaged(trace, parse_ms(option.value))
        case "idle":
            return with_idle(trace, parse_ms(option.value))
        case "as-scripted":
            return akamai.as_scripted(trace)
        case "measured":
            return pings.measured(trace, is_alone)
        case "delay":
            start = Folder.of(lookup.folder).start(option.value)
            if not (source := files.find_file(option.value, start)):
                raise BadInput(f"there is no file {option.value} to take the delays from.")
            start.mark_read(source.path)
            trace = leocc.attach(trace, source, leocc.line_ms(line_unit))
            if lookup.time_unit and not line_unit:
                own = f"{option}@time-unit=1ms"
                return noted(
                    trace, f"Warning: time_unit is not for delays. Give theirs like {own}."
                )
            return trace
        case _:  # the other options apply when the traces are chosen or read
            return trace


def _nearest(base: str, start: Start) -> str:
    library = [*catalog.group_names(), *catalog.sets(), *catalog.recordings()]
    if base.startswith(STAND_IN_PREFIX[:5]):
        library = [STAND_IN_PREFIX + name for name in library]
    known = [*library, *files.neighbours(base, start)]
    nearest = [name for name in known if name.lower().endswith(f"/{base.lower()}")]
    if nearest := nearest or get_close_matches(base, known, n=1):
        return f"Did you mean {nearest[0]}?"
    return '"cellbench trace list" shows the library.'
