"""What `trace list` shows. It reads the catalog only, so it needs no download."""

from typing import Any

from cellbench.support.errors import BadInput, suggest
from cellbench.traces import catalog
from cellbench.traces.options import split_options


def overview() -> list[str]:
    lines = ["Groups"]
    for group in catalog.group_names():
        names = catalog.members(group) or []
        recordings = {catalog.counts_as(split_options(name)[0]) for name in names}
        lines.append(f"  {group:<15} {len(names):>3} traces of {len(recordings):>2} recordings")
    for trace_set in catalog.sets().values():
        lines += [
            "",
            f"{trace_set.name}: {trace_set.description}",
            f"  {trace_set.citation}. Licence: {trace_set.licence}",
            *(f"  {caveat}" for caveat in [trace_set.caveat] if caveat),
            *members(trace_set.name),
        ]
    return [*lines, "", 'Put "stand-in/" before any of these names for its synthetic stand-in.']


def rows(name: str | None) -> list[dict[str, Any]]:
    """The traces of a set or group, or every recording. The values are of whole recordings."""
    names = catalog.members(name) if name else list(catalog.recordings())
    if names is None:
        known = {*catalog.sets(), *catalog.group_names()}
        raise BadInput(f'"{name}" is not a set or a group. {suggest(str(name), known)}')
    found = {member: catalog.recordings()[split_options(member)[0]] for member in names}
    return [
        {"name": member, "group": recording.group, "resolution": trace_set.resolution}
        | {"duration_s": recording.duration_s, "mean_mbps": recording.mean_mbps}
        for member, (trace_set, recording) in found.items()
    ]


def members(name: str) -> list[str]:
    width = max(len(row["name"]) for row in rows(name))
    line = "  {name:<{width}}  {group:<14} {resolution:<10} "
    line += "{duration_s:>5.0f} s {mean_mbps:>7.2f} Mbit/s"
    header = f"  {'':<{width}}  {'group':<14} {'resolution':<10}  whole recording"
    return [header, *(line.format(width=width, **row) for row in rows(name))]
