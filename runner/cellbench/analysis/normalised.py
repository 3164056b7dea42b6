"""Throughput and delay relative to the best algorithm on each trace, and their summary."""

import numpy as np
import pandas as pd

COMPARISON = ["case", "setting", "group"]
NORMALISED = ["throughput_norm", "queue_delay_mean_norm", "queue_delay_p95_norm"]
ABSOLUTE = ["capacity_mbps", "throughput_mbps", "goodput_mbps", "queue_delay_mean_ms"]
ABSOLUTE += ["queue_delay_p95_ms", "signal_delay_p95_ms", "rtt_mean_ms", "retransmit_pct"]
ABSOLUTE += ["window_s"]
SETTINGS = ["engine", "against", "rtt_ms", "buffer_bytes", "loss_pct", "duration_s"]
ABOUT_TRACE = ["recording", "resolution", "synthetic"]


def _paired(runs: pd.DataFrame) -> pd.DataFrame:
    """The flows under test, in the repeats that every algorithm completed.

    An algorithm with no result at all in a comparison drops out, rather than taking all with it.
    """
    done = runs[(runs["flow"] == 0) & (runs["status"] == "ok")]
    entrants = done.groupby(COMPARISON)["algorithm"].transform("nunique")
    finishers = done.groupby([*COMPARISON, "trace", "seed"])["algorithm"].transform("nunique")
    return done[finishers == entrants]


def normalise(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each trace, setting and algorithm: repeats averaged, then normalised."""
    paired = _paired(runs)
    repeat = [*COMPARISON, "trace", "seed"]
    # Where one algorithm delivered nothing it has no delay, and so none can be compared.
    is_timed = paired.groupby(repeat)["queue_delay_mean_ms"].transform(lambda ms: ms.notna().all())
    delays = ["queue_delay_mean_ms", "queue_delay_p95_ms", "signal_delay_p95_ms"]
    paired = paired.assign(**{name: paired[name].where(is_timed.astype(bool)) for name in delays})

    traces = paired.groupby([*COMPARISON, "trace", "algorithm"], sort=False).agg(
        **{name: (name, "mean") for name in ABSOLUTE},
        **{name: (name, "first") for name in SETTINGS + ABOUT_TRACE},
        looped=("looped", "any"),
        runs=("run", "size"),
        runs_without_delay=("queue_delay_mean_ms", lambda ms: ms.isna().sum()),
    )
    rivals = traces.groupby([*COMPARISON, "trace"], sort=False)
    best_mbps = rivals["throughput_mbps"].transform("max").replace(0, np.nan)
    best_ms = rivals["queue_delay_mean_ms"].transform("min")
    traces.insert(0, "queue_delay_p95_norm", traces["queue_delay_p95_ms"] / best_ms)
    traces.insert(0, "queue_delay_mean_norm", traces["queue_delay_mean_ms"] / best_ms)
    traces.insert(0, "throughput_norm", traces["throughput_mbps"] / best_mbps)
    return traces.reset_index()


def by_recording(traces: pd.DataFrame) -> pd.DataFrame:
    """Windows of one recording are not independent, so they count as one."""
    recordings = traces.groupby([*COMPARISON, "algorithm", "recording"], sort=False)
    return recordings[NORMALISED + ABSOLUTE].mean().reset_index()


def summarise(traces: pd.DataFrame) -> pd.DataFrame:
    """A row for each group, setting and algorithm: mean and deviation over its recordings."""

    def if_shared(values: "pd.Series[float]") -> object:
        return values.iloc[0] if values.nunique(dropna=False) == 1 else np.nan

    def tally(kinds: "pd.Series[str]") -> str:
        counts = kinds.value_counts(sort=False)
        listed = [f"{kind} ({count})" for kind, count in counts.items()]
        return " + ".join(listed) if len(counts) > 1 else str(counts.index[0])

    row = [*COMPARISON, "algorithm"]
    figures = (
        by_recording(traces)
        .groupby(row, sort=False)
        .agg(
            **{name: (name, "mean") for name in NORMALISED + ABSOLUTE},
            **{f"{name}_sd": (name, "std") for name in NORMALISED},
            recordings=("recording", "size"),
        )
    )
    about = traces.groupby(row, sort=False).agg(
        traces=("trace", "size"),
        runs=("runs", "sum"),
        runs_without_delay=("runs_without_delay", "sum"),
        resolution=("resolution", tally),
        synthetic=("synthetic", "any"),
        synthetic_traces=("synthetic", "sum"),
        looped=("looped", "any"),
        **{name: (name, if_shared) for name in SETTINGS},
    )
    summary = figures.join(about).reset_index()
    first = ["group", "algorithm"]
    return summary[[*first, *figures.columns, *about.columns, "case", "setting"]]
