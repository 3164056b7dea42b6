"""An algorithm, ready to be loaded."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from cellbench.algorithms.source import Source
from cellbench.guest.modules import LINK_MODULE, algorithm_module
from cellbench.support.digest import digest

MAX_NAME_LENGTH = 15  # the kernel's limit
# The guest already has an algorithm or a module of each of these names.
TAKEN_NAMES = {"reno", LINK_MODULE, "kernel", "module", "printk", "random", "workqueue", "spurious"}
TAKEN_NAMES |= {"nf_conntrack", "rcupdate", "vt", "tun", "veth", "block", "firmware_class"}


@dataclass(frozen=True)
class Algorithm:
    label: str = field(compare=False)  # the user's name for it
    name: str  # the module's, under which it registers with TCP
    source: Source | None  # Reno has none
    parameters: tuple[tuple[str, int], ...] = ()  # only those that were set

    def module(self) -> Path | None:
        """Builds it on first use."""
        if self.source is None:
            return None
        source = self.source
        return algorithm_module(self.name, source.code, source.checksum, source.is_ours)


def module_name(label: str) -> str:
    """The label itself where the kernel allows that, and otherwise something like it."""
    name = label.replace("-", "_")
    if re.fullmatch(r"[a-z]\w{0,14}", name, re.ASCII) and name not in TAKEN_NAMES:
        return name
    letters = "".join(re.findall(r"[a-z0-9]", label.lower())).lstrip("0123456789") or "cc"
    return f"{letters[:8]}_{digest(label)}"[:MAX_NAME_LENGTH]
