"""The kernel of the emulated machine. It only hosts the guest's kernel, and has no patches."""

import shutil
from functools import cache
from pathlib import Path

from cellbench.guest.kernel_build import Recipe, build_kernel
from cellbench.guest.tools import KERNEL_TOOLS, find_programs, install_advice, run_tool
from cellbench.support.cache import cached_folder
from cellbench.support.digest import digest_files
from cellbench.support.errors import SetupError
from cellbench.support.paths import cache_folder, data_folder

IMAGE = "bzImage"


def _config() -> Path:
    return data_folder("kernel") / "qemu.config"


def machine_kernel_folder() -> Path:
    """Where the kernel is, or will be once it is built."""
    return cache_folder() / "kernel" / digest_files([_config()])


@cache
def machine_kernel() -> Path:
    """The kernel's image, built on first use."""
    return cached_folder("kernel", machine_kernel_folder().name, _build) / IMAGE


def check_build_tools() -> None:
    gcc = find_programs(KERNEL_TOOLS, install_too=["libelf-dev"])["gcc"]
    if not run_tool([gcc, "-print-file-name=libelf.so"], Path("/")).startswith("/"):
        raise SetupError(f"Missing: libelf. {install_advice(['libelf-dev'])}")


def _build(folder: Path) -> None:
    check_build_tools()
    recipe = Recipe("the emulated machine's kernel", "x86_64", _config(), (), [IMAGE], 740)
    build_kernel(recipe, source := folder / "source")
    (source / "arch/x86/boot" / IMAGE).rename(folder / IMAGE)
    shutil.rmtree(source)
