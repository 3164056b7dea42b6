"""Whether a scheduler or a worker has our software. Dask and pickles need the same everywhere."""

import pkgutil
from collections.abc import Callable, Mapping

from distributed.versions import get_versions

from cellbench.support.digest import digest_files
from cellbench.support.paths import PACKAGE

CODE_ID = digest_files(PACKAGE.rglob("*.py"))  # two commits may share a version number
EXTRA_PACKAGES = ["cellbench"]  # beside those whose versions Dask always reports
SAME_SOFTWARE = (
    "The scheduler and every worker need the same cellbench, Dask and Python as this machine."
)

Versions = Mapping[str, str | None]


def our_versions() -> Versions:
    versions: Versions = get_versions(EXTRA_PACKAGES)["packages"]
    return versions


def version_skew(theirs: Versions) -> str | None:
    """Says how their Python and Dask differ from ours, if they do."""
    pairs = zip(_deciding(theirs), _deciding(our_versions()), strict=True)
    if not (different := [pair for pair in pairs if pair[0] != pair[1]]):
        return None
    there, here = (", ".join(side) for side in zip(*different, strict=True))
    return f"it has {there}, and this machine has {here}. {SAME_SOFTWARE}"


def _deciding(versions: Versions) -> list[str]:
    minor_python = ".".join(str(versions["python"]).split(".")[:2])
    packages = (f"{name} {versions[name]}" for name in ("dask", "distributed"))
    return [f"Python {minor_python}", *packages]


def cellbench_skew(theirs: Versions, call_there: Callable[..., str]) -> str | None:
    """Says how their cellbench differs from ours, if it does."""
    version = theirs["cellbench"]
    try:
        # The function is the standard library's, since they may have none of ours.
        code_id = call_there(pkgutil.resolve_name, f"{__name__}:CODE_ID")
    except ImportError:
        there = f"another cellbench {version}" if version else "no cellbench"
    else:
        if code_id == CODE_ID:
            return None
        there = f"cellbench {version} (code {code_id})"
    here = f"cellbench {our_versions()['cellbench']} (code {CODE_ID})"
    return f"it has {there}, and this machine has {here}. Install ours there, and restart it."
