"""Every datagram here is sent inside a guest, or on loopback."""

import re
import socket
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest

from cellbench.record.program import saturatr
from cellbench.traces.library import Lookup, find_traces

TOKEN = "a token for the tests"
PRELUDE = """
set -e
SERVER_PID=$(cat pid)
CLIENT="saturatr client $MAHIMAHI_BASE --out r"
record() { $CLIENT "$@"; }
far() { nsenter -t $SERVER_PID -n "$@"; }
add_feedback_link() {
    ip link add back type veth peer name back netns $SERVER_PID
    ip address add 192.168.7.2/24 dev back; far ip address add 192.168.7.1/24 dev back
    ip link set back up; far ip link set back up; sleep 0.002
    CLIENT="$CLIENT --interface path --feedback-interface back --feedback-host 192.168.7.1"
}
"""


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("SATURATR_TOKEN", TOKEN)


@pytest.fixture
def load(here):
    def load(name):
        [trace] = find_traces(name, Lookup())
        return trace

    return load


@dataclass
class Outcome:
    output: str
    errors: str
    server: str  # what the server said


@pytest.fixture
def guest(command, here):
    """Runs a script as root behind the emulated link, with a server beyond it.

    The script follows PRELUDE. Unless the trace has delays of its own, the round trip is 40 ms.
    """

    def guest(script, *link, server="", status=0):
        prelude = f"PATH={saturatr().parent}:$PATH:/usr/sbin\n{PRELUDE}"
        serve = f"echo $$ > pid; exec {saturatr()} server --out logs {server} 2> server.txt"
        done = command("shell", "--root", *link, "--server", serve, "sh", "-c", prelude + script)
        assert done.returncode == status, done.stderr
        return Outcome(done.stdout, done.stderr, (here / "server.txt").read_text())

    return guest


@dataclass
class Similarity:
    start_ms: int  # where in the played trace the recorded one starts
    mean_ratio: float
    correlation: float


@pytest.fixture
def similarity():
    """Compares a recorded rate with the played one, from where its notes say that it starts."""

    def similarity(trace, recorded, played):
        start_s = re.search(r"The trace is ([\d.]+) to", " ".join(trace.notes))[1]
        start_ms, length_ms = round(float(start_s) * 1000), recorded.period_ms // 100 * 100
        got, truth = (
            steps.each_ms(first_ms, length_ms).reshape(-1, 100).mean(axis=1)
            for steps, first_ms in ((recorded, 0), (played, start_ms))
        )
        return Similarity(start_ms, got.mean() / truth.mean(), np.corrcoef(got, truth)[0, 1])

    return similarity


@pytest.fixture
def loopback_server(here):
    """Starts a server on this host, and gives the flags that lead to it."""
    servers = []

    def start(address, *program):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with socket.socket(family, socket.SOCK_DGRAM) as free:
            free.bind((address, 0))
            flags = ["--port", str(free.getsockname()[1])]
        words = [*program, "server", "--interface", address, "--out", "logs", *flags]
        servers.append(subprocess.Popen(words, stderr=subprocess.PIPE, text=True))
        assert servers[-1].stderr.readline().startswith("Listening")
        return flags

    yield start
    for server in servers:
        server.terminate()
        server.communicate()
