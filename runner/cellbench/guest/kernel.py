"""The guest's kernel: Debian's source, our patches and our configuration, built once."""

import hashlib
import json
import math
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cellbench.guest.tools import KERNEL_TOOLS, find_programs, run_tool
from cellbench.support.cache import cached_folder
from cellbench.support.digest import digest, digest_files
from cellbench.support.errors import SetupError
from cellbench.support.machine import core_count
from cellbench.support.messages import log
from cellbench.support.paths import cache_folder, data_folder
from cellbench.support.progress import ProgressMeter

PACKAGE = "linux-source-6.12"
TARBALL = f"usr/src/{PACKAGE}.tar.xz"
# About how many files the build compiles; only the progress bar uses it.
COMPILED_FILES = 720
BUILD_CPU_MINUTES = 8
BUILD_BYTES = 2_500_000_000  # the source, packed and unpacked, and what is compiled from it
# Half of the source's files, of which the guest compiles none.
NOT_UNPACKED = (
    "Documentation/*/* arch/*/boot/dts arch/[!ux]*.[chS] drivers/clk/*.[ch] drivers/gpu/*.[ch] "
    "drivers/net/*/*.[ch] tools/perf tools/testing"
)
# What building a module needs, with the kernel's own algorithms, and the modules that ss needs.
KEPT = (
    "Makefile .config Module.symvers include scripts arch/um arch/x86/Makefile* arch/x86/include "
    "arch/x86/um net/ipv4/tcp_*.[ch] net/ipv4/*_diag.ko"
)


@dataclass(frozen=True)
class Kernel:
    folder: Path
    id: str  # covers the source, the patches, the configuration and the compiler
    version: str
    compiler: str

    @property
    def image(self) -> Path:
        return self.folder / "linux"

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def socket_monitors(self) -> list[Path]:
        """The modules that tell ss about sockets."""
        return sorted(self.tree.glob("net/ipv4/*_diag.ko"))


@cache
def kernel() -> Kernel:
    """The kernel, built on first use. A newer Debian source does not replace one that is built."""
    folder = cached_folder("kernel", kernel_folder().name, _build)
    return Kernel(folder, **json.loads((folder / "kernel.json").read_text()))


def kernel_folder() -> Path:
    """Where the kernel is, or will be once it is built."""
    return cache_folder() / "kernel" / digest_files([_config(), *_patches()])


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


def _config() -> Path:
    return data_folder("kernel") / "guest.config"


def _patches() -> list[Path]:
    return sorted(data_folder("kernel").glob("patches/*.patch"))


def _source_tarball(scratch: Path) -> Path:
    if chosen := os.environ.get("CELLBENCH_KERNEL_SOURCE"):
        if not Path(chosen).is_file():
            raise SetupError(f"CELLBENCH_KERNEL_SOURCE: there is no file {chosen}.")
        return Path(chosen).resolve()
    if (installed := Path("/", TARBALL)).is_file():
        return installed
    log.info(f"Downloading Debian's {PACKAGE} (150 MB).")
    # With package lists of its own, apt needs no root, and cannot be out of date.
    (scratch / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-o", f"Dir::State::lists={scratch}/lists", "-o", f"Dir::Cache={scratch}"]
    try:
        subprocess.run([*apt, "update"], capture_output=True, check=False)
        subprocess.run([*apt, "download", PACKAGE], cwd=scratch, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        raise SetupError(
            f"apt cannot download {PACKAGE}, which Debian 13 has, and Debian 12 among its security "
            "updates.\nName a Linux 6.12 source tarball in CELLBENCH_KERNEL_SOURCE."
        ) from None
    run_tool(["dpkg-deb", "--extract", next(scratch.glob("*.deb")), "package"], scratch)
    return scratch / "package" / TARBALL


def _unpack(tarball: Path, source: Path) -> None:
    fix = "Name a Linux 6.12 source tarball in CELLBENCH_KERNEL_SOURCE."
    tar = ["tar", "--extract", "--strip-components=1", "--no-same-owner"]
    # The top folder ends in its version. Without that, the patterns would reach arch/um/drivers.
    tar += [f"--exclude=*[0-9]/{pattern}" for pattern in NOT_UNPACKED.split()]
    try:
        run_tool([*tar, "-f", tarball], source)
    except SetupError as error:
        raise SetupError(f"Cannot unpack {tarball}:\n{error}{fix}") from None
    makefile = source / "Makefile"
    if not makefile.is_file() or b"\nVERSION = 6\nPATCHLEVEL = 12\n" not in makefile.read_bytes():
        raise SetupError(f"{tarball} is not the source of Linux 6.12.\n{fix}")


def _configure(source: Path) -> None:
    shutil.copy(_config(), source / "guest.config")
    run_tool(["make", "ARCH=um", "KCONFIG_ALLCONFIG=guest.config", "allnoconfig"], source)
    got = set((source / ".config").read_text().splitlines())
    wanted = [line for line in _config().read_text().splitlines() if line.startswith("CONFIG_")]
    if lost := [line for line in wanted if line not in got]:
        raise SetupError(
            f"The kernel does not take the settings {', '.join(lost)}. Either its source has no "
            "such option, or guest.config lacks one that they depend on."
        )


def _compile(source: Path) -> None:
    with ProgressMeter("Compiling the kernel", COMPILED_FILES) as counter:

        def count(line: str) -> None:
            if line.startswith("  CC "):
                counter.advance()

        try:
            run_tool(["make", "ARCH=um", f"-j{core_count()}", "linux", "modules"], source, count)
        except SetupError as error:
            faults = re.sub(
                r"(?m)^  [A-Z]+ .*\n", "", str(error)
            )  # without the steps that went well
            raise SetupError(
                f"The guest's kernel does not compile:\n{faults}Try Docker, or a guest that was "
                "built elsewhere: cellbench guest import FILE"
            ) from None


def _keep_for_modules(source: Path, tree: Path) -> None:
    for path in (path for pattern in KEPT.split() for path in source.glob(pattern)):
        kept = tree / path.relative_to(source)
        kept.parent.mkdir(parents=True, exist_ok=True)
        path.rename(kept)
    for pattern in ("*.o", ".*.cmd"):
        for leftover in tree.rglob(pattern):
            leftover.unlink()


def _build(folder: Path) -> None:
    find_programs(KERNEL_TOOLS)
    check_cache_path()
    check_room_to_build(folder)
    minutes = 1 + math.ceil(BUILD_CPU_MINUTES / core_count())  # one to fetch and unpack
    log.info(f"Building the guest's kernel. This happens once, and takes about {minutes} minutes.")
    scratch = folder / "scratch"
    source = scratch / "source"
    source.mkdir(parents=True)
    tarball = _source_tarball(scratch)
    _unpack(tarball, source)
    for patch in _patches():
        run_tool(["patch", "-p1", "--batch", "--forward", "--input", patch], source)
    _configure(source)
    _compile(source)

    with tarball.open("rb") as file:
        source_checksum = hashlib.file_digest(file, "sha256").hexdigest()
    compiler = run_tool(["gcc", "--version"], source).splitlines()[0]
    about = {
        "id": digest(folder.name, source_checksum, compiler),
        "version": (source / "include/config/kernel.release").read_text().strip(),
        "compiler": compiler,
    }
    (folder / "kernel.json").write_text(json.dumps(about))
    (source / "linux").rename(folder / "linux")
    _keep_for_modules(source, folder / "tree")
    shutil.rmtree(scratch)
