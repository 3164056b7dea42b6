"""What the cache holds, and removing it. Only entries that cellbench names are ever touched."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from cellbench.support.cache import locked
from cellbench.support.paths import cache_folder


@dataclass(frozen=True)
class Part:
    kinds: tuple[str, ...]  # folders of the cache
    about: str

    def entries(self) -> list[Path]:
        found = (entry for kind in self.kinds for entry in (cache_folder() / kind).glob("*"))
        return sorted(each for each in found if _ENTRY.fullmatch(each.name))

    def size_bytes(self) -> int:
        files = (file for entry in self.entries() for file in (entry, *entry.rglob("*")))
        return sum(file.lstat().st_size for file in files if file.is_file())

    def clear(self) -> None:
        for entry in self.entries():
            if entry.is_dir():
                _remove_folder(entry.with_suffix(""))
            else:
                entry.unlink(missing_ok=True)


_ENTRY = re.compile(r"([0-9a-f]{16}|[0-9a-f]{64})(\.partial)?")
PARTS = {
    "kernel": Part(("kernel",), "The guest's kernel, and any for QEMU. Building takes minutes."),
    "modules": Part(
        ("modules", "defaults", "programs", "saturatr"), "Algorithms, the link, init and saturatr."
    ),
    "downloads": Part(("downloads", "debian"), "Traces and Mahimahi. These need a network."),
    "received": Part(("received",), "What version 0.1.0 kept on a worker. Now unused."),
    "digests": Part(("digests",), "Checksums of cellbench's own code, for the ids of runs."),
    "timings": Part(("timings",), "How quick this machine's runs were, for --dry-run."),
}


def _remove_folder(folder: Path) -> None:
    """Renames the folder, then removes it, so that no interruption leaves half under its name."""
    partial = folder.with_suffix(".partial")
    with locked(folder):
        shutil.rmtree(partial, ignore_errors=True)
        if folder.exists():
            shutil.rmtree(folder.rename(partial))


def is_entry(kind: str, key: str) -> bool:
    """Whether this names a whole entry of the cache."""
    is_known = any(kind in part.kinds for part in PARTS.values())
    return is_known and bool(_ENTRY.fullmatch(key)) and "." not in key
