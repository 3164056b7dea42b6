"""A file's bytes and text, whether it is plain, compressed or inside a zip, in any encoding."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from cellbench.support.encoding import encoding_of
from cellbench.support.errors import BadInput

# Both count what comes out of an archive, so they bound its expansion too.
MAX_STREAMED_BYTES = 8 * 10**9  # Mahimahi files and captures
MAX_WHOLE_BYTES = 128 * 10**6  # the formats that are held in memory
HEAD_BYTES = 2**16
SAMPLE_BYTES = 2**21  # from which the encoding is told
BLOCK_CHARS = 2**20

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
# zipfile raises RuntimeError for an encrypted member or an unknown compression.
_READ_ERRORS = OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile


@dataclass(frozen=True)
class Source:
    name: str  # as messages call it
    path: Path
    member: str | None = None  # of the zip at `path`

    def error(self, problem: str, line: int | None = None) -> BadInput:
        return BadInput(f"{self.name}{f', line {line}' if line else ''}: {problem}")

    @property
    def file_name(self) -> str:
        return self.path.name if self.member is None else self.member.rpartition("/")[2]

    def sibling(self, file_name: str) -> "Source":
        """Another file of the same folder, which may be one in a zip."""
        name = self.name.removesuffix(self.file_name) + file_name
        if self.member is None:
            return Source(name, self.path.with_name(file_name))
        return Source(name, self.path, self.member.removesuffix(self.file_name) + file_name)

    def sibling_names(self) -> list[str]:
        if self.member is None:
            names = [path.name for path in self.path.parent.glob("*") if path.is_file()]
        else:
            folder = self.member.removesuffix(self.file_name)
            with zipfile.ZipFile(self.path) as archive:
                names = [n.removeprefix(folder) for n in archive.namelist() if n.startswith(folder)]
        return sorted(
            name for name in names if name not in ("", self.file_name) and "/" not in name
        )

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with ExitStack() as stack:
                file: IO[bytes] = stack.enter_context(self.path.open("rb"))
                if self.member is not None:
                    archive = stack.enter_context(zipfile.ZipFile(file))
                    file = stack.enter_context(archive.open(self.member))
                magic = file.read(8)
                file.seek(0)
                for mark, decompress in _DECOMPRESSORS.items():
                    if magic.startswith(mark):
                        file = stack.enter_context(decompress(file))
                yield file
        except _READ_ERRORS as error:
            cause = getattr(error, "strerror", None) or f"the archive is damaged ({error})"
            raise self.error(f"cannot be read: {cause}.") from None

    @cached_property
    def head_bytes(self) -> bytes:
        with self.open() as file:
            return file.read(HEAD_BYTES)

    @cached_property
    def _encoding(self) -> str:
        with self.open() as file:
            sample = file.read(SAMPLE_BYTES)
        if len(sample) == SAMPLE_BYTES and (end := sample.rfind(b"\n")) > 0:
            sample = sample[: end + end % 2]  # cuts no character in two, even in UTF-16
        return encoding_of(sample)

    @contextmanager
    def _open_text(self) -> Iterator[IO[str]]:
        try:
            with self.open() as file, io.TextIOWrapper(file, self._encoding) as text:
                yield text
        except UnicodeError:
            raise self.error(
                f"its encoding changes after the first {SAMPLE_BYTES >> 20} MiB. Save it as UTF-8."
            ) from None

    @cached_property
    def head(self) -> str:
        """The first lines, to tell the format by."""
        with self._open_text() as file:
            text = file.read(HEAD_BYTES)
        if len(text) == HEAD_BYTES and "\n" in text:
            text = text.rpartition("\n")[0]
        return text.removeprefix("\ufeff")

    def blocks(self, limit_bytes: int = MAX_STREAMED_BYTES) -> Iterator[str]:
        """The text in blocks that end with a line."""
        size = 0
        with self._open_text() as text:
            while block := text.read(BLOCK_CHARS) + text.readline(MAX_WHOLE_BYTES):
                size += len(block)
                if size > limit_bytes:
                    raise self.too_large(limit_bytes)
                yield block.removeprefix("\ufeff")

    def too_large(self, limit_bytes: int) -> BadInput:
        return self.error(
            f"holds more than {limit_bytes / 1e6:g} MB, the limit for its format. "
            "Give a part of it."
        )

    def text(self) -> str:
        return "".join(self.blocks(MAX_WHOLE_BYTES))
