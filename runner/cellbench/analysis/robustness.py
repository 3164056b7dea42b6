"""How far each recommendation holds when one assumption is changed at a time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import pandas as pd

from cellbench.analysis.columns import COMPARISON, done_under_test, under_test
from cellbench.analysis.measured import Measured
from cellbench.analysis.metrics_of_answer import AnswerMetrics, Key
from cellbench.analysis.ranking import Ranking
from cellbench.analysis.recommendation import Recommendation, recommend

ALWAYS_SHOWN = ("throughput_norm", "queue_delay_mean_norm")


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
class Robustness:
    """All the variations of one group and setting."""

    recommendation: Recommendation  # the experiment's own
    cells: list[Cell]
    traces: int
    is_synthetic: bool
    # The experiment's own runs of the repeat that was varied, if it has further repeats.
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


def _by_comparison(runs: pd.DataFrame) -> dict[Key, pd.DataFrame]:
    return {tuple(map(str, key)): rows for key, rows in runs.groupby(COMPARISON, sort=False)}


def _judged(
    results: Measured, runs: pd.DataFrame, recommendations: dict[Key, Recommendation]
) -> dict[Key, Cell]:
    """What each comparison's objective chooses from these runs. The cells have no names yet."""
    varied, cells = results.with_runs(runs), {}
    metrics = AnswerMetrics(varied)
    for key, chosen in recommend(varied, recommendations, metrics).items():
        found = metrics.of(key, *ALWAYS_SHOWN, *chosen.objective.columns)
        means = {column: Ranking(evidence).mean for column, evidence in found.items()}
        holds = chosen.recommended == recommendations[key].recommended != ""
        cells[key] = Cell("", "", recommendation=chosen, holds=holds, means=means)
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
        return replace(cell, reason="Not every algorithm completed the repeat that was varied.")
    traces = changed["trace"].nunique()
    return replace(judged, name=cell.name, words=cell.words, changed_traces=traces)


def _controls(results: Measured, recommendations: dict[Key, Recommendation]) -> dict[Key, Cell]:
    """The cells without a change, where only some of a comparison's runs were varied."""
    slot = [*COMPARISON, "trace", "tested"]
    varied = results.varied_runs[[*slot, "unchanged_run"]].drop_duplicates()
    sample = results.runs.merge(varied.rename(columns={"unchanged_run": "run"}))
    whole = _by_comparison(done_under_test(results.runs))
    smaller = [
        rows
        for key, rows in _by_comparison(sample).items()
        if len(under_test(rows)) < len(whole[key])
    ]
    judged = _judged(results, pd.concat(smaller), recommendations) if smaller else {}
    return {key: replace(cell, name="unchanged", words="no change") for key, cell in judged.items()}


def robustness(
    results: Measured, recommendations: dict[Key, Recommendation]
) -> dict[Key, Robustness]:
    """The robustness of each recommendation for which the experiment asked for it."""
    if not results.variations:
        return {}
    measured = {}
    for name, runs in results.varied_runs.groupby("variation"):
        judged = _judged(results, runs, recommendations)
        for key, rows in _by_comparison(under_test(runs)).items():
            measured[key, name] = rows, judged[key]
    cells = defaultdict(list)
    for planned in results.variations:
        key, name = tuple(planned[each] for each in COMPARISON), planned["variation"]
        if found := measured.get((key, name)):
            cells[key].append(_cell(planned, *found, recommendations[key]))
        else:
            reason = planned["reason"] or "It varied none of these completed runs."
            cells[key].append(Cell(name, planned["words"], reason))
    controls = _controls(results, recommendations)
    return {
        key: Robustness(
            recommendations[key],
            cells[key],
            traces=runs["trace"].nunique(),
            is_synthetic=bool(runs["synthetic"].any()),
            control=controls.get(key),
        )
        for key, runs in _by_comparison(results.runs).items()
        if key in cells
    }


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
