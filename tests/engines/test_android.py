"""socket_buffers = "android-lte" and "android-5g": a phone's receive buffer, and a stock server."""

import pytest
from pytest import approx

MIB, PAYLOAD_BYTES = 2**20, 1448


def test_the_lte_window_caps_the_queue_so_that_2000_packets_never_fill(run):
    """At 12 Mbit/s a packet takes 1 ms. So a window of N packets is a round trip of N ms.

    The window is between half of the 2 MiB and all of it: 724 to 1448 packets.
    """
    keys = {"algorithms": "cubic", "buffer": "2000p", "duration": "40s", "warm_up": "20s"}
    results = run(socket_buffers=["android-lte", "linux"], **keys)
    phone, stock = results.runs.itertuples()
    window_packets = results.series(phone.run)["in_flight"].max()
    assert MIB < window_packets * PAYLOAD_BYTES < 2 * MIB
    assert phone.queue_delay_p95_ms == approx(window_packets - 40, abs=3)
    assert phone.queue_drops == 0 < stock.queue_drops
    assert phone.receiver_limited_ms > 19_000


def test_with_5g_the_stock_servers_send_buffer_binds_first(run):
    """It holds 4 MiB, and one write of 64 KB more. Without it, the window is over 16 MiB ÷ 2."""
    keys = {"algorithms": "cubic", "traces": "100Mbit/s", "buffer": "40MB", "duration": "40s"}
    table = {"net.ipv4.tcp_wmem": ["default", "4096 16384 67108864"]}
    results = run(socket_buffers="android-5g", sysctl=table, **keys)
    stock, tuned = (results.series(each)["in_flight"].max() for each in results.runs["run"])
    assert 3 * MIB < stock * PAYLOAD_BYTES <= 4 * MIB + 65_536
    assert 8 * MIB < tuned * PAYLOAD_BYTES < 16 * MIB


@pytest.mark.guest
@pytest.mark.parametrize(
    ("name", "of_phone"),
    [("android-lte", "524288 1048576 2097152"), ("Android_5G", "2097152 6291456 16777216")],
)
def test_only_the_phones_receive_buffer_is_not_stock(command, here, each_engine, name, of_phone):
    show = "cd /proc/sys/net/ipv4; cat tcp_rmem tcp_wmem tcp_moderate_rcvbuf"
    flags = ["--engine", each_engine, "--socket-buffers", name, "--server", f"({show}) > server"]
    phone = command("shell", *flags, "sh", "-c", show).stdout
    assert phone.split() == f"{of_phone} 4096 16384 4194304 1".split()
    server = " ".join((here / "server").read_text().split())
    assert server == "4096 131072 6291456 4096 16384 4194304 1"
