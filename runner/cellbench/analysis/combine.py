"""Two result folders as one, or side by side. Unlike runs are never passed off as alike."""

import tomllib
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from cellbench.analysis.columns import COMPARISON, algorithms_of
from cellbench.analysis.measured import Measured
from cellbench.analysis.normalised import NORMALISED
from cellbench.analysis.paired import ratios
from cellbench.analysis.same_traces import (
    Part,
    refuse_other_paths,
    stored_traces,
    with_shared_names,
)
from cellbench.analysis.variants import with_variant_columns
from cellbench.declarations.key import Role
from cellbench.experiment.keys import keys_with
from cellbench.experiment.read import TABLES
from cellbench.model.columns import SWEPT
from cellbench.support.errors import BadInput

# Keys that say which runs there are, or what is kept of them, and not what a run meets
NOT_SETTINGS = {"folder", *TABLES}
NOT_SETTINGS |= set(keys_with(Role.COMPARED, Role.PLAN, Role.ANSWER, Role.RECORDING))
COMPARED = ("throughput_mbps", "queue_delay_mean_ms", "queue_delay_p95_ms", "retransmit_pct")
SLOT = [*COMPARISON, "trace", "seed", "tested", "flow"]


def _flat(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def written_settings(results: Measured) -> pd.DataFrame:
    """For each row of `runs`, the value of every key as it was written, swept or not."""
    file = results.folder / "experiment.toml"
    if len(results.folders) > 1:
        raise BadInput("These results are joined already. Join all at once: join(a, b, c).")
    try:
        experiment = tomllib.loads(file.read_text("utf-8"))
    except (OSError, ValueError):
        raise BadInput(f"{file} is missing or damaged. Run the experiment again.") from None
    parts = []
    for case, runs in results.runs.groupby("case"):
        table = experiment | experiment.get("case", {}).get(case, {})
        keys = dict(_flat({key: table[key] for key in table if key not in NOT_SETTINGS}))
        values = {key: str(value) for key, value in keys.items()}
        swept = runs.filter(regex=f"^{SWEPT}").dropna(axis=1, how="all")
        swept = swept.rename(columns=lambda name: name.removeprefix(SWEPT))
        parts.append(
            pd.DataFrame(values, runs.index).assign(**{key: swept[key] for key in swept.columns})
        )
    return pd.concat(parts).loc[results.runs.index]


def _with_settings(runs: pd.DataFrame, settings: pd.DataFrame) -> pd.DataFrame:
    """The runs with new `setting` and swept columns, for the keys that differ within a case."""
    differs = settings.groupby(runs["case"]).transform("nunique", dropna=False) > 1
    swept = settings.fillna("default").where(differs).dropna(axis=1, how="all")
    labels = [
        " ".join(f"{key}={value}" for key, value in row.items() if pd.notna(value))
        for row in swept.to_dict("records") or [{}] * len(runs)
    ]
    runs = runs.drop(columns=runs.filter(regex=f"^{SWEPT}").columns).assign(setting=labels)
    return runs.join(swept.add_prefix(SWEPT))


def with_suffix(runs: pd.DataFrame, name: str) -> pd.DataFrame:
    """The runs, with this name in brackets after that of each algorithm under test."""
    is_tested = runs["algorithm"] == runs["tested"]
    tested = runs["tested"] + f" ({name})"
    return runs.assign(tested=tested, algorithm=runs["algorithm"].mask(is_tested, tested))


def join(*parts: Part, names: Sequence[str] = ()) -> Part:
    """The runs of several results as one, such as two machines' or two days' work.

    A key that differs between them becomes a sweep, and a run that several hold counts once.
    `names`, one for each, are added to the algorithms' names, to set two versions side by side.
    """
    if not parts or (names and not len(parts) == len(names) == len(set(names))):
        raise BadInput("Give the results to join, and either no names or a different one for each.")
    traces = stored_traces(parts)
    tables = [part.runs for part in with_shared_names(parts)]
    tables = list(map(with_suffix, tables, names)) if names else tables
    settings = pd.concat(map(written_settings, parts), ignore_index=True)
    runs = _with_settings(pd.concat(tables, ignore_index=True), settings)
    runs = with_variant_columns(runs)
    refuse_other_paths(runs)

    by_name = runs.groupby("algorithm")["parameters"].nunique()
    by_slot = runs.groupby(SLOT)["run"].nunique()
    clashes = [*by_name[by_name > 1].index, *by_slot[by_slot > 1].index.unique("tested")]
    if clashes or (not names and len({part.index["kernel"]["id"] for part in parts}) > 1):
        raise BadInput(
            f"{clashes[0] if clashes else 'The guest'} is not the same in all of these results. "
            'Tell them apart: join(a, b, names=["before", "after"]).'
        )
    done_first = runs.sort_values("status", key=lambda status: status != "ok", kind="stable")
    joined = parts[0].with_runs(done_first.drop_duplicates(SLOT).sort_index())
    joined.folders = [part.folder for part in parts]
    reruns = pd.concat([part.cross_check_runs for part in parts], ignore_index=True)
    joined.cross_check_runs = reruns.drop_duplicates(["run", "flow"])
    notes = list(dict.fromkeys(note for part in parts for note in part.index["notes"]))
    joined.index |= {"traces": traces, "notes": notes}
    joined.algorithms = algorithms_of(runs)
    return joined


def compare(before: Measured, after: Measured, columns: Sequence[str] = COMPARED) -> pd.DataFrame:
    """What changed: a row for each group, setting, algorithm and column that both have.

    `ratio` is after ÷ before, over the traces and seeds that both completed, with its interval.
    """
    stored_traces([before, after])
    before, after = with_shared_names([before, after])
    rows = []
    for column in columns:
        if column in NORMALISED:
            raise BadInput(f"{column} is relative to each folder's own best. Compare absolutes.")
        sides = {
            name: side.for_verdicts.table_with(column, None)
            for name, side in (("before", before), ("after", after))
        }
        both = pd.concat(
            side.assign(compared=side["tested"], tested=name) for name, side in sides.items()
        )
        if set(both["tested"]) == set(sides):
            table = ratios(both, column, "before", by=["compared"])
            rows.append(table[table["algorithm"] == "after"].assign(column=column))
    if not sum(map(len, rows)):
        raise BadInput(
            f"{before.folder} and {after.folder} have no algorithm on the same trace, setting and "
            "seed. To set different algorithms side by side, use join."
        )
    table = pd.concat(rows, ignore_index=True).assign(algorithm=lambda rows: rows["compared"])
    metrics = ["column", "baseline_mean", "mean", "ratio", "low", "high", "n", "unit"]
    names = {"baseline_mean": "before", "mean": "after"}
    return table[[*COMPARISON, "algorithm", *metrics]].rename(columns=names)
