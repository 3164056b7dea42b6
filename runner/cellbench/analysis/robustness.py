"""How far each recommendation holds when one assumption is changed at a time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import pandas as pd

from cellbench.analysis.columns import COMPARISON, under_test
from cellbench.analysis.measured import Measured
from cellbench.analysis.metrics_of_answer import AnswerMetrics, Key
from cellbench.analysis.recommendation import Recommendation, recommend

ALWAYS_SHOWN = ("throughput_norm", "queue_delay_mean_norm")
CONTROL = "unchanged"
_ABOUT = ["trace", "seed", "synthetic"]
_OUTCOME = [*_ABOUT, "tested", "status", "run", "unchanged_run"]


@dataclass(frozen=True)
class Cell:
    """One variation of one group and setting."""

    name: str
    words: str  # they complete "with ..."
    reason: str = ""  # why it has no result, and so does not count
    has_failures: bool = False  # that is the reason
    recommendation: Recommendation | None = None
    holds: bool = False  # the winner is the algorithm that the experiment recommends
    changed_traces: int = 0  # the others were that way already
    means: dict[str, dict[str, float]] = field(default_factory=dict)  # by column and algorithm

    @property
    def winner(self) -> str:
        """Empty if no algorithm can be recommended."""
        return self.recommendation.recommended if self.recommendation else ""

    @property
    def is_clear(self) -> bool:
        return bool(self.recommendation and self.recommendation.is_clear)


@dataclass(frozen=True)
class Sample:
    """Which of a comparison's runs were varied."""

    traces: int
    of_traces: int
    is_first_repeat_only: bool


@dataclass(frozen=True)
class Robustness:
    """All the variations of one group and setting."""

    recommendation: Recommendation  # the experiment's own
    cells: list[Cell]
    sample: Sample
    is_synthetic: bool
    # The experiment's own runs of the sample, if that is not all of them.
    control: Cell | None = None

    @property
    def counted(self) -> list[Cell]:
        return [cell for cell in self.cells if not cell.reason]

    @property
    def variations(self) -> int:
        return len(self.counted)

    @property
    def held(self) -> int:
        return sum(cell.holds for cell in self.counted)

    @property
    def control_disagrees(self) -> bool:
        """Whether the smaller sample alone changes the answer."""
        return bool(self.control and self.control.winner != self.recommendation.recommended)


def _control_runs(results: Measured) -> pd.DataFrame:
    """The experiment's own runs that were varied, in the comparisons that have further ones."""
    varied = results.varied_runs[[*COMPARISON, "trace", "tested", "unchanged_run"]]
    sample = results.runs.merge(varied.drop_duplicates().rename(columns={"unchanged_run": "run"}))
    sizes = results.runs[results.runs["status"] == "ok"].groupby(COMPARISON).size().rename("size")
    whole = sample[COMPARISON].join(sizes, on=COMPARISON)["size"]
    is_smaller = sample.groupby(COMPARISON)["run"].transform("size") < whole
    return sample[is_smaller].assign(variation=CONTROL)


def _judged(
    results: Measured, recommendations: dict[Key, Recommendation]
) -> dict[tuple[Key, str], Cell]:
    """What each comparison's objective chooses in each variation. The cells have no words yet."""
    runs = pd.concat([results.varied_runs, _control_runs(results)])
    # Each variation passes for a case of its own, so that one analysis covers them all.
    varied = results.with_runs(runs.assign(case=runs["variation"] + " " + runs["case"]))
    origins: dict[Key, tuple[Key, str]] = {
        (f"{name} {case}", setting, group): ((case, setting, group), name)
        for case, setting, group, name in runs[[*COMPARISON, "variation"]].to_numpy()
    }
    like = {key: recommendations[comparison] for key, (comparison, _) in origins.items()}
    metrics, cells = AnswerMetrics(varied), {}
    for key, chosen in recommend(varied, like, metrics).items():
        found = metrics.of(key, *ALWAYS_SHOWN, *chosen.objective.columns)
        means = {column: evidence.means for column, evidence in found.items()}
        holds = chosen.recommended == like[key].recommended != ""
        comparison, name = origins[key]
        cells[comparison, name] = Cell(name, "", recommendation=chosen, holds=holds, means=means)
    return cells


def _cell(planned: dict[str, str], runs: pd.DataFrame, judged: Cell, main: Recommendation) -> Cell:
    """The cell of a variation, from flow 0's rows of its runs."""
    cell = Cell(planned["variation"], planned["words"])
    changed = runs[runs["run"] != runs["unchanged_run"]]
    if failed := int((changed["status"] != "ok").sum()):
        reason = f"{failed:,} of its {len(changed):,} runs failed or are not done."
        return replace(cell, reason=reason, has_failures=True)
    if changed.empty:
        return replace(cell, reason="It changes none of these runs.")
    if not set(main.algorithms) <= set(runs["tested"]):
        return replace(cell, reason="Not every algorithm completed the runs that were varied.")
    traces = changed["trace"].nunique()
    return replace(judged, words=cell.words, changed_traces=traces)


def robustness(
    results: Measured, recommendations: dict[Key, Recommendation]
) -> dict[Key, Robustness]:
    """The robustness of each recommendation for which the experiment asked for it."""
    if not results.variations:
        return {}
    judged = _judged(results, recommendations) if len(results.varied_runs) else {}
    outcomes = under_test(results.varied_runs)[[*COMPARISON, "variation", *_OUTCOME]]
    runs_of, cells = dict(iter(outcomes.groupby([*COMPARISON, "variation"]))), defaultdict(list)
    for planned in results.variations:
        key, name = tuple(planned[each] for each in COMPARISON), planned["variation"]
        if (key, name) in judged:
            cell = _cell(planned, runs_of[*key, name], judged[key, name], recommendations[key])
        else:
            reason = planned["reason"] or "It varied none of these completed runs."
            cell = Cell(name, planned["words"], reason)
        cells[key].append(cell)
    found, varied = {}, dict(iter(outcomes.groupby(COMPARISON)))
    for names, runs in results.runs[[*COMPARISON, *_ABOUT]].groupby(COMPARISON, sort=False):
        if (key := tuple(map(str, names))) in cells:
            own = varied.get(names, runs)
            is_first_only = own["seed"].nunique() < runs["seed"].nunique()
            sample = Sample(own["trace"].nunique(), runs["trace"].nunique(), is_first_only)
            is_synthetic, control = bool(runs["synthetic"].any()), judged.get((key, CONTROL))
            found[key] = Robustness(recommendations[key], cells[key], sample, is_synthetic, control)
    return found


def _rows(comparison: Key, cell: Cell) -> Iterator[dict[str, object]]:
    assert cell.recommendation
    for algorithm in cell.recommendation.algorithms:
        yield {
            **dict(zip(COMPARISON, comparison, strict=True)),
            "variation": cell.name,
            "algorithm": algorithm,
            "recommended": algorithm == cell.winner,
            "is_clear": cell.is_clear,
            **{column: means.get(algorithm) for column, means in cell.means.items()},
        }


def robustness_table(found: dict[Key, Robustness]) -> pd.DataFrame:
    """A row for each group, setting, variation that counts, and algorithm."""
    rows = [row for key, each in found.items() for cell in each.counted for row in _rows(key, cell)]
    first = ["group", "setting", "variation", "algorithm", *ALWAYS_SHOWN, "recommended"]
    columns = [*first, "case", "is_clear", *(column for row in rows for column in row)]
    return pd.DataFrame(rows, columns=list(dict.fromkeys(columns)))
