"""Plans the runs for `robustness`: those of each comparison again, in each variation."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from cellbench.declarations.point import Choice, Point
from cellbench.engines.execute import ENGINES
from cellbench.experiment.keys import declaration_of
from cellbench.experiment.path import path_of
from cellbench.experiment.plan import Comparison, Draw, Plan, Planned, solos_of
from cellbench.experiment.variations import (
    REAL_UPLINK,
    UPLINK_RECORDING,
    VARIATIONS,
    Keys,
    Unchanged,
    Variation,
)
from cellbench.model.run import RecordingOptions
from cellbench.support.errors import BadInput
from cellbench.traces.library import Lookup, find_traces
from cellbench.traces.model import Trace
from cellbench.traces.origins import is_on_this_machine

# One repeat on one trace, and its run of each algorithm
Repeat = tuple[Unchanged, Draw, list[Planned]]


def add_variations(plan: Plan) -> None:
    planner = _Planner(plan)
    for comparison in plan.to_vary:
        planner.add(comparison)
    plan.varied_runs += solos_of([each for each in plan.varied_runs if not each.is_left_unchanged])


def _runs_at(comparison: Comparison, point: Point, trace: Trace, draw: Draw) -> list[Planned]:
    try:
        return list(comparison.runs_at(point, trace, [draw]))
    except BadInput as refusal:
        # Its advice, such as to remove a key, is for a user who has set that key.
        cause = re.sub(r"\. [A-Z][^.]*\.$", ".", str(refusal))
        raise BadInput(f"The path refuses {cause}") from None


class _Planner:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def add(self, comparison: Comparison) -> None:
        point, repeats = comparison.point, []
        for trace in comparison.traces:
            path = path_of(point, trace)
            for draw in comparison.draws:
                runs = list(comparison.runs_at(point, trace, [draw]))
                repeats.append((Unchanged(point, trace, path, runs[0].run), draw, runs))
        about = {name: runs[0].labels[name] for name in ("case", "setting", "group")}
        for variation in VARIATIONS:
            words, reason = variation.words, ""
            try:
                self.plan.varied_runs += self._runs(comparison, variation, repeats)
                if any(variation.is_beyond(was) for was, _, _ in repeats):
                    words = variation.bound_words
            except BadInput as refusal:
                reason = str(refusal)
            described = {"variation": variation.name, "words": words, "reason": reason}
            self.plan.variations.append(about | described)

    def _runs(
        self, comparison: Comparison, variation: Variation, repeats: Sequence[Repeat]
    ) -> list[Planned]:
        """The comparison's runs in this variation. Raises BadInput with the reason for none."""
        for key in comparison.swept:
            if declaration_of(key).name in variation.keys:
                raise BadInput(f"The experiment sweeps {key}.")
        varied = []
        for was, draw, unchanged in repeats:
            runs, keys = unchanged, variation.change(was)
            if keys:
                runs = _runs_at(comparison, self._point(was, keys), was.trace, draw)
            written = " ".join(f"{key}={value}" for key, value in keys.items())
            labels = {"variation": variation.name, "variation_keys": written}
            varied += [
                replace(
                    new, options=RecordingOptions(), labels=new.labels | labels, unchanged=old.run
                )
                for new, old in zip(runs, unchanged, strict=True)
            ]
        if all(each.is_left_unchanged for each in varied):
            raise BadInput(variation.already)
        for run in (each.run for each in varied):
            if reason := ENGINES[run.engine].refusal(run):
                raise BadInput(f"The {run.engine} engine cannot run it: {reason}.")
        return varied

    def _point(self, was: Unchanged, keys: Keys) -> Point:
        # Where a repeat starts depends on its path, and must not move with that.
        choices = {**was.point.choices, "offset": Choice("", was.run.offset_ms)}
        for key, text in keys.items():
            value = self._real_uplink if text == REAL_UPLINK else declaration_of(key).parse(text)
            choices[key] = Choice(text, value)
        # Without places, a refusal names no line of the user's file for a key that is ours.
        places = {key: place for key, place in was.point.places.items() if key not in keys}
        return replace(was.point, choices=choices, places=places)

    @cached_property
    def _real_uplink(self) -> Trace:
        """The recording, if it is on this machine. Robustness alone starts no download."""
        if not is_on_this_machine(UPLINK_RECORDING):
            fetch = f"cellbench trace fetch {UPLINK_RECORDING.partition('/')[0]}"
            raise BadInput(f'Its recording is not on this machine. To get it: "{fetch}".')
        [trace] = find_traces(REAL_UPLINK, Lookup())
        self.plan.traces[trace.name] = trace
        return trace
