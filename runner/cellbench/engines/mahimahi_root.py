"""The files that Mahimahi's shells expect to find, laid out in a guest's root folder."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

from cellbench.guest.programs import programs
from cellbench.guest.tools import find_programs, install_advice
from cellbench.support.debian import unpacked_package
from cellbench.support.errors import SetupError

# Debian 11 is the only release that packages Mahimahi.
PACKAGE = "pool/main/m/mahimahi/mahimahi_0.98-1.1+b2_amd64.deb"
SHA256 = "83059f8dcba0aca96b3084c8a14b8f00719a845fa52992185a64aec83e1331b6"
SHELLS = ("mm-delay", "mm-loss", "mm-link")
HOST_PROGRAMS = {"dnsmasq": "dnsmasq-base", "ip": "iproute2", "iptables-legacy": "iptables"}
LIBRARY_PACKAGES = ("libpangocairo-1.0-0", "libxcb-present0")
ETC = {
    "passwd": "root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\nnobody:x:65534:65534::/:\n",
    "group": "root:x:0:\nuser:x:1000:\nnogroup:x:65534:\n",
    "hosts": "",
    "services": "domain 53/udp\ndomain 53/tcp\n",
    "resolv.conf": "nameserver 127.0.0.1\n",
    "ld.so.preload": "/mahimahi/preload.so\n",  # setuid programs ignore LD_PRELOAD
}


def host_programs() -> dict[str, str]:
    """Finds the host's programs that the shells call.

    The error for a missing one names the libraries too, since only a fetched mm-link can tell
    whether those are there.
    """
    return find_programs(HOST_PROGRAMS, install_too=LIBRARY_PACKAGES)


@cache
def mahimahi_programs() -> Path:
    """The folder of Mahimahi's programs, once it is sure that they can run."""
    host_programs()
    folder = unpacked_package(PACKAGE, SHA256) / "usr/bin"
    libraries = subprocess.run(["ldd", folder / "mm-link"], capture_output=True, check=False)
    if b"not found" in libraries.stdout:
        raise SetupError(
            f"mm-link needs libraries that are missing. {install_advice(LIBRARY_PACKAGES)}"
        )
    return folder


def lay_out(root: Path) -> None:
    """Writes the shells and their files. Libraries and three programs come from /host."""
    for folder in ("etc", "mahimahi", "usr", "usr/sbin", "var"):
        (root / folder).mkdir()
        (root / folder).chmod(0o755)
    for name, text in ETC.items():
        (root / "etc" / name).write_text(text)
        (root / "etc" / name).chmod(0o644)
    for file in (*(mahimahi_programs() / shell for shell in SHELLS), programs() / "preload.so"):
        Path(shutil.copyfile(file, root / "mahimahi" / file.name)).chmod(0o755)

    links = {"host-root": "/", "sbin": "usr/sbin", "var/run": "/run", "usr/sbin/iptables": "/init"}
    links |= {folder: f"/host/{folder}" for folder in ("lib", "lib64", "usr/lib", "usr/lib64")}
    for name, path in host_programs().items():
        links[f"usr/sbin/{name}"] = f"/host{Path(path).resolve()}"
    for link, target in links.items():
        (root / link).symlink_to(target)
