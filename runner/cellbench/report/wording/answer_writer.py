"""Writes what surrounds a recommendation: other facts, the basis, and cautions."""

from collections.abc import Iterator
from typing import Any

from cellbench.analysis.metrics_of_answer import LINK_USE, MEAN_DELAYS, WIRED_DELAY
from cellbench.analysis.paired import SEEDS, Evidence
from cellbench.analysis.recommendation import Obstacle, Recommendation
from cellbench.report.scope import Scope
from cellbench.report.wording.limits import fairness_times, lower_bounds
from cellbench.report.wording.measures import COMPLETION, DELAY, THROUGHPUT
from cellbench.report.wording.sentences import each_with, noun_of, titles, unit_of
from cellbench.report.words import counted, listed, name_and_unit, number, title_of

# Besides the compared columns
READ_COLUMNS = [THROUGHPUT.column, DELAY.column, LINK_USE, WIRED_DELAY, "retransmit_pct"]
READ_COLUMNS += ["transfers_unfinished"]


class Writer:
    def __init__(
        self,
        choice: Recommendation,
        scope: Scope,
        found: dict[str, Evidence],
        compared: list[str],
        summary_row: dict[Any, Any],
        bounded: dict[str, list[str]],
    ) -> None:
        self.choice, self.scope, self.found, self.first = choice, scope, found, summary_row
        self.names, self.bounded = choice.algorithms, bounded
        self.compared = {column: found[column] for column in compared if column in found}

    def _each(self, column: str, scale: float = 1, unit: str = "") -> str:
        means = self.found[column].means.items()
        return each_with({name: scale * mean for name, mean in means}, unit)

    def _facts_of_one(self) -> Iterator[str]:
        for column, each in self.compared.items():
            if not column.endswith("_norm"):  # which is 1 without a rival
                [mean] = each.means.values()
                bound = "at least " * bool(self.bounded.get(column))
                yield f"{name_and_unit(column)[0]}: {bound}{number(mean)}{unit_of(column)}."

    def facts(self) -> Iterator[str]:
        obstacle = self.choice.obstacle
        if obstacle is Obstacle.ONE_ALGORITHM:
            yield from self._facts_of_one()
        is_unfinished = obstacle is Obstacle.UNFINISHED_TRANSFERS and not self.scope.load
        if is_unfinished and COMPLETION.column in self.found:
            yield f"Unfinished transfers per flow: {self._each('transfers_unfinished')}."
            bounds = self._each(COMPLETION.column, unit=" s")
            yield f"The mean completion time is at least {bounds}."
        if obstacle is Obstacle.LINK_HARDLY_USED and LINK_USE in self.found:
            yield f"The link is filled to {self._each(LINK_USE, 100, '%')}."
        yield from fairness_times(self.scope)
        if self.scope.is_staggered and self.choice.recommended:
            yield "Utilisation, and the throughput and delay of one flow, cover the whole run."

    def basis(self) -> str:
        each = of_all_runs = self.found[THROUGHPUT.column]
        if self.scope.load:  # a run in which no transfer arrived has no times
            each = min((each, *self.choice.evidence.values()), key=lambda one: one.count)
        is_normalised = self.first["traces"] > 1 and any(c.endswith("_norm") for c in self.compared)
        normalised = (
            " A percentage without two numbers beside it comes from the normalised columns, in "
            "which each recording counts alike."
        ) * (is_normalised and len(self.names) > 1)
        if each.count == 1:
            sample = "One run each" if self.first["runs"] == 1 else "One recording"
            sample = sample if each is of_all_runs else "One sample"
            return f"{sample} gives no interval. Add repeats or traces to get one.{normalised}"
        if each.unit == "recordings":
            return f"Intervals are paired, over {each.count} recordings.{normalised}"
        start = (
            "All runs start at the same place in the trace, so this holds for that start only, and "
            "not for the recording. To start elsewhere too, give `repeats` and no `offset`."
        )
        if all(one.is_constant for one in (each, *self.compared.values())):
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
            words += (
                " The first repeats of all seeds start at the same place, and count as one, so "
                "these means differ from those of summary.csv."
            )
        return f"{words}{normalised}"

    def caveats(self) -> Iterator[str]:
        """The cautions without which the headline would mislead."""
        first, scope = self.first, self.scope
        if synthetic := first["synthetic_traces"]:
            traces = counted(first["traces"], "trace")
            yield f"SYNTHETIC stand-ins, not recordings: {synthetic} of {traces}."
        if WIRED_DELAY in self.found and self.compared.keys() & set(MEAN_DELAYS):
            yield "This answer's mean delay is that of the wired queue and the cell's together."
        if scope.averaged_names[1:] and not scope.load:
            names = listed(scope.averaged_names)
            yield f"The metrics of transfers or video are means over the flows {names}."
        if first["trace_note"]:
            yield first["trace_note"]
        if absent := [name for name in scope.algorithms if name not in self.names]:
            yield f"No run was completed by {titles(absent, 'or')}."
        if left_out := scope.repeats - first["runs"]:
            yield (
                f"Left out, since not every algorithm completed them: {left_out} of "
                f"{counted(scope.repeats, 'repeat')}."
            )
        for name in self.choice.tied:
            if failed := scope.failed_runs.get(name):
                yield f"{title_of(name)} itself failed in {counted(failed, 'run')}."
        for name, cut_off_s in scope.overdue_s.items():
            yield f"With {title_of(name)}, a transfer was unfinished after {number(cut_off_s)} s."
        for column, each in self.choice.evidence.items():
            if len(self.names) > 1 and each.repeats < first["runs"]:
                some = f"{each.repeats} of {first['runs']} repeats"
                yield f"The {noun_of(column)} rests on the {some} in which all have one."

    def cautions(self) -> Iterator[str]:
        """The other cautions."""
        if silent := self.first["runs_without_delay"]:
            yield f"Delays leave out {counted(silent, 'repeat')} in which some delivered nothing."
        has_rivals = len(self.names) > 1
        yield from lower_bounds(self.scope, has_rivals and COMPLETION.column in self.compared)
        for column, each in self.compared.items():
            if lacking := [name for name in self.names if name not in each.values]:
                yield f"There is no {noun_of(column)} for {titles(lacking, 'or')}."
        if has_rivals and DELAY.column not in self.found and not self.choice.has_call:
            reason = "." if self.scope.understated_repeats else ": some algorithm has none."
            yield f"Delays cannot be compared{reason}"
        if WIRED_DELAY in self.found and not self.choice.has_call:
            yield f"In the wired queue the mean delay is {self._each(WIRED_DELAY, unit=' ms')}."
        if self.scope.has_stage_drops and "retransmit_pct" in self.found:
            yield (
                "Queuing delay does not show the packets that were dropped before the queue. "
                f"Of the bytes sent, retransmissions are {self._each('retransmit_pct', unit='%')}."
            )
        if self.scope.runs_with_caution:
            yield f"With a caution in runs.csv: {counted(self.scope.runs_with_caution, 'run')}."
