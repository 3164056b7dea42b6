"""`cellbench shell`, with real programs in real guests."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
from pytest import approx

from cellbench.support.paths import cache_folder

pytestmark = pytest.mark.guest
COMMAND = Path(sys.executable).with_name("cellbench")
BOTH_ENGINES = pytest.mark.parametrize("engine", ["fast", "mahimahi"])
# 3 Mbit/s is 250 packets a second, each with 1448 bytes of TCP payload.
PAYLOAD_BYTES_PER_S = 250 * 1448
PATIENCE_S = 120


@BOTH_ENGINES
def test_the_command_has_the_users_folder_streams_and_environment(shell, here, engine):
    (here / "private").write_text("from a file\n")
    (here / "private").chmod(0o600)
    script = 'pwd; cat private -; echo "$ODD"; echo complaint >&2; echo new > made; exit 7'
    finished = shell(
        script,
        *("--engine", engine),
        status=7,
        input="from stdin\n",
        env=os.environ | {"ODD": "two words\né"},
        umask=0o027,
    )
    assert finished.stdout == f"{here}\nfrom a file\nfrom stdin\ntwo words\né\n"
    assert "\ncomplaint\n" in finished.stderr
    assert "computing takes none of it" in finished.stderr
    made = here / "made"
    assert (made.read_text(), made.stat().st_mode & 0o777) == ("new\n", 0o640)
    assert (made.stat().st_uid, made.stat().st_gid) == (os.geteuid(), os.getegid())


def test_an_ordinary_user_is_the_same_inside_and_root_only_on_request(here):
    """Root runs this in a user namespace, where it is user 1234 with no privilege."""
    as_user = ["unshare", "--map-user=1234", "--map-group=1234"] if os.geteuid() == 0 else []
    if subprocess.run([*as_user, "true"]).returncode:
        pytest.skip("root cannot make a user namespace here")
    user = os.geteuid() or 1234
    script = "id -u; touch made$(id -u); ip address add 10.9.0.7/8 dev path; echo $?"

    def words(*flags):
        arguments = [*as_user, COMMAND, "shell", *flags, "--", "sh", "-c", script]
        return subprocess.check_output(arguments, text=True).split()

    assert (words(), words("--root")) == ([str(user), "2"], ["0", "0"])
    assert [file.stat().st_uid for file in here.glob("made*")] == [os.geteuid()] * 2


def test_a_closed_input_is_an_empty_one(shell):
    assert shell("wc -c", preexec_fn=lambda: os.close(0)).stdout == "0\n"


def test_the_server_and_loopback_answer_and_there_is_no_default_route(shell):
    script = "for to in ::1 127.0.0.1 $MAHIMAHI_BASE; do ping -qnc1 $to >&2; echo $?; done"
    assert shell(f"{script}; ip route show default").stdout == "0\n0\n0\n"


def test_binary_streams_pass_unchanged(here):
    data = bytes(range(256)) * 2000
    assert subprocess.check_output([COMMAND, "shell", "--", "cat"], input=data) == data


@pytest.mark.parametrize(
    "words, status, complaint",
    [
        (["no-such-program"], 127, "cannot run no-such-program"),
        (["sh", "-c", "kill -9 $$"], 137, "downlink:"),
        (["--duration", "2s", "sleep", "100"], 124, "give --duration"),
        (["--server", "exit 3", "sleep", "100"], 1, "the server failed with status 3"),
        (["--compute-limit", "1s", "sh", "-c", "while :; do :; done"], 1, "it spins"),
        (["--traces", "1.5Mbit/s,2Mbit/s", "true"], 2, "--traces: a shell takes one"),
        (["--algorithms", "cubik", "true"], 2, "Did you mean cubic?"),
        (["--rtt", "40", "true"], 2, "--rtt"),
        (["--server", " ", "true"], 2, "--server: the command is empty"),
        (["--engine", "mahimahi", "--ce-threshold", "2ms", "true"], 2, "cannot mark ECN"),
    ],
)
def test_each_bad_end_has_its_status_and_its_reason(command, words, status, complaint):
    finished = command("shell", *words, timeout=PATIENCE_S)
    assert (finished.returncode, finished.stdout) == (status, "")
    assert complaint in finished.stderr and "Traceback" not in finished.stderr


@BOTH_ENGINES
def test_ping_shows_the_set_rtt(shell, engine):
    """Each direction adds the wait for its next opportunity: up to 1 ms."""
    finished = shell("ping -n -c 5 -i 0.2 $MAHIMAHI_BASE", "--rtt", "70ms", "--engine", engine)
    rtts_ms = [float(text) for text in re.findall(r"time=([\d.]+) ms", finished.stdout)]
    assert len(rtts_ms) == 5 and all(70 <= rtt_ms <= 73 for rtt_ms in rtts_ms)
    assert "5 packets sent, 0 dropped" in finished.stderr
    assert "5 packets delivered" in finished.stderr


@BOTH_ENGINES
def test_curl_fetches_at_the_traces_rate(shell, here, engine):
    """Five seconds of payload, and about 0.1 s to connect and ask."""
    data = os.urandom(5 * PAYLOAD_BYTES_PER_S)
    (here / "file").write_bytes(data)
    finished = shell(
        "curl -sS --noproxy '*' -o copy -w '%{time_total}' http://$MAHIMAHI_BASE:8000/file",
        *("--server", "python3 -m http.server", "--traces", "3Mbit/s", "--engine", engine),
    )
    assert (here / "copy").read_bytes() == data
    assert 5 < float(finished.stdout) < 5.15
    used, capacity = map(float, re.search(r"([\d.]+) of ([\d.]+) Mbit/s", finished.stderr).groups())
    assert capacity == 3.01
    assert used == approx(capacity * 5 / float(finished.stdout), rel=0.02)


@pytest.mark.parametrize(
    "algorithm, trace", [("cubic", "4Mbit/s:2s 8Mbit/s:3s"), ("bbr2", "6Mbit/s")]
)
def test_iperf3_agrees_with_our_own_goodput(shell, one_run, algorithm, trace):
    """iperf3 negotiates for some round trips first, so its ten seconds begin a little later."""
    link = {"traces": trace, "algorithms": algorithm, "buffer": "100p"}
    flags = [word for key, value in link.items() for word in (f"--{key}", value)]
    finished = shell("iperf3 -c $MAHIMAHI_BASE -R -t 10 -J", "--server", "iperf3 -s -1", *flags)
    end = json.loads(finished.stdout)["end"]
    row, _ = one_run(duration="10s", **link)
    assert end["sender_tcp_congestion"] == algorithm
    assert end["sum_received"]["bits_per_second"] / 1e6 == approx(row.goodput_mbps, rel=0.02)


@BOTH_ENGINES
def test_udp_crosses_a_named_uplink_at_its_rate(shell, here, engine):
    """100 full datagrams, sent at once into 1.2 Mbit/s, arrive 10 ms apart."""
    (here / "server.py").write_text(
        "import socket, time\n"
        "s = socket.socket(type=socket.SOCK_DGRAM); s.bind(('', 9))\n"
        "arrivals = [(s.recvfrom(2000)[1], time.monotonic()) for _ in range(100)]\n"
        "s.sendto(b'%f' % (arrivals[-1][1] - arrivals[0][1]), arrivals[0][0])\n"
    )
    (here / "client.py").write_text(
        "import os, socket\n"
        "s = socket.socket(type=socket.SOCK_DGRAM); s.connect((os.environ['MAHIMAHI_BASE'], 9))\n"
        "for _ in range(100): s.send(bytes(1472))\n"
        "print(s.recv(99).decode())\n"
    )
    flags = ("--server", "python3 server.py", "--uplink", "1.2Mbit/s", "--engine", engine)
    assert float(shell("python3 client.py", *flags).stdout) == approx(0.99, abs=0.002)


def test_computing_takes_no_time_and_sleeping_takes_its_own(shell):
    script = (
        "date +%s.%N; seq 300000 | sort | cksum >/dev/null; date +%s.%N; sleep 300; date +%s.%N"
    )
    start, computed, slept = map(float, shell(script).stdout.split())
    assert computed - start < 0.01
    assert slept - computed == approx(300, abs=0.01)


def test_real_time_warns_when_it_lags(shell):
    """The guest is held up for a second by a reader that does not read."""
    finished = subprocess.run(
        f"'{COMMAND}' shell --real-time -- sh -c 'head -c 1000000 /dev/zero; sleep 0.1'"
        " | { head -c 1; sleep 1; cat; } >/dev/null",
        shell=True,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    assert "behind the wall clock in all" in finished.stderr


def test_real_time_holds_the_guest_back_and_a_signal_reaches_the_command(here):
    """The guest may hurry by 250 ms to make up a lag. A slow host only makes this longer."""
    script = (
        "trap 'exit 42' TERM; echo ready; read go; sleep 1; echo slept; while :; do sleep 0.1; done"
    )
    arguments = [COMMAND, "shell", "--real-time", "--", "sh", "-c", script]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        start_s = time.monotonic()
        os.write(process.stdin.fileno(), b"\n")
        line, waited_s = process.stdout.readline(), time.monotonic() - start_s
        process.send_signal(signal.SIGTERM)
        assert line == b"slept\n" and waited_s > 0.7
        assert process.wait(PATIENCE_S) == 42


def test_with_no_command_a_terminal_gets_a_shell_with_job_control(here):
    keyboard, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (31, 97))
    modes = termios.tcgetattr(terminal)

    def type_and_await(keys, expected):
        os.write(keyboard, keys)
        screen = b""
        while expected not in screen:
            assert select.select([keyboard], [], [], PATIENCE_S)[0], screen
            screen += os.read(keyboard, 4096)

    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    environment = os.environ | {"SHELL": "/bin/bash", "HOME": str(here)}
    environment["CELLBENCH_CACHE"] = str(cache_folder())
    with subprocess.Popen([COMMAND, "shell"], env=environment, **streams) as process:
        try:
            type_and_await(b"", b"[cellbench] ")
            type_and_await(b"stty size\r", b"31 97")
            type_and_await(b"ping -n $MAHIMAHI_BASE\r", b"icmp_seq=1")
            type_and_await(b"\x03", b"packets transmitted")
            type_and_await(b"exit 5\r", b"uplink:")
            assert process.wait(PATIENCE_S) == 5
        finally:
            process.kill()
    assert termios.tcgetattr(terminal) == modes
    os.close(keyboard)
    os.close(terminal)
