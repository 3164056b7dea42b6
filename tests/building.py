"""Plans, runs and jobs that tests make without the command line."""

from dataclasses import replace

import numpy as np

from cellbench.engines.execute import ENGINES
from cellbench.experiment.read import read_experiment
from cellbench.guest.choose import default_guest
from cellbench.guest.interface import guest_root
from cellbench.link.bottleneck import Bottleneck, Buffer, Queue
from cellbench.link.delay import Delay
from cellbench.link.direction import Direction
from cellbench.link.loss import Loss
from cellbench.measure.packet_log import read_packets
from cellbench.model.run import RecordingOptions, Run
from cellbench.scheduling.planning import checked_plan
from cellbench.traces.model import Steps

GUEST = default_guest()
FLOOD = 'flow.flood.udp = "12Mbit/s"'  # one packet of 1500 IP bytes each millisecond


def plan_of(file=None, **keys):
    return checked_plan(read_experiment(file, keys), GUEST)


def only_run(**keys):
    usual = {"traces": "12Mbit/s"} | ({} if "flow" in keys else {"algorithms": "cubic"})
    [planned] = plan_of(**usual | keys).runs
    return planned.run


def plain_run(engine, flow, rate_bps, delay_ms, buffer, queue=None, **settings):
    """A run of one flow, without loss and with a generated uplink."""
    delay, no_loss = Delay(Steps.constant(delay_ms)), Loss(Steps.constant(0))
    down = Direction((delay, no_loss, Bottleneck(rate_bps, buffer, queue or Queue())))
    up = Direction((Bottleneck(None, Buffer()), no_loss, delay))
    return Run(engine, (flow,), down, up, **settings)


def packets_each_ms(results, column="throughput_mbps"):
    """The full packets of the first run in each millisecond. Item 0 is the one that ends at 1."""
    return np.rint(results.series(results.runs["run"][0])[column].to_numpy() / 12.032)


def delivered_each_ms(results):
    """The packets delivered in each millisecond, from the first delivery on."""
    return np.trim_zeros(packets_each_ms(results), "f")


def logs_of(run, *names, **changes):
    """Runs the engine's own job with these fields changed, and returns these packet logs."""
    with guest_root() as root:
        GUEST.run(job_of(run, root, **changes), root)
        return [np.concatenate([*read_packets(root / f"{name}.packets")]) for name in names]


def job_of(run, root, **changes):
    """The engine's own job for this run, with these fields changed."""
    return replace(ENGINES[run.engine].prepare(run, RecordingOptions(), root), **changes)
