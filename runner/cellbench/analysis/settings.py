"""Compares the values of each swept key or parameter, with all else held fixed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from cellbench.analysis.changes import OF_BULK, Change, RunValues, changes, compared_columns
from cellbench.analysis.columns import COMPARISON, key_of_column, swept_columns, under_test
from cellbench.analysis.measured import Measured
from cellbench.analysis.metrics_of_answer import Key
from cellbench.analysis.recommendation import Recommendation
from cellbench.analysis.variants import PARAMETER, name_without, parameter_columns
from cellbench.declarations.key import Role
from cellbench.experiment.keys import declaration_of
from cellbench.support.errors import BadInput

POINT = [*COMPARISON, "tested"]
ABOUT = ["case", "group", "key", "is_choice", "algorithm", "held", "value", "baseline"]
RENAMED = {"before": "baseline_mean", "after": "mean"}
RENAMED |= {"is_before_bound": "is_baseline_bound", "is_after_bound": "is_bound"}

Point = dict[Any, Any]  # one algorithm in one comparison: a row of `runs`, and its number


@dataclass(frozen=True)
class _Contrast:
    about: dict[str, Any]
    baseline: Point
    point: Point


def _is_choice(column: str) -> bool:
    """Whether whoever runs the sender chooses the value, rather than meets it."""
    try:
        key = None if column.startswith(PARAMETER) else declaration_of(key_of_column(column))
    except KeyError:  # a key of a later version
        return False
    return key is None or key.role is Role.TCP or key.name == "pacing_cap"


def _is_default(column: str, written: str) -> bool:
    if column.startswith(PARAMETER):
        return False  # only the module knows its defaults
    if written == "default":  # as `join` writes it
        return True
    try:
        key = declaration_of(key_of_column(column))
        value = key.parse(written)
        return value is None if key.default is None else bool(value == key.parse(key.default))
    except (KeyError, BadInput):
        return False


def _contrasts(points: list[Point], column: str, swept: list[str]) -> Iterator[_Contrast]:
    """Sets each value against the baseline, among points that differ in this column alone."""
    lines: dict[tuple[str, ...], list[Point]] = defaultdict(list)
    for point in points:
        if pd.notna(point[column]):
            others = (name for name in swept if name != column and pd.notna(point[name]))
            held = " ".join(f"{key_of_column(name)}={point[name]}" for name in others)
            algorithm = name_without(point["tested"], [column])
            lines[point["case"], point["group"], algorithm, held].append(point)
    key, is_choice = key_of_column(column), _is_choice(column)
    for (case, group, algorithm, held), line in lines.items():
        baseline = next((each for each in line if _is_default(column, str(each[column]))), line[0])
        for point in line:
            if point is not baseline:
                values = str(point[column]), str(baseline[column])
                about = case, group, key, is_choice, algorithm, held, *values
                yield _Contrast(dict(zip(ABOUT, about, strict=True)), baseline, point)


def _columns(contrast: _Contrast, recommendations: Mapping[Key, Recommendation]) -> list[str]:
    """The objective's columns. Settings with different objectives share throughput and delay."""
    own, other = (
        recommendations[tuple(point[name] for name in COMPARISON)]
        for point in (contrast.point, contrast.baseline)
    )
    columns = list(compared_columns(own))
    is_shared = columns == list(compared_columns(other))
    return columns if is_shared else list(OF_BULK)


def _pairs(contrasts: list[_Contrast], firsts: pd.DataFrame) -> pd.DataFrame:
    """For each contrast, the rows of its runs that share a trace and seed."""
    runs = firsts[["point", "trace", "seed"]].reset_index(names="row")
    numbers = [(each.baseline["point"], each.point["point"]) for each in contrasts]
    table = pd.DataFrame(numbers, columns=["baseline", "point"]).reset_index(names="contrast")
    baselines = runs.rename(columns={"point": "baseline", "row": "baseline_row"})
    return table.merge(runs, on="point").merge(baselines, on=["baseline", "trace", "seed"])


def compare_settings(
    results: Measured, recommendations: Mapping[Key, Recommendation]
) -> pd.DataFrame:
    """A row for each swept value against its baseline, for each algorithm and column.

    `held` has the other swept keys. The baseline is the key's default, or else its first value.
    """
    firsts, swept = under_test(results.runs), swept_columns(results.runs)
    keys = [*swept, *parameter_columns(firsts)]
    firsts = firsts.assign(point=firsts.groupby(POINT, sort=False).ngroup())
    points = firsts.drop_duplicates("point")[["point", *POINT, *keys]].to_dict("records")
    contrasts = [each for column in keys for each in _contrasts(points, column, swept)]
    names = [*ABOUT, "column", *Change(None, 0).as_row()]
    if not contrasts:
        return pd.DataFrame(columns=names).rename(columns=RENAMED)

    values, pairs = RunValues(results), _pairs(contrasts, firsts)
    wanted = [_columns(each, recommendations) for each in contrasts]
    found = {}
    for column in {column for columns in wanted for column in columns}:
        own = pairs[[column in wanted[number] for number in pairs["contrast"]]]
        sides = (values.of(column).loc[own[rows]] for rows in ("baseline_row", "row"))
        found[column] = changes(next(sides), next(sides), own["contrast"])
    rows = [
        each.about | {"column": column} | found[column].get(number, Change(None, 0)).as_row()
        for number, each in enumerate(contrasts)
        for column in wanted[number]
    ]
    return pd.DataFrame(rows, columns=names).rename(columns=RENAMED)
