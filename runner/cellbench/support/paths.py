"""Where the package's data and the user's cache are."""

import os
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parents[1]


def data_folder(name: str) -> Path:
    """A top-level folder such as kernel or traces: the checkout's, or else the wheel's."""
    checkout = PACKAGE.parent.parent
    in_checkout = PACKAGE.parent.name == "runner" and (checkout / "kernel").is_dir()
    return (checkout if in_checkout else PACKAGE / "data") / name


def cache_folder() -> Path:
    chosen = os.environ.get("CELLBENCH_CACHE")
    return Path(chosen or platformdirs.user_cache_path("cellbench")).expanduser().resolve()
