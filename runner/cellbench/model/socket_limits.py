"""How large the sockets' buffers may grow: what the key socket_buffers means."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SocketLimits:
    label: str  # in the column socket_buffers
    receive_bytes: int  # Linux tunes a TCP socket's buffers up to these two
    send_bytes: int
    requested_bytes: int = 1_000_000_000  # the most that SO_RCVBUF and SO_SNDBUF can ask for


AUTO = SocketLimits("auto", 2_000_000_000, 2_000_000_000)
# What Linux 6.12 chooses on x86-64 with 1 GB of memory or more. A guest has less.
LINUX = SocketLimits("linux", 6 * 2**20, 4 * 2**20, requested_bytes=212_992)


def limited_to(size_bytes: int) -> SocketLimits:
    if size_bytes == AUTO.receive_bytes:
        return AUTO
    return SocketLimits(f"{size_bytes}B", size_bytes, size_bytes)
