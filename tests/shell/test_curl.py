"""The built-in transfers against curl and a real server, on the same path."""

import pandas as pd
import pytest
from pytest import approx

# The server's headers take a packet of their own, so no size lies just within a slow start's round.
SIZES_BYTES = [10_000, 80_000, 1_000_000]
# As servers in production do, it turns Nagle's algorithm off, which would hold the last packet.
SERVER = """
from http.server import SimpleHTTPRequestHandler, test
SimpleHTTPRequestHandler.disable_nagle_algorithm = True
test(SimpleHTTPRequestHandler, protocol="HTTP/1.1")
"""
CURL = "curl -sSf --noproxy '*' -w '%{time_total} '"


def fetch(size_bytes):
    return f" -o /dev/null http://$MAHIMAHI_BASE:8000/{size_bytes}"


@pytest.fixture
def curl_times_s(shell, here):
    (here / "server.py").write_text(SERVER)
    for size_bytes in SIZES_BYTES:
        (here / str(size_bytes)).write_bytes(bytes(size_bytes))

    def curl_times_s(script, path):
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in path.items()]
        finished = shell(script, "--server", "python3 server.py", *flags)
        return [float(each) for each in finished.stdout.split()]

    return curl_times_s


def undisturbed(results):
    """Yields, for each run, the times of the transfers that came before any two overlapped."""
    for run in results.runs["run"]:
        table = pd.read_parquet(results.run_folder(run) / "transfers.parquet")
        is_alone = (table["start_s"].shift(-1) > table["end_s"] + 0.5).cummin()
        yield (table["end_s"] - table["start_s"])[is_alone].tolist()


@pytest.mark.parametrize(
    ("algorithm", "trace", "rtt"), [("cubic", "12Mbit/s", "40ms"), ("bbr", "50Mbit/s", "100ms")]
)
def test_transfers_take_as_long_as_curl(run, curl_times_s, algorithm, trace, rtt):
    path = {"algorithms": algorithm, "traces": trace, "rtt": rtt, "socket_buffers": "linux"}
    new_s = curl_times_s("; sleep 2; ".join(CURL + fetch(size) for size in SIZES_BYTES), path)
    keys = path | {"size": [f"{size}B" for size in SIZES_BYTES], "duration": "40s"}
    assert run(**keys).runs["completion_mean_s"].tolist() == approx(new_s, rel=0.05)
    arrived = [times_s[0] for times_s in undisturbed(run(arrivals="10/min", **keys))]
    assert arrived == approx(new_s, rel=0.05)


def test_a_persistent_connection_takes_as_long_as_curls(run, curl_times_s):
    """Both leave the connection idle for seconds, so each object begins with a slow start."""
    path = {"algorithms": "cubic", "traces": "12Mbit/s", "rtt": "100ms", "socket_buffers": "linux"}
    reused_s = curl_times_s(f"{CURL} --rate 12/m{fetch(80_000) * 2}", path)
    [arrived] = undisturbed(
        run(arrivals="10/min", size="80KB", connections=1, duration="40s", **path)
    )
    assert arrived[:2] == approx(reused_s, rel=0.05)
    assert reused_s[1] < reused_s[0] - 0.09  # it saves the handshake
