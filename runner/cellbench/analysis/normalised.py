"""Throughput and delay relative to the best algorithm on each trace, and their summary."""

from collections import Counter
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from cellbench.analysis.calls import with_calls_on_flow_0
from cellbench.analysis.columns import (
    COMPARISON,
    OF_CALLS,
    OF_TRANSFERS,
    OF_VIDEO,
    done_under_test,
    swept_columns,
)
from cellbench.analysis.lower_bounds import understates_delay
from cellbench.analysis.variants import variant_columns
from cellbench.analysis.workloads import IDLE
from cellbench.declarations.column import Scope
from cellbench.model.user_columns import user_columns
from cellbench.results.columns import names_of

NORMALISED = names_of(Scope.NORMALISED)
NORMALISED_OF = {
    "throughput_mbps": "throughput_norm",
    "queue_delay_mean_ms": "queue_delay_mean_norm",
}
_ABSOLUTE_OF = {normalised: column for column, normalised in NORMALISED_OF.items()}
_ABSOLUTE_OF["queue_delay_p95_norm"] = "queue_delay_p95_ms"
ABSOLUTE = ["capacity_mbps", "throughput_mbps", "goodput_mbps", "queue_delay_mean_ms"]
ABSOLUTE += ["queue_delay_p95_ms", "signal_delay_p95_ms", "rtt_mean_ms", "retransmit_pct"]
ABSOLUTE += ["window_s", "queue_delay_p99_ms"]
WORKLOAD = [IDLE, *OF_TRANSFERS, *OF_VIDEO, *OF_CALLS]
SETTINGS = ["engine", "against", "rtt_ms", "buffer_bytes", "loss_pct", "duration_s"]
ABOUT_TRACE = ["recording", "resolution", "synthetic"]


def absolute(column: str) -> str:
    """The column that this one normalises, or else the column itself."""
    return _ABSOLUTE_OF.get(column, column)


def _of_workload(table: pd.DataFrame) -> list[str]:
    return [name for name in WORKLOAD if name in table] + user_columns(table)


def _metrics(table: pd.DataFrame) -> list[str]:
    return NORMALISED + [name for name in ABSOLUTE if name in table] + _of_workload(table)


def _means(rows: "DataFrameGroupBy[Any, Any]", table: pd.DataFrame) -> pd.DataFrame:
    """The mean of each metric. A workload's needs a value in every row, or it would flatter."""
    metrics = rows[_metrics(table)]
    is_whole = metrics.count().eq(rows.size(), axis=0)
    return metrics.mean().where(is_whole | ~is_whole.columns.isin(_of_workload(table)))


def _trace_notes(table: pd.DataFrame) -> "pd.Series[str]":
    """The column `trace_note`, which older tables lack."""
    return table.reindex(columns=["trace_note"])["trace_note"].astype(object).fillna("")


def _joined_notes(notes: "pd.Series[str]") -> str:
    """Each sentence once, with the number of traces that it is about if that is not all."""
    counts = Counter(each for note in notes if note for each in note.removesuffix(".").split(". "))
    return " ".join(
        sentence + f" (in {count} of {len(notes)} traces)" * (count < len(notes)) + "."
        for sentence, count in counts.items()
    )


def paired_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """The flows under test, in the repeats that every algorithm completed.

    An algorithm with no result at all in a comparison drops out, rather than taking all with it.
    """
    done = done_under_test(runs)
    entrants = done.groupby(COMPARISON)["algorithm"].transform("nunique")
    finishers = done.groupby([*COMPARISON, "trace", "seed"])["algorithm"].transform("nunique")
    return done[finishers == entrants].copy()  # joins the columns, which read_csv leaves apart


def normalise_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Flow 0 of each run that counts, relative to the best mean of any algorithm on its trace."""
    paired = paired_runs(runs)
    trace = [*COMPARISON, "trace"]
    # Where one algorithm delivered nothing it has no delay, and so none can be compared.
    repeats = paired.groupby([*trace, "seed"])["queue_delay_mean_ms"]
    is_timed = repeats.transform("count") == repeats.transform("size")
    delays = [
        "queue_delay_mean_ms",
        "queue_delay_p95_ms",
        "queue_delay_p99_ms",
        "signal_delay_p95_ms",
    ]
    paired = paired.assign(
        **{name: paired[name].where(is_timed) for name in delays if name in paired}
    )

    def best(column: str, which: Literal["min", "max"]) -> "pd.Series[float]":
        own = paired.groupby([*trace, "algorithm"])[column].transform("mean")
        return own.groupby([paired[name] for name in trace]).transform(which).replace(0, np.nan)

    best_ms = best("queue_delay_mean_ms", "min")
    return paired.assign(
        throughput_norm=paired["throughput_mbps"] / best("throughput_mbps", "max"),
        queue_delay_mean_norm=paired["queue_delay_mean_ms"] / best_ms,
        queue_delay_p95_norm=paired["queue_delay_p95_ms"] / best_ms,
    )


def normalise(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each trace, setting and algorithm: repeats averaged, and normalised."""
    each = normalise_runs(with_calls_on_flow_0(runs))
    each = each.drop(columns=[name for name in _of_workload(each) if each[name].isna().all()])
    each = each.assign(
        is_silent=each["queue_delay_mean_ms"].isna(),
        is_understated=understates_delay(each),
        trace_note=_trace_notes(each),
    )
    rows = each.groupby([*COMPARISON, "trace", "algorithm"], sort=False)
    about = rows[SETTINGS + ABOUT_TRACE + swept_columns(runs)].first()
    counts = rows.agg(
        looped=("looped", "any"),
        runs=("run", "size"),
        runs_without_delay=("is_silent", "sum"),
        runs_understating_delay=("is_understated", "sum"),
        trace_note=("trace_note", "first"),
    )
    variants = rows[variant_columns(runs)].first()
    return pd.concat([_means(rows, each), about, counts, variants], axis=1).reset_index()


def by_recording(traces: pd.DataFrame) -> pd.DataFrame:
    """Averages the windows of each recording into one row, since they are not independent."""
    recordings = traces.groupby([*COMPARISON, "algorithm", "recording"], sort=False)
    return _means(recordings, traces).reset_index()


def summarise(traces: pd.DataFrame) -> pd.DataFrame:
    """A row for each group, setting and algorithm: mean and deviation over its recordings."""

    def counted(kinds: "pd.Series[str]") -> str:
        counts = Counter(kinds.tolist())
        listed = [f"{kind} ({count})" for kind, count in counts.items()]
        return " + ".join(listed) if len(counts) > 1 else str(*counts)

    row = [*COMPARISON, "algorithm"]
    recordings = by_recording(traces).groupby(row, sort=False)
    metrics = _means(recordings, traces).join(recordings[NORMALISED].std().add_suffix("_sd"))
    metrics["recordings"] = recordings.size()
    if "runs_understating_delay" not in traces:  # as in a traces.csv of version 0.1.0
        traces = traces.assign(runs_understating_delay=0)
    rows = traces.assign(trace_note=_trace_notes(traces)).groupby(row, sort=False)
    about = rows.agg(
        traces=("trace", "size"),
        runs=("runs", "sum"),
        runs_without_delay=("runs_without_delay", "sum"),
        runs_understating_delay=("runs_understating_delay", "sum"),
        resolution=("resolution", counted),
        synthetic=("synthetic", "any"),
        synthetic_traces=("synthetic", "sum"),
        looped=("looped", "any"),
        trace_note=("trace_note", _joined_notes),
    )
    settings = rows[SETTINGS + swept_columns(traces)]
    about = about.join(settings.first().where(settings.nunique(dropna=False) == 1))
    summary = metrics.join(about).join(rows[variant_columns(traces)].first()).reset_index()
    first, last = ["group", "algorithm"], ["case", "setting", *variant_columns(traces)]
    return summary[[*first, *metrics.columns, *about.columns, *last]]
