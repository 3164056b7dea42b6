"""The host's programs that building and booting need."""

import os
import platform
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from cellbench.support.errors import SetupError
from cellbench.support.messages import log

# Each program, and the Debian package that has it.
COMPILER = {"gcc": "gcc", "make": "make"}
KERNEL_TOOLS = COMPILER | {"bc": "bc", "bison": "bison", "flex": "flex", "patch": "patch"}
KERNEL_TOOLS |= {"perl": "perl-base", "xz": "xz-utils"}


def is_x86_linux() -> bool:
    return (platform.system(), platform.machine()) == ("Linux", "x86_64")


def check_platform() -> None:
    if not is_x86_linux():
        system, processor = platform.system(), platform.machine()
        raise SetupError(
            f"This is {system} on {processor}. Runs need Linux on x86-64, since the guest is "
            "User-Mode Linux.\nTraces, reports and notebooks work here. Run the experiment with "
            "`docker compose up`, which emulates such a machine, or run it on one and copy its "
            "result folder."
        )


def install_advice(packages: Iterable[str]) -> str:
    names = " ".join(dict.fromkeys(packages))
    if not Path("/etc/debian_version").exists():
        return f"Install what Debian calls: {names}"
    sudo = "sudo " if os.getuid() else ""
    return f"To install:\n  {sudo}apt-get update && {sudo}apt-get install {names}"


def _has_c_library(gcc: str) -> bool:
    """Whether gcc has the static C library. It prints a whole path only for a file that it has."""
    return run_tool([gcc, "-print-file-name=libc.a"], Path("/")).startswith("/")


def find_programs(packages: Mapping[str, str], install_too: Sequence[str] = ()) -> dict[str, str]:
    """The path of each program, or else one error that names all that is missing."""
    check_platform()
    search = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
    found = {program: shutil.which(program, path=search) or "" for program in packages}
    missing = {program: packages[program] for program in packages if not found[program]}
    if "gcc" in packages and not (found["gcc"] and _has_c_library(found["gcc"])):
        missing["the static C library"] = "libc6-dev"
    if missing:
        advice = install_advice([*missing.values(), *install_too])
        raise SetupError(f"Missing: {', '.join(missing)}. {advice}")
    return found


def run_tool(
    command: Sequence[str | Path], folder: Path, on_line: Callable[[str], None] | None = None
) -> str:
    """Returns what the tool printed; on failure, raises SetupError with the end of that.

    It keeps its temporary files in `folder` too, so only that one disk can fill up.
    """
    # A calling make's flags, or a user's compiler settings, must not reach the guest.
    environment = {"PATH": os.environ.get("PATH", os.defpath), "TMPDIR": str(folder)}
    environment |= {"LC_ALL": "C", "KBUILD_BUILD_TIMESTAMP": "1970-01-01"}
    environment |= {"KBUILD_BUILD_USER": "cellbench", "KBUILD_BUILD_HOST": "guest"}
    log.debug(f"Running in {folder}: {' '.join(map(str, command))}")
    lines = []
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        close_fds=False,  # only the cache's locks are inheritable
    ) as process:
        for line in process.stdout or ():
            lines.append(line)
            if on_line:
                on_line(line)
    if process.returncode:
        raise SetupError("".join(lines[-200:]) or f"{command[0]} failed.")
    return "".join(lines)
