"""Every test here has an empty cache and an empty mirror, and so reaches no other machine."""

from pathlib import Path

import pytest

from cellbench.support import retrying
from cellbench.support.paths import cache_folder
from cellbench.traces import catalog, origins
from cellbench.traces.library import Lookup, find_traces

USUAL_CACHE = cache_folder()


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch, dead_url):
    monkeypatch.setenv("CELLBENCH_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setenv("CELLBENCH_MIRROR", str(tmp_path / ".data" / "mirror"))
    monkeypatch.setenv("CELLBENCH_DEBIAN_MIRROR", dead_url)
    monkeypatch.setattr(origins, "INSTALLED_ROOT", tmp_path / ".installed")
    monkeypatch.setattr(retrying, "RETRY_PAUSES_S", (0, 0))
    monkeypatch.chdir(tmp_path)
    retrying._fault_of.cache_clear()


@pytest.fixture
def public(offline, public_traces):
    """In this order, so that the public mirror replaces the empty one."""
    return public_traces


@pytest.fixture
def debian_traces(offline, tmp_path):
    package = USUAL_CACHE / "debian" / catalog.sets()["mahimahi"].package.sha256[:16]
    if not package.is_dir():
        pytest.skip('mahimahi-traces is not cached: run "cellbench trace fetch mahimahi"')
    (tmp_path / ".cache" / "debian").mkdir(parents=True)
    (tmp_path / ".cache" / "debian" / package.name).symlink_to(package)


@pytest.fixture
def one():
    def find(text, **lookup):
        (trace,) = find_traces(str(text), Lookup(**lookup))
        return trace

    return find


@pytest.fixture
def read(one):
    """Reads this content as a file whose name tells nothing."""

    def read(content, options="", **lookup):
        Path("file").write_bytes(content.encode() if isinstance(content, str) else content)
        return one("file" + options, **lookup)

    return read
