"""GRO's rules, seen by programs in `cellbench shell`."""

import hashlib
import random

import pytest

pytestmark = pytest.mark.guest

# A raw socket sends full TCP segments with the given numbers, one batch every 100 ms.
SEGMENTS_SERVER = """
import socket, struct, time

control, (client, _) = socket.create_server(("", 80)).accept()
raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
raw.connect((client, 0))
addresses = socket.inet_aton(control.getsockname()[0]) + socket.inet_aton(client)
for port, batch in enumerate(BATCHES, 1):
    time.sleep(0.1)
    for number in batch:
        header = struct.pack("!HHIIBBH", 9, port, 1448 * number, 1, 5 << 4, 0x10, 1000)
        payload = bytes([number]) * 1448
        summed = addresses + struct.pack("!HH", 6, 20 + 1448) + header + payload
        checksum = -int.from_bytes(summed) % 0xFFFF
        raw.send(header + struct.pack("!HH", checksum, 0) + payload)
time.sleep(0.1)
"""
# Another one sees each packet as TCP would, and prints the numbers of the segments in it.
SEGMENTS_CLIENT = """
import os, socket

raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)
raw.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 10**7)
socket.create_connection((os.environ["MAHIMAHI_BASE"], 80)).recv(1)
raw.setblocking(False)
try:
    while packet := raw.recv(100_000):
        if int.from_bytes(packet[20:22]) == 9:
            print(packet[23], *packet[40::1448])
except BlockingIOError:
    pass
"""
ECHO_SERVER = """
import socket

connection, _ = socket.create_server(("", 80)).accept()
connection.sendall(connection.makefile("rb").read())
connection.close()
"""
ECHO_CLIENT = """
import hashlib, os, socket

connection = socket.create_connection((os.environ["MAHIMAHI_BASE"], 80))
connection.sendfile(open("sent", "rb"))
connection.shutdown(socket.SHUT_WR)
print(hashlib.sha256(connection.makefile("rb").read()).hexdigest())
"""


@pytest.fixture
def converse(shell, here):
    def converse(server, client, flags):
        (here / "server.py").write_text(server)
        (here / "client.py").write_text(client)
        return shell("python3 client.py", "--server", "python3 server.py", *flags.split())

    return converse


def test_loss_reordering_and_64_kb_each_end_a_packet(converse):
    """45 segments of 1448 bytes are the most that fit in 65,535 with their headers."""
    packets_of_batches = [
        [[0, 1, 2, 3]],
        [[0, 1], [3, 4, 5]],  # 2 is lost
        [[0, 1], [3], [2], [4, 5]],  # 2 is late
        [range(45), range(45, 90), range(90, 100)],
    ]
    batches = [[each for packet in batch for each in packet] for batch in packets_of_batches]
    flags = "--root --traces 2400Mbit/s --gro --gro-flush 20ms"
    finished = converse(f"BATCHES = {batches}" + SEGMENTS_SERVER, SEGMENTS_CLIENT, flags)
    seen = [list(map(int, line.split())) for line in finished.stdout.splitlines()]
    numbered = enumerate(packets_of_batches, 1)
    assert seen == [[port, *packet] for port, batch in numbered for packet in batch]
    # 4 + 5 + 6 + 100 segments in 1 + 2 + 4 + 3 packets
    assert "GRO put 11.5 segments" in finished.stderr


def test_a_payload_crosses_a_lossy_path_both_ways_unchanged(converse, here):
    """Resending would fail if GRO had taken the pages of the sender's own copy."""
    (here / "sent").write_bytes(payload := random.Random(1).randbytes(2_000_000))
    flags = "--traces 96Mbit/s --uplink 96Mbit/s --loss 2% --ack-loss 2% --gro --gro-flush 2ms"
    finished = converse(ECHO_SERVER, ECHO_CLIENT, flags)
    assert finished.stdout.strip() == hashlib.sha256(payload).hexdigest()
    assert finished.stderr.count("GRO put") == 2 and "GRO put 1.0 " not in finished.stderr
