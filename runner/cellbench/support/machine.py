"""The cores and the memory that this process may use, within any container's or job's limits."""

import math
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

MB = 2**20
LARGEST_LIBRARY_BYTES = 128 * MB  # with room to spare: loading one may be what failed
# For cgroup version 2, then 1: the limit, the use, and the line of memory.stat for the part of
# that use which is only cached files.
_MEMORY_FILES = (
    ("memory.max", "memory.current", "file"),
    ("memory.high", "memory.current", "file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_cache"),
)
_SHARED_LINES = {"file": "shmem", "total_cache": "total_shmem"}  # counted as cache, but not freed


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _value_of(words: list[str], name: str) -> int:
    return int(words[words.index(name) + 1]) if name in words else 0


def _cgroups(controller: str, root: Path) -> Iterator[Path]:
    """Yields our cgroup and all above it, each of which may set a limit.

    A container sees only some of them.
    """
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            ours = Path(path.lstrip("/"))
            yield from (
                root / "sys/fs/cgroup" / controllers / each for each in (ours, *ours.parents)
            )


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1


def usable_cores(root: Path = Path("/")) -> int:
    """Returns the cores that affinity and CPU quotas allow.

    A quota of 1.5 cores counts as 2: one job would leave a third of it unused.
    """
    cores = core_count()
    for group in _cgroups("cpu", root):
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        match [word for name in files for word in _words(group / name)]:
            case [quota_us, period_us] if quota_us.isdigit():
                cores = min(cores, math.ceil(int(quota_us) / int(period_us)))
    return cores


def free_memory_mb(root: Path = Path("/")) -> int | None:
    """Returns the memory available within any cgroup limits, or None if unknown, as on macOS."""
    if not (available_kb := _value_of(_words(root / "proc/meminfo"), "MemAvailable:")):
        return None
    free_bytes = available_kb * 1024
    for group in _cgroups("memory", root):
        stat = _words(group / "memory.stat")
        for limit_file, use_file, cache_line in _MEMORY_FILES:
            match _words(group / limit_file) + _words(group / use_file):
                case [limit, use] if limit.isdigit():
                    cached = _value_of(stat, cache_line) - _value_of(
                        stat, _SHARED_LINES[cache_line]
                    )
                    free_bytes = min(free_bytes, int(limit) - int(use) + cached)
    return max(0, free_bytes // MB)


def peak_resident_bytes() -> int:
    """The most memory that this process has held so far, or 0 if unknown."""
    return _value_of(_words(Path("/proc/self/status")), "VmHWM:") * 1024


def is_at_memory_limit(root: Path = Path("/")) -> bool:
    """Whether this process has come close to a limit of `ulimit -v` or `ulimit -d`."""
    status, limits = _words(root / "proc/self/status"), _words(root / "proc/self/limits")
    for use, name in (("VmPeak:", "address"), ("VmData:", "data")):
        limit = limits[limits.index(name) + 2] if name in limits else ""
        if limit.isdigit() and int(limit) - _value_of(status, use) * 1024 < LARGEST_LIBRARY_BYTES:
            return True
    return False


def stay_on_this_core() -> int:
    """Pins the calling thread, and the guest that it starts, to a core, which it returns.

    A guest and its processes wake each other all the time, which is far quicker on one core.
    """
    core = int(Path("/proc/thread-self/stat").read_bytes().rpartition(b")")[2].split()[36])
    allowed = os.sched_getaffinity(0)
    core = core if core in allowed else min(allowed)  # a sandbox may not tell the true one
    os.sched_setaffinity(0, {core})
    return core


def umask() -> int:
    """Reads the umask without setting it, since other threads are making files."""
    return int(Path("/proc/self/status").read_bytes().split(b"\nUmask:")[1].split()[0], 8)


def free_disk_bytes(folder: Path) -> int:
    """Returns the free space on the folder's file system. The folder need not exist yet."""
    paths = (folder, *folder.resolve().parents)
    return shutil.disk_usage(next(each for each in paths if os.access(each, os.F_OK))).free
