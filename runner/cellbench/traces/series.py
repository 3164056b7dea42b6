"""Making, cutting and comparing series of steps."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cellbench.support.errors import BadInput
from cellbench.support.units import format_ms
from cellbench.traces.model import MAX_PERIOD_MS, Steps

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# Rounding the ends of a step this long to whole ms changes no mean that matters.
_LONG_STEP_MS = 50


def check_period(period_ms: float) -> None:
    if not 0.5 < period_ms <= MAX_PERIOD_MS:
        raise BadInput(
            f"it lasts {period_ms / 1000:g} s, and a trace lasts from 1 ms to 24 hours. "
            "Check the unit of time, or give a part of it."
        )


def from_lengths(lengths_ms: ArrayLike, values: ArrayLike) -> Steps:
    """Steps from intervals of any length; those of no length count for nothing."""
    lengths, levels = np.asarray(lengths_ms, float), np.asarray(values, float)
    lengths, levels = lengths[lengths > 0], levels[lengths > 0]
    check_period(float(lengths.sum()))
    exact_ends_ms = lengths.cumsum()
    ends_ms = np.rint(exact_ends_ms)
    if lengths.min() >= _LONG_STEP_MS or (ends_ms == exact_ends_ms).all():
        return Steps.of(ends_ms, levels)
    ends_ms = np.unique(ends_ms[ends_ms > 0])
    areas = np.interp(ends_ms, np.r_[0, exact_ends_ms], np.r_[0, (levels * lengths).cumsum()])
    return Steps.of(ends_ms, np.diff(areas, prepend=0) / np.diff(ends_ms, prepend=0))


def from_impulses(times_ms: NDArray[np.int64], values: ArrayLike) -> Steps:
    """Makes steps in which each value lasts for the ms that ends at its time, with 0 between."""
    ends_ms = np.stack([times_ms - 1, times_ms], axis=1).ravel()
    levels = np.zeros(len(ends_ms))
    levels[1::2] = values
    lasts = np.diff(ends_ms, prepend=0) > 0
    return merged(Steps.of(ends_ms[lasts], levels[lasts]))


def merged(steps: Steps) -> Steps:
    """The same series, with equal neighbours joined."""
    changes = np.r_[steps.values[1:] != steps.values[:-1], True]
    return Steps(steps.ends_ms[changes], steps.values[changes])


def cut(steps: Steps, start_ms: int, end_ms: int) -> Steps:
    """The part between two times of the looping series."""
    if steps.is_constant:
        return Steps.of([end_ms - start_ms], steps.values[:1])
    periods = np.arange(start_ms // steps.period_ms, (end_ms - 1) // steps.period_ms + 1)
    ends_ms = (periods[:, None] * steps.period_ms + steps.ends_ms).ravel()
    first, last = np.searchsorted(ends_ms, [start_ms + 1, end_ms])
    values = steps.values[np.arange(first, last + 1) % len(steps.values)]
    return Steps.of(np.minimum(ends_ms[first : last + 1], end_ms) - start_ms, values)


def bin_means(steps: Steps, bin_ms: int) -> Floats:
    """The mean over each whole bin of one period, or over the period if that is shorter."""
    if steps.period_ms < bin_ms:
        return np.array([steps.mean])
    if steps.is_constant:  # rounding errors would pass for variation
        return np.full(steps.period_ms // bin_ms, steps.values[0])
    return means_between(steps, np.arange(0.0, steps.period_ms + 1, bin_ms))


def means_between(steps: Steps, edges_ms: Floats) -> Floats:
    areas = np.r_[0, (steps.values * steps.lengths_ms).cumsum()]
    return np.diff(np.interp(edges_ms, np.r_[0, steps.ends_ms], areas)) / np.diff(edges_ms)


def resolution_of(lengths_ms: ArrayLike) -> str:
    """The usual interval, to two digits, so that a jittery 1 Hz log says 1s."""
    return format_ms(max(1, round(float(f"{np.median(np.asarray(lengths_ms, float)):.2g}"))))


def correlation(first: Floats, second: Floats) -> float:
    """0 where either does not vary."""
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0
    return float(np.corrcoef(first, second)[0, 1])


def autocorrelation(values: Floats, lag: int) -> float:
    return correlation(values[:-lag], values[lag:])
