"""Single packages from Debian, unpacked into the cache. Nothing is installed, so no root."""

import os
import shutil
import subprocess
from pathlib import Path

from cellbench.support.cache import cached_folder
from cellbench.support.downloads import cached, download
from cellbench.support.errors import SetupError, Unavailable, WrongChecksum
from cellbench.support.messages import log
from cellbench.support.paths import cache_folder

MIRROR_SETTING = "CELLBENCH_DEBIAN_MIRROR"
_MIRROR_FIX = (
    f"Name the URL of a mirror that holds Debian 11 in {MIRROR_SETTING}; old releases move to "
    "Debian's archive."
)
_failed_urls: dict[str, str] = {}  # with the cause. Each file of a package would ask again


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
    return list(dict.fromkeys(repositories))


def _mirrors() -> list[str]:
    """The user's mirror, or else all that apt knows, with the likeliest first."""
    if chosen := os.environ.get(MIRROR_SETTING):
        return [chosen.rstrip("/")]
    return sorted(_apt_repositories(), key=lambda uri: "/debian" not in uri or "security" in uri)


def _download(pool_path: str, sha256: str) -> Path:
    """Tries each mirror. The checksum makes it safe to take the package from anyone's."""
    urls = [f"{mirror}/{pool_path}" for mirror in _mirrors()]
    for url in (url for url in urls if url not in _failed_urls):
        try:
            return download(url, sha256)
        except Unavailable as error:
            _failed_urls[url] = str(error)
        except WrongChecksum as error:
            _failed_urls[url] = str(error)
            log.warning(str(error))
    causes = dict.fromkeys(_failed_urls[url] for url in urls) or ["apt knows no Debian mirror."]
    raise Unavailable("\n".join([*causes, _MIRROR_FIX]))


def is_cached(sha256: str) -> bool:
    return (cache_folder() / "debian" / sha256[:16]).is_dir() or bool(cached(sha256))


def unpacked_package(pool_path: str, sha256: str) -> Path:
    """Downloads and unpacks the package at this path of a mirror, and returns its folder."""

    def unpack(folder: Path) -> None:
        if not shutil.which("dpkg-deb"):
            raise Unavailable("dpkg-deb is needed to unpack a Debian package. Install dpkg.")
        package = cached(sha256) or _download(pool_path, sha256)
        command = ["dpkg-deb", "--extract", str(package), str(folder)]
        in_english = os.environ | {"LC_ALL": "C"}  # so that a full cache is recognised
        finished = subprocess.run(command, env=in_english, capture_output=True, check=False)
        if finished.returncode:
            raise SetupError(f"Cannot unpack {package}:\n{os.fsdecode(finished.stderr).rstrip()}")

    return cached_folder("debian", sha256[:16], unpack)
