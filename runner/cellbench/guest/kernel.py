"""The guest's kernel: Linux 6.12 with our patches and our configuration, built once."""

import json
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from cellbench.guest.kernel_build import Recipe, build_kernel
from cellbench.guest.tools import run_tool
from cellbench.support.cache import cached_folder
from cellbench.support.digest import digest, digest_files, sha256_of
from cellbench.support.paths import cache_folder, data_folder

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
    """The kernel, built on first use. A newer source does not replace one that is built."""
    folder = cached_folder("kernel", kernel_folder().name, _build)
    return Kernel(folder, **json.loads((folder / "kernel.json").read_text()))


def kernel_folder() -> Path:
    """Where the kernel is, or will be once it is built."""
    return cache_folder() / "kernel" / digest_files([_recipe().config, *_recipe().patches])


def _recipe() -> Recipe:
    config, patches = data_folder("kernel") / "guest.config", data_folder("kernel") / "patches"
    in_order = sorted(patches.glob("*.patch"))
    return Recipe("the guest's kernel", "um", config, in_order, ("linux", "modules"), 720)


def _keep_for_modules(source: Path, tree: Path) -> None:
    for path in (path for pattern in KEPT.split() for path in source.glob(pattern)):
        kept = tree / path.relative_to(source)
        kept.parent.mkdir(parents=True, exist_ok=True)
        path.rename(kept)
    for pattern in ("*.o", ".*.cmd"):
        for leftover in tree.rglob(pattern):
            leftover.unlink()


def _build(folder: Path) -> None:
    tarball = build_kernel(_recipe(), source := folder / "source")
    compiler = run_tool(["gcc", "--version"], source).splitlines()[0]
    about = {
        "id": digest(folder.name, sha256_of(tarball), compiler),
        "version": (source / "include/config/kernel.release").read_text().strip(),
        "compiler": compiler,
    }
    (folder / "kernel.json").write_text(json.dumps(about))
    (source / "linux").rename(folder / "linux")
    _keep_for_modules(source, folder / "tree")
    shutil.rmtree(source)
