"""Kernel modules, each built alone against the guest and cached by its source."""

import re
import shlex
import shutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from cellbench.algorithms.catalog import catalog
from cellbench.guest.kernel import kernel
from cellbench.guest.tools import COMPILER, find_programs, run_tool
from cellbench.model.algorithm import LINK_MODULE
from cellbench.support.cache import cached_folder
from cellbench.support.digest import digest
from cellbench.support.errors import BadInput, SetupError
from cellbench.support.machine import core_count
from cellbench.support.messages import log
from cellbench.support.paths import data_folder

# Exports are off so that two builds of one source can be loaded together.
ALGORITHM_FLAGS = (
    "-I$(srctree)/net/ipv4 -D__DISABLE_EXPORTS "
    "-Dtcp_register_congestion_control=register_under_module_name"
)


class CompileError(BadInput):
    """A module does not compile. The message is the compiler's own."""


def _module(name: str, files: Mapping[str, str], flags: str, key: str) -> Path:
    def build(folder: Path) -> None:
        find_programs(COMPILER)
        log.info(f"Building the module {name}.")
        for file, text in files.items():
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_text(text, errors="surrogateescape")
        objects = " ".join(file[:-1] + "o" for file in files if file.endswith(".c"))
        kbuild = f"obj-m := {name}.o\n{name}-y := {objects}\nccflags-y := {flags}\n"
        (folder / "Kbuild").write_text(kbuild)
        make = ["make", "-s", "-C", str(kernel().tree), "ARCH=um", f"-j{core_count()}"]
        try:
            warnings = run_tool([*make, f"M={folder}", "modules"], folder)
        except SetupError as error:
            lines = [line for line in str(error).splitlines() if not line.startswith("make")]
            raise CompileError("\n".join([f"{name} does not compile:", *lines])) from None
        if warnings:
            log.warning(warnings.rstrip())
        for leftover in folder.iterdir():
            if leftover.is_dir():
                shutil.rmtree(leftover)
            elif leftover.suffix != ".ko":
                leftover.unlink()

    return cached_folder("modules", digest(kernel().id, name, flags, key), build) / f"{name}.ko"


@cache
def link_module() -> Path:
    folder = data_folder("kernel") / "link"
    sources = sorted(folder.rglob("*.[ch]"))
    files = {str(file.relative_to(folder)): file.read_text() for file in sources}
    return _module(LINK_MODULE, files, "-Werror -I$(src)", digest(*files.values()))


@cache
def algorithm_use_module() -> Path:
    code = (data_folder("kernel") / "algorithm_use.c").read_text()
    return _module("cellbench_algorithm_use", {"algorithm-use.c": code}, "-Werror", digest(code))


def _without_folders(code: str) -> str:
    """Compiler options that keep the user's folders out of __FILE__, and so out of guest.log."""
    marked = re.findall(r'(?m)^#line 1 "(/.*)"$', code)
    folders = sorted({str(Path(file).parent).rstrip("/") for file in marked})  # the last one wins
    return "".join(f"{shlex.quote(f'-fmacro-prefix-map={folder}/=')}\n" for folder in folders)


@cache
def algorithm_module(name: str, code: str, checksum: str, strict: bool) -> Path:
    """A module that registers the code's algorithm as `name`."""
    register_as = (data_folder("kernel") / "register_as.c").read_text()
    files = {"the-algorithm.c": code, "register-as.c": register_as}
    flags = ALGORITHM_FLAGS + (" -Werror" if strict else "")
    if not strict and (options := _without_folders(code)):
        files["folders.options"] = options
        flags += " @$(src)/folders.options"
    usual_name = name.replace("_", "-")
    if "_" in name and any(entry.tcp_name == usual_name for entry in catalog().values()):
        flags += f" -DSECOND_NAME={usual_name}"  # a module's own name cannot have a hyphen
    return _module(name, files, flags, digest(checksum, register_as))
