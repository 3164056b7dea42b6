"""The answer for each group and setting: which algorithm to use, and how sure that is."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from cellbench.analysis.calls import OF_CALL_ALONE
from cellbench.analysis.columns import COMPARISON
from cellbench.analysis.measured import Measured
from cellbench.analysis.metrics_of_answer import WIRED_DELAY, AnswerMetrics, Key
from cellbench.analysis.objectives import Traffic
from cellbench.analysis.ranking import Ranking
from cellbench.analysis.recommendation import Recommendation, recommend
from cellbench.analysis.robustness import Robustness, robustness
from cellbench.analysis.tails import DOUBLED_OF
from cellbench.report.answer_table import compared_columns, named_means, shown_columns
from cellbench.report.rankings import leaders_sentence, rankings_of
from cellbench.report.scope import Scope, key_of, scopes
from cellbench.report.wording.answer_writer import READ_COLUMNS, Writer
from cellbench.report.wording.calls import CallWords
from cellbench.report.wording.measures import COMPLETION, Measure
from cellbench.report.wording.objective import NO_OBJECTIVE, objective_sentence
from cellbench.report.wording.recommendation import RecommendationWords
from cellbench.report.wording.robustness import holds_sentence
from cellbench.report.wording.tails import TailWords
from cellbench.report.wording.workloads import WorkloadWords
from cellbench.report.wording.worst_trace import WorstTrace, worst_trace, worst_trace_by_tail
from cellbench.report.words import counted, listed, title_of


@dataclass(frozen=True)
class Answer:
    case: str
    setting: str
    group: str
    traces: str  # the group, or its only trace
    headline: str
    sentences: list[str]
    basis: str  # what the intervals rest on
    cautions: list[str]
    rankings: dict[Measure, Ranking]
    flows: int  # in each run
    recommendation: Recommendation = field(repr=False)
    objective: str
    certainty: str  # whether the choice is clear; empty if there is none
    caveats: list[str]  # the first of `cautions`, which must stand beside the headline
    means: dict[str, dict[str, float]] = field(repr=False)  # by column and algorithm
    worst: WorstTrace | None = field(repr=False)
    robustness: Robustness | None = field(repr=False)
    # By column of `table`, the algorithms whose mean is only a lower bound
    lower_bounds: dict[str, list[str]] = field(default_factory=dict, repr=False)

    @property
    def comparison(self) -> Key:
        return self.case, self.setting, self.group

    @property
    def title(self) -> str:
        return "; ".join(filter(None, (self.case, self.traces, self.setting)))

    @property
    def table(self) -> pd.DataFrame:
        """A row for each algorithm, with the means that the sentences use."""
        algorithms = pd.Index(self.recommendation.algorithms, name="algorithm")
        return pd.DataFrame(self.means, algorithms).reset_index()

    @property
    def holds(self) -> str:
        """Says in how many variations the recommendation holds; empty without robustness."""
        return holds_sentence(self.robustness) if self.robustness else ""

    @property
    def other_cautions(self) -> list[str]:
        return self.cautions[len(self.caveats) :]

    def __str__(self) -> str:
        lines = (self.certainty, self.holds, self.objective, *self.sentences, self.basis)
        return "\n  ".join(filter(None, (f"{self.title}: {self.headline}", *lines, *self.cautions)))


def _answer(
    key: Key,
    choice: Recommendation,
    scope: Scope,
    metrics: AnswerMetrics,
    summary_row: dict[Any, Any],
    trace_rows: list[dict[Any, Any]],
    varied: Robustness | None,
) -> Answer:
    case, setting, group = key
    has_traces = summary_row.get("traces", 0) > 1
    compared = compared_columns(choice, scope, has_traces and len(choice.algorithms) > 1)
    rankings = rankings_of(choice, scope, metrics, key, has_traces) if summary_row else {}
    shown = shown_columns(choice, scope, compared)
    read = READ_COLUMNS + OF_CALL_ALONE * choice.has_call
    found = metrics.of(key, *shown, *read) if summary_row else {}
    lower_bounds = metrics.bounded(key, *found)
    bounded = {COMPLETION.column: scope.cut_short} | lower_bounds
    words = RecommendationWords(choice, scope, found, compared, bounded)
    writer = Writer(choice, scope, found, compared, summary_row, bounded)
    of_times = {column: names for column, names in lower_bounds.items() if column in DOUBLED_OF}
    tails = TailWords(choice, scope, metrics, key, of_times)
    calls = CallWords(choice, scope, found, bounded)
    parts = calls.caveats, words.reversals, writer.caveats, tails.caveats
    caveats = [each for part in parts for each in part()] if found else []
    of_workload = WorkloadWords(choice, found)
    caveats += of_workload.caveats()
    has_whole_delays = WIRED_DELAY not in found and not scope.understated_repeats
    if choice.has_call or choice.traffic is Traffic.ARRIVALS:
        worst = worst_trace_by_tail(choice, metrics, key)
    else:
        # An unfinished transfer may hide the worst trace.
        worst = None if scope.cut_short else worst_trace(choice, trace_rows, has_whole_delays)
    of_worst = [worst.sentence] if worst else []
    has_leaders = choice.recommended and (scope.flows == 1 or choice.has_call)
    leaders = [leaders_sentence(rankings)] if has_leaders and not choice.workload else []
    facts = [*of_workload.facts(), *writer.facts(), *calls.facts(), *tails.facts()] if found else []
    tabled = {column: found[column] for column in shown if column in found}
    return Answer(
        case=case,
        setting=setting,
        group=group,
        traces=scope.traces[0] if len(scope.traces) == 1 else group,
        headline=words.headline(),
        sentences=[*words.sentences(), *leaders, *of_worst, *facts] if found else [],
        basis=writer.basis() if found else "",
        cautions=[*caveats, *tails.cautions(), *writer.cautions()] if found else [],
        rankings=rankings,
        flows=scope.flows,
        recommendation=choice,
        objective=NO_OBJECTIVE
        if choice.lacks_objective
        else objective_sentence(choice.objective) + tails.objective_note(),
        certainty=words.certainty(),
        caveats=caveats,
        worst=worst,
        robustness=varied,
        lower_bounds=lower_bounds,
        means=named_means(scope, tabled, WIRED_DELAY in found),
    )


def answers(results: Measured) -> list[Answer]:
    metrics = AnswerMetrics(results)
    choices = recommend(results, metrics=metrics)
    varied = robustness(results, choices)
    summary_rows = {key_of(row): row for row in results.summary.to_dict("records")}
    trace_rows = defaultdict(list)
    for row in results.traces.to_dict("records"):
        trace_rows[key_of(row)].append(row)
    return [
        _answer(
            key,
            choices[key],
            scope,
            metrics,
            summary_rows.get(key, {}),
            trace_rows[key],
            varied.get(key),
        )
        for key, scope in scopes(results).items()
    ]


def lead_counts(settings: list[Answer]) -> list[str]:
    """Says in how many settings of a sweep each algorithm is recommended."""
    choices = [answer.recommendation for answer in settings]
    counts = Counter(each.recommended for each in choices)
    parts = [f"{title_of(name)} in {count:,}" for name, count in counts.most_common() if name]
    total = counted(len(choices), "setting")
    if not parts:
        return [f"No recommendation in any of {total}."]
    parts[0] += f" of {total}"
    parts += [f"none in {counts['']:,}"] * bool(counts[""])
    clear = sum(each.is_clear for each in choices)
    ties = sum(len(each.tied) > 1 for each in choices)
    certainty = f"a tie in {ties:,}, and " * bool(ties) + f"clear in {clear or 'none'}"
    return [f"Use {listed(parts, most=100)}. The choice is {certainty}."]


def robustness_of(made: list[Answer]) -> dict[Key, Robustness]:
    return {answer.comparison: answer.robustness for answer in made if answer.robustness}


def recommendations_table(made: list[Answer]) -> pd.DataFrame:
    """A row for each group and setting. Where none is recommended, `answer` says why."""
    table = pd.DataFrame(
        {
            "group": answer.group,
            "setting": answer.setting,
            "objective": answer.recommendation.objective_text,
            "recommended": answer.recommendation.recommended,
            "runner_up": answer.recommendation.runner_up,
            "is_clear": answer.recommendation.is_clear,
            "held": answer.robustness and answer.robustness.held,
            "variations": answer.robustness and answer.robustness.variations,
            "tied_with": "; ".join(answer.recommendation.tied[1:]),
            "case": answer.case,
            "answer": answer.headline,
            "caveats": " ".join(answer.caveats),
        }
        for answer in made
    )
    counts = ["held", "variations"]
    if not robustness_of(made):
        return table.drop(columns=counts)
    return table.astype(dict.fromkeys(counts, "Int64"))


def ranking_table(made: list[Answer]) -> pd.DataFrame:
    """Each algorithm's mean in each metric, and the leader's ratio to it."""
    rows = [
        (
            *answer.comparison,
            measure.name,
            name,
            ranking.mean[name],
            ranking.leader,
            *ranking.ratio(ranking.leader, name),
            name not in ranking.level,
            ranking.evidence.count,
            ranking.evidence.unit,
        )
        for answer in made
        for measure, ranking in answer.rankings.items()
        for name in ranking.order
    ]
    columns = ["measure", "algorithm", "mean", "leader", "leader_ratio", "low", "high"]
    return pd.DataFrame(rows, columns=[*COMPARISON, *columns, "clearly_behind", "n", "unit"])
