"""A run as it travels: a small pickle that names its traces, sources and modules by hash."""

import io
import pickle
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from cellbench.algorithms.source import Source
from cellbench.model.algorithm import Algorithm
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
    parcels: frozenset[Blob]


class Packer:
    """Packs runs, and remembers what is in each parcel that they name."""

    def __init__(self) -> None:
        self._contents: dict[Blob, Steps | Source | Path] = {}

    def pack(self, run: Run) -> Packed:
        named: dict[Blob, Steps | Source | Path] = {}

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: object) -> str | None:
                if isinstance(part, Algorithm) and (module := part.module()):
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

    def content(self, parcel: Blob) -> bytes:
        part = self._contents[parcel]
        return part.read_bytes() if isinstance(part, Path) else pickle.dumps(part)


def lacking(parcels: Iterable[Blob]) -> list[Blob]:
    return [parcel for parcel in parcels if not parcel.path.exists()]


def receive(contents: Mapping[Blob, bytes]) -> None:
    """A module lands where a build would have put it, so a worker need compile nothing."""

    def write(parcel: Blob, folder: Path) -> None:
        (folder / parcel.name).write_bytes(contents[parcel])

    for parcel in contents:
        cached_folder(parcel.kind, parcel.key, partial(write, parcel))
        parcel.path.stat()  # a damaged cache must raise, or the parcel would be sent for ever


@lru_cache(maxsize=32)
def _opened(key: str) -> Any:
    return pickle.loads(Blob(PICKLED, key).path.read_bytes())


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, key: str) -> Any:
        return _opened(key)


def unpack(packed: Packed) -> Run:
    run: Run = _Unpickler(io.BytesIO(packed.pickled)).load()
    return run
