"""Means and ratios of algorithms that ran under the same conditions, with their intervals."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cellbench.analysis.columns import COMPARISON, column_of, swept_columns
from cellbench.analysis.intervals import Values, mean_interval, ratio_interval
from cellbench.support.errors import BadInput, suggest

Flow = int | str | None
SEEDS = "seeds"  # the unit where all runs start at one place in a trace that varies


@dataclass(frozen=True)
class Evidence:
    """What one comparison rests on: each algorithm's value in each independent unit."""

    about: dict[str, Any]  # case, setting, group and swept values
    values: dict[str, Values]
    unit: str  # "recordings"; "repeats" of a single one; or SEEDS
    repeats: int  # of all traces together

    @property
    def count(self) -> int:
        return len(next(iter(self.values.values())))

    @property
    def means(self) -> dict[str, float]:
        return {name: float(values.mean()) for name, values in self.values.items()}

    @property
    def is_constant(self) -> bool:
        """Whether each algorithm has the same value in every unit."""
        return all(len(set(values)) == 1 for values in self.values.values())

    @property
    def is_one_sample(self) -> bool:
        """Whether there is one unit, or only copies of one run from one start in a trace."""
        return self.count == 1 or (self.unit == SEEDS and self.is_constant)

    def of(self, algorithms: Collection[str]) -> "Evidence":
        """The same evidence on only these algorithms."""
        return replace(self, values={k: v for k, v in self.values.items() if k in algorithms})

    def __bool__(self) -> bool:
        return bool(self.values)


def _chosen_rows(table: pd.DataFrame, column: str, flow: Flow) -> pd.DataFrame:
    if not pd.api.types.is_numeric_dtype(table[column_of(table, column)]) and len(table):
        raise BadInput(f"{column} holds no numbers. Name a measured column, like goodput_mbps.")
    if "flow" in table and flow is not None:
        names = table[column_of(table, "flow_name" if isinstance(flow, str) else "flow")]
        if len(table) and not (names == flow).any():
            raise BadInput(f"There is no flow {flow}. {suggest(str(flow), set(map(str, names)))}")
        table = table[names == flow]
    if "tested" in table:
        table = table.assign(algorithm=table["tested"])
    is_known = table[column].astype(float).abs() < np.inf
    if "kind" in table and not isinstance(flow, int):
        # Drop runs in which a flow lacks its value, as one that never finished does: a mean of
        # the other flows would look too good.
        lacking = ~is_known & table["kind"].isin(table["kind"][is_known])
        is_known &= ~table["run"].isin(table["run"][lacking])
    return table[is_known]


def _mean_by(codes: NDArray[np.int64], values: Values) -> Values:
    _, inverse, counts = np.unique(codes, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), values.shape[1]))
    np.add.at(sums, inverse, values)
    return sums / counts[:, None]


def _codes(rows: pd.DataFrame) -> NDArray[np.int64]:
    """For each row, numbers for its recording, trace, seed and start, and if it is a first repeat.

    The start is -1 on a constant trace, where it makes no difference.
    """
    about = rows.reindex(columns=["recording", "trace", "seed", "offset_s", "repeat"])
    varies = rows.reindex(columns=["trace_varies"])["trace_varies"].eq(True)
    about = about.assign(offset_s=about["offset_s"].where(varies))
    numbers = [pd.factorize(about[name])[0] for name in about.columns[:-1]]
    return np.column_stack([*numbers, varies & (about["repeat"] == 0)])


def _units(codes: NDArray[np.int64], values: Values) -> tuple[Values, str]:
    """Averages rows of `_codes` into a row for each independent unit, and names the unit."""
    recordings, traces, seeds, starts, is_first_repeat = codes.T
    _, firsts = np.unique(traces, return_index=True)
    is_full_grid = len(values) == len(firsts) * len(set(seeds))
    if len(set(recordings)) > 1 or not is_full_grid:
        return _mean_by(recordings[firsts], _mean_by(traces, values)), "recordings"
    has_one_start = len(set(zip(traces, starts, strict=True))) == len(firsts)
    if has_one_start and starts.max() >= 0 and len(set(seeds)) > 1:
        return _mean_by(seeds, values), SEEDS
    # The first repeats of all seeds start at the same place, so they are one unit.
    is_merged = np.isin(seeds, seeds[is_first_repeat > 0])
    return _mean_by(np.where(is_merged, -1, seeds), values), "repeats"


def evidence(
    table: pd.DataFrame, column: str, by: Sequence[str] = (), flow: Flow = 0
) -> Iterator[Evidence]:
    """Yields each comparison's evidence, from the repeats in which every algorithm has a value.

    An algorithm with no value at all is left out, so that the others can still be compared.
    """
    rows = _chosen_rows(table, column, flow)
    keys = list(
        dict.fromkeys([*COMPARISON, *swept_columns(rows), *(column_of(rows, b) for b in by)])
    )
    codes = _codes(rows)
    algorithms, names = pd.factorize(rows["algorithm"])
    values = rows[column].to_numpy(float)
    comparisons = rows.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    firsts = np.unique(comparisons, return_index=True)[1]
    for number, about in enumerate(rows[keys].iloc[firsts].to_dict("records")):
        own = comparisons == number
        _, once, row = np.unique(codes[own, :3], axis=0, return_index=True, return_inverse=True)
        repeats = codes[own][once]
        present, position = np.unique(algorithms[own], return_inverse=True)
        sums, counts = np.zeros((2, len(repeats), len(present)))
        np.add.at(sums, (row.ravel(), position), values[own])
        np.add.at(counts, (row.ravel(), position), 1)
        if (complete := counts.all(axis=1)).any():
            units, unit = _units(repeats[complete], sums[complete] / counts[complete])
            labels = {str(key): value for key, value in about.items()}
            yield Evidence(
                labels, dict(zip(names[present], units.T, strict=True)), unit, complete.sum()
            )


def _table(rows: list[dict[str, Any]], statistic: str) -> pd.DataFrame:
    if not rows:
        return pd.DataFrame(
            columns=[*COMPARISON, "algorithm", statistic, "low", "high", "n", "unit"]
        )
    return pd.DataFrame(rows).rename(columns={"estimate": statistic})


def means(
    table: pd.DataFrame, column: str, *, by: Sequence[str] = (), flow: Flow = 0
) -> pd.DataFrame:
    """A row for each group, setting and algorithm: `mean`, `low` and `high`, from `n` of `unit`.

    `table` is Results.runs or Results.fairness, and `by` splits it further, as by "trace".
    `flow` is a flow's number, the name of some flows, or None for all: several are averaged.
    """
    rows = [
        each.about
        | {"algorithm": name, **mean_interval(values)._asdict(), "n": each.count, "unit": each.unit}
        for each in evidence(table, column, by, flow)
        for name, values in each.values.items()
    ]
    return _table(rows, "mean")


def ratios(
    table: pd.DataFrame, column: str, baseline: str, *, by: Sequence[str] = (), flow: Flow = 0
) -> pd.DataFrame:
    """As `means`, but with each algorithm's `ratio` to the baseline's mean in the same repeats."""
    known = set(table["tested" if "tested" in table else "algorithm"])
    if baseline not in known:
        raise BadInput(f'The baseline "{baseline}" was not run. {suggest(baseline, known)}')
    rows = [
        each.about
        | {"algorithm": name, **ratio_interval(values, each.values[baseline])._asdict()}
        | {"n": each.count, "unit": each.unit}
        | {"mean": values.mean(), "baseline_mean": each.values[baseline].mean()}
        for each in evidence(table, column, by, flow)
        if baseline in each.values
        for name, values in each.values.items()
    ]
    return _table(rows, "ratio")
