"""The metrics of calls, which stand for their run although no call is under test."""

import pandas as pd

from cellbench.analysis.columns import OF_CALLS, run_numbers

FRAME_DELAY, FRAMES_LATE = "frame_delay_p95_ms", "frames_late_pct"
FRAME_DELAYS = [FRAME_DELAY, "frame_delay_mean_ms"]
OF_CALL_ALONE = ["frame_delay_p95_alone_ms", "frames_late_alone_pct"]
STUCK_PCT = 5  # with so many frames on their way at the end, the p95 could be any higher


def is_call(runs: pd.DataFrame) -> "pd.Series[bool]":
    return runs.reindex(columns=["kind"])["kind"] == "call"


def with_calls_on_flow_0(runs: pd.DataFrame) -> pd.DataFrame:
    """The table with the mean of each run's calls in its row of flow 0, which stands for the run.

    There is no mean if any of the calls lacks the value, since that of the others would flatter.
    """
    if not (of_calls := is_call(runs)).any():
        return runs
    is_first, columns = runs["flow"] == 0, [name for name in OF_CALLS if name in runs]
    numbers = run_numbers(runs)
    calls = runs.loc[of_calls, columns].groupby(numbers[of_calls])
    means = calls.mean().where(calls.count().eq(calls.size(), axis=0))
    return runs.assign(
        **{name: runs[name].mask(is_first, numbers.map(means[name])) for name in columns}
    )


def has_stuck_frames(runs: pd.DataFrame) -> "pd.Series[bool]":
    """Whether each flow is a call whose frame delays are only lower bounds."""
    shares = runs.reindex(columns=["frames_stuck_pct", "frames_lost_pct"]).astype(float)
    return 100 * shares["frames_stuck_pct"] / (100 - shares["frames_lost_pct"]) >= STUCK_PCT


def without_stuck_delays(runs: pd.DataFrame) -> pd.DataFrame:
    is_stuck = has_stuck_frames(runs)
    return runs.assign(**{name: runs[name].mask(is_stuck) for name in FRAME_DELAYS if name in runs})


def call_cautions(runs: pd.DataFrame) -> list[tuple[object, str]]:
    """The row and the caution of each call whose metrics are not the whole story."""
    cautions: list[tuple[object, str]] = [
        (
            row,
            f"{pct:.3g}% of the call's frames were still on their way at the end. They count with "
            "their wait so far, so the frame delays are lower bounds",
        )
        for row, pct in runs["frames_stuck_pct"][has_stuck_frames(runs)].items()
    ]
    # A greeting takes half of a round trip, and on a short path a few slots.
    is_held_up = runs["call_setup_ms"] > runs["rtt_ms"].clip(lower=10)
    return cautions + [
        (
            row,
            "the call's greeting was lost or held up on the uplink, so its frames of the first "
            f"{setup_ms:.0f} ms were neither sent nor counted",
        )
        for row, setup_ms in runs["call_setup_ms"][is_held_up].items()
    ]
