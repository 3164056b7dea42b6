"""What the completion times of one flow's transfers add up to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cellbench.measure.percentile import LEAST_FOR_P99, position_of
from cellbench.measure.transfers import Transfer, finished

OVERDUE_FACTOR = 2  # of the longest transfer that finished


@dataclass(frozen=True)
class Times:
    mean_s: float = math.nan
    p50_s: float = math.nan
    p95_s: float = math.nan
    p99_s: float = math.nan


def _summed_up(times_s: ArrayLike) -> Times:
    rising_s = np.sort(times_s)
    if not (count := len(rising_s)):
        return Times()
    p50_s, p95_s, p99_s = (float(rising_s[position_of(pct, count)]) for pct in (50, 95, 99))
    has_p99 = count >= LEAST_FOR_P99
    return Times(float(rising_s.mean()), p50_s, p95_s, p99_s if has_p99 else math.nan)


@dataclass(frozen=True)
class Completions:
    done: int
    unfinished: int
    cut_off_s: float  # the longest that an unfinished transfer had lasted; 0 if there is none
    overdue: int
    mean_at_least_s: float
    times: Times
    doubled: Times = Times()  # if each unfinished transfer takes as long again


def back_to_back(
    own: Sequence[Transfer], count: int | None, from_s: float, until_s: float
) -> Completions:
    """Sums up transfers that follow each other, of which `count` were due, or None for endless.

    The time that a cut-off transfer had lasted is a lower bound on its own. It counts if it is
    above the mean of the others, and otherwise it says nothing and would only flatter.
    If some of a set number did not finish, there is only the lower bound of the mean.
    """
    times_s = sorted(each.end_s - each.start_s for each in finished(own) if each.start_s >= from_s)
    done, unfinished = len(times_s), (count or len(own)) - len(finished(own))
    cut_off_s = max(0, until_s - own[-1].start_s) if own and math.isnan(own[-1].end_s) else 0
    overdue = int(cut_off_s > OVERDUE_FACTOR * max(times_s, default=0))
    if cut_off_s > (np.mean(times_s) if times_s else 0):
        times_s.append(cut_off_s)
    times, is_known = _summed_up(times_s), done and not (count and unfinished)
    return Completions(
        done, unfinished, cut_off_s, overdue, times.mean_s, times if is_known else Times()
    )


def times_at_least_s(
    starts_s: NDArray[np.float64], ends_s: NDArray[np.float64], until_s: float
) -> NDArray[np.float64]:
    """Each transfer's completion time, or if it has no end, the time that it had lasted."""
    return np.where(np.isnan(ends_s), until_s, ends_s) - starts_s


def open_loop(own: Sequence[Transfer], from_s: float, until_s: float) -> Completions:
    """Sums up all that arrived after the warm-up, so that each algorithm is judged on the same."""
    counted = [each for each in own if each.start_s >= from_s]
    ends_s = np.array([each.end_s for each in counted])
    times_s = times_at_least_s(np.array([each.start_s for each in counted]), ends_s, until_s)
    is_cut_off = np.isnan(ends_s)
    done_s, cut_off_s = times_s[~is_cut_off], times_s[is_cut_off]
    times = _summed_up(times_s)
    return Completions(
        done=len(done_s),
        unfinished=len(cut_off_s),
        cut_off_s=float(cut_off_s.max(initial=0)),
        overdue=int((cut_off_s > OVERDUE_FACTOR * done_s.max(initial=0)).sum()),
        mean_at_least_s=times.mean_s,
        times=times,
        doubled=_summed_up(times_s * (1 + is_cut_off)),
    )
