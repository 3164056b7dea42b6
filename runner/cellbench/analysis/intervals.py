"""95% confidence intervals from independent units, such as recordings.

Each is the percentile bootstrap's, widened to Student's where that reaches further. The bootstrap
alone is far too narrow for a handful of units: with two, it finds a difference in pure noise half
of the time.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 2000
TAIL = 0.025

Values = NDArray[np.float64]


class Interval(NamedTuple):
    """An estimate and its 95% bounds. The bounds are NaN if there is one unit, or all are equal."""

    estimate: float
    low: float = math.nan
    high: float = math.nan


def within(interval: Interval, least: float, most: float = math.inf) -> Interval:
    """The interval without the part in which its metric cannot lie."""
    estimate, low, high = interval
    return Interval(estimate, max(low, min(least, estimate)), min(high, max(most, estimate)))


@lru_cache(maxsize=4)
def _weights(units: int) -> Values:
    """Returns bootstrap weights, a row for each resample.

    The seed is fixed, so the same runs give the same report.
    """
    draws = np.random.default_rng(0).multinomial(units, np.full(units, 1 / units), RESAMPLES)
    return draws / units


def _students_margin(values: Values) -> float:
    from scipy.special import stdtrit  # slow to load, and a single run has no interval

    return float(stdtrit(len(values) - 1, 1 - TAIL) * values.std(ddof=1) / math.sqrt(len(values)))


def _widened(estimate: float, resampled: Values, low: float, high: float) -> Interval:
    ordered = np.sort(resampled[~np.isnan(resampled)])
    tail = int(TAIL * len(ordered))
    return Interval(estimate, min(low, float(ordered[tail])), max(high, float(ordered[~tail])))


def mean_interval(values: ArrayLike) -> Interval:
    """The mean of one value for each unit, with its interval.

    For a paired difference, pass the differences.
    """
    units = np.asarray(values, float)
    mean = float(units.mean())
    if not np.ptp(units) > 0:
        return Interval(mean)
    margin = _students_margin(units)
    return _widened(mean, _weights(len(units)) @ units, mean - margin, mean + margin)


def ratio_interval(values: ArrayLike, baseline: ArrayLike) -> Interval:
    """The ratio of two means, with its interval.

    Both arguments have a value for each unit, and are resampled together.
    """
    top, bottom = np.asarray(values, float), np.asarray(baseline, float)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratio = float(top.mean() / bottom.mean())
        varies = np.ptp(top) > 0 or np.ptp(bottom) > 0
        if not (varies and 0 < ratio < math.inf and min(top.min(), bottom.min()) >= 0):
            return Interval(ratio)
        # To first order, these are the units' effects on the ratio's logarithm.
        factor = float(np.exp(_students_margin(top / top.mean() - bottom / bottom.mean())))
        weights = _weights(len(top))
        return _widened(ratio, (weights @ top) / (weights @ bottom), ratio / factor, ratio * factor)
