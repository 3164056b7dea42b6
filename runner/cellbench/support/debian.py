"""Single packages from Debian, unpacked into the cache. Nothing is installed, so no root."""

import os
import shutil
import subprocess
from pathlib import Path

from cellbench.support.cache import cached_folder
from cellbench.support.downloads import cached, download
from cellbench.support.errors import SetupError, Unavailable
from cellbench.support.paths import cache_folder

MIRROR_SETTING = "CELLBENCH_DEBIAN_MIRROR"


def _apt_repositories() -> list[str]:
    if not shutil.which("apt-get"):
        return []
    command = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    listed = subprocess.run(command, capture_output=True, text=True, check=False).stdout.split()
    repositories = []
    for uri in listed:
        # Cloud images name a file that lists the mirrors.
        lines = (
            Path(uri.removeprefix("mirror+file:")).read_text().splitlines()
            if uri.startswith("mirror+file:")
            else [uri]
        )
        repositories += [line.split()[0].rstrip("/") for line in lines if line.startswith("http")]
    return repositories


def _mirror() -> str:
    if chosen := os.environ.get(MIRROR_SETTING):
        return chosen.rstrip("/")
    repositories = [uri for uri in _apt_repositories() if "security" not in uri]
    if not repositories:
        raise Unavailable("apt is not set up with a Debian mirror.")
    return next((uri for uri in repositories if uri.endswith("/debian")), repositories[0])


def needs_download(sha256: str) -> bool:
    return not (cache_folder() / "debian" / sha256[:16]).is_dir() and not cached(sha256)


def unpacked_package(pool_path: str, sha256: str) -> Path:
    """Downloads and unpacks the package at this path of a mirror, and returns its folder."""

    def unpack(folder: Path) -> None:
        try:
            package = cached(sha256) or download(f"{_mirror()}/{pool_path}", sha256)
        except Unavailable as error:
            raise Unavailable(
                f"{error}\nName a mirror that holds Debian 11 in {MIRROR_SETTING}; "
                "old releases move to Debian's archive."
            ) from None
        if not shutil.which("dpkg-deb"):
            raise SetupError("dpkg-deb is needed to unpack a Debian package. Install dpkg.")
        command = ["dpkg-deb", "--extract", str(package), str(folder)]
        in_english = os.environ | {"LC_ALL": "C"}  # so that a full cache is recognised
        finished = subprocess.run(command, env=in_english, capture_output=True, check=False)
        if finished.returncode:
            raise SetupError(f"Cannot unpack {package}:\n{os.fsdecode(finished.stderr).rstrip()}")

    return cached_folder("debian", sha256[:16], unpack)
