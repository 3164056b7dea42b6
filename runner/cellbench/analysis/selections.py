"""Finds the planned runs that each expectation is about, so that a mistake shows before any run."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from cellbench.analysis.expected_metrics import refuse_unknown_columns, refuse_unmeasurable
from cellbench.experiment.expectation import LABELS, Expectation, read_expectation, selector
from cellbench.experiment.plan import Plan, Planned
from cellbench.experiment.read import Experiment
from cellbench.model.columns import SWEPT
from cellbench.results.store import Json
from cellbench.support.errors import BadInput, at

_STORED_NAMES = {"metric": "figure", "over_metric": "over_figure"}  # in format 1 of results.json


@dataclass(eq=False)
class _Cell:
    """The repeats of one algorithm on one trace, in one setting."""

    values: dict[str, Any]  # of its labels, and of every key that is set
    swept: list[str]
    planned: Planned  # the first
    numbers: list[int] = field(default_factory=list)  # places among the folder's main runs

    def title(self, per: str = "trace") -> str:
        parts = (self.values[name] for name in ("case", per, "algorithm"))
        return " ".join(filter(None, (*parts, self.planned.labels["setting"])))


def _cells(experiment: Experiment, plan: Plan) -> list[_Cell]:
    cells: dict[tuple[str, ...], _Cell] = {}
    main = (each for each in plan.runs if not each.is_solo and not each.is_cross_check)
    for number, planned in enumerate(main):
        labels = planned.labels | {"algorithm": planned.run.flows[0].label}
        identity = tuple(labels[name] for name in (*LABELS, "setting"))
        if identity not in cells:
            settings = experiment.cases[labels["case"]]
            swept = [key for key in settings if SWEPT + key in labels]
            values = {key: given.value for key, given in settings.items()}
            values |= {key: selector(key)(labels[SWEPT + key]) for key in swept}
            cells[identity] = _Cell(values | {key: labels[key] for key in LABELS}, swept, planned)
        cells[identity].numbers.append(number)
    return list(cells.values())


def _selected(expectation: Expectation, cells: Sequence[_Cell], is_whole: bool) -> list[_Cell]:
    """The cells that `where` selects. Only in the whole experiment must each listed value occur."""
    where = expectation.where
    found = [cell for cell in cells if all(cell.values.get(key) in where[key] for key in where)]
    # A value that occurs nowhere is the likelier mistake, so it is named first.
    for among in (cells, found) if found else (cells,):
        for key, wanted in where.items():
            present = {cell.values.get(key) for cell in among}
            absent = [written for value, written in wanted.items() if value not in present]
            if absent and (is_whole or len(absent) == len(wanted)):
                fix = "Give a value that the experiment sets."
                if key in LABELS:
                    fix = f"They have: {', '.join(sorted(filter(None, present))) or 'none'}."
                runs = "run" if among is cells else "selected run"
                raise BadInput(f'no {runs} has {key} = "{absent[0]}". {fix}')
    if not found:
        raise BadInput("no run has all the values of `where` at once. Take one out.")
    return found


def _with_divisors(
    expectation: Expectation, selected: Iterable[_Cell], cells: Sequence[_Cell]
) -> list[tuple[_Cell, _Cell]]:
    """Pairs each cell with its divisor, which is like it in all that `over` does not name."""
    pairs, over = [], expectation.over
    indexes: dict[tuple[str, ...], dict[tuple[Any, ...], list[_Cell]]] = {}
    for cell in selected:
        names = dict.fromkeys([*LABELS, *cell.swept, *expectation.where, *over])
        key = tuple(name for name in names if name != "group" or "trace" not in over)
        if key not in indexes:
            indexes[key] = defaultdict(list)
            for each in cells:
                indexes[key][tuple(map(each.values.get, key))].append(each)
        found = indexes[key][tuple(map((cell.values | over).get, key))]
        if not found:
            raise BadInput(f"no run is like {cell.title()} but for `over`. Add it to the sweep.")
        if len(found) > 1:
            raise BadInput(
                f"`over` could mean {found[0].title()} or {found[1].title()}. Name the rest in it."
            )
        if found[0] is not cell or expectation.over_metric != expectation.metric:
            pairs.append((cell, found[0]))
    if not pairs:
        raise BadInput("this divides a metric by itself. In `over`, name what differs.")
    return pairs


def _checks(
    expectation: Expectation, selected: Sequence[_Cell], cells: Sequence[_Cell]
) -> list[Json]:
    divisor = expectation.over_metric
    pairs = _with_divisors(expectation, selected, cells) if divisor else [(c, c) for c in selected]
    checks: dict[tuple[str, str], Json] = {}
    for cell, other in pairs:
        title = cell.title(expectation.per)
        empty = {"case": title, "of": [], "over": []}
        check = checks.setdefault((title, cell.values["group"]), empty)
        with at(title):
            refuse_unmeasurable(expectation.metric, cell.planned, len(cell.numbers))
            check["of"] += cell.numbers
        if divisor:
            with at(other.title()):
                refuse_unmeasurable(divisor, other.planned, len(other.numbers))
                check["over"] += other.numbers
    return list(checks.values())


def _narrowed(table: Json, expectation: Expectation, selected: Sequence[_Cell]) -> Json:
    """The table without the values of `where` that --quick or a flag took out of the sweep."""
    where = {}
    for key, wanted in expectation.where.items():
        present = {cell.values.get(key) for cell in selected}
        kept = [written for value, written in wanted.items() if value in present]
        where[key] = kept if len(kept) > 1 else kept[0]
    return table | {"where": where} if where else table


def plan_expectations(experiment: Experiment, plan: Plan) -> tuple[list[Json], Experiment]:
    """Returns the expectations as they are stored, and the experiment with those that fit its runs.

    A selection that matches nothing is refused. But where flags changed the experiment, they may
    have taken the runs away on purpose: then the expectation stays, and cannot hold.
    """
    cells = _cells(experiment, plan) if experiment.expectations else []
    is_whole, planned, fitting = not (experiment.is_quick or experiment.is_changed), [], {}
    for name, table in experiment.expectations.items():
        expectation = read_expectation(name, table, experiment.place_of)
        refuse_unknown_columns(expectation, experiment.place_of)
        try:
            selected = _selected(expectation, cells, is_whole)
            checks = _checks(expectation, selected, cells)
            fitting[name] = _narrowed(table, expectation, selected)
        except BadInput as error:
            if not experiment.is_changed:
                raise BadInput(f"{experiment.place_of(f'expect.{name}')}: {error}") from None
            plan.notes[f"expect.{name} cannot hold: {error}"], checks = None, []
        # The checks stand for the selections, whose parsed values JSON cannot hold.
        stored = asdict(replace(expectation, where={}, over={})) | {"checks": checks}
        planned.append({_STORED_NAMES.get(key, key): value for key, value in stored.items()})
    return planned, replace(experiment, expectations=fitting)
