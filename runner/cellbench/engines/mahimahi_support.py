"""What the mahimahi engine can do. It refuses all that is not listed here, so all that is new."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass

from cellbench.engines.job import generated_uplink_opportunities
from cellbench.link.bottleneck import MAHIMAHI_QUEUES, Bottleneck, Buffer, Queue
from cellbench.link.delay import Delay
from cellbench.link.direction import Direction
from cellbench.link.handover import Handover
from cellbench.link.loss import Bursts, Loss, Outages
from cellbench.link.policer import Policer
from cellbench.link.sizes import PACKET_BYTES
from cellbench.link.stage import Stage
from cellbench.link.wired import Wired
from cellbench.model.algorithm import Algorithm
from cellbench.model.flow import Arrivals, Call, Datagrams, Flow, Transfers, Video
from cellbench.model.run import Program, Run
from cellbench.model.sizes import ListedSizes, LogNormalSizes
from cellbench.model.socket_limits import SocketLimits
from cellbench.model.sysctl import Sysctl
from cellbench.traces.model import Steps

# mm-link reads a whole trace into the guest's memory, and logs each opportunity.
MAX_OPPORTUNITIES = 5_000_000

# For each part of a run, the fields that may differ from their defaults.
SUPPORTED: dict[type, str] = {
    Run: "engine flows down up duration_ms offset_ms seed warm_up_ms paces_by_fq initial_window "
    "socket_limits sysctls program competing_ms tcp_competing_ms",
    Flow: "algorithm load start_ms stop_ms own_rtt_ms cap_bps name",
    Transfers: "size_bytes count pause_ms",
    Arrivals: "rate_per_s sizes pool_size stream",
    Video: "ladder_bps segment_ms buffer_ms",
    Datagrams: "rate_bps",
    Call: "rate_bps stream",
    Direction: "stages",
    Delay: "delay_ms jitter_us jitter_spread_us reorders",
    Loss: "loss_pct bursts outages",
    Bursts: "mean_packets loss_pct",
    Outages: "on_ms off_ms is_random",
    Policer: "rate_bps burst_bytes",
    Wired: "rate_bps buffer",
    Handover: "median_ms gap_ms",
    Bottleneck: "rate_bps buffer queue",
    Buffer: "bytes packets",
    Queue: "kind target_ms interval_ms",
}
_SAME_ON_ANY_ENGINE = (Algorithm, ListedSizes, LogNormalSizes, Program, SocketLimits, Steps, Sysctl)
_NO_ECN = "mm-link cannot mark ECN (ecn, ce_threshold)"
_UNSEEN_QUEUE = "needs to know when mm-link's queue is empty, which mm-link does not tell"
# Only the wording: a field or a stage that is not here is refused by its name.
_REASONS = {
    "ecn": _NO_ECN,
    "ce_threshold_us": _NO_ECN,
    "is_smooth": "mm-link serves only in slots, not smoothly (service)",
    "is_upward": "only its downlink is measured, so no flow can go up (direction)",
    "failure_pct": "nothing can empty mm-link's queue, as a failure would (handover_failure)",
    "cellreplay": "mm-link has no light service, which a CellReplay recording needs",
    "harq": "the stage harq would stand behind mm-link, and ours can stand only before it",
    "gro": "the stage gro would stand behind mm-link, and ours can stand only before it",
    "promotion": f"the stage promotion {_UNSEEN_QUEUE}",
    "uplink_grant": f"the stage uplink_grant {_UNSEEN_QUEUE}",
}


def has_uplink_trace(run: Run) -> bool:
    """Whether mm-link plays the uplink from start to end, rather than looping one millisecond."""
    return bool(run.up.bottleneck.rate_bps or run.up.handover)


def _unlisted(part: object) -> Iterator[str]:
    if isinstance(part, tuple):
        for item in part:
            yield from _unlisted(item)
    if not is_dataclass(part) or isinstance(part, _SAME_ON_ANY_ENGINE):
        return
    if type(part) not in SUPPORTED:
        if isinstance(part, Stage):
            yield _REASONS.get(part.name, f"it does not support the stage {part.name}")
        else:
            yield f"it does not support {type(part).__name__}"
        return
    listed = SUPPORTED[type(part)].split()
    for each in fields(part):
        if each.name in listed:
            yield from _unlisted(getattr(part, each.name))
        elif getattr(part, each.name) != each.default:
            yield _REASONS.get(each.name, f"it does not support {each.name}")


def refusals(run: Run) -> Iterator[str]:
    """Yields each reason why the engine cannot do this run."""
    bottlenecks = run.down.bottleneck, run.up.bottleneck
    for kind in (each.queue.kind for each in bottlenecks):
        if kind not in MAHIMAHI_QUEUES:
            yield f"mm-link has no queue {kind}"
    yield from _unlisted(run)
    if run.down.stages[-1] is not run.down.bottleneck:
        yield f"no stage can stand behind mm-link, as {run.down.stages[-1].name} would"
    if any(each.queue.kind == "drophead" and each.buffer.bytes for each in bottlenecks):
        yield (
            "mm-link aborts when drophead must drop two packets for one, as it may with a "
            'buffer in bytes rather than in packets like "100p"'
        )
    if run.capacity_bytes > MAX_OPPORTUNITIES * PACKET_BYTES:
        yield f"it replays at most {MAX_OPPORTUNITIES:,} packets of capacity in a run"
    is_generated = has_uplink_trace(run) and run.up.bottleneck.rate_bps is None
    if is_generated and generated_uplink_opportunities(run) * run.duration_ms > MAX_OPPORTUNITIES:
        yield (
            f"with handover it replays the generated uplink in full, which here is over "
            f"{MAX_OPPORTUNITIES:,} packets of capacity (duration, uplink)"
        )
