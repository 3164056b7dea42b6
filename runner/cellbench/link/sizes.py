"""Turns a size in bytes, packets or BDPs into bytes."""

from fractions import Fraction

from cellbench.link.stage import Site

# Mahimahi counts a packet as its IP length plus 4, so a full one, like an opportunity, is 1504.
PACKET_BYTES = 1504
CELLREPLAY_MTU_BYTES = 1392  # so that a full packet fits one of its opportunities
MAX_SIZE_BYTES = 2_000_000_000


def full_packet_bytes(site: Site) -> int:
    """The size of a full packet on this path, as the link counts it."""
    return CELLREPLAY_MTU_BYTES + 4 if site.is_cellreplay else PACKET_BYTES


def size_in_bytes(site: Site, key: str, least_bytes: int, too_small: str) -> int:
    """The key's size here. `too_small` completes the refusal "1000 bytes is ..."."""
    point, size = site.point, site.point[key]
    if size.unit == "bdp" and site.bdp_bytes is None:
        reason = 'the flows differ in RTT, so a bdp could mean either. Set bdp_rtt, such as "50ms".'
        raise point.refusal(key, reason)
    unit_bytes = {"B": 1, "p": full_packet_bytes(site), "bdp": site.bdp_bytes or 0}[size.unit]
    size_bytes: int = round(size.amount * Fraction(unit_bytes))
    said = f"{size_bytes} bytes" + f" on {site.trace.name}" * (size.unit == "bdp")
    if size_bytes < least_bytes:
        raise point.refusal(key, f"{said} is {too_small}")
    if size_bytes > MAX_SIZE_BYTES:
        raise point.refusal(key, f'{said} is over 2GB. Give less, or "unlimited".')
    return size_bytes
