"""Every test here has an empty cache and an empty mirror, and so reaches no other machine."""

import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from cellbench.support import retrieving
from cellbench.support.paths import cache_folder
from cellbench.traces import catalog
from cellbench.traces.library import Lookup, find_traces

USUAL_CACHE = cache_folder()


@pytest.fixture
def dead_url():
    with socket.socket() as bound:  # bound but not listening, so it refuses
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch, dead_url):
    monkeypatch.setenv("CELLBENCH_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setenv("CELLBENCH_MIRROR", str(tmp_path / ".data" / "mirror"))
    monkeypatch.setenv("CELLBENCH_DEBIAN_MIRROR", dead_url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(retrieving, "RETRY_PAUSES_S", (0, 0))
    monkeypatch.chdir(tmp_path)
    retrieving._answers.cache_clear()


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


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_error(404)

    def do_GET(self):
        self.server.asked.append(self.path)
        fault = self.server.faults.pop(0) if self.server.faults else None
        body = self.server.files.get(self.path)
        if body is None or fault == "busy":
            self.send_error(503 if fault else 404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    def log_message(self, *_):
        """Keeps the tests' output clean."""


@pytest.fixture
def server():
    """Serves `files` on loopback, after one request for each of `faults`."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.faults, server.asked = {}, [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
