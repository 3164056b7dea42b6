"""What `trace list` shows. It reads the catalog only, so it needs no download."""

from cellbench.errors import BadInput, suggest
from cellbench.traces import catalog
from cellbench.traces.options import split_options


def overview() -> list[str]:
    lines = ["Groups"]
    for group in catalog.group_names():
        names = catalog.members(group) or []
        recordings = {split_options(name)[0] for name in names}
        lines.append(f"  {group:<15} {len(names):>3} traces of {len(recordings):>2} recordings")
    for trace_set in catalog.sets().values():
        lines += [
            "",
            f"{trace_set.name}: {trace_set.description}",
            f"  {trace_set.citation}. Licence: {trace_set.licence}",
            *members(trace_set.name),
        ]
    return [*lines, "", 'Put "stand-in/" before any of these names for its synthetic stand-in.']


def members(name: str) -> list[str]:
    names = catalog.members(name)
    if names is None:
        known = {*catalog.sets(), *catalog.group_names()}
        raise BadInput(f'"{name}" is no set or group. {suggest(name, known)}')
    width = max(map(len, names))
    lines = [f"  {'':<{width}}  {'group':<14} {'resolution':<10}  whole recording"]
    for member in names:
        trace_set, recording = catalog.recordings()[split_options(member)[0]]
        lines.append(
            f"  {member:<{width}}  {recording.group:<14} {trace_set.resolution:<10} "
            f"{recording.duration_s:>5.0f} s {recording.mean_mbps:>7.2f} Mbit/s"
        )
    return lines
