"""Short checksums of text, bytes and files."""

import hashlib
from collections.abc import Iterable
from pathlib import Path


def digest(*parts: str | bytes) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        hasher.update(len(data).to_bytes(8, "little"))
        hasher.update(data)
    return hasher.hexdigest()[:16]


def digest_files(files: Iterable[Path]) -> str:
    return digest(*(digest(file.name, file.read_bytes()) for file in sorted(files)))


def sha256_of(path: Path) -> str:
    """The file's checksum, or an empty one if there is no such file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
