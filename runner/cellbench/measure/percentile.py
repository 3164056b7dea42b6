"""The 95th percentile, as Mahimahi takes it."""


def p95_position(count: int) -> int:
    """Element floor(0.95 n) of the sorted values, without interpolation."""
    return int(0.95 * count)
