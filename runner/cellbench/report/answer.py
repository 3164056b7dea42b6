"""The answer for each group and setting: which algorithm to choose, and how sure that is."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cellbench.analysis.columns import COMPARISON, under_test
from cellbench.analysis.measured import Measured
from cellbench.analysis.paired import Evidence, Flow, evidence
from cellbench.analysis.ranking import Ranking
from cellbench.report import sentences
from cellbench.report.sentences import COMPLETION, DELAY, FAIRNESS, THROUGHPUT, VIDEO, Measure
from cellbench.report.words import counted, listed, name_and_unit, number, title_of

# If a larger fraction of transfers is unfinished, the mean of the rest favours slow algorithms.
MOST_UNFINISHED = 0.1
MEASURES = (THROUGHPUT, DELAY, FAIRNESS, COMPLETION, VIDEO)
NORMALISED = {THROUGHPUT: "throughput_norm", DELAY: "queue_delay_mean_norm"}
OF_ALL_FLOWS = ["jain", "utilisation", "completion_mean_s", "transfers_done"]
OF_ALL_FLOWS += ["transfers_unfinished", "video_mbps", "video_stall_s"]

Key = tuple[str, ...]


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


def _key(row: dict[Any, Any]) -> Key:
    return tuple(row[name] for name in COMPARISON)


def _gather(results: Measured) -> dict[Key, dict[str, Evidence]]:
    flows: dict[str, Flow] = {each.column: 0 for each in NORMALISED}
    flows |= dict.fromkeys([*NORMALISED.values(), "retransmit_pct"], 0)
    flows |= dict.fromkeys(OF_ALL_FLOWS)
    found: dict[Key, dict[str, Evidence]] = defaultdict(dict)
    for column, flow in flows.items():
        if flow == 0 or column in results.runs or column in results.fairness:
            for each in evidence(results.table_with(column, flow), column, flow=flow):
                found[_key(each.about)][column] = each
    return found


class _Writer:
    """Writes the answer for one comparison."""

    def __init__(
        self, found: dict[str, Evidence], summary: list[dict[Any, Any]], plan: dict[Any, Any]
    ) -> None:
        self.found, self.first, self.plan = found, summary[0], plan
        self.names = [row["algorithm"] for row in summary]
        self.rankings: dict[Measure, Ranking] = {}
        self.too_many_unfinished = self._has_many_unfinished()
        # Flow 0's throughput is not ranked if it is one of many identical flows, whose shares are
        # random, or a workload, which sends only what it needs.
        is_workload = VIDEO.column in found or "transfers_done" in found
        is_one_of_many = plan["flows"] > 1 and plan["flow_names"] == 1
        skipped = {THROUGHPUT: is_workload or is_one_of_many, COMPLETION: self.too_many_unfinished}
        for measure in MEASURES:
            # On one trace both give the same ratios, and a best of 0 cannot be divided by.
            is_normalised = measure in NORMALISED and self.first["traces"] > 1
            each = found.get(NORMALISED[measure] if is_normalised else measure.column)
            if each and not skipped.get(measure):
                self.rankings[measure] = Ranking(each, measure.lowest)

    def _means(self, column: str) -> dict[str, float]:
        return Ranking(self.found[column]).mean

    def _each(self, column: str, scale: float = 1, unit: str = "") -> str:
        means = self._means(column).items()
        return listed([f"{number(scale * v)}{unit} with {title_of(name)}" for name, v in means])

    def _leader(self, measure: Measure) -> str:
        return sentences.leader_sentence(
            self.rankings[measure], measure, self._means(measure.column)
        )

    def _has_many_unfinished(self) -> bool:
        if "transfers_unfinished" not in self.found:
            return False
        done, left = self._means("transfers_done"), self._means("transfers_unfinished")
        return any(left[name] > MOST_UNFINISHED * (left[name] + done[name]) for name in left)

    def headline(self) -> str:
        if len(self.names) == 1:
            return f"Only {title_of(self.names[0])} has results, so there is nothing to compare."
        aim = next((each for each in (VIDEO, COMPLETION, FAIRNESS) if each in self.rankings), None)
        if self.too_many_unfinished:
            return "Too many transfers did not finish to rank completion times. Run for longer."
        if aim:
            words = sentences.choice_for(self.rankings[aim], aim)
        elif not any(self._means(THROUGHPUT.column).values()):
            return "No algorithm delivered anything."
        elif THROUGHPUT not in self.rankings:
            return "No answer: in no repeat do all algorithms have the metric that matters here."
        elif DELAY in self.rankings:
            words = sentences.choice(self.rankings[THROUGHPUT], self.rankings[DELAY])
        else:
            words = sentences.choice_for(self.rankings[THROUGHPUT], THROUGHPUT)
        if self.found[THROUGHPUT.column].count == 1:
            words = f"going by one sample, {words}"
        return f"{words[0].upper()}{words[1:]}."

    def _facts(self) -> Iterator[str]:
        for measure in MEASURES:
            if measure.column in self.found:
                [mean] = self._means(measure.column).values()
                yield f"{name_and_unit(measure.column)[0]}: {number(mean)}{measure.unit}."

    def sentences(self) -> Iterator[str]:
        if len(self.names) == 1:
            yield from self._facts()
            return
        if VIDEO in self.rankings:
            yield self._leader(VIDEO)
            yield f"Video stalls for {self._each('video_stall_s', unit=' s')}."
        if self.too_many_unfinished:
            yield f"Unfinished transfers per flow: {self._each('transfers_unfinished')}."
        elif COMPLETION in self.rankings:
            yield self._leader(COMPLETION)
        if FAIRNESS in self.rankings:
            yield self._leader(FAIRNESS)
        if "utilisation" in self.found:
            yield f"All flows together fill the link to {self._each('utilisation', 100, '%')}."
        own = [measure for measure in NORMALISED if measure in self.rankings]
        if self.plan["flows"] > 1:
            flow = f"In the flow under test, one of {self.plan['flows']}"
            yield from (f"{flow}: {self._leader(measure)}" for measure in own)
            return
        yield from map(self._leader, own)
        if len(own) == 2:
            yield from sentences.trade_off_sentences(*(self.rankings[each] for each in own))

    def basis(self) -> str:
        each = self.found[THROUGHPUT.column]
        normalised = " Percentages compare normalised means." * (self.first["traces"] > 1)
        if each.count == 1:
            sample = "One run each" if self.first["runs"] == 1 else "One recording"
            return f"{sample} gives no interval. Add repeats or traces to get one.{normalised}"
        if each.unit == "recordings":
            return f"Intervals are paired, over {each.count} recordings.{normalised}"
        ranked = [each, *(ranking.evidence for ranking in self.rankings.values())]
        if all(len(set(values)) == 1 for one in ranked for values in one.values.values()):
            return f"All {each.count} repeats were identical, so they give no interval.{normalised}"
        return (
            f"Intervals are paired, over {each.count} repeats of one recording, and hold for "
            f"that one only.{normalised}"
        )

    def cautions(self) -> Iterator[str]:
        first = self.first
        if synthetic := first["synthetic_traces"]:
            traces = counted(first["traces"], "trace")
            yield f"SYNTHETIC stand-ins, not recordings: {synthetic} of {traces}."
        if absent := [name for name in self.plan["algorithms"] if name not in self.names]:
            yield f"No run was completed by {sentences.titles(absent, 'or')}."
        if left_out := self.plan["repeats"] - first["runs"]:
            yield (
                f"Left out, since not every algorithm completed them: {left_out} of "
                f"{counted(self.plan['repeats'], 'repeat')}."
            )
        if silent := first["runs_without_delay"]:
            yield f"Delays leave out {counted(silent, 'repeat')} in which some delivered nothing."
        for measure, ranking in self.rankings.items():
            if lacking := [name for name in self.names if name not in ranking.mean]:
                yield f"There is no {measure.name} for {sentences.titles(lacking, 'or')}."
            if ranking.evidence.repeats < first["runs"] - silent * (measure == DELAY):
                some = f"{ranking.evidence.repeats} of {first['runs']} repeats"
                yield f"The ranking by {measure.name} rests on the {some} in which all have one."
        if len(self.names) > 1 and DELAY not in self.rankings:
            yield "Delays cannot be compared: some algorithm has none."
        if self.plan["stage_drops"] and "retransmit_pct" in self.found:
            yield (
                "Queuing delay does not show the packets that were dropped before the queue. "
                f"Of the bytes sent, retransmissions are {self._each('retransmit_pct', unit='%')}."
            )
        if self.plan["cautions"]:
            yield f"With a caution in runs.csv: {counted(self.plan['cautions'], 'run')}."


def _plans(runs: pd.DataFrame) -> dict[Key, dict[str, Any]]:
    """What was asked for in each comparison, whether or not it was done."""
    firsts = under_test(runs)
    stage_drops = firsts["drops"] - firsts["queue_drops"] - firsts["random_drops"]  # a policer's
    firsts = firsts.assign(has_caution=firsts["caution"] != "", stage_drops=stage_drops)
    each = firsts.groupby(COMPARISON, sort=False)
    table = each.agg(algorithms=("algorithm", "unique"), cautions=("has_caution", "sum"))
    table["stage_drops"] = each["stage_drops"].sum()
    table["repeats"] = (
        firsts.drop_duplicates([*COMPARISON, "trace", "seed"]).groupby(COMPARISON).size()
    )
    table["trace"], table["traces"] = each["trace"].first(), each["trace"].nunique()
    table["flow_names"] = runs.groupby(COMPARISON)["flow_name"].nunique()
    table["flows"] = runs.groupby(COMPARISON)["flow"].max() + 1
    return {_key(row): row for row in table.reset_index().to_dict("records")}  # type: ignore[misc]


def answers(results: Measured) -> list[Answer]:
    found, summaries = _gather(results), defaultdict(list)
    for row in results.summary.to_dict("records"):
        summaries[_key(row)].append(row)
    made = []
    for (case, setting, group), plan in _plans(results.runs).items():
        about = case, setting, group, plan["trace"] if plan["traces"] == 1 else group
        if summary := summaries[case, setting, group]:
            of = _Writer(found[case, setting, group], summary, plan)
            words = of.headline(), list(of.sentences()), of.basis(), list(of.cautions())
            made.append(Answer(*about, *words, of.rankings, plan["flows"]))
        else:
            headline = "No answer: there is no repeat that every algorithm completed."
            made.append(Answer(*about, headline, [], "", [], {}, plan["flows"]))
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
