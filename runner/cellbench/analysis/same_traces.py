"""Matches the traces and recordings of several result folders by their content."""

from collections.abc import Sequence
from typing import Any, TypeVar

import pandas as pd

from cellbench.analysis.columns import under_test
from cellbench.analysis.measured import Measured
from cellbench.support.errors import BadInput
from cellbench.traces.identity import Recordings

Part = TypeVar("Part", bound=Measured)


def other_trace(where: object, name: str) -> BadInput:
    return BadInput(
        f"{where} has another trace under the name {name}. Rename one of the two, and run it again."
    )


def stored_traces(parts: Sequence[Measured]) -> dict[str, Any]:
    """The entries of all their traces, by name. Refuses two different traces of one name."""
    traces: dict[str, Any] = {}
    for part in parts:
        for name, trace in part.index["traces"].items():
            known = traces.get(name, {})
            # A folder of version 0.1.0 has only the checksum of the downlink's rate.
            has_content = "content_checksum" in known and "content_checksum" in trace
            checksum = "content_checksum" if has_content else "checksum"
            if known and known[checksum] != trace[checksum]:
                raise other_trace(part.folder, name)
            traces[name] = trace | known
    return traces


def refuse_other_paths(runs: pd.DataFrame) -> None:
    """Refuses runs with one trace name and setting whose delay or loss is not the same.

    This catches what the checksums of version 0.1.0 do not cover.
    """
    paths = under_test(runs).groupby(["case", "setting", "trace"])[["rtt_ms", "loss_pct"]]
    differs = (paths.max() - paths.min() > 1e-9).any(axis=1)
    if differs.any():
        raise other_trace("One of these results", differs[differs].index[0][-1])


def with_shared_names(parts: Sequence[Part]) -> list[Part]:
    """The results, with each trace and recording under the name that it had first."""
    recordings, renamed = Recordings(), []
    earlier: dict[tuple[str, str], str] = {}  # names, by group and content
    for part in parts:
        runs = part.runs.copy()
        own = runs[["trace", "group", "recording"]].drop_duplicates(["trace", "group"])
        taken = set(own["trace"])
        for name, group, recording in own.itertuples(index=False):
            stored = part.index["traces"][name]
            content = stored.get("content_checksum", name)
            rows = (part.runs["trace"] == name) & (part.runs["group"] == group)
            same_if = content, (part.folder, recording)
            label = recordings.label(recording, stored.get("recording_checksum", ""), *same_if)
            runs.loc[rows, "recording"] = label
            if (first_name := earlier.setdefault((group, content), name)) not in taken:
                runs.loc[rows, "trace"] = first_name
                taken.add(first_name)
        renamed.append(part.with_runs(runs))
    return renamed
