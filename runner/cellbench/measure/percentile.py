"""Percentiles, as Mahimahi takes them."""

LEAST_FOR_P99 = 200  # samples; of fewer, it would be little else than the largest


def position_of(percent: int, count: int) -> int:
    """The position of a percentile among the sorted values, without interpolation."""
    return int(percent / 100 * count)
