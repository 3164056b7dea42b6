"""From the flags of `cellbench shell` to its one Run."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from cellbench.engines.execute import ENGINES
from cellbench.experiment.conflicts import refuse_too_many_samples
from cellbench.experiment.plan import Planned
from cellbench.experiment.read import read_experiment
from cellbench.experiment.stuck_window import STUCK_WINDOW_NOTE, window_may_stick
from cellbench.experiment.workloads import with_program
from cellbench.guest.interface import Guest
from cellbench.model.run import Program
from cellbench.scheduling.planning import checked_plan
from cellbench.support.errors import BadInput
from cellbench.support.messages import log

DEFAULTS = {"traces": "12Mbit/s", "algorithms": "cubic", "interval": "off"}
# The link is laid out in advance, so even a command that ends by itself needs a limit.
LIMIT_MS, REAL_TIME_LIMIT_MS = 600_000, 3_600_000


def plan_shell(
    given: Mapping[str, object], program: Program, guest: Guest, flag_of: Callable[[str], str]
) -> Planned:
    """Plans the run. By default it lasts the usual limit, or as much as the engine can replay."""
    keys = DEFAULTS | {"duration": "1ms"} | dict(given)
    experiment = read_experiment(None, keys, place_of=flag_of)
    plan = checked_plan(replace(experiment, is_shell=True), guest)
    if len(plan.runs) > 1:
        flags = " or ".join(flag_of(name) for name in ("traces", "uplink") if name in given)
        raise BadInput(
            f"{flags}: that is {len(plan.traces)} traces, and a shell has one link. "
            f"Name one, such as {list(plan.traces)[-1]}."
        )
    if "socket_buffers" in given and plan.runs[0].run.socket_limits is None:
        raise BadInput(
            f"{flag_of('socket_buffers')}: unlimited ones would swallow all that a program writes. "
            "Give linux, android-lte, android-5g, auto, or a size such as 4MB."
        )
    if plan.runs[0].run.sysctls and not program.server:
        raise BadInput(
            f"{flag_of('sysctl')}: this would be ignored, since it sets the server's end and "
            f"nothing runs there. Remove it, or add {flag_of('server')}."
        )
    for note in plan.notes:
        log.warning(note)
    run = with_program(plan.runs[0].run, program)
    if window_may_stick(run) and not window_may_stick(plan.runs[0].run):  # or the plan has said it
        log.warning(STUCK_WINDOW_NOTE)
    if "duration" not in given:
        run = replace(run, duration_ms=REAL_TIME_LIMIT_MS if program.real_time else LIMIT_MS)
        while ENGINES[run.engine].refusal(run):
            run = replace(run, duration_ms=run.duration_ms // 2)
    refuse_too_many_samples(run, plan.runs[0].options, flag_of("interval"))
    return replace(plan.runs[0], run=run)
