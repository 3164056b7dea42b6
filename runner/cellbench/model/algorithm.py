"""A congestion control: its source, its module's name and its parameters."""

import re
from dataclasses import dataclass, field

from cellbench.support.digest import digest

LINK_MODULE = "cellbench_link"
MAX_NAME_LENGTH = 15  # the kernel's limit
# The guest already has an algorithm or a module of each of these names.
TAKEN_NAMES = {"reno", LINK_MODULE, "kernel", "module", "printk", "random", "workqueue", "spurious"}
TAKEN_NAMES |= {"nf_conntrack", "rcupdate", "vt", "tun", "veth", "block", "firmware_class"}
TAKEN_NAMES |= {"inet_diag", "tcp_diag", "udp_diag"}


@dataclass(frozen=True)
class Source:
    checksum: str  # of the code alone, wherever its files lie
    code: str = field(compare=False, repr=False)
    is_ours: bool = False  # then warnings are errors


@dataclass(frozen=True)
class Parameter:
    name: str
    default: str  # as the module shows it; empty if it hides it
    lowest: int
    highest: int
    unit: str
    needs: str  # when it has any effect; see kernel/algorithms/bbr/parameters.h
    role: str


@dataclass(frozen=True)
class Algorithm:
    label: str = field(compare=False)  # the user's name for it
    name: str  # the module's, under which it registers with TCP
    source: Source | None  # Reno has none
    parameters: tuple[tuple[str, int], ...] = ()  # only those that were set


def module_name(label: str) -> str:
    """A name for the module: the label if the kernel allows it, or else something like it."""
    name = label.replace("-", "_")
    if re.fullmatch(r"[a-z]\w{0,14}", name, re.ASCII) and name not in TAKEN_NAMES:
        return name
    letters = "".join(re.findall(r"[a-z0-9]", label.lower())).lstrip("0123456789") or "cc"
    return f"{letters[:8]}_{digest(label)}"[:MAX_NAME_LENGTH]
