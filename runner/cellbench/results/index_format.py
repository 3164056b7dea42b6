"""What an index must hold to be read. It may hold more, and that is passed on untouched."""

import json
from pathlib import Path
from typing import Any

from cellbench.support.errors import BadInput

FORMAT_VERSION = 1
RUN_ID = "[0-9a-f]" * 16  # as a glob, and as a regular expression
LACKS_CROSS_CHECK = "lacks_cross_check"  # is there if one was asked for, and could not be done

_COLUMNS = dict.fromkeys(("run", "engine", "trace", "group", "recording", "case", "setting"), str)
_FLOW = {"algorithm": str, "parameters": str}
_RUN = _COLUMNS | {"seed": int}
_ENTRY = {"columns": _RUN, "flows": [_FLOW], "cross_check": bool}
_INDEX = {"cellbench": str, "kernel": dict.fromkeys(("id", "version", "compiler"), str)}
_INDEX |= {"format_version": int, "notes": list, "traces": dict, "runs": [_ENTRY]}
_TRACE = {"checksum": str, "citation": str}
_VARIATION = dict.fromkeys(("case", "setting", "group", "variation", "words", "reason"), str)
_VARIED_ENTRY = _ENTRY | {"columns": _RUN | {"variation": str, "unchanged_run": str}}
_EXPECTATION = {"name": str, "bounds": dict, "figure": dict, "checks": list}


def has_shape(value: Any, shape: Any) -> bool:
    """A shape is a type, a dict of each required key's shape, or [the shape of 1 or more items]."""
    if isinstance(shape, dict):
        return isinstance(value, dict) and all(has_shape(value.get(k), shape[k]) for k in shape)
    if isinstance(shape, list):
        is_filled = isinstance(value, list) and len(value) > 0
        return is_filled and all(has_shape(item, shape[0]) for item in value)
    return isinstance(value, shape)


def _is_robustness(value: Any) -> bool:
    return has_shape(value, {"variations": [_VARIATION], "runs": list}) and all(
        has_shape(entry, _VARIED_ENTRY) for entry in value["runs"]
    )


def is_index(value: Any) -> bool:
    if not has_shape(value, _INDEX):
        return False
    if "robustness" in value and not _is_robustness(value["robustness"]):
        return False
    traces = [value["traces"].get(entry["columns"]["trace"]) for entry in value["runs"]]
    expectations = value.get("expectations", [])
    if not isinstance(value.get("objectives", {}), dict):
        return False
    return has_shape(traces, [_TRACE]) and (
        expectations == [] or has_shape(expectations, [_EXPECTATION])
    )


def read_index_file(path: Path) -> dict[str, Any] | None:
    """The index in this file, or None if the file is missing or damaged."""
    try:
        index = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError, RecursionError):
        return None
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    if has_shape(index, {"format_version": int}) and index["format_version"] > FORMAT_VERSION:
        raise BadInput(
            f"{path.parent} has format version {index['format_version']}, and this cellbench "
            f"reads up to {FORMAT_VERSION}. Upgrade cellbench."
        )
    return index if is_index(index) else None


def solo_ids(entry: dict[str, Any]) -> list[str]:
    """The ids of the runs that are there only for this entry's harm."""
    return sorted({flow["alone"][0] for flow in entry["flows"] if "alone" in flow})


def varied_entries(index: dict[str, Any]) -> list[dict[str, Any]]:
    """The entries of the runs that are there for robustness."""
    return list(index["robustness"]["runs"]) if "robustness" in index else []


def all_entries(index: dict[str, Any]) -> list[dict[str, Any]]:
    return [*index["runs"], *varied_entries(index)]


def run_ids(index: dict[str, Any]) -> list[str]:
    """The id of each run that the index needs, once."""
    of_entries = ((entry["columns"]["run"], *solo_ids(entry)) for entry in all_entries(index))
    return list(dict.fromkeys(run_id for ids in of_entries for run_id in ids))
