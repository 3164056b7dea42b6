"""Cached folders, each built once and named by a key of its inputs."""

import errno
import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from cellbench.support.errors import CellbenchError, SetupError
from cellbench.support.messages import log
from cellbench.support.paths import cache_folder

NO_ROOM_ERRORS = (errno.ENOSPC, errno.EDQUOT)
PROBE_BYTES = 2**20  # more than a failed build of a module frees by deleting its output


def cannot_write(error: OSError) -> SetupError:
    """The message for a failed write to the cache."""
    if error.errno in NO_ROOM_ERRORS:
        return SetupError(
            f"The cache at {cache_folder()} is full: {error.strerror}.\n"
            "Make room on its disk, or name another folder in CELLBENCH_CACHE. "
            "`cellbench cache show` lists what it holds."
        )
    return SetupError(
        f"Cannot write to the cache at {cache_folder()}: {error.strerror or error}.\n"
        "Name another folder in CELLBENCH_CACHE."
    )


def _lack_of_room(failure: Exception, folder: Path) -> OSError | None:
    """The error of a full disk or quota, if that is why filling the folder failed.

    Not every build tool gives that reason, so this also tries a write of its own.
    """
    path = failure.filename if isinstance(failure, OSError) else None
    if not path or Path(path).is_relative_to(folder):
        for number in NO_ROOM_ERRORS:
            if os.strerror(number) in str(failure):
                return OSError(number, os.strerror(number))
    try:
        with TemporaryFile(dir=folder) as probe:
            probe.write(os.urandom(PROBE_BYTES))  # no file system can compress these
    except OSError as error:
        return error if error.errno in NO_ROOM_ERRORS else None
    return None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Holds an exclusive lock for making or removing this folder of the cache."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = folder.with_name(f"{folder.name}.lock").open("w")
    except OSError as error:
        raise cannot_write(error) from None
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
            try:
                partial.mkdir()
                fill(partial)
                partial.rename(folder)
            except (OSError, CellbenchError) as failure:
                if error := _lack_of_room(failure, folder.parent):
                    raise cannot_write(error) from None
                raise
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder
