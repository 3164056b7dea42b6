"""Our user-space code in the guest: init, and the library preloaded into Mahimahi."""

from functools import cache
from pathlib import Path

from cellbench.guest.tools import COMPILER, find_programs, run_tool
from cellbench.support.cache import cached_folder
from cellbench.support.digest import digest, digest_files
from cellbench.support.paths import data_folder

GCC = ("gcc", "-O2", "-s", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror")


@cache
def programs() -> Path:
    """A folder that holds `init` and `preload.so`. Its name is the checksum of their source."""
    shells, link = data_folder("shells"), data_folder("kernel") / "link"

    def build(folder: Path) -> None:
        find_programs(COMPILER)
        sources = sorted(shells.glob("*.c"))
        run_tool([*GCC, "-static", "-pthread", "-I", link, *sources, "-o", "init"], folder)
        preload = sorted(shells.glob("preload/*.c"))
        run_tool([*GCC, "-shared", "-fPIC", *preload, "-o", "preload.so"], folder)

    key = digest(*GCC, digest_files([*shells.rglob("*.[ch]"), link / "abi.h", link / "control.h"]))
    return cached_folder("programs", key, build)
