"""Where the names of a user's files lead, and which files were read under each name."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

Stamp = tuple[int, ...]
_HEAD = re.compile(r"(?:.*/)?\.\.(?=/|$)|~[^/]*(?=/)|/|", re.DOTALL)


def head_of(name: str) -> str:
    """The part of a name that leads out of its folder: up to its last `..`, or `~`, or `/`."""
    match = _HEAD.match(name)
    assert match
    return match[0]


def stamp_of(path: Path) -> Stamp:
    """What changes when a file is written or replaced. A missing file's is empty."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


@dataclass(frozen=True, eq=False)
class Start:
    """The folder in which one name continues after its head.

    The names of a group's members and of a trace's siblings have the same head.
    """

    folder: Path
    head: str
    files_read: dict[Path, Stamp] = field(default_factory=dict)

    def tail(self, name: str) -> str:
        return name.removeprefix(self.head).lstrip("/")

    def path(self, name: str) -> Path:
        return self.folder / self.tail(name)

    def mark_read(self, *paths: Path) -> None:
        for path in paths:
            self.files_read.setdefault(path, stamp_of(path))


@dataclass(frozen=True, eq=False)
class Folder:
    """Where the names of one experiment file, or those of the flags, start."""

    path: Path = field(default_factory=Path)
    elsewhere: dict[str, Path] = field(default_factory=dict)  # names with a start of their own
    # Both tell of library traces whether a stand-in replaces them: in an earlier run, and in this.
    stood_in_before: Mapping[str, bool] = field(default_factory=dict)
    stood_in: dict[str, bool] = field(default_factory=dict)
    starts: dict[str, Start] = field(default_factory=dict)  # of the names that were looked up

    @classmethod
    def of(cls, folder: "Path | Folder") -> "Folder":
        return folder if isinstance(folder, Folder) else cls(folder)

    def start(self, name: str) -> Start:
        if name not in self.starts:
            head = head_of(name)
            usual = self.path / os.path.expanduser(head)  # noqa: PTH111 - ~NAME may be a folder
            self.starts[name] = Start(self.elsewhere.get(name, usual), head)
        return self.starts[name]
