"""Where Mahimahi comes from, and what works without it."""

import html
import os
import shutil

import pytest
from processes import cache_with_guest
from servers import apt_with_only

import cellbench
from cellbench.engines.mahimahi_programs import PACKAGE, SHA256, SHELLS, mahimahi_programs
from cellbench.support.downloads import cached

pytestmark = pytest.mark.guest
RUN = ["run", "--traces", "3Mbit/s", "--duration", "1s", "--algorithms", "reno", "--out", "out"]


@pytest.fixture
def without_debian_11(command, here, server):
    """The command with a guest but no Mahimahi. apt's two mirrors are on the local server."""
    settings = apt_with_only(here, f"{server.url}/debian", f"{server.url}/other")
    settings |= {"CELLBENCH_CACHE": str(cache_with_guest(here / "cache"))}
    settings |= {"CELLBENCH_MIRROR": server.url}
    if shutil.which("mm-link"):
        pytest.skip("Mahimahi is installed")
    return lambda *words, **more: command(*words, env=os.environ | settings | more)


@pytest.fixture
def package():
    if not (file := cached(SHA256)):
        pytest.skip("Debian's Mahimahi is not in the cache")
    return file.read_bytes()


def page(here):
    return html.unescape((here / "out/report.html").read_text())


def test_without_it_a_report_says_that_there_was_no_cross_check(without_debian_11, here):
    finished = without_debian_11(*RUN, "--cross-check", "1s")
    assert (finished.returncode, "the server answered 404" in finished.stderr) == (0, True)
    assert cellbench.load("out").runs["status"].tolist() == ["ok"]
    for text in (finished.stdout, page(here), without_debian_11("report", "out").stdout):
        assert "There was no cross-check of the engines" in text
        assert "CELLBENCH_DEBIAN_MIRROR" in text
    assert "127.0.0.1" not in page(here)


def test_a_run_on_its_engine_is_refused(without_debian_11, here):
    finished = without_debian_11(*RUN, "--engine", "mahimahi")
    assert (finished.returncode, "Mahimahi is unavailable" in finished.stderr) == (1, True)
    assert not (here / "out").exists()


@pytest.mark.mahimahi
def test_every_mirror_of_apts_is_tried_and_the_cross_check_is_made_up(
    without_debian_11, server, package, here
):
    without_debian_11(*RUN, "--cross-check", "1s")
    server.files = {f"/debian/{PACKAGE}": b"a third party's page", f"/other/{PACKAGE}": package}
    finished = without_debian_11(*RUN, "--cross-check", "1s")
    assert (finished.returncode, "wrong checksum" in finished.stderr) == (0, True)
    assert len(cellbench.load("out").cross_check) == 1
    assert "There was no cross-check" not in page(here)


@pytest.mark.mahimahi
def test_the_setting_replaces_apts_mirrors(without_debian_11, server, package):
    server.files = {f"/archive/{PACKAGE}": package}
    mirror = f"{server.url}/archive/"
    finished = without_debian_11(*RUN, "--engine", "mahimahi", CELLBENCH_DEBIAN_MIRROR=mirror)
    assert (finished.returncode, server.asked) == (0, [f"/archive/{PACKAGE}"])


@pytest.mark.mahimahi
def test_an_installed_copy_is_used_and_is_part_of_a_runs_id(without_debian_11, server, here):
    (here / "bin").mkdir()
    for shell in SHELLS:
        shutil.copy(mahimahi_programs() / shell, here / "bin")

    def run_ids():
        path = f"{here / 'bin'}:{os.environ['PATH']}"
        assert without_debian_11(*RUN, "--engine", "fast,mahimahi", PATH=path).returncode == 0
        return cellbench.load("out").runs["run"]

    before = run_ids()
    assert "uses the Mahimahi that is installed on this machine" in page(here)
    with (here / "bin/mm-link").open("ab") as another_build:
        another_build.write(b"\0")
    assert (run_ids() == before).tolist() == [True, False]
    assert server.asked == []
