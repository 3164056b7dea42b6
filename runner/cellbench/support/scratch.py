"""Temporary folders that go away even when cellbench is killed."""

import errno
import os
import secrets
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cellbench.support.errors import RunFailed, SetupError
from cellbench.support.paths import cache_folder

PREFIX = ".cellbench-"
FULL_BYTES = 2**16
# Reads parent folders until its input closes, which happens however this process ends. It tries
# twice, since a guest that is dying with us may still be writing.
_SWEEP = """
while IFS= read -r parent; do set -- "$@" "$parent"; done
for parent; do rm -rf -- "$parent/$0"* || { sleep 1; rm -rf -- "$parent/$0"*; }; done
"""


class _Sweeper:
    """A shell that outlives this process for a moment, and removes the folders of its prefix."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._parents: set[Path] = set()
        self._prefix = f"{PREFIX}{secrets.token_hex(6)}-"
        self._shell: subprocess.Popen[bytes] | None = None

    def prefix_in(self, parent: Path) -> str:
        with self._lock:
            self._shell = self._shell or subprocess.Popen(
                ["/bin/sh", "-c", _SWEEP, self._prefix],
                cwd="/",
                env={"PATH": os.defpath},
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,  # out of reach of a signal to our process group
            )
            if parent not in self._parents and self._shell.stdin:
                self._parents.add(parent)
                with suppress(BrokenPipeError):
                    self._shell.stdin.write(os.fsencode(parent) + b"\n")
        return self._prefix


_sweeper = _Sweeper()


def executable_parent() -> Path:
    """Returns a temporary directory that is not mounted noexec, as a guest's root needs."""
    usual = Path(tempfile.gettempdir())
    if not os.statvfs(usual).f_flag & os.ST_NOEXEC:
        return usual
    spare = cache_folder() / "tmp"
    with suppress(OSError):
        spare.mkdir(parents=True, exist_ok=True)
        if os.access(spare, os.W_OK) and not os.statvfs(spare).f_flag & os.ST_NOEXEC:
            return spare
    raise SetupError(
        f"No program may run from {usual} (it is mounted noexec), nor from {spare}.\n"
        "Name a folder that allows it in TMPDIR."
    )


@contextmanager
def temporary_folder(parent: Path | None = None) -> Iterator[Path]:
    parent = (parent or executable_parent()).resolve()
    with tempfile.TemporaryDirectory(prefix=_sweeper.prefix_in(parent), dir=parent) as name:
        try:
            yield Path(name)
        except (OSError, RunFailed):
            # A guest cannot tell why it died, and a failed write does not tell where.
            if shutil.disk_usage(name).free < FULL_BYTES:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(parent)) from None
            raise
