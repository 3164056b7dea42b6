"""Finds the keys that were given and would have no effect."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from cellbench.declarations.key import Role
from cellbench.declarations.point import Point
from cellbench.experiment.flows import FlowTable, flow_names, flow_tables
from cellbench.experiment.keys import declaration_of
from cellbench.experiment.read import Settings
from cellbench.support.errors import BadInput
from cellbench.traces.model import Trace


def refuse_unmet_needs(settings: Settings, sweep: Sequence[Point], traces: Sequence[Trace]) -> None:
    """Refuses a key that needs another one, if that is nowhere in the sweep."""
    for name, given in settings.items():
        need = declaration_of(name).needs
        if not need or given.is_default or not any(given.values):
            continue
        flows = name.split(".")[1:2] or flow_names(settings) or [""]
        is_met = any(need.is_met(FlowTable(point, flow)) for point in sweep for flow in flows)
        tested = (flow_tables(point)[0] for point in sweep)
        if not is_met and not any(need.is_met_by_trace(k, each) for k in tested for each in traces):
            raise BadInput(
                f"{given.place}: this would be ignored. Remove it, or set {need.advice}."
            )


def refuse_unread_keys(settings: Settings, read: set[str]) -> None:
    """Refuses a key that planning never asked for, as when it is declared and not yet used."""
    read_names = {name.rpartition(".")[2] for name in read}  # a flow's own key stands for the top's
    for name, given in settings.items():
        key = declaration_of(name)
        is_off = key.needs and not any(given.values)
        is_read = key.role in (Role.COMPARED, Role.ANSWER) or key.name in read_names
        if given.is_default or is_off or is_read:
            continue
        raise BadInput(
            f"{given.place}: nothing reads this key, so it would be ignored. Remove it. "
            "This is a fault in cellbench, not in your experiment."
        )


def idle_sweeps(sweep: Sequence[Point], runs: Sequence[str]) -> Iterator[str]:
    """Yields each swept key whose values all give the same runs. `runs` describes each point's."""
    for name in sweep[0].choices:
        if len({point.choices[name].written for point in sweep}) < 2:
            continue
        outcomes: Mapping[tuple[str, ...], set[str]] = defaultdict(set)
        for point, described in zip(sweep, runs, strict=True):
            others = tuple(each.written for key, each in point.choices.items() if key != name)
            outcomes[others].add(described)
        if all(len(found) == 1 for found in outcomes.values()):
            yield name
