"""A congestion control: its source, its module's name and its parameters."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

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
    source: Source | None  # Reno has none, nor has an algorithm on the host
    parameters: tuple[tuple[str, int], ...] = ()  # only those that were set

    @property
    def settings(self) -> dict[str, object]:
        """The parameters that were set, whatever its language."""
        return dict(self.parameters)


@dataclass(frozen=True)
class Script:
    """A user's Python file."""

    checksum: str  # of its code, its other files, and the packages and variables that it uses
    path: Path = field(compare=False)
    code: str = field(compare=False, repr=False)
    # The name and SHA-256 of each other file that it reads. Those that go with it into a result
    # folder, or to a worker, are named from its folder. The others are absolute.
    files: tuple[tuple[str, str], ...] = field(compare=False, repr=False)

    @property
    def copied_files(self) -> list[str]:
        return [name for name, _ in self.files if not Path(name).is_absolute()]


@dataclass(frozen=True, kw_only=True)
class PythonAlgorithm(Algorithm):
    script: Script
    arguments: str  # the parameters that were set, as JSON

    @property
    def settings(self) -> dict[str, object]:
        return dict(json.loads(self.arguments))


def module_name(label: str) -> str:
    """A name for the module: the label if the kernel allows it, or else something like it."""
    name = label.replace("-", "_")
    if re.fullmatch(r"[a-z]\w{0,14}", name, re.ASCII) and name not in TAKEN_NAMES:
        return name
    letters = "".join(re.findall(r"[a-z0-9]", label.lower())).lstrip("0123456789") or "cc"
    return f"{letters[:8]}_{digest(label)}"[:MAX_NAME_LENGTH]
