"""Metrics that are only lower bounds, because the end of a run cut packets or a transfer off."""

import pandas as pd

from cellbench.analysis.calls import call_cautions
from cellbench.analysis.tails import P50, P95, PERCENTILES, is_open_loop, is_open_loop_bound

# A mean queuing delay is understated if the packets still queued would raise it by both of these.
UNDERSTATED_BY, UNDERSTATED_BY_MS = 0.25, 1
DELAYS = ["queue_delay_mean_ms", "queue_delay_p95_ms", "signal_delay_p95_ms", "rtt_mean_ms"]
DELAYS += ["queue_delay_p99_ms", "queue_delay_mean_norm", "queue_delay_p95_norm"]
COMPLETION_TIMES = ["completion_mean_s", *PERCENTILES]
MEAN_COMPLETION = ["completion_mean_s", "completion_at_least_s"]
OF_COMPLETION = [*COMPLETION_TIMES, "completion_at_least_s"]
LONG_WAIT_MS = 1000
# A run of open-loop transfers gets a caution if the unfinished could add this much to one of these.
CAUTION_PCT = 25
_CAUTIONED = {"completion_mean_s": "mean", P50: "median", P95: "p95"}


def _metric(runs: pd.DataFrame, name: str) -> "pd.Series[float]":
    """A column that a user's own table need not have."""
    return runs.reindex(columns=[name])[name].astype(float)


def understates_delay(runs: pd.DataFrame) -> "pd.Series[bool]":
    """Whether each flow's delays leave out so much waiting that no verdict may rest on them."""
    mean_ms, with_queued_ms, p95_ms, wait_ms = (
        _metric(runs, f"queue_{name}_ms")
        for name in ("delay_mean", "delay_with_queued", "delay_p95", "wait_at_end")
    )
    is_raised = with_queued_ms - mean_ms > (UNDERSTATED_BY * mean_ms).clip(lower=UNDERSTATED_BY_MS)
    # Version 0.1.0 stored only the longest wait.
    waited_long = (wait_ms > LONG_WAIT_MS) & (wait_ms > 2 * p95_ms)
    return is_raised.where(with_queued_ms.notna(), waited_long)


def is_overdue(runs: pd.DataFrame) -> "pd.Series[bool]":
    """Whether each flow of back-to-back transfers ended with one that had taken unusually long."""
    return (_metric(runs, "transfers_overdue") > 0) & ~is_open_loop(runs)


def is_cut_short(runs: pd.DataFrame) -> "pd.Series[bool]":
    """Whether all that is known of back-to-back transfers' mean time is a lower bound."""
    has_only_bound = runs["completion_at_least_s"].notna() & runs["completion_mean_s"].isna()
    return (has_only_bound & ~is_open_loop(runs)) | is_overdue(runs)


def without_lower_bounds(runs: pd.DataFrame) -> pd.DataFrame:
    """The table without understated delays, and without completion times that are cut short."""
    doubts = dict.fromkeys(DELAYS, understates_delay(runs))
    doubts |= {name: is_overdue(runs) | is_open_loop_bound(runs, name) for name in COMPLETION_TIMES}
    return runs.assign(**{name: runs[name].mask(doubts[name]) for name in doubts if name in runs})


def with_completion_bounds(runs: pd.DataFrame) -> pd.DataFrame:
    """The table with each mean completion time's lower bound, and a pessimistic value beside it.

    The second assumes that a cut-off transfer which counts takes as long again, as it does when a
    retransmission timer that has been backing off runs out once more.
    """
    at_least_s = _metric(runs, "completion_at_least_s").fillna(_metric(runs, "completion_mean_s"))
    cut_off_s = _metric(runs, "transfer_cut_off_s")
    more_s = (cut_off_s / (_metric(runs, "transfers_done") + 1)).where(cut_off_s >= at_least_s, 0)
    return runs.assign(completion_at_least_s=at_least_s, completion_doubled_s=at_least_s + more_s)


def queued_caution(wait_ms: float) -> str:
    return (
        f"packets were still queued at the end, after waiting up to {wait_ms / 1000:.1f} s. "
        "The delays count only delivered packets, and so are too low"
    )


def with_lower_bound_cautions(runs: pd.DataFrame) -> pd.DataFrame:
    """The table with a caution for each flow whose delays or completion times are lower bounds."""
    cautions = runs["caution"].copy()

    def add(row: object, text: str) -> None:
        cautions[row] = "; ".join(filter(None, (cautions[row], text)))  # type: ignore[call-overload]

    for row, wait_ms in runs["queue_wait_at_end_ms"][understates_delay(runs)].items():
        add(row, queued_caution(wait_ms))
    for row, cut_off_s in runs["transfer_cut_off_s"][is_overdue(runs)].items():
        add(
            row,
            f"a transfer was still unfinished after {cut_off_s:.1f} s, so the completion times are "
            "lower bounds",
        )
    bounds = pd.DataFrame(
        {noun: is_open_loop_bound(runs, name, CAUTION_PCT) for name, noun in _CAUTIONED.items()}
    )
    for row, is_bound in bounds[bounds.any(axis=1)].iterrows():
        nouns = ", ".join(bounds.columns[is_bound])
        add(row, f"unfinished transfers leave only a lower bound on the completion time ({nouns})")
    for row, caution in call_cautions(runs):
        add(row, caution)
    return runs.assign(caution=cautions)
