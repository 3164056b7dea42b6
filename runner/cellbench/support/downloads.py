"""Verified downloads into the cache. What is cached already needs no network and no writing."""

from pathlib import Path

from cellbench.support.digest import sha256_of
from cellbench.support.errors import SetupError
from cellbench.support.paths import cache_folder


def verified(path: Path, sha256: str, fix: str) -> Path:
    try:
        found = sha256_of(path)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    if found != sha256:
        raise SetupError(f"{path} has the wrong checksum: {found}, not {sha256}.\n{fix}")
    return path


def cached(sha256: str) -> Path | None:
    path = cache_folder() / "downloads" / sha256
    return verified(path, sha256, "Delete it, and fetch it again.") if path.is_file() else None


def download(url: str, sha256: str) -> Path:
    if path := cached(sha256):
        return path
    from cellbench.support.retrieving import retrieve_with_retries  # its libraries are slow to load

    return retrieve_with_retries(url, sha256)


def download_text(url: str) -> str:
    from cellbench.support.retrieving import retrieve_text

    return retrieve_text(url)


def copy_to_cache(path: Path, sha256: str) -> Path:
    from cellbench.support.retrieving import retrieve

    return cached(sha256) or retrieve(str(path), sha256, str(path))
