"""Tells what differs between the set-ups of two result folders: keys, parameters and code."""

from collections.abc import Iterator

import pandas as pd

from cellbench.analysis.combine import written_settings
from cellbench.analysis.measured import Measured
from cellbench.experiment.keys import declaration_of
from cellbench.support.errors import BadInput

# What a run met. It can change with no key, as when a later version has another default.
_OF_PATH = ["rtt_ms", "loss_pct", "buffer_bytes", "duration_s", "offset_s"]
_UNSET = "its default"


def _meaning(key: str, written: str) -> object:
    """The key's value, so that 1s is 1000ms, and a default is the same written or not."""
    try:
        declared = declaration_of(key)
        given = declared.default if written == _UNSET else written
        return None if given is None else declared.parse(given)
    except (KeyError, BadInput):
        return written


def _keys(before: Measured, after: Measured, pairs: pd.DataFrame) -> Iterator[str]:
    first = written_settings(before).loc[pairs["row_before"]]
    second = written_settings(after).loc[pairs["row_after"]]
    for key in dict.fromkeys([*first.columns, *second.columns]):
        old, new = (
            side.reindex(columns=[key])[key].astype(object).fillna(_UNSET)
            for side in (first, second)
        )
        for case, was, now in dict.fromkeys(zip(pairs["case"], old, new, strict=True)):
            if _meaning(key, was) != _meaning(key, now):
                yield f"In the case {case}, " * bool(case) + f"{key} was {was}, and is {now}."


def _paths(before: Measured, after: Measured, pairs: pd.DataFrame) -> Iterator[str]:
    for column in _OF_PATH:
        old = before.runs[column][pairs["row_before"]].astype(float).fillna(-1).to_numpy()
        new = after.runs[column][pairs["row_after"]].astype(float).fillna(-1).to_numpy()
        if count := int((abs(old - new) > 1e-6).sum()):
            yield f"{column} differs in {count} of {len(pairs)} runs."
    old_mbps, new_mbps = (
        side.runs.groupby("run")["offered_mbps"].sum(min_count=1)[pairs[run]].to_numpy()
        for side, run in ((before, "run_before"), (after, "run_after"))
    )
    if count := int((abs(old_mbps - new_mbps) > 1e-9).sum()):
        yield f"The load differs in {count} of {len(pairs)} runs, as from an edited size_file."


def _parameters(before: Measured, after: Measured) -> dict[str, str]:
    old, new = (side.runs.groupby("algorithm")["parameters"].first() for side in (before, after))
    return {
        name: f"{name} had {old[name] or 'its default parameters'}, and has "
        f"{new[name] or 'its default parameters'}."
        for name in old.index.intersection(new.index)
        if old[name] != new[name]
    }


def _code(after: Measured, pairs: pd.DataFrame, retuned: list[str]) -> Iterator[str]:
    """A run's id covers its code and cellbench's build, so any shared id rules out the build."""
    is_same = pairs["run_before"] == pairs["run_after"]
    is_retuned = pairs["run_after"].isin(after.runs["run"][after.runs["algorithm"].isin(retuned)])
    if names := ", ".join(pairs["tested"][~is_same & ~is_retuned].unique()):
        cause = "" if is_same.any() else ", or else cellbench's own"
        yield f"The code in the runs of {names} has changed{cause}."


def differences(before: Measured, after: Measured, pairs: pd.DataFrame) -> list[str]:
    """A sentence for each difference in the paired runs, which `BeforeAfter.pairs` lists."""
    try:
        found = list(_keys(before, after, pairs)) or list(_paths(before, after, pairs))
    except BadInput:
        found = ["The keys cannot be compared, since an experiment.toml is missing or damaged."]
        found += _paths(before, after, pairs)
    builds = [
        f"cellbench {side.index['cellbench']} with the guest {side.index['kernel']['id']}"
        for side in (before, after)
    ]
    if builds[0] != builds[1]:
        found.append(f"The runs were made by {builds[0]}, and are by {builds[1]}.")
    parameters = _parameters(before, after)
    # Any other key or build changes every run's id, which then tells nothing of the code.
    code = [] if found else _code(after, pairs, list(parameters))
    return [*found, *parameters.values(), *code]
