"""Checks all that a run needs of this machine. It builds no kernel and downloads nothing."""

import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cellbench.engines.mahimahi_programs import (
    SHA256,
    host_programs,
    installed_copy,
    mahimahi_programs,
)
from cellbench.experiment.read import read_experiment
from cellbench.guest.choose import default_guest
from cellbench.guest.kernel import kernel, kernel_folder
from cellbench.guest.kernel_build import check_cache_path, check_room_to_build
from cellbench.guest.qemu.guest import Qemu, cost_notice
from cellbench.guest.tools import COMPILER, KERNEL_TOOLS, check_platform, find_programs
from cellbench.maintenance.contents import PARTS
from cellbench.scheduling.attempt import attempt
from cellbench.scheduling.planning import checked_plan
from cellbench.support.debian import is_cached
from cellbench.support.downloads import cached
from cellbench.support.errors import CellbenchError, SetupError
from cellbench.support.machine import free_disk_bytes, free_memory_mb, usable_cores
from cellbench.support.paths import cache_folder
from cellbench.support.scratch import executable_parent, temporary_folder
from cellbench.support.units import format_bytes

LEAST_MEMORY_MB = 300  # a small run's guest, and the counting of its packets
LEAST_DISK_BYTES = 100 * 10**6


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "note", "failed", "skipped"]
    text: str  # for a note or a failure, with the fix


class Note(Exception):
    """Something is missing, but runs can be done all the same."""


def _processor() -> str:
    check_platform()
    return f"Linux on x86-64; cores to use: {usable_cores()}."


def _ptrace() -> str:
    (guest := default_guest()).check_machine()
    if isinstance(guest, Qemu):
        raise Note(
            f"{cost_notice()}\nFor full speed, allow the ptrace system call in a container or a "
            "service, have `sysctl kernel.yama.ptrace_scope` set to 1 or less, and run outside "
            "strace, gdb and x86 translators."
        )
    return "A process may trace its children."


def _room_in(folder: Path, setting: str) -> str:
    free = f"{folder} has {format_bytes(free_disk_bytes(folder))} free."
    if free_disk_bytes(folder) < LEAST_DISK_BYTES:
        raise SetupError(f"{free}\nMake room, or name another folder in {setting}.")
    return free


def _temporary_folder() -> str:
    return f"{_room_in(executable_parent(), 'TMPDIR')} Programs may run from it."


def _memory() -> str:
    free_mb = free_memory_mb() or 0
    if free_mb < LEAST_MEMORY_MB:
        raise SetupError(
            f"{free_mb} MB are free, and a run needs {LEAST_MEMORY_MB} MB.\n"
            "Close other programs, or raise the container's or the job's limit."
        )
    return f"{free_mb} MB are free."


def _disk() -> str:
    cache, fix = cache_folder(), "Name another folder in CELLBENCH_CACHE."
    existing = next(each for each in (cache, *cache.parents) if os.access(each, os.F_OK))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise SetupError(f"Cannot write to the cache at {cache}.\n{fix}")
    if os.statvfs(existing).f_flag & os.ST_NOEXEC:
        raise SetupError(f"No program may run from the cache at {cache} (noexec).\n{fix}")
    check_cache_path()
    if not kernel_folder().is_dir():
        check_room_to_build(existing)
    return f"{_room_in(cache, 'CELLBENCH_CACHE')} {_room_in(Path.cwd(), '--out')}"


def _compiler() -> str:
    if not kernel_folder().is_dir():
        find_programs(KERNEL_TOOLS)
        return "All that building the guest needs is there."
    try:
        find_programs(COMPILER)
    except SetupError as error:
        raise Note(f"Variants and algorithms of your own cannot be built. {error}") from None
    return "Variants and algorithms of your own can be built."


def _guest() -> str:
    if not default_guest().available():
        raise Note(
            "It is not built yet, so none can be booted. The first run builds it, as does "
            "`cellbench build`.\nWithout a network: cellbench guest import FILE"
        )
    try:
        is_whole = os.access(kernel().image, os.X_OK) and (kernel().tree / "Makefile").exists()
    except (OSError, ValueError, TypeError):
        is_whole = False
    if not is_whole:
        raise SetupError(
            f"{kernel_folder()} is damaged.\nTo fix it: cellbench cache clear kernel && "
            "cellbench build"
        )
    return f"Linux {kernel().version}, build {kernel().id}."


def _boot() -> str:
    keys = {"traces": "12Mbit/s", "algorithms": "cubic", "duration": "1s", "interval": "off"}
    guest = default_guest()
    [planned] = checked_plan(read_experiment(None, keys), guest).runs
    with temporary_folder() as folder:
        record = attempt(planned.run, planned.options, guest, folder, threading.Event())
    if record["status"] != "ok":
        raise SetupError(
            f"A trial run failed: {record['error']}.\n"
            "To build the guest anew: cellbench cache clear kernel modules && cellbench build"
        )
    return "A guest ran CUBIC for a second, and passed its conservation checks."


def _mahimahi() -> str:
    try:
        host_programs()
        if not is_cached(SHA256) and not installed_copy():
            raise Note(
                "It is not fetched yet. Its first use fetches it, as does `cellbench build`, which "
                "says why if that fails."
            )
        return f"Its shells are in {mahimahi_programs()}."
    except SetupError as error:
        raise Note(f"There is no mahimahi engine, and so no cross-check. {error}") from None


def _traces() -> str:
    files = [entry for entry in PARTS["downloads"].entries() if entry.is_file()]
    for file in files:
        cached(file.name)
    if not {file.name for file in files} - {SHA256}:
        raise Note(
            "None is fetched yet. Runs fetch what they need; to work without a network, first: "
            "cellbench trace fetch all"
        )
    return f"Downloads with the right checksum: {len(files)} of {len(files)}."


# Each check, and those that must be ok before it can be tried.
_CHECKS: dict[str, tuple[Callable[[], str], tuple[str, ...]]] = {
    "processor": (_processor, ()),
    "ptrace": (_ptrace, ("processor",)),
    "temporary folder": (_temporary_folder, ("processor",)),
    "memory": (_memory, ("processor",)),
    "disk": (_disk, ("processor",)),
    "compiler": (_compiler, ("processor",)),
    "guest": (_guest, ("processor",)),
    "boot": (_boot, ("guest", "ptrace", "temporary folder", "memory")),
    "mahimahi": (_mahimahi, ("processor",)),
    "traces": (_traces, ()),
}


def findings() -> Iterator[Finding]:
    passed = set()
    for name, (check, needs) in _CHECKS.items():
        if unmet := [need for need in needs if need not in passed]:
            yield Finding(name, "skipped", f"It needs: {', '.join(unmet)}.")
            continue
        try:
            finding = Finding(name, "ok", check())
            passed.add(name)
        except Note as note:
            finding = Finding(name, "note", str(note))
            passed |= {name} - {"guest"}  # one that is not built cannot boot
        except CellbenchError as error:
            finding = Finding(name, "failed", str(error))
        except OSError as error:
            finding = Finding(name, "failed", f"{error}.\nFix that, or: cellbench cache clear all")
        yield finding
