"""The answer for each group and setting: which algorithm to choose, and how sure that is."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import pandas as pd

from cellbench.analysis.columns import COMPARISON
from cellbench.analysis.lower_bounds import DELAYS, with_completion_bounds
from cellbench.analysis.measured import Measured
from cellbench.analysis.paired import Evidence, Flow, evidence
from cellbench.analysis.ranking import Ranking
from cellbench.report.answer_writer import NORMALISED, WIRED_DELAY, Writer
from cellbench.report.scope import Key, key_of, scopes
from cellbench.report.sentences import COMPLETION, DELAY, Measure
from cellbench.report.words import counted, listed, title_of

OF_ALL_FLOWS = ["jain", "utilisation", "completion_at_least_s", "completion_doubled_s"]
OF_ALL_FLOWS += ["transfers_done", "transfers_unfinished", "video_mbps", "video_stall_s"]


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

    @property
    def comparison(self) -> Key:
        return self.case, self.setting, self.group

    @property
    def title(self) -> str:
        return "; ".join(filter(None, (self.case, self.traces, self.setting)))

    def __str__(self) -> str:
        lines = (*self.sentences, self.basis, *self.cautions)
        return "\n  ".join((f"{self.title}: {self.headline}", *lines))


def _in_both_queues(results: Measured) -> Measured:
    """Adds the wired queuing delay to the cell's, which alone would flatter what fills the wire."""
    runs = results.runs
    if runs[WIRED_DELAY].isna().all():
        return results
    both_ms = runs[DELAY.column] + runs[WIRED_DELAY].fillna(0)
    return results.with_runs(runs.assign(**{DELAY.column: both_ms}))


def _gather(results: Measured) -> dict[Key, dict[str, Evidence]]:
    flows: dict[str, Flow] = {each.column: 0 for each in NORMALISED}
    flows |= dict.fromkeys([*NORMALISED.values(), "retransmit_pct", WIRED_DELAY], 0)
    flows |= dict.fromkeys(OF_ALL_FLOWS)
    runs = with_completion_bounds(results.runs)
    of_delays = _in_both_queues(results.for_verdicts)
    found: dict[Key, dict[str, Evidence]] = defaultdict(dict)
    for column, flow in flows.items():
        source = of_delays if column in DELAYS else results
        table = runs if flow is None and column in runs else source.table_with(column, flow)
        name = COMPLETION.column if column == "completion_at_least_s" else column
        for each in evidence(table, column, flow=flow):
            found[key_of(each.about)][name] = each
    return found


def answers(results: Measured) -> list[Answer]:
    found, summaries = _gather(results), defaultdict(list)
    for row in results.summary.to_dict("records"):
        summaries[key_of(row)].append(row)
    made = []
    for (case, setting, group), scope in scopes(results).items():
        about = case, setting, group, scope.traces[0] if len(scope.traces) == 1 else group
        if summary := summaries[case, setting, group]:
            of = Writer(found[case, setting, group], summary, scope)
            words = of.headline(), list(of.sentences()), of.basis(), list(of.cautions())
            made.append(Answer(*about, *words, of.rankings, scope.flows))
        else:
            headline = "No answer: there is no repeat that every algorithm completed."
            made.append(Answer(*about, headline, [], "", [], {}, scope.flows))
    return made


def lead_counts(settings: list[Answer]) -> list[str]:
    """Returns a sentence for each measure: in how many settings of a sweep each algorithm leads."""
    leaders: dict[Measure, Counter[str]] = defaultdict(Counter)
    for answer in settings:
        for measure, ranking in answer.rankings.items():
            if len(ranking.order) > 1:
                leaders[measure][ranking.leader if len(ranking.level) == 1 else ""] += 1
    lines = []
    for measure in sorted(leaders, key=lambda each: each in NORMALISED):
        counts = leaders[measure]
        parts = [(title_of(name), count) for name, count in counts.most_common() if name]
        parts += [("no clear leader", counts[""])] * bool(counts[""])
        words = [f"{name} in {count:,}" for name, count in parts]
        words[0] += f" of {counted(counts.total(), 'setting')}"
        best = measure.best.removeprefix("the ")
        if measure in NORMALISED and any(answer.flows > 1 for answer in settings):
            best += " in the flow under test"
        lines.append(f"{best[0].upper()}{best[1:]}: {listed(words)}.")
    return lines


def ranking_table(made: list[Answer]) -> pd.DataFrame:
    """The numbers behind the answers."""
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
