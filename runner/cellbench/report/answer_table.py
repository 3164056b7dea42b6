"""The metrics that a comparison's traffic and objective call for."""

from cellbench.analysis.calls import FRAME_DELAY, FRAMES_LATE
from cellbench.analysis.flows_beside import UDP_DELAY
from cellbench.analysis.metrics_of_answer import MEAN_DELAYS
from cellbench.analysis.normalised import NORMALISED_OF
from cellbench.analysis.objectives import COSTS_OF_CALL, Traffic
from cellbench.analysis.paired import Evidence
from cellbench.analysis.recommendation import Recommendation
from cellbench.analysis.tails import P50, P95, P99, PERCENTILES
from cellbench.analysis.workloads import IDLE
from cellbench.model.user_columns import user_columns
from cellbench.report.scope import Scope
from cellbench.report.wording.workloads import shown_numbers

# What is gained or lost by a choice, the weightiest first
_COMPARED = {
    Traffic.BULK: ["throughput_mbps", "queue_delay_mean_ms"],
    Traffic.ARRIVALS: [P95, P50, P99, "retransmit_pct"],
    Traffic.TRANSFERS: ["completion_mean_s", "queue_delay_mean_ms", "retransmit_pct"],
    Traffic.VIDEO: ["video_mbps", "video_stall_s", "queue_delay_mean_ms", "retransmit_pct"],
    Traffic.COMPETING: ["jain", "utilisation", "throughput_mbps", "queue_delay_mean_ms"],
}
_ALSO_SHOWN = {
    Traffic.BULK: ["queue_delay_p95_ms", "retransmit_pct", *NORMALISED_OF.values()],
    Traffic.ARRIVALS: ["queue_delay_mean_ms", "transfers_done", "transfers_unfinished"],
    Traffic.TRANSFERS: ["completion_p95_s", "transfers_done", "transfers_unfinished"],
    Traffic.VIDEO: ["video_startup_s", "video_switches"],
    Traffic.COMPETING: [],
}


def _family(column: str) -> str:
    """One name for the columns that say nearly the same."""
    return "delay" if column.startswith("queue_delay") else column.partition("put_")[0]


def _of_traffic(choice: Recommendation, scope: Scope) -> list[str]:
    if choice.has_call:  # no queuing delay is shown, since it would pass for the call's
        cost, _ = COSTS_OF_CALL[choice.traffic]
        has_alike = scope.flows - scope.calls > scope.flow_names - 1  # whose shares are random
        hidden = ["queue_delay_mean_ms", "utilisation", *["throughput_mbps"] * has_alike]
        others = [each for each in _COMPARED[choice.traffic] if each not in hidden]
        return list(dict.fromkeys([FRAME_DELAY, cost, FRAMES_LATE, *others, "retransmit_pct"]))
    # The share of the first of many identical flows is random.
    skipped = "throughput_mbps" if scope.is_one_of_many else None
    return [column for column in _COMPARED[choice.traffic] if column != skipped]


def compared_columns(choice: Recommendation, scope: Scope, is_normalised: bool) -> list[str]:
    """The columns in which gains and costs are said: the traffic's and the objective's."""
    if choice.lacks_objective:
        return _of_traffic(choice, scope)
    own = choice.objective.columns
    columns = user_columns(own)
    # An idle workload's throughput is mostly what it chose to send, but a call still gains by that.
    skipped = "throughput_mbps" * (choice.workload.is_idle and not choice.has_call)
    for column in _of_traffic(choice, scope):
        usual = NORMALISED_OF.get(column, column) if is_normalised else column
        usuals = [usual] * (column != skipped)
        columns += [each for each in own if _family(each) == _family(column)] or usuals
    return list(dict.fromkeys([*columns, *own]))


def shown_columns(choice: Recommendation, scope: Scope, compared: list[str]) -> list[str]:
    """The columns of the table beside the answer."""
    if choice.workload.columns or (choice.workload.is_idle and not choice.has_call):
        of_link = [*_of_traffic(choice, scope), *[IDLE] * choice.workload.is_idle, UDP_DELAY]
        return list(dict.fromkeys([*shown_numbers(choice), *compared, *of_link]))
    if choice.has_call:
        of_call = [FRAME_DELAY, FRAMES_LATE, "frames_lost_pct"]
        return list(dict.fromkeys([*of_call, *compared, *_of_traffic(choice, scope), UDP_DELAY]))
    columns = [*compared, *_of_traffic(choice, scope), *_ALSO_SHOWN[choice.traffic], UDP_DELAY]
    tails = PERCENTILES * bool(scope.load)
    return list(
        dict.fromkeys(tails + columns if choice.traffic is Traffic.ARRIVALS else columns + tails)
    )


def named_means(
    scope: Scope, found: dict[str, Evidence], has_wire: bool
) -> dict[str, dict[str, float]]:
    """Each algorithm's mean in each column, under names that say what the columns hold."""
    names = {"completion_mean_s": "completion_at_least_s"} if scope.cut_short else {}
    if has_wire:
        names |= {column: column.replace("queue", "both_queues") for column in MEAN_DELAYS}
    return {names.get(column, column): each.means for column, each in found.items()}
