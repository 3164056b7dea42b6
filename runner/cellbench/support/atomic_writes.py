"""Atomic writes: a file appears complete or not at all."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO


def partial_files(folder: Path, name: str = "*") -> list[Path]:
    """The files that are being written in the folder, or were when their writer was killed."""
    return list(folder.glob(f".{name}.[0-9]*.partial"))


@contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    if path.exists() and not path.is_file():  # a device or a pipe cannot be replaced
        with path.open("wb") as file:
            yield file
        return
    for leftover in partial_files(path.parent, glob.escape(path.name)):
        writer_pid = leftover.name.split(".")[-2]
        if not Path("/proc", writer_pid).exists():
            with suppress(OSError):  # it may be another user's
                leftover.unlink()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        if partial.exists():
            partial.unlink()


def write_atomically(path: Path, text: str) -> None:
    with atomic_file(path) as file:
        file.write(text.encode(errors="replace"))
