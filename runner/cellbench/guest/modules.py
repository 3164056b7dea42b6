"""Kernel modules, each built alone against the guest and cached by its source."""

import json
import re
import shlex
import shutil
from collections.abc import Callable, Collection, Mapping
from functools import cache
from pathlib import Path

from cellbench.algorithms.catalog import catalog
from cellbench.guest import shims
from cellbench.guest.kernel import kernel
from cellbench.guest.tools import COMPILER, find_programs, run_tool
from cellbench.model.algorithm import LINK_MODULE, Source
from cellbench.support.cache import cached_folder
from cellbench.support.code_digest import cached_python_digest
from cellbench.support.digest import digest
from cellbench.support.errors import BadInput, SetupError
from cellbench.support.machine import core_count
from cellbench.support.messages import log
from cellbench.support.paths import data_folder

# With DWARF 5, the addr2line of binutils 2.40 names the wrong file.
FOR_LINES_OF_CRASHES = "-gdwarf-4 -g1 -fno-optimize-sibling-calls"
# Exports are off so that two builds of one source can be loaded together.
ALGORITHM_FLAGS = (
    f"{FOR_LINES_OF_CRASHES} -I$(srctree)/net/ipv4 -include $(src)/probe.h "
    "-D__DISABLE_EXPORTS -Dtcp_register_congestion_control=register_under_module_name"
)
ALGORITHM_KBUILD = "NOSTDINC_FLAGS += -I$(src)/shims\nKBUILD_EXTRA_SYMBOLS := $(src)/link.symvers\n"
LINK_SYMBOLS = f"0x00000000\tcellbench_set_probe\t{LINK_MODULE}\tEXPORT_SYMBOL\t\n"
VEGAS_FUNCTIONS = "shims/vegas_functions.c"
NOTE_TAG = "cellbench_note"
MOST_LINES_SHOWN = 100


class CompileError(BadInput):
    """A module does not compile. The message has any advice, and then the compiler's own."""

    def __init__(self, name: str, output: str) -> None:
        self.output = output
        lines = [line for line in output.splitlines() if not line.startswith("make")]
        if len(lines) > MOST_LINES_SHOWN:
            lines[MOST_LINES_SHOWN:] = [f"... and {len(lines) - MOST_LINES_SHOWN} more lines."]
        advice = shims.advice_for_errors(output)
        advice += ["", "The compiler said:"] * bool(advice)
        super().__init__("\n".join([f"{name} does not compile:", *advice, *lines]))


def _compile(name: str, files: Mapping[str, str], kbuild: str, folder: Path) -> None:
    """Leaves only the module in the folder. `kbuild` is what its Kbuild says beside the objects."""
    for file, text in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text, errors="surrogateescape")
    objects = " ".join(file[:-1] + "o" for file in files if file.endswith(".c"))
    (folder / "Kbuild").write_text(f"obj-m := {name}.o\n{name}-y := {objects}\n{kbuild}\n")
    make = ["make", "-s", "-C", str(kernel().tree), "ARCH=um", f"-j{core_count()}"]
    said: list[str] = []
    try:
        run_tool([*make, f"M={folder}", "modules"], folder, said.append)
    except SetupError:
        raise CompileError(name, "".join(said)) from None
    if said:
        log.warning("".join(said).rstrip())
    for leftover in folder.iterdir():
        if leftover.is_dir():
            shutil.rmtree(leftover)
        elif leftover.suffix != ".ko":
            leftover.unlink()


def _cached_module(name: str, key: str, build: Callable[[Path], None]) -> Path:
    def announced(folder: Path) -> None:
        find_programs(COMPILER)
        log.info(f"Building the module {name}.")
        build(folder)

    return cached_folder("modules", digest(kernel().id, name, key), announced) / f"{name}.ko"


def _our_module(name: str, files: Mapping[str, str]) -> Path:
    kbuild = "ccflags-y := -Werror -O3 -fno-conserve-stack -I$(src)"
    key = digest(kbuild, *files.values())
    return _cached_module(name, key, lambda folder: _compile(name, files, kbuild, folder))


def _texts(folder: Path, *patterns: str) -> dict[str, str]:
    files = sorted(file for pattern in patterns for file in folder.glob(pattern))
    return {str(file.relative_to(folder)): file.read_text() for file in files}


@cache
def link_module() -> Path:
    return _our_module(LINK_MODULE, _texts(data_folder("kernel") / "link", "**/*.[ch]"))


@cache
def algorithm_use_module() -> Path:
    return _our_module("cellbench_algorithm_use", _texts(data_folder("kernel"), "algorithm_use.c"))


def _without_folders(code: str) -> str:
    """Compiler options that keep the user's folders out of __FILE__, and so out of guest.log."""
    marked = re.findall(r'(?m)^#line 1 "(/.*)"$', code)
    folders = sorted({str(Path(file).parent).rstrip("/") for file in marked})  # the last one wins
    return "".join(f"{shlex.quote(f'-fmacro-prefix-map={folder}/=')}\n" for folder in folders)


@cache
def _around_algorithms() -> dict[str, str]:
    """Our files that an algorithm is built with. No module can have a hyphen in its name."""
    files = _texts(data_folder("kernel"), "register_as.c", "probe.h", "shims/**/*.[ch]")
    files["register-as.c"] = files.pop("register_as.c")
    return files | {"link.symvers": LINK_SYMBOLS}


@cache
def _rules_of_shims() -> str:
    return cached_python_digest(shims.__name__)


def _compile_with(
    name: str, source: Source, flags: str, chosen: Collection[shims.Shim], folder: Path
) -> None:
    files = {"the-algorithm.c": source.code, **_around_algorithms()}
    # The module holds its notes, so that they go wherever it goes.
    for note in shims.notes_on_shims(source.code, chosen):
        files["register-as.c"] += f"MODULE_INFO({NOTE_TAG}, {json.dumps(note)});\n"
    if shims.VEGAS not in chosen:
        del files[VEGAS_FUNCTIONS]
    if not source.is_ours and (options := _without_folders(source.code)):
        files["folders.options"] = options
        flags += " @$(src)/folders.options"
    switches = " ".join(f"-DSHIM_{shim.name}" for shim in chosen)
    # Of the shims, register_as.c must see only its own: it needs cong_control's real name.
    own_switch = "-DSHIM_GOOGLE_HOOKS" * (shims.GOOGLE_HOOKS in chosen)
    kbuild = f"ccflags-y := {flags}\nCFLAGS_the-algorithm.o := {switches}\n"
    kbuild += f"CFLAGS_register-as.o := {own_switch}\n{ALGORITHM_KBUILD}"
    _compile(name, files, kbuild, folder)


def _compile_with_shims(name: str, source: Source, flags: str, folder: Path) -> None:
    """Compiles again and again, for as long as the errors call for more shims."""
    for_errors: set[shims.Shim] = set()
    while True:
        chosen = shims.with_silent_shims(source.code, for_errors)
        try:
            return _compile_with(name, source, flags, chosen, folder)
        except CompileError as error:
            if not (more := shims.shims_for_errors(error.output) - for_errors):
                raise
            for_errors |= more


@cache
def algorithm_module(name: str, source: Source) -> Path:
    """A module that registers the source's algorithm as `name`."""
    flags = ALGORITHM_FLAGS + " -Werror" * source.is_ours
    usual_name = name.replace("_", "-")
    if "_" in name and any(entry.tcp_name == usual_name for entry in catalog().values()):
        flags += f" -DSECOND_NAME={usual_name}"  # a module's own name cannot have a hyphen
    key = digest(flags, source.checksum, _rules_of_shims(), *_around_algorithms().values())
    return _cached_module(name, key, lambda into: _compile_with_shims(name, source, flags, into))


@cache
def notes_on_build(module: Path) -> list[str]:
    """What was done to build an algorithm's module. Each note goes after the algorithm's name."""
    notes = re.findall(rf"\0{NOTE_TAG}=([^\0]*)".encode(), module.read_bytes())
    return sorted(note.decode() for note in notes)
