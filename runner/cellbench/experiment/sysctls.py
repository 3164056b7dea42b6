"""The sysctls of one point of a sweep, and those that would not do what they seem to."""

from collections.abc import Iterator, Sequence

from cellbench.declarations.point import Point
from cellbench.experiment.read import Settings
from cellbench.experiment.sysctl_keys import PREFIX, SYSCTL_KEYS
from cellbench.experiment.sysctl_names import (
    OF_CLIENT,
    OF_CLOSING,
    OF_PACING,
    OF_PROGRAMS,
    OF_SERVER,
)
from cellbench.model.flow import Arrivals, Flow
from cellbench.model.run import Run
from cellbench.model.socket_limits import AUTO
from cellbench.model.sysctl import SEND_BUFFER, Sysctl, sender
from cellbench.support.errors import BadInput


def sysctls_of(point: Point, tested: Flow) -> tuple[Sysctl, ...]:
    """In order of their names, so that the order in the file is no part of a run's id."""
    keys = (key for key in sorted(point.choices) if key in SYSCTL_KEYS and point[key])
    return tuple(Sysctl(sender(tested), key.removeprefix(PREFIX), point[key]) for key in keys)


def _why_ignored(name: str, run: Run, is_shell: bool) -> str:
    if name in OF_PROGRAMS and not (run.program or is_shell):
        return "only a workload's server uses it, and the built-in flows do not"
    loads = (flow.load for flow in run.flows)
    closes = any(isinstance(load, Arrivals) and not load.pool_size for load in loads)
    if name in OF_CLOSING and not (closes or run.program or is_shell):
        return 'only a workload, or arrivals with connections = "new", closes its connections'
    if name in OF_CLIENT and not run.flows[0].is_upward:
        return 'only the client opens connections, and it is the sender only with direction = "up"'
    if name in OF_SERVER and run.flows[0].is_upward:
        return 'only the server accepts connections, and with direction = "up" it is not the sender'
    if not any(flow.algorithm and flow.is_upward == run.flows[0].is_upward for flow in run.flows):
        return "the sender has no TCP flow"
    return ""


def _mixes_writers(runs: Sequence[Run]) -> bool:
    """Whether some senders wait for room in a limited buffer, and others block in one write."""
    waits = {True for run in runs if run.sysctl(SEND_BUFFER) and not run.program}
    for run in runs:
        if run.socket_limits and run.socket_limits != AUTO and not run.program:
            waits.add(bool(run.socket_limits.sysctls or run.sysctl(SEND_BUFFER)))
    return len(waits) > 1


def check_sysctls(settings: Settings, runs: Sequence[Run], is_shell: bool) -> Iterator[str]:
    """Refuses a sysctl that all of a case's runs would ignore, and yields notes on the others."""
    if _mixes_writers(runs):
        yield (
            f"With {SEND_BUFFER} or Android's buffers the sender writes like an event-driven "
            "server, and otherwise it blocks. Where its buffer binds, that alone can change BBR's "
            f'delay. To compare like with like, set {SEND_BUFFER} in all: "4096 16384 4194304".'
        )
    for key in (key for key in settings if key in SYSCTL_KEYS):
        name, place = key.removeprefix(PREFIX), settings[key].place
        having = [run for run in runs if run.sysctl(name)]
        reasons = {_why_ignored(name, run, is_shell) for run in having}
        if reasons and all(reasons):
            raise BadInput(f"{place}: this would be ignored, since {min(reasons)}. Remove it.")
        for reason in sorted(filter(None, reasons)):
            yield f"Some runs ignore {name}, since {reason}."
        if name in OF_PACING and not all(run.paces_by_fq for run in having):
            yield (
                f'Without pacing = "fq" or a pacing_cap, {name} paces nothing: it only sizes the '
                "bursts. BBR and its variants ignore it."
            )
        if any(len(run.data_directions) > 1 for run in having):
            yield (
                "The sysctls are set only at the end that sends the data of the flow under test. "
                "The sender of the flows that go the other way keeps the defaults."
            )
