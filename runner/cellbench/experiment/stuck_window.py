"""Finds the runs in which slot service can keep Linux from growing a receive buffer.

Linux grows it by what was read in the last round trip, less what is still unread. A slot delivers
all its packets before the receiver can read any, so if it holds a whole window, that comes to 0.
"""

from cellbench.model.run import Run
from cellbench.model.socket_limits import FIRST_RECEIVE_BYTES

WHOLE_WINDOW_BPS = 680_000_000  # 57 packets in a slot, which is what the first buffer allows
LEAST_SHARE = 0.1  # of the trace's time; the buffer grows as soon as the rate falls
STUCK_WINDOW_NOTE = (
    "From about 680 Mbit/s, service in slots can keep a receive buffer at its first size, and "
    'throughput then is far too low. Set service = "smooth".'
)


def window_may_stick(run: Run) -> bool:
    limits = run.socket_limits
    if run.is_smooth or not limits or limits.receive_bytes <= FIRST_RECEIVE_BYTES:
        return False
    # A phone's own buffer starts large, but the server's does not.
    ways = run.data_directions - ({False} if limits.sysctls else set())
    return any(
        rate_bps.lengths_ms[rate_bps.values >= WHOLE_WINDOW_BPS].sum()
        >= LEAST_SHARE * rate_bps.period_ms
        for way in ways
        if (rate_bps := run.direction(way).bottleneck.rate_bps)
    )
