"""The algorithms that come with cellbench."""

import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from cellbench.algorithms.source import self_contained_code, source_in_kernel, source_of_file
from cellbench.model.algorithm import MAX_NAME_LENGTH, Algorithm, Source, module_name
from cellbench.support.errors import BadInput, suggest
from cellbench.support.paths import data_folder


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    about: str
    source: str = ""
    aliases: list[str] = field(default_factory=list)
    readings: list[str] = field(default_factory=list)  # where we had to choose
    note: str = ""  # what a reader of its results must know
    is_reserved: bool = True  # a user's variant, workload or C file cannot have its name
    limits: dict[str, tuple[int, int, str, str]] = field(default_factory=dict)

    @property
    def is_kernels_own(self) -> bool:
        return not self.source or self.source.startswith("net/")

    @property
    def origin(self) -> str:
        if self.is_kernels_own:
            return f"Linux, {self.source or 'net/ipv4/tcp_cong.c'}"
        return f"cellbench, kernel/algorithms/{self.source}"

    @property
    def tcp_name(self) -> str:
        """Its name as TCP knows it. The kernel cuts the name that a program asks for likewise."""
        return self.name[:MAX_NAME_LENGTH]

    def algorithm(self) -> Algorithm:
        if not self.source:
            return Algorithm(self.name, self.name, None)
        if self.is_kernels_own:
            source = source_in_kernel(Path(self.source).name)
        else:
            source = _our_source(_folder() / self.source)
        return Algorithm(self.name, module_name(self.tcp_name), source)

    def code(self, kernel_source: Callable[[], Path]) -> str:
        """Its source as one file that builds by itself. Only Linux's own need the kernel's."""
        if not self.source:
            raise BadInput(f"{self.name} is no module, so there is no file to copy. Try westwood.")
        folder = kernel_source() if self.is_kernels_own else _folder()
        return self_contained_code(folder / self.source)


def _folder() -> Path:
    return data_folder("kernel") / "algorithms"


@cache
def _our_source(path: Path) -> Source:
    return source_of_file(path, is_ours=True)


@cache
def catalog() -> dict[str, Entry]:
    entries = tomllib.loads((_folder() / "catalog.toml").read_text())
    return {name: Entry(name, **entry) for name, entry in entries.items()}


@cache
def built_in_sources() -> set[Source | None]:
    return {entry.algorithm().source for entry in catalog().values()}


def notes_on(algorithms: Iterable[Algorithm]) -> list[str]:
    """The notes of the built-in algorithms among these, and of those that they are variants of."""
    sources = {algorithm.source for algorithm in algorithms}
    return [e.note for e in catalog().values() if e.note and e.algorithm().source in sources]


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower()).replace("+", "plus").replace("bbrv", "bbr")


def lookup(name: str) -> Entry | None:
    """Finds a built-in algorithm by any ordinary spelling of its name, such as BBRv2+."""
    for entry in catalog().values():
        if _plain(name) in map(_plain, (entry.name, entry.title, *entry.aliases)):
            return entry
    return None


def is_reserved(name: str) -> bool:
    return bool((entry := lookup(name)) and entry.is_reserved)


def find_entry(name: str, other_names: tuple[str, ...] = ()) -> Entry:
    if entry := lookup(name):
        return entry
    raise BadInput(f'there is no algorithm "{name}". {suggest(name, [*catalog(), *other_names])}')
