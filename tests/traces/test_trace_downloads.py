import hashlib
import socket
from pathlib import Path

import pytest

from cellbench.support import retrieving
from cellbench.support.downloads import download
from cellbench.support.errors import SetupError, Unavailable
from cellbench.support.paths import cache_folder
from cellbench.traces import catalog, origins
from cellbench.traces.library import Lookup, find_traces

BODY = b"".join(b"%d\n" % ms for ms in range(1, 2001))
SHA256 = hashlib.sha256(BODY).hexdigest()


@pytest.fixture
def home1(monkeypatch):
    """Pins nyc-2019/home1 to our own content, and gives its path in a mirror."""
    trace_set, recording = catalog.recordings()["nyc-2019/home1"]
    down = recording.down.model_copy(update={"sha256": SHA256})
    entry = trace_set, recording.model_copy(update={"down": down})
    monkeypatch.setitem(catalog.recordings(), "nyc-2019/home1", entry)
    return f"{trace_set.repository}/{down.path}"


def put_in_mirror(path, content):
    file = Path(".data/mirror") / path
    file.parent.mkdir(parents=True)
    file.write_bytes(content)
    return file


def downloaded():
    return [file.name for file in (cache_folder() / "downloads").glob("*")]


@pytest.mark.parametrize("faults", [[], ["cut"], ["busy", "cut"]])
def test_a_download_is_retried_and_then_served_from_the_cache(server, faults):
    server.files["/f"], server.faults = BODY, list(faults)
    for _ in range(2):
        assert download(f"{server.url}/f", SHA256).read_bytes() == BODY
    assert len(server.asked) == len(faults) + 1
    assert downloaded() == [SHA256]


def test_a_connection_that_is_always_cut_leaves_nothing(server):
    server.files["/f"], server.faults = BODY, ["cut"] * 9
    with pytest.raises(Unavailable, match="kept breaking"):
        download(f"{server.url}/f", SHA256)
    assert downloaded() == []


def test_a_missing_file_is_asked_for_once(server):
    with pytest.raises(Unavailable, match="404"):
        download(f"{server.url}/f", SHA256)
    assert server.asked == ["/f"]


def test_a_silent_server_is_waited_for_once(monkeypatch):
    monkeypatch.setattr(retrieving, "ANSWER_TIMEOUT_S", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("CELLBENCH_MIRROR", f"http://127.0.0.1:{silent.getsockname()[1]}")
        traces = find_traces("stationary", Lookup(stand_ins=True))
    assert all(trace.synthetic for trace in traces)
    assert retrieving._answers.cache_info().misses == 1


def test_a_password_is_not_shown(dead_url):
    with pytest.raises(Unavailable) as raised:
        download(dead_url.replace("//", "//me:secret@") + "/f", SHA256)
    assert "secret" not in str(raised.value)


def test_a_mirror_may_be_a_url(server, home1, monkeypatch):
    monkeypatch.setenv("CELLBENCH_MIRROR", f"{server.url}/m/")
    server.files[f"/m/{home1}"] = BODY
    assert origins.fetch("nyc-2019/home1") == 1
    assert downloaded() == [SHA256]


@pytest.mark.parametrize("location", ["server", "folder", "cache"])
def test_a_wrong_checksum_is_never_replaced_by_a_stand_in(
    location, server, home1, monkeypatch, one
):
    if location == "server":
        monkeypatch.setenv("CELLBENCH_MIRROR", server.url)
        server.files[f"/{home1}"] = b"2\n"
    elif location == "folder":
        put_in_mirror(home1, b"2\n")
    else:
        (cache_folder() / "downloads").mkdir(parents=True)
        (cache_folder() / "downloads" / SHA256).write_bytes(b"2\n")
    with pytest.raises(SetupError, match="wrong checksum"):
        one("nyc-2019/home1", stand_ins=True)
    assert location == "cache" or downloaded() == []


def test_a_folder_mirror_is_read_in_place_until_it_is_fetched(home1, one):
    file = put_in_mirror(home1, BODY)
    assert one("nyc-2019/home1").mean_mbps == 12
    assert not cache_folder().exists()
    origins.fetch("nyc-2019/home1")
    file.unlink()
    assert one("nyc-2019/home1").mean_mbps == 12


@pytest.mark.parametrize(
    ("name", "fix"),
    [("stationary", "trace fetch nyc-2019"), ("mahimahi", "CELLBENCH_DEBIAN_MIRROR")],
)
def test_without_stand_ins_the_error_names_the_fix(name, fix):
    with pytest.raises(SetupError, match=fix):
        find_traces(name, Lookup())
