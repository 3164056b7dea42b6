"""Where the kernel's source comes from, on a machine whose apt has none."""

import hashlib
import io
import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest
from servers import apt_with_only

import cellbench
from cellbench.guest.kernel import kernel
from cellbench.guest.kernel_source import (
    PACKAGE,
    PACKAGE_TARBALL,
    RELEASE,
    apply_patch,
    source_tarball,
)

MAKEFILE = b"#\nVERSION = 6\nPATCHLEVEL = %d\n"


def tarball_of(makefile):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:xz") as tar:
        entry = tarfile.TarInfo("linux-6/Makefile")
        entry.size = len(makefile)
        tar.addfile(entry, io.BytesIO(makefile))
    return file.getvalue()


def publish(server, tarball, checksum_of=None):
    sha256 = hashlib.sha256(checksum_of or tarball).hexdigest()
    listing = f"Hash: SHA256\n\n{'0' * 64}  {RELEASE[:-2]}gz\n{sha256}  {RELEASE}\n"
    server.files |= {f"/v6.x/{RELEASE}": tarball, "/v6.x/sha256sums.asc": listing.encode()}


@pytest.fixture
def not_debian(command, here, server):
    """The command with an empty cache, where apt and every mirror are the one local server."""
    if Path("/", PACKAGE_TARBALL).exists():
        pytest.skip("Debian's kernel source is installed")
    settings = apt_with_only(here, f"{server.url}/ubuntu")
    settings |= {"CELLBENCH_CACHE": str(here / "cache"), "CELLBENCH_KERNEL_SOURCE": ""}
    settings |= dict.fromkeys(("CELLBENCH_KERNEL_MIRROR", "CELLBENCH_MIRROR"), server.url)
    return lambda *words, **more: command(*words, env=os.environ | settings | more)


@pytest.fixture
def complaint(not_debian, here):
    """What a build says that fails, and that must leave no file behind."""

    def complaint(**settings):
        finished = not_debian("algorithms", "show", "cubic", **settings)
        assert (finished.returncode, "Traceback" in finished.stderr) == (1, False)
        assert not [*here.glob("cache/downloads/*"), *here.glob("cache/.cellbench-*")]
        assert not [path for path in here.glob("cache/kernel/*") if path.is_dir()]
        return finished.stderr

    return complaint


@pytest.mark.parametrize(
    ("name", "cause"),
    [("none", "there is no file"), ("Makefile", "Cannot unpack"), ("6.1.tar", "is not the source")],
)
def test_a_wrong_source_of_the_users_is_refused(complaint, here, name, cause):
    (here / "Makefile").write_bytes(MAKEFILE % 12)
    (here / "6.1.tar").write_bytes(tarball_of(MAKEFILE % 1))
    said = complaint(CELLBENCH_KERNEL_SOURCE=name)
    assert cause in said
    assert "CELLBENCH_KERNEL_SOURCE" in said


def test_without_either_source_the_error_names_both_settings(complaint, server):
    said = complaint()
    assert "/v6.x/sha256sums.asc: the server answered 404" in said
    assert "CELLBENCH_KERNEL_MIRROR" in said and "CELLBENCH_KERNEL_SOURCE" in said
    server.files["/v6.x/sha256sums.asc"] = b"<html>Please log in</html>"
    assert f"has no checksum for {RELEASE}" in complaint()


def test_a_release_must_have_its_published_checksum(complaint, server):
    publish(server, tarball_of(MAKEFILE % 12), checksum_of=b"other bytes")
    assert f"{RELEASE} has the wrong checksum" in complaint()


def test_the_patch_that_fails_is_named(complaint, server):
    publish(server, tarball_of(MAKEFILE % 12))
    assert "The patch 0001-um-tick-every-millisecond.patch does not fit" in complaint()


def test_if_debians_source_does_not_fit_the_pinned_release_is_tried(complaint, server, here):
    (here / "package/DEBIAN").mkdir(parents=True)
    (here / "package/usr/src").mkdir(parents=True)
    (here / "package" / PACKAGE_TARBALL).write_bytes(tarball_of(MAKEFILE % 12))
    about = f"Package: {PACKAGE}\nVersion: 1\nArchitecture: all\n"
    (here / "package/DEBIAN/control").write_text(about)
    subprocess.run(["dpkg-deb", "--build", "package", "source.deb"], check=True)
    package = server.files["/ubuntu/source.deb"] = (here / "source.deb").read_bytes()
    about += f"Filename: source.deb\nSize: {len(package)}\n"
    about += f"SHA256: {hashlib.sha256(package).hexdigest()}\n"
    server.files["/ubuntu/dists/stable/main/binary-amd64/Packages"] = about.encode()
    publish(server, tarball_of(MAKEFILE % 1))
    of_debians, of_release = complaint().split("Debian's source does not fit")
    assert "The patch 0001-" in of_debians
    assert f"{RELEASE} is not the source of Linux 6.12" in of_release


def test_a_patch_may_move_but_its_context_must_match(here):
    (here / "p.patch").write_text("--- a/f\n+++ b/f\n@@ -1,5 +1,5 @@\n 1\n 2\n-3\n+x\n 4\n 5\n")
    (here / "f").write_text("0\n1\n2\n3\n4\n5\n6\n")
    apply_patch(here / "p.patch", here)
    assert (here / "f").read_text().split() == list("012x456")
    (here / "f").write_text("other\n2\n3\n4\n5\n")  # patch's default would take this
    with pytest.raises(cellbench.SetupError, match=r"p\.patch does not fit"):
        apply_patch(here / "p.patch", here)


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_a_whole_set_up_with_neither_of_debians_packages(not_debian, server, here, run):
    """The server has no Mahimahi, and passes this machine's source off as kernel.org's."""
    publish(server, source_tarball().read_bytes())
    built = not_debian("build")
    assert (built.returncode, "Mahimahi is unavailable" in built.stderr) == (0, True), built.stderr
    assert f"/v6.x/{RELEASE}" in server.asked
    assert not list(here.glob("cache/downloads/*"))

    keys = ["--traces", "12Mbit/s", "--duration", "5s", "--algorithms", "cubic,bbr2"]
    assert not_debian("run", *keys, "--cross-check", "2s", "--out", "there").returncode == 0
    [about] = here.glob("cache/kernel/*/kernel.json")
    if json.loads(about.read_text())["id"] == kernel().id:  # apt's source may have moved on
        assert cellbench.load("there").runs.equals(run(algorithms=["cubic", "bbr2"]).runs)
