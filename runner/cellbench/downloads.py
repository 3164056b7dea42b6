"""Verified downloads into the cache."""

from pathlib import Path

import pooch

from cellbench.errors import SetupError
from cellbench.places import cache_folder


def download(url: str, sha256: str) -> Path:
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", sha256, cache_folder() / "downloads"))
    except (OSError, ValueError) as error:
        raise SetupError(f"Cannot download {url}: {error}") from None
