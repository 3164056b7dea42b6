"""Checksums of what a report is made from, which tell whether it must be made again."""

from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from cellbench.model.run_files import SERIES, TRANSFERS
from cellbench.support.code_digest import package_checksum
from cellbench.support.digest import digest, sha256_of

LIBRARIES = ("jinja2", "matplotlib", "numpy", "pandas", "pillow", "plotly", "scipy", "seaborn")


@cache
def code_checksum() -> str:
    templates = sorted(Path(__file__).with_name("templates").iterdir())
    libraries = *map(version, LIBRARIES), str(bool(find_spec("sklearn")))  # for the decision tree
    return digest(package_checksum(), *map(sha256_of, templates), *libraries)


def run_files_checksum(run_folder: Path) -> str:
    return digest(*(sha256_of(run_folder / name) for name in (SERIES, TRANSFERS)))
