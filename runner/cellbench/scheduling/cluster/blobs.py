"""A run as it travels: a small pickle, and the large parts that it shares with other runs."""

import io
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from cellbench.guest.interface import Guest
from cellbench.model.algorithm import Script, Source
from cellbench.model.run import Run
from cellbench.model.sizes import ListedSizes
from cellbench.support.cache import cached_folder
from cellbench.support.digest import digest
from cellbench.traces.light import LightService
from cellbench.traces.model import Steps

INLINE_STEPS = 16  # a series this short is not worth a task of its own


@dataclass(frozen=True)
class _Module:
    """An algorithm's kernel module, with its place in the cache."""

    key: str
    name: str
    content: bytes

    def install(self) -> None:
        """Puts it where a build would, so that the worker needs no compiler."""

        def write(folder: Path) -> None:
            (folder / self.name).write_bytes(self.content)

        cached_folder("modules", self.key, write)


@dataclass(frozen=True)
class _ScriptFiles:
    """An algorithm in Python, with the contents of the files that go with it."""

    script: Script
    contents: dict[str, bytes]

    @classmethod
    def of(cls, script: Script) -> "_ScriptFiles":
        files = {name: script.path.parent / name for name in script.copied_files}
        # The run itself refuses a file that has gone or changed.
        contents = {name: file.read_bytes() for name, file in files.items() if file.is_file()}
        return cls(script, contents | {script.path.name: script.code.encode()})

    def install(self) -> Script:
        """Puts the files in the cache, and returns the script as it is found there."""

        def write(folder: Path) -> None:
            for name, content in self.contents.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(content)

        key = digest(*(part for pair in self.contents.items() for part in pair))
        return replace(
            self.script, path=cached_folder("modules", key, write) / self.script.path.name
        )


@dataclass(frozen=True)
class Blob:
    """A series, sizes, a source, a script or a module. Two with the same content are equal."""

    key: str
    part: Steps | LightService | ListedSizes | Source | Script | _Module = field(compare=False)

    def pickled(self) -> bytes:
        return pickle.dumps(
            _ScriptFiles.of(part) if isinstance(part := self.part, Script) else part
        )


def pack(run: Run, guest: Guest) -> tuple[bytes, list[Blob]]:
    """A pickle of the run and its modules, and the blobs that it names by their place."""
    places: dict[Blob, int] = {}

    class Pickler(pickle.Pickler):
        def persistent_id(self, part: object) -> int | None:
            if isinstance(part, Steps | LightService) and len(part.ends_ms) <= INLINE_STEPS:
                return None
            if isinstance(part, Steps | LightService | ListedSizes | Script):
                key = part.checksum
            elif isinstance(part, Source):
                key = f"{part.checksum} {part.is_ours}"
            elif isinstance(part, _Module):
                key = part.key
            else:
                return None
            return places.setdefault(Blob(key, part), len(places))

    files = filter(None, map(guest.module, run.algorithms))
    modules = [_Module(file.parent.name, file.name, file.read_bytes()) for file in files]
    Pickler(pickled := io.BytesIO()).dump((run, modules))
    return pickled.getvalue(), list(places)


def unpack(pickled: bytes, pickled_blobs: Sequence[bytes]) -> Run:
    """Returns the run, and installs its modules and scripts."""
    parts = [pickle.loads(blob) for blob in pickled_blobs]
    parts = [part.install() if isinstance(part, _ScriptFiles) else part for part in parts]

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> object:
            return parts[place]

    packed: tuple[Run, list[_Module]] = Unpickler(io.BytesIO(pickled)).load()
    run, modules = packed
    for module in modules:
        module.install()
    return run
