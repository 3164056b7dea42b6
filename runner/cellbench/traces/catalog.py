"""The library's catalog, `traces/catalog/*.toml`, and the rule that makes groups from it."""

import tomllib
from collections import defaultdict
from functools import cache

from pydantic import BaseModel, ConfigDict

from cellbench.support.digest import digest
from cellbench.support.paths import data_folder
from cellbench.support.round_robin import round_robin
from cellbench.support.units import format_ms
from cellbench.traces.model import MeanPath

WINDOW_MS = 120_000
WINDOWS_PER_RECORDING = 2


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class File(_Entry):
    path: str  # in the set's repository
    sha256: str
    member: str | None = None  # a file in a zip, or a folder in a package


class Recording(_Entry):
    name: str
    group: str  # its authors' label
    edition: int = 1  # of the library. Later ones go last, so that @first keeps its meaning
    part_of: str | None = None  # files that share this count as one recording
    duration_s: float
    mean_mbps: float
    down: File
    up: File | None = None
    delay: File | None = None
    borrowed: MeanPath | None = None  # measured on another journey
    pings: MeanPath | None = None  # what @measured finds in the file, kept for its stand-in

    @property
    def files(self) -> list[File]:
        return [file for file in (self.down, self.up, self.delay) if file]


class TraceSet(_Entry):
    name: str
    description: str
    citation: str
    licence: str
    resolution: str
    rate_unit: str | None = None  # of files that name none
    time_unit: str | None = None
    caveat: str | None = None  # stands beside every result from the set
    repository: str  # owner/repository/commit on GitHub
    package: File | None = None  # in Debian's pool; its `member` has the repository's files too
    script: File | None = None  # holds every profile; each `down` is its CSV beside a mirror
    recordings: tuple[Recording, ...]


@cache
def sets() -> dict[str, TraceSet]:
    files = sorted((data_folder("traces") / "catalog").glob("*.toml"))
    return {
        file.stem: TraceSet(name=file.stem, **tomllib.loads(file.read_text())) for file in files
    }


@cache
def recordings() -> dict[str, tuple[TraceSet, Recording]]:
    every = ((trace_set, each) for trace_set in sets().values() for each in trace_set.recordings)
    return {
        f"{trace_set.name}/{recording.name}": (trace_set, recording)
        for trace_set, recording in sorted(every, key=lambda pair: pair[1].edition)
    }


def counts_as(name: str) -> str:
    """The recording that a file of the library is, or is a part of."""
    trace_set, recording = recordings()[name]
    return f"{trace_set.name}/{recording.part_of or recording.name}"


def checksum_of_parts(name: str) -> str:
    """Identifies the recording that this file is a part of. It is empty for a whole one."""
    trace_set, recording = recordings()[name]
    parts = (each for each in trace_set.recordings if each.part_of == recording.part_of)
    return digest(*(each.down.sha256 for each in parts)) if recording.part_of else ""


def group_names() -> list[str]:
    return sorted({recording.group for _, recording in recordings().values()})


def members(name: str) -> list[str] | None:
    """The names of the traces in a set or a group."""
    if name in sets():
        return [f"{name}/{recording.name}" for recording in sets()[name].recordings]
    if name not in group_names():
        return None
    editions = sorted({recording.edition for _, recording in recordings().values()})
    return [trace for edition in editions for trace in _added(name, edition)]


def _added(group: str, edition: int) -> list[str]:
    """The traces that one edition of the library added to a group."""
    per_packet = [each for each in sets().values() if each.resolution == "per-packet"]
    sampled = [each for each in sets().values() if each.resolution != "per-packet"]
    order = [
        windows
        for alike in (per_packet, sampled)
        for windows in round_robin(_labelled(each, group, edition) for each in alike)
    ]
    return list(round_robin(order))


def _labelled(trace_set: TraceSet, group: str, edition: int) -> list[list[str]]:
    """The windows of each of the set's recordings in the group."""
    windows: dict[str, list[str]] = defaultdict(list)
    for each in trace_set.recordings:
        if (each.group, each.edition) == (group, edition):
            name = f"{trace_set.name}/{each.name}"
            windows[counts_as(name)] += _windows(name)
    return list(windows.values())


def _windows(name: str) -> list[str]:
    """Names the recording's first full windows. A recording shorter than one is taken as it is."""
    count = min(int(recordings()[name][1].duration_s * 1000) // WINDOW_MS, WINDOWS_PER_RECORDING)
    return [
        f"{name}@window={start_ms // 1000}s..{format_ms(start_ms + WINDOW_MS)}"
        for start_ms in range(0, count * WINDOW_MS, WINDOW_MS)
    ] or [name]
