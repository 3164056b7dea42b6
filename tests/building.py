"""Plans, runs and jobs that tests make without the command line."""

from dataclasses import replace

from cellbench.engines.execute import ENGINES
from cellbench.experiment.read import read_experiment
from cellbench.guest.choose import default_guest
from cellbench.link.bottleneck import Bottleneck, Buffer, Queue
from cellbench.link.delay import Delay
from cellbench.link.direction import Direction
from cellbench.link.loss import Loss
from cellbench.model.run import RecordingOptions, Run
from cellbench.scheduling.planning import checked_plan
from cellbench.traces.model import Steps

GUEST = default_guest()


def plan_of(file=None, **keys):
    return checked_plan(read_experiment(file, keys), GUEST)


def only_run(**keys):
    [planned] = plan_of(**{"traces": "12Mbit/s", "algorithms": "cubic"} | keys).runs
    return planned.run


def plain_run(engine, flow, rate_bps, delay_ms, buffer, queue=None, **settings):
    """A run of one flow, without loss and with a generated uplink."""
    delay, no_loss = Delay(Steps.constant(delay_ms)), Loss(Steps.constant(0))
    down = Direction((delay, no_loss, Bottleneck(rate_bps, buffer, queue or Queue())))
    up = Direction((Bottleneck(None, Buffer()), no_loss, delay))
    return Run(engine, (flow,), down, up, **settings)


def job_of(run, root, **changes):
    """The engine's own job for this run, with these fields changed."""
    return replace(ENGINES[run.engine].prepare(run, RecordingOptions(), root), **changes)
