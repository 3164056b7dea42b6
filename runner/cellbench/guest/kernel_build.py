"""Configures and compiles a kernel in a folder of the cache."""

import math
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cellbench.guest.kernel_source import prepare_source
from cellbench.guest.tools import KERNEL_TOOLS, find_programs, run_tool
from cellbench.support.errors import SetupError
from cellbench.support.machine import core_count
from cellbench.support.messages import log
from cellbench.support.paths import cache_folder
from cellbench.support.progress import ProgressMeter

BUILD_BYTES = 2_500_000_000  # the source, packed and unpacked, and what is compiled from it
FILES_PER_CPU_MINUTE = 90


@dataclass(frozen=True)
class Recipe:
    name: str  # for messages
    architecture: str
    config: Path
    patches: Sequence[Path]
    targets: Sequence[str]
    compiled_files: int  # about so many; only the estimate and the progress bar use it


def check_cache_path() -> None:
    if re.search(r"[^\w./+@-]", str(cache_folder())):
        raise SetupError(
            f"The kernel's build tools cannot work in {cache_folder()}, whose path has a space or "
            "a symbol.\nName a plainer folder in CELLBENCH_CACHE."
        )


def check_room_to_build(folder: Path) -> None:
    if (free_bytes := shutil.disk_usage(folder).free) < BUILD_BYTES:
        raise SetupError(
            f"Building the guest needs {BUILD_BYTES / 1e9:.1f} GB, and {cache_folder()} has "
            f"{free_bytes / 1e9:.1f} GB free.\n"
            "Make room, or name another folder in CELLBENCH_CACHE."
        )


def _configure(recipe: Recipe, source: Path) -> None:
    shutil.copy(recipe.config, source)
    over_nothing = [f"KCONFIG_ALLCONFIG={recipe.config.name}", "allnoconfig"]
    run_tool(["make", f"ARCH={recipe.architecture}", *over_nothing], source)
    got = set((source / ".config").read_text().splitlines())
    wanted = [line for line in recipe.config.read_text().splitlines() if line.startswith("CONFIG_")]
    if lost := [line for line in wanted if line not in got]:
        raise SetupError(
            f"The kernel does not take the settings {', '.join(lost)}. Either its source has no "
            f"such option, or {recipe.config.name} lacks one that they depend on."
        )


def _compile(recipe: Recipe, source: Path) -> None:
    make = ["make", f"ARCH={recipe.architecture}", f"-j{core_count()}", *recipe.targets]
    with ProgressMeter("Compiling the kernel", recipe.compiled_files) as counter:

        def count(line: str) -> None:
            if line.startswith("  CC "):
                counter.advance()

        try:
            run_tool(make, source, count)
        except SetupError as error:
            good_steps = r"(?m)^  [A-Z]+ .*\n"
            raise SetupError(
                f"Cannot compile {recipe.name}:\n{re.sub(good_steps, '', str(error))}Try Docker, "
                "or a guest that was built elsewhere: cellbench guest import FILE"
            ) from None


def build_kernel(recipe: Recipe, source: Path) -> Path:
    """Builds in the new folder `source`, and returns the tarball that it came from."""
    find_programs(KERNEL_TOOLS)
    check_cache_path()
    check_room_to_build(source.parent)
    # One more to fetch and unpack
    minutes = 1 + math.ceil(recipe.compiled_files / FILES_PER_CPU_MINUTE / core_count())
    log.info(f"Building {recipe.name}. This happens once, and takes about {minutes} minutes.")
    tarball = prepare_source(recipe.patches, source)
    _configure(recipe, source)
    _compile(recipe, source)
    return tarball
