"""The whole guest, built ahead of any run, and as one ZIP file for a machine without a network."""

import json
import shutil
import zipfile
import zlib
from collections import defaultdict
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from cellbench.algorithms.catalog import catalog
from cellbench.algorithms.selectable import tuned_name
from cellbench.engines.mahimahi_programs import PACKAGE, SHA256, mahimahi_programs
from cellbench.guest.interface import Guest
from cellbench.guest.kernel import kernel, kernel_folder
from cellbench.guest.kernel_build import check_cache_path
from cellbench.guest.parameters import parameters_of
from cellbench.guest.qemu.kernel import machine_kernel_folder
from cellbench.guest.tools import check_platform
from cellbench.maintenance.contents import PARTS, is_entry
from cellbench.support.cache import cached_folder
from cellbench.support.debian import unpacked_package
from cellbench.support.downloads import copy_to_cache
from cellbench.support.errors import BadInput, SetupError, Unavailable
from cellbench.support.messages import log
from cellbench.support.paths import cache_folder
from cellbench.support.scratch import temporary_folder
from cellbench.traces.origins import fetch

FORMAT_VERSION = 1
MANIFEST = "cellbench-guest.json"
MAX_UNPACKED_BYTES = 4 * 10**9
MAX_FILES = 200_000

Entries = dict[tuple[str, str], list[zipfile.ZipInfo]]  # by kind and key


def fetch_mahimahi() -> None:
    """Fetches Mahimahi and its traces, or warns: all else works without them."""
    try:
        mahimahi_programs()
    except SetupError as error:
        log.warning(f"{error}\nUntil then there is no mahimahi engine, and so no cross-check.")
    try:
        fetch("mahimahi")
    except Unavailable as error:
        log.warning(f"Mahimahi's traces are unavailable. {error}")


def build_guest(guest: Guest) -> list[Path]:
    """Builds the guest with every built-in algorithm, and returns its folders."""
    folders = guest.build()
    for entry in catalog().values():
        parameters_of(guest, algorithm := entry.algorithm())
        if module := guest.module(algorithm):
            folders += [module.parent, cache_folder() / "defaults" / module.parent.name]
    # As the rival of a user's program, BBRv2(α, β) needs a module apart from bbr2's.
    bbr2 = catalog()["bbr2"].algorithm()
    if module := guest.module(replace(bbr2, name=tuned_name(bbr2))):
        folders.append(module.parent)
    return folders


def export_guest(guest: Guest, file: Path, with_traces: bool) -> None:
    if file.exists() or not file.parent.is_dir():
        problem = "exists already" if file.exists() else "would be in a folder that does not exist"
        raise BadInput(f"{file} {problem}. Give another name.")
    entries = build_guest(guest) + [machine_kernel_folder()] * machine_kernel_folder().is_dir()
    try:
        entries.append(unpacked_package(PACKAGE, SHA256))
    except Unavailable as error:
        log.warning(
            f"{error}\nThe file will be without Mahimahi, and so serve only the fast engine."
        )
    if with_traces:
        entries += [each for each in PARTS["downloads"].entries() if not each.suffix]
    manifest = {"format_version": FORMAT_VERSION, "cellbench": version("cellbench")}
    manifest |= {"kernel_key": kernel_folder().name, "kernel_id": guest.about()["id"]}
    with temporary_folder(file.parent) as private:
        with zipfile.ZipFile(
            private / file.name, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
        ) as archive:
            archive.writestr(MANIFEST, json.dumps(manifest))
            for path in (path for each in dict.fromkeys(entries) for path in _files(each)):
                archive.write(path, path.relative_to(cache_folder()))
        (private / file.name).rename(file)


def _files(entry: Path) -> list[Path]:
    """The files of an entry, and its links to files. No build needs its links to folders."""
    return [path for path in sorted([entry, *entry.rglob("*")]) if path.is_file()]


def import_guest(file: Path) -> None:
    check_platform()
    check_cache_path()
    try:
        with zipfile.ZipFile(file) as archive:
            entries = _entries(archive)
            _check_manifest(json.loads(archive.read(MANIFEST)), file, entries)
            # The guest's kernel goes last: once it is there, all is.
            for kind, key in sorted(entries, key=lambda entry: entry[1] == kernel_folder().name):
                if kind == "downloads":
                    with temporary_folder() as private:
                        copy_to_cache(Path(archive.extract(entries[kind, key][0], private)), key)
                else:
                    cached_folder(kind, key, partial(_extract, archive, entries[kind, key]))
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise BadInput(f"{error.filename}: {error.strerror}.") from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
        RuntimeError,
    ):
        raise BadInput(
            f"{file} is damaged, or is no exported guest. "
            "Copy it again, or make one with: cellbench guest export FILE"
        ) from None


def _entries(archive: zipfile.ZipFile) -> Entries:
    """Groups the files by entry of the cache. Raises ValueError for one that belongs to none."""
    members = archive.infolist()
    if len(members) > MAX_FILES or sum(each.file_size for each in members) > MAX_UNPACKED_BYTES:
        raise BadInput(
            f"{archive.filename} unpacks to over {MAX_UNPACKED_BYTES // 10**9} GB or "
            f"{MAX_FILES:,} files, so it is no exported guest."
        )
    entries: Entries = defaultdict(list)
    for member in members:
        if member.filename != MANIFEST:
            kind, key, *rest = member.filename.split("/")
            if not is_entry(kind, key) or {"", ".", ".."} & set(rest):
                raise ValueError(member.filename)
            entries[kind, key].append(member)
    return dict(entries)


def _check_manifest(manifest: dict[str, object], file: Path, entries: Entries) -> None:
    ours = kernel_folder()
    if (manifest["format_version"], manifest["kernel_key"]) != (FORMAT_VERSION, ours.name):
        raise BadInput(
            f"{file} holds the guest of another cellbench ({manifest['cellbench']}; this is "
            f"{version('cellbench')}, or differs in its kernel). Install the same on both machines."
        )
    if ("kernel", ours.name) not in entries:
        raise ValueError("no kernel")
    if ours.is_dir() and kernel().id != manifest["kernel_id"]:
        raise SetupError(
            f"The cache holds another build of the guest ({kernel().id}, not "
            f"{manifest['kernel_id']}). To replace it, first: cellbench cache clear kernel"
        )


def _extract(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo], folder: Path) -> None:
    for member in members:
        path = folder.joinpath(*member.filename.split("/")[2:])
        path.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(member) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
        if member.external_attr >> 16 & 0o100:
            path.chmod(0o755)
