"""Computes every declared metric that applies to each flow of a run."""

from collections.abc import Mapping, Sequence

from cellbench.declarations.column import Scope
from cellbench.link.stage import Passage
from cellbench.measure.call import FrameStatistics
from cellbench.measure.counters import Counters
from cellbench.measure.delays import Delays
from cellbench.measure.metrics import METRICS
from cellbench.measure.observed import Observed
from cellbench.measure.packet_statistics import PacketStatistics
from cellbench.measure.transfers import Transfer
from cellbench.model.flow import Arrivals, Call, Transfers, Video
from cellbench.model.run import Run

Metrics = dict[str, float]
_SCOPES_OF_LOAD: dict[type, tuple[Scope]] = {
    Transfers: (Scope.TRANSFERS,),
    Arrivals: (Scope.TRANSFERS,),
    Video: (Scope.VIDEO,),
    Call: (Scope.CALL,),
}


def _metrics(seen: Observed, *scopes: Scope) -> Metrics:
    return {each.name: compute(seen) for each, compute in METRICS.items() if each.scope in scopes}


def _stage_metrics(seen: Observed, stage_waits: Mapping[str, list[Delays]]) -> Metrics:
    run = seen.run
    metrics: Metrics = {}
    merged = seen.counters.path(seen.flow.is_upward).merged_segments(seen.index)
    for stage in run.stages_of(seen.flow):
        drops, waits = seen.stage_drops.get(stage.name, 0), stage_waits[stage.name][seen.index]
        passage = Passage(drops, waits, run.seed, run.warm_up_ms, run.duration_ms, merged)
        metrics |= stage.declared(stage.metrics(passage), Scope.FLOW)
    return metrics


def measure_flows(
    run: Run,
    counters: Counters,
    packets: PacketStatistics,
    stage_waits: Mapping[str, list[Delays]],
    transfers: Sequence[Transfer],
    calls: Mapping[int, FrameStatistics],
) -> list[Metrics]:
    measured, of_links = [], {}
    for index, flow in enumerate(run.flows):
        own_transfers = [each for each in transfers if each.flow == index]
        seen = Observed(
            run, index, counters, packets, own_transfers, calls.get(index, FrameStatistics())
        )
        if flow.is_upward not in of_links:
            of_links[flow.is_upward] = _metrics(seen, Scope.LINK)
        own = _metrics(seen, Scope.FLOW, *_SCOPES_OF_LOAD.get(type(flow.load), ()))
        measured.append(of_links[flow.is_upward] | own | _stage_metrics(seen, stage_waits))
    return measured
