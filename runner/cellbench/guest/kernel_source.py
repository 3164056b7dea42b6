"""The source of Linux 6.12: the user's own, Debian's, or else a release from kernel.org."""

import atexit
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from cellbench.guest.tools import run_tool
from cellbench.support.downloads import download, download_text
from cellbench.support.errors import SetupError, Unavailable
from cellbench.support.messages import log
from cellbench.support.paths import cache_folder
from cellbench.support.scratch import temporary_folder

SOURCE_SETTING, MIRROR_SETTING = "CELLBENCH_KERNEL_SOURCE", "CELLBENCH_KERNEL_MIRROR"
PACKAGE = "linux-source-6.12"
PACKAGE_TARBALL = f"usr/src/{PACKAGE}.tar.xz"
RELEASE = "linux-6.12.122.tar.xz"  # the patches are tested on this one
KERNEL_ORG = "https://cdn.kernel.org/pub/linux/kernel"
# Half of the source's files, of which we compile none.
NOT_UNPACKED = (
    "Documentation/*/* arch/*/boot/dts arch/[!ux]*.[chS] drivers/clk/*.[ch] drivers/gpu/*.[ch] "
    "drivers/net/*/*.[ch] tools/perf tools/testing"
)
_FIX = f"Download {KERNEL_ORG}/v6.x/{RELEASE}, and name it in {SOURCE_SETTING}."


class PatchError(SetupError):
    """One of our patches does not fit the source."""


def prepare_source(patches: Sequence[Path], folder: Path) -> Path:
    """Unpacks and patches the source in a new folder, and returns the tarball that it came from."""
    tarball = source_tarball()
    try:
        return _prepare(tarball, patches, folder)
    except PatchError as error:
        if os.environ.get(SOURCE_SETTING) or tarball.name == RELEASE:
            raise
        log.warning(str(error).removesuffix(_FIX).rstrip())  # Debian's source moves on
    shutil.rmtree(folder)
    return _prepare(_from_kernel_org("Debian's source does not fit"), patches, folder)


def _prepare(tarball: Path, patches: Sequence[Path], folder: Path) -> Path:
    folder.mkdir(parents=True)
    _unpack(tarball, folder)
    for patch in patches:
        apply_patch(patch, folder)
    return tarball


def source_tarball() -> Path:
    if chosen := os.environ.get(SOURCE_SETTING):
        if not Path(chosen).is_file():
            raise SetupError(f"{SOURCE_SETTING}: there is no file {chosen}.")
        return Path(chosen).resolve()
    installed = Path("/", PACKAGE_TARBALL)
    if installed.is_file():
        return installed
    return _from_apt() or _from_kernel_org(f"apt cannot download {PACKAGE}")


def _folder_for_download() -> Path:
    """A folder that lasts until this process ends, since that may build two kernels."""
    atexit.register((cleanup := ExitStack()).close)
    return cleanup.enter_context(temporary_folder(cache_folder()))


@cache
def _from_apt() -> Path | None:
    folder = _folder_for_download()
    log.info(f"Asking apt for Debian's {PACKAGE} (150 MB).")
    # With package lists of its own, apt needs no root, and cannot be out of date.
    (folder / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-o", f"Dir::State::lists={folder}/lists", "-o", f"Dir::Cache={folder}"]
    try:
        subprocess.run([*apt, "update"], capture_output=True, check=False)
        subprocess.run([*apt, "download", PACKAGE], cwd=folder, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    package = next(folder.glob("*.deb"))
    run_tool(["dpkg-deb", "--extract", package, "package"], folder)
    package.unlink()
    return folder / "package" / PACKAGE_TARBALL


@cache
def _from_kernel_org(reason: str) -> Path:
    log.info(f"{reason}, so {RELEASE} is taken from kernel.org.")
    releases = f"{(os.environ.get(MIRROR_SETTING) or KERNEL_ORG).rstrip('/')}/v6.x"
    try:
        checksums = download_text(f"{releases}/sha256sums.asc")
        listed = re.search(rf"(?m)^([0-9a-f]{{64}}) +{re.escape(RELEASE)}\s*$", checksums)
        if not listed:
            raise Unavailable(f"The server's sha256sums.asc has no checksum for {RELEASE}.")
        tarball = download(f"{releases}/{RELEASE}", listed[1])
    except Unavailable as error:
        raise Unavailable(
            f"The kernel's source is unavailable: {reason}, and kernel.org failed.\n"
            f"{error}\nName a mirror of {KERNEL_ORG} in {MIRROR_SETTING}, or a Linux 6.12 source "
            f"tarball in {SOURCE_SETTING}."
        ) from None
    return Path(shutil.move(tarball, _folder_for_download() / RELEASE))


def _unpack(tarball: Path, source: Path) -> None:
    tar = ["tar", "--extract", "--strip-components=1", "--no-same-owner"]
    # The top folder ends in its version. Without that, the patterns would reach arch/um/drivers.
    tar += [f"--exclude=*[0-9]/{pattern}" for pattern in NOT_UNPACKED.split()]
    try:
        run_tool([*tar, "-f", tarball], source)
    except SetupError as error:
        raise SetupError(f"Cannot unpack {tarball}:\n{error}{_FIX}") from None
    makefile = source / "Makefile"
    if not makefile.is_file() or b"\nVERSION = 6\nPATCHLEVEL = 12\n" not in makefile.read_bytes():
        raise SetupError(f"{tarball} is not the source of Linux 6.12.\n{_FIX}")


def apply_patch(patch: Path, source: Path) -> None:
    """Applies it only where all its context matches: a guess could change TCP in silence."""
    try:
        run_tool(["patch", "-p1", "--batch", "--silent", "-N", "--fuzz=0", "-i", patch], source)
    except SetupError as error:
        raise PatchError(
            f"The patch {patch.name} does not fit this source of Linux:\n{error}{_FIX}"
        ) from None
