"""Other ends for saturatr to meet inside a guest. Each prints what it saw, as JSON."""

import json
import os
import random
import select
import socket
import struct
import subprocess
import sys
import time

SERVER = os.environ["MAHIMAHI_BASE"]
FEEDBACK_SERVER = "192.168.7.1"
ORIGINAL = struct.Struct("<iiQQi4x")


def udp(port=0):
    own = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    own.bind(("", port))
    return own


def arrivals(sockets, seconds):
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        for ready in select.select(sockets, [], [], left)[0]:
            yield ready, *ready.recvfrom(2000)


def noise():
    """Sends 200 datagrams that are not saturatr's."""
    own, draw = udp(), random.Random(1)
    for size in [0, 1, 31, 32, 151, 152, 153, 1400, 1472, 9] * 20:
        own.sendto(draw.randbytes(size), (SERVER, 9001))
    return {"answers": len(list(arrivals([own], 2)))}


def overheard(relay, seconds):
    """Stands between a real client and the server, kills the client, and gives what it sent."""
    words = ["saturatr", "client", "127.0.0.1", "--port", "9100", "--out", "r", "--direction=down"]
    client, sent, home = subprocess.Popen(words), [], None
    for _, datagram, source in arrivals([relay], seconds):
        if source[0] != SERVER:
            home = source
            sent.append(datagram)
        relay.sendto(datagram, home if source[0] == SERVER else (SERVER, 9001))
    client.kill()
    return sent


def spoof():
    """Repeats a real client's datagrams, cookie and all, in the name of a bystander."""
    bystander, raw = udp(7777), socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)
    addresses = socket.inet_aton("10.9.0.66") + socket.inet_aton(SERVER)
    sent = overheard(udp(9100), 1)
    for datagram in sent:
        ip_header = struct.pack("!BBHHHBBH", 0x45, 0, 0, 0, 0, 64, socket.IPPROTO_UDP, 0)
        udp_header = struct.pack("!HHHH", 7777, 9001, 8 + len(datagram), 0)
        raw.sendto(ip_header + addresses + udp_header + datagram, (SERVER, 0))
    sizes = [len(datagram) for _, datagram, _ in arrivals([bystander], 6)]
    return {"sent": [len(datagram) for datagram in sent], "received": sizes}


def vanish():
    """After the client is gone, repeats its datagrams from its address, to seem alive."""
    relay = udp(9100)
    sent = overheard(relay, 1)
    gone, heard_s = time.monotonic(), []
    for datagram in (sent[1:] * 10)[:100]:  # the first has no cookie, and would draw a challenge
        relay.sendto(datagram, (SERVER, 9001))
        heard_s += [time.monotonic() - gone for _ in arrivals([relay], 0.1)]
    return {"last_heard_s": max(heard_s), "listened_s": time.monotonic() - gone}


def original_client():
    """The original's client, with a fixed window. It leaves after 3 s and listens for 10 more."""
    data, feedback, own_id = udp(9003), udp(9004), 1_700_000_000
    seen = {"data": [], "acks": [], "last_heard_s": 0}

    def send(sequence):
        header = ORIGINAL.pack(sequence, -1, time.time_ns(), 0, own_id)
        data.sendto(header.ljust(1400, b"\0"), (SERVER, 9001))

    feedback.sendto(ORIGINAL.pack(-1, -1, time.time_ns(), 0, own_id), (FEEDBACK_SERVER, 9002))
    data.sendto(b"short", (SERVER, 9001))
    for sequence in range(50):
        send(sequence)
    for ready, datagram, _ in arrivals([data, feedback], 3):
        sequence, acknowledged, sent_ns, _, sender = ORIGINAL.unpack_from(datagram)
        if ready is data:
            seen["data"].append([len(datagram), sequence, acknowledged])
            ack = ORIGINAL.pack(-1, sequence, sent_ns, time.time_ns(), sender)
            feedback.sendto(ack, (FEEDBACK_SERVER, 9002))
        else:
            seen["acks"].append([len(datagram), sequence, acknowledged, sender])
            send(acknowledged + 50)
    gone = time.monotonic()
    for _ in arrivals([data, feedback], 10):
        seen["last_heard_s"] = time.monotonic() - gone
    return seen


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]]()))
