"""Which figures an experiment calls for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from typing import Any

import pandas as pd

from cellbench.analysis.calls import FRAME_DELAY, FRAMES_LATE
from cellbench.analysis.columns import (
    COMPARISON,
    amounts,
    done_under_test,
    has_several_flows,
    swept_columns,
)
from cellbench.analysis.lower_bounds import is_cut_short
from cellbench.analysis.measured import Measured, first_repeat
from cellbench.analysis.pooled import pools
from cellbench.analysis.tails import P95, is_open_loop
from cellbench.analysis.variants import parameter_columns
from cellbench.analysis.workloads import written_columns
from cellbench.report.overviews import harm_columns, rival_names
from cellbench.report.saved_figures import CALL, HEADLINE, MAX_FIGURES, TAIL
from cellbench.support.round_robin import round_robin

MOST_SETTINGS = 4  # of one case and group, shown in full
MOST_OF_A_GROUP = 6  # figures of one type for one group
TRACES_FOR_A_SPREAD = 10


@dataclass(frozen=True)
class Panel:
    """A call of a method of `Plots`, as data that another process can draw."""

    results: Measured
    plot: str
    arguments: tuple[str, ...] = ()
    table: pd.DataFrame | None = None  # made from the results, in place of their runs


@dataclass(frozen=True)
class Wanted:
    kind: str
    panel: Panel
    comparison: tuple[str, ...] = ()  # case, setting and group, if it shows just one


def _parts(results: Measured, columns: list[str]) -> Iterator[Measured]:
    """The results for each combination of these columns that has a completed run."""
    if not columns:
        yield results
        return
    for values in done_under_test(results.runs)[columns].drop_duplicates().to_dict("records"):
        yield results.where(**{str(k): v for k, v in values.items() if pd.notna(v)})


def _has(results: Measured, column: str) -> bool:
    """Is there a repeat in which every algorithm has a value?"""
    table = results.runs if column in results.runs else results.fairness
    if column not in table or table[column].isna().all():
        return False
    return not results.means(column).empty


def featured(results: Measured) -> list[tuple[str, ...]]:
    """The comparisons that are shown in full, in the experiment's order."""
    every = results.summary[COMPARISON].drop_duplicates()
    position = every.groupby(["case", "group"]).cumcount().sort_values(kind="stable")
    chosen = position[position < MOST_SETTINGS].index[: MAX_FIGURES[HEADLINE]].sort_values()
    return list(every.loc[chosen].itertuples(index=False, name=None))


def sweep_keys(results: Measured) -> list[str]:
    """Returns the keys that vary in one case and group, the best for an axis first.

    Traces that are constant rates count as a swept key.
    """
    runs = results.runs
    keys = swept_columns(runs) + ["trace"] * bool(amounts(runs["trace"].unique()))
    values = {key: runs[key].dropna().unique() for key in keys}
    varying = [key for key in keys if len(values[key]) > 1]
    return sorted(varying, key=lambda key: (not amounts(values[key]), -len(values[key])))


def _key_sweeps(results: Measured, columns: list[str]) -> Iterator[Panel]:
    if keys := sweep_keys(results):
        for part in _parts(results, keys[1:]):
            for column in filter(partial(_has, part), columns):
                yield Panel(part, "sweep", (keys[0], column))


def _parameter_sweeps(results: Measured, columns: list[str]) -> Iterator[Panel]:
    if not (keys := parameter_columns(results.runs)):
        return
    for part in _parts(results, ["setting"]):
        for key, column in product(keys, filter(partial(_has, part), columns)):
            has_value = part.runs["tested"].isin(part.means(column)["algorithm"])
            if part.runs[key][has_value].nunique() > 1:
                yield Panel(part, "sweep", (key, column))


def _sweeps(results: Measured, columns: list[str]) -> Iterator[Panel]:
    return round_robin([_key_sweeps(results, columns), _parameter_sweeps(results, columns)])


def _heatmaps(results: Measured) -> Iterator[Panel]:
    if len(keys := sweep_keys(results)) < 2:
        return
    x, y, column = *keys[:2], "throughput_mbps"
    for part in _parts(results, keys[2:]):
        if part.summary.duplicated(COMPARISON).any():
            yield Panel(part, "winners", (x, y, column))
    first = next(_parts(results, keys[2:]))
    values_of_y = done_under_test(first.runs)[y].nunique()
    if values_of_y * 2 > MOST_OF_A_GROUP:  # so the sweeps leave some values out
        for algorithm in first.summary["algorithm"].unique():
            yield Panel(first, "heatmap", (x, y, algorithm, column))


def _timelines(results: Measured) -> Iterator[Panel]:
    for part in _parts(next(_parts(results, ["setting"])), ["trace"]):
        if all(map(part.has_series, first_repeat(part.runs)["run"])):
            yield Panel(part, "timeline", ("throughput_mbps",))


def _shares(results: Measured) -> Iterator[Panel]:
    if rival_names(results):
        for part in _parts(next(_parts(results, ["setting", "trace"])), ["algorithm"]):
            if part.has_series(first_repeat(part.runs)["run"].iloc[0]):
                yield Panel(part, "shares")


def _completion_sweeps(results: Measured, mean_column: str) -> Iterator[Panel]:
    return _sweeps(results, [P95 if is_open_loop(results.runs).any() else mean_column])


def _completions(results: Measured) -> Iterator[Panel]:
    if (results.runs["kind"] == "transfer").any():
        for part in _parts(results, ["setting"]):
            table = part.transfers().query("kind == 'transfer'")
            if table["end_s"].notna().any():
                yield Panel(part, "distribution", ("completion_s",), table)


def _spreads(results: Measured) -> Iterator[Panel]:
    if len(results.runs[["group", "trace"]].drop_duplicates()) < TRACES_FOR_A_SPREAD:
        return  # which is quicker to tell than from a summary
    part = next(_parts(results, ["setting"]))
    if part.summary.groupby("group")["traces"].max().sum() >= TRACES_FOR_A_SPREAD:
        for column in ("throughput_mbps", "queue_delay_mean_ms", "retransmit_pct"):
            if _has(part, column):
                yield Panel(part, "distribution", (column,))


def _fairness(results: Measured) -> Iterator[Panel]:
    if not has_several_flows(results.runs):
        return iter(())
    names = rival_names(results)
    columns = ["jain", f"share_{names[0]}" if names else "utilisation"]
    return _sweeps(results, columns + harm_columns(results, names[1:2]))


def wanted_figures(results: Measured) -> Iterator[Wanted]:
    for comparison in featured(results):
        part = results.where(**dict(zip(COMPARISON, comparison, strict=True)))
        yield Wanted(HEADLINE, Panel(part, "throughput_delay"), comparison)
        if _has(part, FRAME_DELAY):
            yield Wanted(CALL, Panel(part, "call"), comparison)
        if any(pools(part)):
            yield Wanted(TAIL, Panel(part, "tail"), comparison)

    def each(make: Callable[..., Iterator[Panel]], *more: Any) -> Iterator[Panel]:
        return round_robin(islice(make(part, *more), MOST_OF_A_GROUP) for part in groups)

    groups = list(islice(_parts(results, ["case", "group"]), max(MAX_FIGURES.values())))
    usual = [*written_columns(results.runs)[:1], "throughput_mbps", "queue_delay_mean_ms"]
    completion = (
        "completion_at_least_s" if is_cut_short(results.runs).any() else "completion_mean_s"
    )
    panels = {
        "timeline": each(_timelines),
        "sweep": round_robin([each(_sweeps, usual), each(_heatmaps)]),
        "fairness": each(_fairness),
        "shares": each(_shares),
        "completion": round_robin([each(_completion_sweeps, completion), each(_completions)]),
        "frames": each(_sweeps, [FRAME_DELAY, FRAMES_LATE]),
        "video": each(_sweeps, ["video_mbps", "video_stall_s"]),
        "spread": round_robin(map(_spreads, _parts(results, ["case"]))),
    }
    for kind, of_kind in panels.items():
        yield from (Wanted(kind, panel) for panel in islice(of_kind, MAX_FIGURES[kind]))
