"""The files that Mahimahi's shells expect to find, laid out in a guest's root folder."""

import shutil
from pathlib import Path

from cellbench.engines.mahimahi_programs import SHELLS, host_programs, mahimahi_programs
from cellbench.guest.programs import programs

ETC = {
    "passwd": "root:x:0:0::/:/bin/sh\nuser:x:1000:1000::/tmp:/bin/sh\nnobody:x:65534:65534::/:\n",
    "group": "root:x:0:\nuser:x:1000:\nnogroup:x:65534:\n",
    "hosts": "",
    "services": "domain 53/udp\ndomain 53/tcp\n",
    "resolv.conf": "nameserver 127.0.0.1\n",
    "ld.so.preload": "/mahimahi/preload.so\n",  # setuid programs ignore LD_PRELOAD
}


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
