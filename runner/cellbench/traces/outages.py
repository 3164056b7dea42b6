"""Outages: stretches of a second or more in which the link offers under one packet a second."""

from cellbench.traces.model import OPPORTUNITY_BPS, Steps
from cellbench.traces.series import merged

MIN_OUTAGE_MS = 1000
SILENT_BELOW_BPS = OPPORTUNITY_BPS / 1000


def outages(rate_bps: Steps) -> list[tuple[int, int]]:
    """Returns the start and the end of each outage, in ms, within one period."""
    silent = merged(Steps.of(rate_bps.ends_ms, rate_bps.values < SILENT_BELOW_BPS))
    long = (silent.values > 0) & (silent.lengths_ms >= MIN_OUTAGE_MS)
    starts_ms = silent.ends_ms - silent.lengths_ms
    return list(zip(starts_ms[long].tolist(), silent.ends_ms[long].tolist(), strict=True))
