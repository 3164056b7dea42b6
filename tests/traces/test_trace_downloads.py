import hashlib
import socket
import ssl
import subprocess
import time
from email.utils import formatdate
from pathlib import Path

import pytest
from servers import serving

from cellbench.support import retrying
from cellbench.support.downloads import download
from cellbench.support.errors import SetupError, Unavailable
from cellbench.support.paths import cache_folder
from cellbench.traces import catalog, origins
from cellbench.traces.library import Lookup, find_traces

BODY = b"".join(b"%d\n" % ms for ms in range(1, 2001))
SHA256 = hashlib.sha256(BODY).hexdigest()
USUAL_PAUSES_S = retrying.RETRY_PAUSES_S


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


@pytest.fixture
def pauses_s(monkeypatch):
    """What a download would have waited, with the pauses that users get."""
    pauses_s = []
    monkeypatch.setattr(retrying, "RETRY_PAUSES_S", USUAL_PAUSES_S)
    monkeypatch.setattr(retrying.time, "sleep", pauses_s.append)
    return pauses_s


@pytest.mark.parametrize(
    ("retry_after", "pause_s"), [("30", 30), (40, 40), ("1", 2), ("soon", 2), (-100, 2)]
)
def test_retry_after_is_honoured(server, pauses_s, retry_after, pause_s):
    if isinstance(retry_after, int):
        retry_after = formatdate(time.time() + retry_after, usegmt=True)
    server.files["/f"], server.faults = BODY, [{"Retry-After": retry_after}]
    assert download(f"{server.url}/f", SHA256).read_bytes() == BODY
    assert pauses_s == [pytest.approx(pause_s, rel=0.2)]


def test_a_server_that_asks_for_an_hour_is_left_alone(server, pauses_s):
    server.files["/f"], server.faults = BODY, [{"Retry-After": 3600}]
    for _ in range(2):
        with pytest.raises(Unavailable, match=r"asks us to wait 3\d\d\d s"):
            download(f"{server.url}/f", SHA256)
    assert (server.asked, pauses_s) == (["/f"], [])


def test_a_server_that_stays_busy_is_waited_for_once(server, pauses_s):
    server.files["/f"], server.faults = BODY, ["busy"] * 4
    for _ in range(2):
        with pytest.raises(Unavailable, match="503"):
            download(f"{server.url}/f", SHA256)
    assert (len(server.asked), pauses_s) == (4, [2, 8])
    assert download(f"{server.url}/f", SHA256).read_bytes() == BODY


def test_an_untrusted_certificate_is_named_and_its_fix_works(monkeypatch):
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out crt -subj /CN=test"
    subprocess.run([*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain("crt", "key")
    with serving(tls) as server:
        server.files["/f"] = BODY
        with pytest.raises(
            Unavailable, match=r"(?s)certificate is not trusted.*REQUESTS_CA_BUNDLE"
        ):
            download(f"{server.url}/f", SHA256)
        retrying._fault_of.cache_clear()  # as in the next command
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", "crt")
        assert download(f"{server.url}/f", SHA256).read_bytes() == BODY


def test_a_silent_server_is_waited_for_once(monkeypatch):
    monkeypatch.setattr(retrying, "ANSWER_TIMEOUT_S", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("CELLBENCH_MIRROR", f"http://127.0.0.1:{silent.getsockname()[1]}")
        traces = find_traces("stationary", Lookup(stand_ins=True))
    assert all(trace.synthetic for trace in traces)
    assert retrying._fault_of.cache_info().misses == 1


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


@pytest.fixture
def authors_files(debian_traces):
    """Mahimahi's traces by their paths in a mirror. The cache is then left without them."""
    trace_set = catalog.sets()["mahimahi"]
    files = {
        f"/{trace_set.repository}/{file.path}": origins.locate(trace_set, file).path.read_bytes()
        for recording in trace_set.recordings
        for file in recording.files
    }
    next((cache_folder() / "debian").iterdir()).unlink()
    return files


def test_without_debian_mahimahis_traces_come_from_their_authors(
    authors_files, server, monkeypatch
):
    monkeypatch.setenv("CELLBENCH_DEBIAN_MIRROR", server.url)
    monkeypatch.setattr(origins, "_AUTHORS_HOST", server.url)
    monkeypatch.delenv("CELLBENCH_MIRROR")
    server.files = authors_files
    assert not origins.is_on_this_machine("mahimahi/Verizon-LTE-short")
    for _ in range(2):
        assert origins.fetch("mahimahi") == 8
    assert server.asked == [f"/{catalog.sets()['mahimahi'].package.path}", *authors_files]
    assert origins.is_on_this_machine("mahimahi/Verizon-LTE-short")


def test_installed_traces_serve_only_with_the_right_checksum(authors_files, one):
    (folder := origins.INSTALLED_ROOT / "usr/share/mahimahi/traces").mkdir(parents=True)
    for path, content in authors_files.items():
        (folder / Path(path).name).write_bytes(content)
    assert one("mahimahi/Verizon-LTE-short").mean_mbps == pytest.approx(5.028, abs=0.001)
    (folder / "Verizon-LTE-short.up").write_text("1\n")
    with pytest.raises(Unavailable):
        one("mahimahi/Verizon-LTE-short")
