"""A full cache is reported as that, wherever it is written, and keeps nothing broken."""

import errno
import os
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from processes import cache_with_guest, with_own_mounts

from cellbench.guest.tools import run_tool
from cellbench.support.cache import cached_folder
from cellbench.support.downloads import cached
from cellbench.support.errors import SetupError
from cellbench.traces import catalog

RUN = "cellbench run --traces 12Mbit/s --duration 1s --algorithms bbr2 --no-figures"


def assert_refused_until_there_is_room(here, command, *free_kb):
    """Gives the command a cache that starts as here/start, with so much room, and then plenty."""
    (here / "start").mkdir(exist_ok=True)
    finished = with_own_mounts(f"""
        mkdir cache && mount -t tmpfs -o size=200m none cache && cp -a start/. cache
        export CELLBENCH_CACHE=$PWD/cache
        for free_kb in {" ".join(map(str, free_kb))}; do
            rm -f cache/filler
            fallocate -l $(($(df -k --output=avail cache | tail -1) - free_kb))KiB cache/filler
            {command} >&2 || echo "status $?"
        done
        rm cache/filler
        find cache -name '*.partial' -o -name 'tmp*'
        {command} >&2""")
    said = finished.stderr
    assert (finished.returncode, finished.stdout) == (0, "status 1\n" * len(free_kb)), said
    assert said.count(f"The cache at {here}/cache is full: No space left") == len(free_kb), said
    assert "CELLBENCH_CACHE" in said and "not compile" not in said and "Traceback" not in said


@pytest.mark.guest
def test_while_a_module_is_built(here):
    cache_with_guest(here / "start")
    assert_refused_until_there_is_room(here, RUN, 0, 72, 160)


@pytest.mark.guest
def test_while_init_is_built(here):
    shutil.rmtree(cache_with_guest(here / "start") / "programs")
    assert_refused_until_there_is_room(here, RUN, 0, 700)


@pytest.mark.guest
@pytest.mark.slow
def test_while_a_guest_is_imported(here, command):
    assert command("guest", "export", "guest.zip").returncode == 0
    assert_refused_until_there_is_room(here, "cellbench guest import guest.zip", 0, 20_000)


def test_while_saturatr_is_built(here):
    """Once it is built, it refuses this port, with status 2."""
    command = "{ cellbench record server --port none || test $? = 2; }"
    assert_refused_until_there_is_room(here, command, 0, 600)


def test_while_a_package_is_downloaded_and_unpacked(here):
    package = catalog.sets()["mahimahi"].package
    if not (file := cached(package.sha256)):
        pytest.skip('mahimahi-traces is not cached: run "cellbench trace fetch mahimahi"')
    (served := here / "mirror" / package.path).parent.mkdir(parents=True)
    served.symlink_to(file)
    handler = partial(SimpleHTTPRequestHandler, directory=here / "mirror")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        mirror = f"CELLBENCH_DEBIAN_MIRROR=http://127.0.0.1:{server.server_port}"
        command = f"no_proxy=127.0.0.1 {mirror} cellbench trace fetch mahimahi"
        assert_refused_until_there_is_room(here, command, 100, file.stat().st_size // 1024 + 100)
        server.shutdown()


def test_a_quota_counts_as_full_and_another_failure_does_not(here, monkeypatch):
    monkeypatch.setenv("CELLBENCH_CACHE", str(here))

    def build_that_says(text):
        cached_folder("modules", "key", partial(run_tool, ["sh", "-c", f"echo {text}; false"]))

    with pytest.raises(SetupError, match="is full: Disk quota exceeded"):
        build_that_says(f"ld: {os.strerror(errno.EDQUOT)}")
    with pytest.raises(SetupError, match=r"^syntax error\n$"):
        build_that_says("syntax error")
