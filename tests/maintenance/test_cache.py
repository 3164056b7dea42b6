"""Showing and clearing the cache, and carrying a guest to a machine that has none."""

import hashlib
import json
import os
import zipfile

import pytest
from processes import cache_with_guest, path_with_only

import cellbench
from cellbench.guest.kernel import kernel
from cellbench.maintenance import prebuilt
from cellbench.traces.origins import fetch

KEY = "0123456789abcdef"


@pytest.fixture
def elsewhere(command, here):
    """The command on a machine with an empty cache."""

    def elsewhere(*arguments, **environment):
        own = {"CELLBENCH_CACHE": str(here / "cache")}
        return command(*arguments, env=os.environ | own | environment)

    return elsewhere


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    return file


def test_clear_removes_the_named_parts_and_nothing_of_the_users(elsewhere, here):
    write(here / f"cache/kernel/{KEY}/linux", bytes(3000))
    write(here / f"cache/kernel/{KEY[::-1]}.partial/half", bytes(100))
    write(here / f"cache/downloads/{KEY * 4}", bytes(20))
    theirs = [write(here / "cache" / name, b"mine") for name in ("downloads/a.pdf", f"b/{KEY}/c")]

    def sizes():
        shown = json.loads(elsewhere("cache", "show", "--json").stdout)["size_bytes"]
        return {part: size for part, size in shown.items() if size}

    assert sizes() == {"kernel": 3100, "downloads": 20}
    misspelt = elsewhere("cache", "clear", "downloads", "kernal")
    assert (misspelt.returncode, "Did you mean kernel?" in misspelt.stderr) == (2, True)
    elsewhere("cache", "clear", "kernel")
    assert sizes() == {"downloads": 20}
    elsewhere("cache", "clear", "all")
    assert sizes() == {}
    assert all(file.exists() for file in theirs)


@pytest.mark.slow
def test_an_imported_guest_gives_the_same_numbers_without_a_compiler(
    command, elsewhere, here, run, edited_copy
):
    assert command("guest", "export", "guest.zip").returncode == 0
    assert command("guest", "export", "guest.zip").returncode == 2
    assert elsewhere("guest", "import", "guest.zip").returncode == 0

    keys = ["--traces", "12Mbit/s", "--duration", "1s", "--algorithms", "bbr2(20%, 0.3)"]
    bare = {"PATH": path_with_only(here / "bin", "ldd", "bash")}
    bare["CELLBENCH_DEBIAN_MIRROR"] = (here / "nothing").as_uri()
    finished = elsewhere("run", *keys, "--engine", "fast,mahimahi", "--out", "there", **bare)
    assert finished.returncode == 0, finished.stderr
    ours = run(duration="1s", algorithms="bbr2(20%, 0.3)", engine=["fast", "mahimahi"])
    assert cellbench.load("there").runs.equals(ours.runs)

    # A program finds all the modules that it may need, also beside a tuned rival.
    client = "/bin/cat /proc/modules > loaded; /bin/ping -c1 $MAHIMAHI_BASE"
    (here / "program.toml").write_text(f"[workload.w]\nclient = '{client}'")
    finished = elsewhere("run", "program.toml", *keys[:4], "--against", keys[-1], **bare)
    assert finished.returncode == 0, finished.stderr
    assert {"bbr3", "bbr2_tuned", "tcp_diag"} <= set((here / "loaded").read_text().split())

    # With a compiler, the imported headers serve for an algorithm of one's own.
    source = edited_copy("cubic", "mine", "beta __read_mostly = 717", "beta __read_mostly = 718")
    assert "718" in elsewhere("algorithms", "show", source).stdout


def archive(file, members=None, **changes):
    key = kernel().folder.name
    manifest = {"format_version": 1, "cellbench": "0", "kernel_key": key, "kernel_id": kernel().id}
    about = (kernel().folder / "kernel.json").read_bytes()
    with zipfile.ZipFile(file, "w") as opened:
        opened.writestr(prebuilt.MANIFEST, json.dumps(manifest | changes))
        for name, content in ({f"kernel/{key}/kernel.json": about} | (members or {})).items():
            opened.writestr(name, content)
    return file


@pytest.mark.guest
def test_traces_come_with_a_guest(elsewhere, here):
    name = f"downloads/{hashlib.sha256(b'1').hexdigest()}"
    assert elsewhere("guest", "import", archive(here / "g.zip", {name: b"1"})).returncode == 0
    assert (here / "cache" / name).read_bytes() == b"1"


@pytest.mark.guest
@pytest.mark.slow
def test_an_export_with_traces_serves_them_without_a_network(command, elsewhere, here):
    fetch("mahimahi")
    assert command("guest", "export", "guest.zip", "--with-traces").returncode == 0
    assert elsewhere("guest", "import", "guest.zip").returncode == 0
    offline = {"CELLBENCH_DEBIAN_MIRROR": (here / "nothing").as_uri()}
    assert elsewhere("trace", "show", "mahimahi/Verizon-LTE-short", **offline).returncode == 0


def damaged(file):
    archive(file, {f"kernel/{kernel().folder.name}/linux": b"sound bytes"})
    file.write_bytes(file.read_bytes().replace(b"sound", b"wrong"))


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda file: None, "No such file"),
        (lambda file: file.write_text("text"), "is no exported guest"),
        (damaged, "is damaged"),
        (lambda file: archive(file, {f"modules/{KEY}/../../../stray": b""}), "is damaged"),
        (lambda file: archive(file, kernel_key=KEY), "of another cellbench"),
        (lambda file: archive(file, format_version=2), "of another cellbench"),
    ],
)
@pytest.mark.guest
def test_a_bad_file_leaves_no_guest(elsewhere, here, make, complaint):
    make(here / "g.zip")
    finished = elsewhere("guest", "import", "g.zip")
    assert (finished.returncode, complaint in finished.stderr) == (2, True)
    assert not [path for path in here.glob("cache/*/*") if path.is_dir()]
    assert not (here / "stray").exists()


@pytest.mark.guest
def test_a_file_that_unpacks_to_too_much_is_refused(here, monkeypatch):
    monkeypatch.setattr(prebuilt, "MAX_UNPACKED_BYTES", 10)
    with pytest.raises(cellbench.BadInput, match="unpacks to over"):
        prebuilt.import_guest(archive(here / "g.zip"))


@pytest.mark.guest
def test_an_import_does_not_pass_for_done_beside_another_build(elsewhere, here):
    cache_with_guest(here / "cache")
    finished = elsewhere("guest", "import", archive(here / "g.zip", kernel_id="another"))
    assert (finished.returncode, "cellbench cache clear kernel" in finished.stderr) == (1, True)
