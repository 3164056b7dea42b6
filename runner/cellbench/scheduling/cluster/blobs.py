"""A run as it travels: a small pickle that names its traces, sources and modules by hash."""

import io
import pickle
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from cellbench.guest.interface import Guest
from cellbench.model.algorithm import Algorithm, Source
from cellbench.model.run import Run
from cellbench.support.cache import cached_folder
from cellbench.support.digest import digest
from cellbench.support.paths import cache_folder
from cellbench.traces.model import Steps

INLINE_STEPS = 16  # as short as this, a series is no larger than its name
PICKLED = "received"


@dataclass(frozen=True)
class Blob:
    """Names one file of a worker's cache."""

    kind: str
    key: str
    name: str = "pickle"

    @property
    def path(self) -> Path:
        return cache_folder() / self.kind / self.key / self.name


@dataclass(frozen=True)
class Packed:
    pickled: bytes
    blobs: frozenset[Blob]


class Packer:
    """Packs runs, and remembers what is in each blob that they name."""

    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        self._contents: dict[Blob, Steps | Source | Path] = {}

    def pack(self, run: Run) -> Packed:
        named: dict[Blob, Steps | Source | Path] = {}
        guest = self._guest

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: object) -> str | None:
                if isinstance(part, Algorithm) and (module := guest.module(part)):
                    named[Blob("modules", module.parent.name, module.name)] = module
                if isinstance(part, Steps) and len(part.values) > INLINE_STEPS:
                    key = part.checksum
                elif isinstance(part, Source):
                    key = digest(part.checksum, str(part.is_ours))
                else:
                    return None
                named[Blob(PICKLED, key)] = part
                return key

        Pickler(file := io.BytesIO()).dump(run)
        self._contents |= named
        return Packed(file.getvalue(), frozenset(named))

    def content(self, blob: Blob) -> bytes:
        part = self._contents[blob]
        return part.read_bytes() if isinstance(part, Path) else pickle.dumps(part)


def missing_blobs(blobs: Iterable[Blob]) -> list[Blob]:
    return [blob for blob in blobs if not blob.path.exists()]


def receive(contents: Mapping[Blob, bytes]) -> None:
    """Puts blobs in the cache. A module lands where a build would put it, so none is compiled."""

    def write(blob: Blob, folder: Path) -> None:
        (folder / blob.name).write_bytes(contents[blob])

    for blob in contents:
        cached_folder(blob.kind, blob.key, partial(write, blob))
        blob.path.stat()  # a damaged cache must raise, or the blob would be sent for ever


@lru_cache(maxsize=32)
def _opened(key: str) -> Any:
    return pickle.loads(Blob(PICKLED, key).path.read_bytes())


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, key: str) -> Any:
        return _opened(key)


def unpack(packed: Packed) -> Run:
    run: Run = _Unpickler(io.BytesIO(packed.pickled)).load()
    return run
