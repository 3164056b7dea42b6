"""The library's catalog, `traces/catalog/*.toml`, and the rule that makes groups from it."""

import tomllib
from functools import cache

from pydantic import BaseModel, ConfigDict

from cellbench.support.paths import data_folder
from cellbench.support.round_robin import round_robin
from cellbench.support.units import format_ms

WINDOW_MS = 120_000
WINDOWS_PER_RECORDING = 2


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class File(_Entry):
    path: str  # in the set's repository or package
    sha256: str | None = None  # the files of a package have only the package's
    member: str | None = None  # of a zip


class Recording(_Entry):
    name: str
    group: str  # its authors' label
    duration_s: float
    mean_mbps: float
    down: File
    up: File | None = None
    delay: File | None = None


class TraceSet(_Entry):
    name: str
    description: str
    citation: str
    licence: str
    resolution: str
    repository: str | None = None  # owner/repository/commit on GitHub
    package: File | None = None  # in Debian's pool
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
    return {
        f"{trace_set.name}/{recording.name}": (trace_set, recording)
        for trace_set in sets().values()
        for recording in trace_set.recordings
    }


def group_names() -> list[str]:
    return sorted({recording.group for _, recording in recordings().values()})


def members(name: str) -> list[str] | None:
    """The names of the traces in a set or a group."""
    if name in sets():
        return [f"{name}/{recording.name}" for recording in sets()[name].recordings]
    if name not in group_names():
        return None
    per_packet = [each for each in sets().values() if each.resolution == "per-packet"]
    sampled = [each for each in sets().values() if each.resolution != "per-packet"]
    order = [
        recording
        for alike in (per_packet, sampled)
        for recording in round_robin(_labelled(each, name) for each in alike)
    ]
    return list(round_robin(map(_windows, order)))


def _labelled(trace_set: TraceSet, group: str) -> list[str]:
    return [f"{trace_set.name}/{each.name}" for each in trace_set.recordings if each.group == group]


def _windows(name: str) -> list[str]:
    """Names the recording's first full windows. A recording shorter than one is taken as it is."""
    count = min(int(recordings()[name][1].duration_s * 1000) // WINDOW_MS, WINDOWS_PER_RECORDING)
    return [
        f"{name}@window={start_ms // 1000}s..{format_ms(start_ms + WINDOW_MS)}"
        for start_ms in range(0, count * WINDOW_MS, WINDOW_MS)
    ] or [name]
