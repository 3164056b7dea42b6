"""Servers on loopback to download from, and an apt that knows only those."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_error(404)

    def do_GET(self):
        self.server.asked.append(self.path)
        fault = self.server.faults.pop(0) if self.server.faults else None
        body = self.server.files.get(self.path)
        if isinstance(fault, dict):
            self.answer(429, b"", fault)
        elif body is None or fault == "busy":
            self.answer(503 if fault else 404, b"", {})
        else:
            self.answer(200, body, {}, is_cut=fault == "cut")

    def answer(self, status, body, headers, is_cut=False):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if is_cut else body)

    def log_message(self, *_):
        """Keeps the tests' output clean."""


@contextmanager
def serving(tls=None):
    """Serves `files`, after one request for each of `faults`: "busy", "cut", or a 429's headers."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.faults, server.asked = {}, [], []
        server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def apt_with_only(folder, *mirrors):
    """The environment in which the real apt has these mirrors, and none of the machine's."""
    (sources := folder / "sources.list").write_text(
        "".join(f"deb [trusted=yes] {mirror} stable main\n" for mirror in mirrors)
    )
    (folder / "apt.conf").write_text(
        f'Dir::Etc::sourcelist "{sources}"; Dir::Etc::sourceparts "-";\n'
        'Acquire::http::Proxy::127.0.0.1 "DIRECT";\n'
    )
    return {"APT_CONFIG": str(folder / "apt.conf"), "CELLBENCH_DEBIAN_MIRROR": ""}
