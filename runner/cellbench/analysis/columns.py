"""The columns that say what a row is about, and the order of a sweep's values."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from cellbench.analysis.variants import PARAMETER, with_variant_columns
from cellbench.declarations.column import Scope
from cellbench.model.columns import SWEPT
from cellbench.results.columns import MEASURED, names_of
from cellbench.support.errors import BadInput, suggest
from cellbench.support.units import BPS_PER, BYTES_PER, MS_PER, split_quantity

# Algorithms are compared only among rows that agree in these.
COMPARISON = ["case", "setting", "group"]
OF_TRANSFERS, OF_VIDEO = names_of(Scope.TRANSFERS), names_of(Scope.VIDEO)
OF_CALLS = names_of(Scope.CALL)
UDP_KINDS = ("udp", "call")
OF_COMPETITION = [name for name in MEASURED if "competing" in name]
OF_COMPETITION += ["goodput_alone_mbps", "transfers_unfinished", "window_s"]


def under_test(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of flow 0."""
    return table[table["flow"] == 0]


def run_numbers(runs: pd.DataFrame) -> "pd.Series[int]":
    """For each row, its run's place in the table, from 0. An id can stand in several cases."""
    return (runs["flow"] == 0).cumsum() - 1


def first_rows(runs: pd.DataFrame) -> "pd.Series[int]":
    """For each row, the index of its run's row of flow 0."""
    return runs.index.to_series().where(runs["flow"] == 0).ffill().astype(int)


def has_several_flows(runs: pd.DataFrame) -> bool:
    """Whether any run has. If none does, the tables of fairness are empty, and need not be made."""
    return bool(runs["flow"].any())


def done_under_test(runs: pd.DataFrame) -> pd.DataFrame:
    """Flow 0's rows of the runs that were completed."""
    return under_test(runs[runs["status"] == "ok"])


def algorithms_of(runs: pd.DataFrame) -> list[str]:
    """The algorithms of these runs: those under test first, and then those of other flows."""
    return list(pd.concat([runs["tested"], runs["algorithm"]]).dropna().unique())


def swept_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns if name.startswith(SWEPT)]


def key_of_column(column: str) -> str:
    """The name of the key or the variant's parameter whose values this column holds."""
    return column.removeprefix(SWEPT if column.startswith(SWEPT) else PARAMETER)


def column_of(table: pd.DataFrame, name: str) -> str:
    """The column of the key of this name if it is swept throughout, or else of this name.

    Failing both, it is the column of a variant's swept parameter.
    """
    swept = SWEPT + name
    if swept in table and (name not in table or table[swept].notna().all()):
        return swept
    if name in table:
        return name
    if PARAMETER + name in table:
        return PARAMETER + name
    known = map(key_of_column, table.columns)
    raise BadInput(f'"{name}" is neither a column nor a swept key. {suggest(name, known)}')


def holds(column: "pd.Series[Any]", value: object) -> "pd.Series[bool]":
    """Whether each row has the value. Swept values are text, which 76 or True matches too."""
    if isinstance(value, str) or not str(column.name).startswith((SWEPT, PARAMETER)):
        return column == value
    return column.notna() & (column.astype(str).str.lower() == str(value).lower())


def _filled(column: "pd.Series[Any]", value: Any) -> "pd.Series[Any]":
    """The column with this in its empty cells. pandas 2 would warn of `where` on other types."""
    if column.hasnans:
        cells = np.where(column.notna(), column.to_numpy(object), value)
        column = pd.Series(cells, column.index, dtype=object)
    return column.infer_objects()


def with_flow_columns(runs: pd.DataFrame) -> pd.DataFrame:
    """Fills in what a table need not say: that flows are bulk downloads, from start to end.

    It also adds the columns of a variant's swept parameters.
    """
    runs = runs.copy()  # joins the columns, which read_csv leaves apart
    is_first = runs["flow"] == 0
    usual: dict[str, Any] = {
        "tested": runs["algorithm"].where(is_first).ffill(),
        "flow_name": np.where(is_first, "tested", "against"),
        "kind": "bulk",
        "direction": "down",
        "start_s": 0.0,
        "stop_s": runs["duration_s"],
        "warm_up_s": 0.0,
        "endless": False,
        **dict.fromkeys(OF_COMPETITION, np.nan),
    }
    filled = {
        name: _filled(runs[name], value) if name in runs else value for name, value in usual.items()
    }
    return with_variant_columns(runs.assign(**filled).replace({"flow_name": {"": "tested"}}))


def amounts(values: Iterable[object]) -> tuple[dict[Any, float], str] | None:
    """Each value's number in one unit, in rising order; None unless all are of one kind."""
    split = {value: split_quantity(value) for value in values}
    parts = {value: part for value, part in split.items() if part}
    if not parts or len(parts) < len(split):
        return None
    units = {unit for number, unit in parts.values() if number} or {""}
    sizes: Any = dict.fromkeys(units, 1)
    if len(units) > 1:
        sizes = next((per for per in (MS_PER, BYTES_PER, BPS_PER) if units <= per.keys()), None)
    if sizes is None or any(" " in unit for unit in units):
        return None
    unit = max(sorted(units), key=sizes.get)
    numbers = {
        value: float(number * sizes.get(own, 1) / sizes[unit])
        for value, (number, own) in parts.items()
    }
    return dict(sorted(numbers.items(), key=lambda item: item[1])), unit


def in_order(values: Iterable[Any]) -> list[Any]:
    """Each value once: by size if they are amounts, and otherwise as they came."""
    unique = list(dict.fromkeys(values))
    return list(found[0]) if (found := amounts(unique)) else unique
