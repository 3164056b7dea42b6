"""Cached folders, each built once and named by a key of its inputs."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cellbench.support.errors import SetupError
from cellbench.support.messages import log
from cellbench.support.paths import cache_folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Holds an exclusive lock for making or removing this folder of the cache."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = folder.with_name(f"{folder.name}.lock").open("w")
    except OSError as error:
        raise SetupError(
            f"Cannot write to the cache at {cache_folder()}: {error.strerror}.\n"
            "Name another folder in CELLBENCH_CACHE."
        ) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.info(f"Waiting for another cellbench, which is making {folder}.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        # A compiler that outlives a killed cellbench keeps the lock, and so spoils no later build.
        os.set_inheritable(lock.fileno(), True)
        yield


def cached_folder(kind: str, key: str, fill: Callable[[Path], None]) -> Path:
    """The folder for this key, filled on first use. It is created atomically."""
    folder = cache_folder() / kind / key
    if folder.is_dir():
        return folder
    with locked(folder):
        if not folder.is_dir():
            partial = folder.with_name(f"{key}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                fill(partial)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder
