"""Finds Mahimahi's shells: Debian's in the cache, an installed copy, or else a download."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from cellbench.guest.tools import find_programs, install_advice
from cellbench.support.debian import is_cached, unpacked_package
from cellbench.support.digest import digest_files
from cellbench.support.errors import SetupError, Unavailable

# Debian 11 is the only release that packages Mahimahi.
PACKAGE = "pool/main/m/mahimahi/mahimahi_0.98-1.1+b2_amd64.deb"
SHA256 = "83059f8dcba0aca96b3084c8a14b8f00719a845fa52992185a64aec83e1331b6"
SHELLS = ("mm-delay", "mm-loss", "mm-link")
HOST_PROGRAMS = {"dnsmasq": "dnsmasq-base", "ip": "iproute2", "iptables-legacy": "iptables"}
LIBRARY_PACKAGES = ("libpangocairo-1.0-0", "libxcb-present0")


def host_programs() -> dict[str, str]:
    """Finds the host's programs that the shells call.

    The error for a missing one names the libraries too, since only a fetched mm-link can tell
    whether those are there.
    """
    return find_programs(HOST_PROGRAMS, install_too=LIBRARY_PACKAGES)


def _lacks_libraries(folder: Path) -> bool:
    libraries = subprocess.run(["ldd", folder / "mm-link"], capture_output=True, check=False)
    return b"not found" in libraries.stdout


@cache
def installed_copy() -> Path | None:
    """The folder of a working Mahimahi on the PATH, unless the cache has Debian's."""
    if not (link := shutil.which("mm-link")) or is_cached(SHA256):
        return None
    folder = Path(link).resolve().parent
    is_whole = all(os.access(folder / shell, os.R_OK) for shell in SHELLS)
    return folder if is_whole and not _lacks_libraries(folder) else None


@cache
def installed_checksum() -> str:
    """A checksum of the installed shells, or "" if Debian's are used. It downloads nothing."""
    folder = installed_copy()
    return digest_files(folder / shell for shell in SHELLS) if folder else ""


@cache
def mahimahi_programs() -> Path:
    """The folder of Mahimahi's programs, once it is sure that they can run."""
    host_programs()
    if folder := installed_copy():
        return folder
    try:
        folder = unpacked_package(PACKAGE, SHA256) / "usr/bin"
    except Unavailable as error:
        raise Unavailable(
            f"Mahimahi is unavailable. {error}\nOr install Mahimahi, with mm-link on the PATH."
        ) from None
    if _lacks_libraries(folder):
        raise SetupError(
            f"mm-link needs libraries that are missing. {install_advice(LIBRARY_PACKAGES)}"
        )
    return folder
