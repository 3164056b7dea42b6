"""What each comparison was asked to do, and what limits its answer."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cellbench.analysis.calls import is_call
from cellbench.analysis.columns import COMPARISON, has_several_flows, run_numbers
from cellbench.analysis.fairness import has_finished
from cellbench.analysis.lower_bounds import is_cut_short, is_overdue, understates_delay
from cellbench.analysis.measured import Measured
from cellbench.analysis.metrics_of_answer import Key
from cellbench.analysis.open_loop_load import Load, load_of
from cellbench.analysis.tails import is_beside_open_loop, is_open_loop


@dataclass(frozen=True)
class Scope:
    """One comparison. Its runs count whether or not they were done."""

    algorithms: list[str]
    traces: list[str]
    repeats: int  # of all traces together
    flows: int  # in each run
    flow_names: int
    averaged_names: list[str]  # of the flows of video, or without any, of back-to-back transfers
    against: list[str]  # the algorithms of the other flows, if none is the one under test
    has_stage_drops: bool  # as a policer makes
    runs_with_caution: int
    understated_repeats: int  # in which some algorithm's delay is understated
    longest_wait_s: float  # of the packets that those left in the queue
    overdue_s: dict[str, float]  # each algorithm's longest overdue transfer
    cut_short: list[str]  # the algorithms whose completion time is only a lower bound
    is_staggered: bool
    runs_ended_by_finishing: int  # of several flows, some of which finished their transfers
    fairness: pd.DataFrame
    failed_runs: dict[str, int]  # of each algorithm
    calls: int  # in each run
    load: Load | None  # of open-loop transfers

    @property
    def is_one_of_many(self) -> bool:
        """Whether flow 0 is only the first of many identical flows."""
        return self.flows > 1 and self.flow_names == 1


def key_of(row: dict[Any, Any]) -> Key:
    return tuple(row[name] for name in COMPARISON)


def _scope(runs: pd.DataFrame, fairness: pd.DataFrame, load: Load | None) -> Scope:
    firsts, flows = runs[runs["is_first"]], int(runs["flow"].max()) + 1
    understated, overdue = firsts[firsts["is_understated"]], runs[runs["is_overdue"]]
    rivals = runs["algorithm"][~runs["is_first"]]
    is_fixed = flows > 1 and firsts["against"].nunique() == 1
    kind = "video" if (runs["kind"] == "video").any() else "transfer"
    return Scope(
        algorithms=list(firsts["algorithm"].unique()),
        traces=list(firsts["trace"].unique()),
        repeats=firsts["repeat_number"].nunique(),
        flows=flows,
        flow_names=runs["flow_name"].nunique(),
        averaged_names=list(runs["flow_name"][runs["kind"] == kind].unique()),
        against=sorted(rivals.unique()) if is_fixed else [],
        has_stage_drops=bool(firsts["stage_drops"].sum()),
        runs_with_caution=runs["run_number"][runs["caution"] != ""].nunique(),
        understated_repeats=understated["repeat_number"].nunique(),
        longest_wait_s=understated["queue_wait_at_end_ms"].max() / 1000,
        overdue_s=dict(sorted(zip(overdue["tested"], overdue["cut_off_s"], strict=True))),
        cut_short=list(runs["tested"][runs["is_cut_short"]].unique()),
        is_staggered=runs["start_s"].nunique() > 1 or runs["stop_s"].nunique() > 1,
        runs_ended_by_finishing=runs["run_number"][runs["has_finished"]].nunique() * (flows > 1),
        fairness=fairness,
        failed_runs=Counter(firsts["algorithm"][firsts["has_failed"]].tolist()),
        calls=runs["flow"][runs["is_call"]].nunique(),
        load=load,
    )


def scopes(results: Measured) -> dict[Key, Scope]:
    runs = results.runs
    is_first = runs["flow"] == 0
    facts = runs[[*COMPARISON, "algorithm", "tested", "trace", "flow", "flow_name", "caution"]]
    facts = facts.join(
        runs[["against", "kind", "start_s", "stop_s", "queue_wait_at_end_ms"]]
    ).assign(
        is_first=is_first,
        is_call=is_call(runs),
        has_failed=runs["status"] == "failed",
        run_number=run_numbers(runs),
        repeat_number=runs.groupby(["trace", "seed"]).ngroup(),
        stage_drops=runs["drops"] - runs["queue_drops"] - runs["random_drops"],
        is_understated=understates_delay(runs),
        is_overdue=is_overdue(runs),
        cut_off_s=runs["transfer_cut_off_s"],
        has_finished=has_finished(runs),
        is_cut_short=is_cut_short(runs) & ~is_beside_open_loop(runs),
    )
    shared = results.fairness if has_several_flows(runs) else runs[COMPARISON][:0]
    fairness = dict(iter(shared.groupby(COMPARISON)))
    loaded = runs.groupby(COMPARISON) if is_open_loop(runs).any() else ()
    loads = {key: load_of(own) for key, own in loaded}
    return {
        tuple(map(str, key)): _scope(own, fairness.get(key, shared[:0]), loads.get(key))
        for key, own in facts.groupby(COMPARISON, sort=False)
    }
