"""How large the sockets' buffers may grow: what the key socket_buffers means."""

from dataclasses import dataclass, replace

from cellbench.model.sysctl import RECEIVE_BUFFER, Sysctl

FIRST_RECEIVE_BYTES = 131_072  # from which Linux tunes a buffer up


@dataclass(frozen=True)
class SocketLimits:
    label: str  # in the column socket_buffers
    receive_bytes: int  # Linux tunes a TCP socket's buffers up to these two
    send_bytes: int
    requested_bytes: int = 1_000_000_000  # the most that SO_RCVBUF and SO_SNDBUF can ask for
    sysctls: tuple[Sysctl, ...] = ()  # where one end differs from those


AUTO = SocketLimits("auto", 2_000_000_000, 2_000_000_000)
# What Linux 6.12 chooses on x86-64 with 1 GB of memory or more. A guest has less.
LINUX = SocketLimits("linux", 6 * 2**20, 4 * 2**20, requested_bytes=212_992)


def _with_phone(label: str, *receive_bytes: int) -> SocketLimits:
    """Stock limits, but for the least, first and most bytes of the client's receive buffer."""
    return replace(LINUX, label=label, sysctls=(Sysctl("client", RECEIVE_BUFFER, receive_bytes),))


# The values of Android's telephony code
ANDROID_LTE = _with_phone("android-lte", 524_288, 1_048_576, 2_097_152)
ANDROID_5G = _with_phone("android-5g", 2_097_152, 6_291_456, 16_777_216)
NAMED_LIMITS = {each.label: each for each in (AUTO, LINUX, ANDROID_LTE, ANDROID_5G)}


def limited_to(size_bytes: int) -> SocketLimits:
    if size_bytes == AUTO.receive_bytes:
        return AUTO
    return SocketLimits(f"{size_bytes}B", size_bytes, size_bytes)
