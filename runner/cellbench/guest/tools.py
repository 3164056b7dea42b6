"""The host's programs that building and booting need."""

import os
import platform
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from cellbench.errors import SetupError

# Each program, and the Debian package that has it.
COMPILER = {"gcc": "gcc", "make": "make"}
KERNEL_TOOLS = COMPILER | {"bc": "bc", "bison": "bison", "flex": "flex", "patch": "patch"}
KERNEL_TOOLS |= {"perl": "perl-base", "xz": "xz-utils"}


def find_programs(packages: Mapping[str, str]) -> dict[str, str]:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise SetupError(
            "The guest is User-Mode Linux, which runs only on Linux on a real x86-64 processor."
        )
    search = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
    found = {program: shutil.which(program, path=search) or "" for program in packages}
    if missing := [program for program in packages if not found[program]]:
        raise SetupError(
            f"Missing: {', '.join(missing)}. To install:\n"
            f"  sudo apt-get install {' '.join(packages[program] for program in missing)}"
        )
    return found


def run_tool(
    command: Sequence[str | Path], folder: Path, on_line: Callable[[str], None] | None = None
) -> str:
    """Returns what the tool printed; on failure, raises SetupError with the end of that."""
    # A calling make's flags, or a user's compiler settings, must not reach the guest.
    environment = {name: os.environ[name] for name in ("PATH", "TMPDIR") if name in os.environ}
    environment |= {"LC_ALL": "C", "KBUILD_BUILD_TIMESTAMP": "1970-01-01"}
    environment |= {"KBUILD_BUILD_USER": "cellbench", "KBUILD_BUILD_HOST": "guest"}
    lines = []
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            lines.append(line)
            if on_line:
                on_line(line)
    if process.returncode:
        raise SetupError("".join(lines[-200:]) or f"{command[0]} failed.")
    return "".join(lines)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
