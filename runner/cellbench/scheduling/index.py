"""A result folder's index: what was planned, and with what."""

from importlib.metadata import version

from cellbench.declarations.column import Scope
from cellbench.engines.execute import ENGINES, run_id
from cellbench.experiment.plan import Plan, Planned
from cellbench.guest.interface import Guest
from cellbench.link.bottleneck import LINUX_QUEUES
from cellbench.model.flow import Arrivals, Call, Datagrams, Flow, Transfers, Video
from cellbench.model.run import Run
from cellbench.results.index_format import LACKS_CROSS_CHECK
from cellbench.results.store import Json
from cellbench.traces.identity import content_checksum

KINDS = {type(None): "bulk", Transfers: "transfer", Video: "video", Datagrams: "udp", Call: "call"}
KINDS |= {Arrivals: "arrivals"}


def _run_columns(run: Run, guest: Guest) -> Json:
    bottleneck = run.direction(run.flows[0].is_upward).bottleneck
    return {
        "run": run_id(run, guest),
        "engine": run.engine,
        "tested": run.flows[0].label,
        "seed": run.seed,
        "duration_s": run.duration_ms / 1000,
        "warm_up_s": run.warm_up_ms / 1000,
        "offset_s": run.offset_ms / 1000,
        "queue_rules": "linux" if bottleneck.queue.kind in LINUX_QUEUES else "mahimahi",
        "service": "smooth" if run.is_smooth else "slots",
        "pacing": "fq" if run.paces_by_fq else "tcp",
        "reorder": run.down.delay.reorders,
        "ecn": run.ecn,
        "ce_threshold_ms": bottleneck.ce_threshold_us / 1000 or None,
        "socket_buffers": run.socket_limits.label if run.socket_limits else "unlimited",
        "sysctl": "; ".join(f"{each.name}={each.value}" for each in run.sysctls),
        "added_stage": ENGINES[run.engine].adds_stages(run),
    }


def _flow_columns(run: Run, flow: Flow) -> Json:
    parameters = flow.algorithm.settings if flow.algorithm else {}
    direction = run.direction(flow.is_upward)
    of_stages = {
        name: value
        for stage in run.stages_of(flow)
        for name, value in stage.declared(stage.settings(), Scope.SETTING).items()
    }
    return of_stages | {
        "algorithm": flow.label,
        "parameters": " ".join(f"{name}={value}" for name, value in parameters.items()),
        "flow_name": flow.name,
        "kind": KINDS[type(flow.load)],
        "endless": isinstance(flow.load, Arrivals)
        or (isinstance(flow.load, Transfers) and flow.load.count is None),
        "direction": "up" if flow.is_upward else "down",
        "start_s": flow.start_ms / 1000,
        "stop_s": (flow.stop_ms or run.duration_ms) / 1000,
        "rtt_ms": run.rtt_ms(flow),
        "loss_pct": run.loss_pct(flow),
        "jitter_ms": direction.delay.jitter_us / 1000 or 0,
    }


def entry_of(planned: Planned, guest: Guest) -> Json:
    run = planned.run
    flows = [_flow_columns(run, flow) for flow in run.flows]
    if run.program:
        flows[0]["kind"] = "program"
    for solo in planned.solos:
        identity, name = run_id(solo, guest), solo.flows[0].name
        for index, flow in enumerate(each for each in flows if each["flow_name"] == name):
            flow["alone"] = [identity, index]
    columns = _run_columns(run, guest) | planned.labels
    return {"columns": columns, "flows": flows, "cross_check": planned.is_cross_check}


def _varied_entry(planned: Planned, guest: Guest) -> Json:
    assert planned.unchanged
    entry = entry_of(planned, guest)
    entry["columns"]["unchanged_run"] = run_id(planned.unchanged, guest)
    return entry


def index_of(plan: Plan, guest: Guest) -> Json:
    traces = {
        name: {
            "checksum": trace.rate_bps.checksum,
            "content_checksum": content_checksum(trace),
            "recording_checksum": trace.recording_checksum,
            "citation": trace.citation,
        }
        for name, trace in plan.traces.items()
    }
    index: Json = {
        "cellbench": version("cellbench"),
        "kernel": guest.about(),
        "notes": list(plan.notes),
        "traces": traces,
        "runs": [entry_of(planned, guest) for planned in plan.runs if not planned.is_solo],
    }
    if plan.lacks_cross_check:
        index[LACKS_CROSS_CHECK] = True
    # These stand apart from `runs`, so that an older reader cannot take them for the experiment's.
    varied = [_varied_entry(planned, guest) for planned in plan.varied_runs if not planned.is_solo]
    robustness = {"variations": plan.variations, "runs": varied}
    return index | {"robustness": robustness} if plan.variations else index
