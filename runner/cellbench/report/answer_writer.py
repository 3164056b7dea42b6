"""Writes the answer for one comparison: its headline, reasons, basis and cautions."""

from collections.abc import Iterator
from typing import Any

from cellbench.analysis.paired import SEEDS, Evidence
from cellbench.analysis.ranking import Ranking
from cellbench.report import sentences
from cellbench.report.limits import fairness_times, lower_bounds
from cellbench.report.scope import Scope
from cellbench.report.sentences import COMPLETION, DELAY, FAIRNESS, THROUGHPUT, VIDEO, Measure
from cellbench.report.words import counted, listed, name_and_unit, number, title_of

# If the leader never began a larger fraction of its transfers, the run was too short.
MOST_NOT_BEGUN = 0.1
LEAST_STALL_S = 0.1  # that a viewer notices
MEASURES = (THROUGHPUT, DELAY, FAIRNESS, COMPLETION, VIDEO)
NORMALISED = {THROUGHPUT: "throughput_norm", DELAY: "queue_delay_mean_norm"}
WIRED_DELAY = "wired_queue_delay_mean_ms"


class Writer:
    def __init__(
        self, found: dict[str, Evidence], summary: list[dict[Any, Any]], scope: Scope
    ) -> None:
        self.found, self.first, self.scope = found, summary[0], scope
        self.names = [row["algorithm"] for row in summary]
        self.rankings: dict[Measure, Ranking] = {}
        self.is_too_short = self._is_too_short()
        # Flow 0's throughput is not ranked if it is one of many identical flows, whose shares are
        # random, or a workload, which sends only what it needs.
        is_workload = VIDEO.column in found or "transfers_done" in found
        is_one_of_many = scope.flows > 1 and scope.flow_names == 1
        skipped = {THROUGHPUT: is_workload or is_one_of_many, COMPLETION: self.is_too_short}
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

    def _is_too_short(self) -> bool:
        """Whether the lead in completion time could be due to transfers that did not finish.

        An algorithm that is behind with a lower bound is behind for certain.
        """
        if COMPLETION.column not in self.found:
            return False
        ranking = Ranking(self.found[COMPLETION.column], lowest=True)
        done, left = self._means("transfers_done"), self._means("transfers_unfinished")
        doubled_s = self._means("completion_doubled_s")
        beaten_s = [ranking.mean[name] for name in ranking.order if name not in ranking.level]
        return any(
            not done[name]
            or left[name] - 1 > MOST_NOT_BEGUN * (left[name] + done[name])
            or any(doubled_s[name] >= other_s for other_s in beaten_s)
            for name in ranking.tied
        )

    def _choice_for(self, aim: Measure) -> str:
        """The choice by a workload's metric, with any stalls that this metric would hide."""
        ranking = self.rankings[aim]
        words = sentences.choice_for(ranking, aim)
        overdue_s = [self.scope.overdue_s.get(name, 0) for name in ranking.tied]
        if aim == COMPLETION and any(overdue_s) and not ranking.is_open:
            return f"{words}, though a transfer was unfinished after {number(max(overdue_s))} s"
        if aim == VIDEO:
            stalls = Ranking(self.found["video_stall_s"], lowest=True)
            more_s = max(stalls.mean[name] for name in ranking.tied) - stalls.mean[stalls.leader]
            if more_s >= LEAST_STALL_S:
                least = sentences.titles(stalls.tied, "or")
                if ranking.is_open:
                    return f"{words}, and video stalls least with {least}"
                price = f"at {number(more_s)} s more of stalls"
                return f"{words} {price}, and {least} for the least stalling"
        return words

    def headline(self) -> str:
        if len(self.names) == 1:
            return f"Only {title_of(self.names[0])} has results, so there is nothing to compare."
        aim = next((each for each in (VIDEO, COMPLETION, FAIRNESS) if each in self.rankings), None)
        if self.is_too_short:
            return (
                "No choice: transfers that did not finish could change the order. Run for longer."
            )
        if aim:
            words = self._choice_for(aim)
        elif self.scope.fairness["jain_lifetime"].notna().any() and self.scope.is_staggered:
            return "No answer: fairness was not measured in a time in which all TCP flows run."
        elif not any(self._means(THROUGHPUT.column).values()):
            return "No algorithm delivered anything."
        elif THROUGHPUT not in self.rankings:
            return "No answer: in no repeat do all algorithms have the metric that matters here."
        elif DELAY in self.rankings:
            words = sentences.choice(self.rankings[THROUGHPUT], self.rankings[DELAY])
        else:
            words = sentences.choice_for(self.rankings[THROUGHPUT], THROUGHPUT)
        decisive = [self.rankings[each] for each in ([aim] if aim else self.rankings)]
        if any(ranking.evidence.count == 1 for ranking in decisive):
            words = f"going by one sample, {words}"
        elif self.found[THROUGHPUT.column].unit == SEEDS:
            words = f"going by one start in the trace, {words}"
        return f"{words[0].upper()}{words[1:]}."

    def _facts(self) -> Iterator[str]:
        for measure in MEASURES:
            if measure.column in self.found:
                [mean] = self._means(measure.column).values()
                bound = "at least " * (measure == COMPLETION and bool(self.scope.cut_short))
                yield f"{name_and_unit(measure.column)[0]}: {bound}{number(mean)}{measure.unit}."

    def sentences(self) -> Iterator[str]:
        if len(self.names) == 1:
            yield from self._facts()
            yield from fairness_times(self.scope)
            return
        if VIDEO in self.rankings:
            yield self._leader(VIDEO)
            yield f"Video stalls for {self._each('video_stall_s', unit=' s')}."
        if self.is_too_short:
            yield f"Unfinished transfers per flow: {self._each('transfers_unfinished')}."
            bounds = self._each(COMPLETION.column, unit=" s")
            yield f"The mean completion time is at least {bounds}."
        elif COMPLETION in self.rankings:
            yield self._leader(COMPLETION)
        if FAIRNESS in self.rankings:
            yield self._leader(FAIRNESS)
        yield from fairness_times(self.scope)
        if "utilisation" in self.found:
            yield f"All flows together fill the link to {self._each('utilisation', 100, '%')}."
        own = [measure for measure in NORMALISED if measure in self.rankings]
        if self.scope.flows > 1:
            flow = f"In the flow under test, one of {self.scope.flows}"
            flow += ", over the whole run" * self.scope.is_staggered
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
        start = (
            "All runs start at the same place in the trace, so this holds for that start only, and "
            "not for the recording. To start elsewhere too, give `repeats` and no `offset`."
        )
        ranked = [each, *(ranking.evidence for ranking in self.rankings.values())]
        if all(len(set(values)) == 1 for one in ranked for values in one.values.values()):
            words = f"All {each.count} {each.unit} were identical, so they give no interval."
        elif each.unit == SEEDS:
            words = f"Intervals are paired, over {each.count} seeds."
        else:
            is_part = any("@window=" in name for name in self.scope.traces)
            words = (
                f"Intervals are paired, over {each.count} repeats of one recording, and hold for "
                f"{'this part of it' if is_part else 'that one'} only."
            )
        if each.unit == SEEDS:
            words += f" {start}"
        elif each.count * self.first["traces"] < each.repeats:
            words += " The first repeats of all seeds start at the same place, and count as one."
        return f"{words}{normalised}"

    def cautions(self) -> Iterator[str]:
        first = self.first
        if synthetic := first["synthetic_traces"]:
            traces = counted(first["traces"], "trace")
            yield f"SYNTHETIC stand-ins, not recordings: {synthetic} of {traces}."
        if first["trace_note"]:
            yield first["trace_note"]
        if absent := [name for name in self.scope.algorithms if name not in self.names]:
            yield f"No run was completed by {sentences.titles(absent, 'or')}."
        if left_out := self.scope.repeats - first["runs"]:
            yield (
                f"Left out, since not every algorithm completed them: {left_out} of "
                f"{counted(self.scope.repeats, 'repeat')}."
            )
        if silent := first["runs_without_delay"]:
            yield f"Delays leave out {counted(silent, 'repeat')} in which some delivered nothing."
        yield from lower_bounds(self.scope, len(self.names) > 1 and COMPLETION in self.rankings)
        for measure, ranking in self.rankings.items():
            if lacking := [name for name in self.names if name not in ranking.mean]:
                yield f"There is no {measure.name} for {sentences.titles(lacking, 'or')}."
            if ranking.evidence.repeats < first["runs"] - silent * (measure == DELAY):
                some = f"{ranking.evidence.repeats} of {first['runs']} repeats"
                yield f"The ranking by {measure.name} rests on the {some} in which all have one."
        if len(self.names) > 1 and DELAY not in self.rankings:
            reason = "." if self.scope.understated_repeats else ": some algorithm has none."
            yield f"Delays cannot be compared{reason}"
        if WIRED_DELAY in self.found:
            yield (
                "This answer goes by the delay of the wired queue and the cell's together. In the "
                f"wired queue it is {self._each(WIRED_DELAY, unit=' ms')}."
            )
        if self.scope.has_stage_drops and "retransmit_pct" in self.found:
            yield (
                "Queuing delay does not show the packets that were dropped before the queue. "
                f"Of the bytes sent, retransmissions are {self._each('retransmit_pct', unit='%')}."
            )
        if self.scope.runs_with_caution:
            yield f"With a caution in runs.csv: {counted(self.scope.runs_with_caution, 'run')}."
