"""The metrics that a comparison's traffic and objective call for."""

from cellbench.analysis.metrics_of_answer import MEAN_DELAYS
from cellbench.analysis.normalised import NORMALISED_OF
from cellbench.analysis.objectives import Traffic
from cellbench.analysis.paired import Evidence
from cellbench.analysis.ranking import Ranking
from cellbench.analysis.recommendation import Recommendation
from cellbench.report.scope import Scope

# What is gained or lost by a choice, the weightiest first
_COMPARED = {
    Traffic.BULK: ["throughput_mbps", "queue_delay_mean_ms"],
    Traffic.TRANSFERS: ["completion_mean_s", "queue_delay_mean_ms"],
    Traffic.VIDEO: ["video_mbps", "video_stall_s", "queue_delay_mean_ms"],
    Traffic.COMPETING: ["jain", "utilisation", "throughput_mbps", "queue_delay_mean_ms"],
}
_ALSO_SHOWN = {
    Traffic.BULK: ["queue_delay_p95_ms", "retransmit_pct", *NORMALISED_OF.values()],
    Traffic.TRANSFERS: ["completion_p95_s", "transfers_done", "transfers_unfinished"],
    Traffic.VIDEO: ["video_startup_s", "video_switches"],
    Traffic.COMPETING: [],
}


def _family(column: str) -> str:
    """One name for the columns that say nearly the same."""
    return "delay" if column.startswith("queue_delay") else column.partition("put_")[0]


def _of_traffic(choice: Recommendation, scope: Scope) -> list[str]:
    # The share of the first of many identical flows is random.
    skipped = "throughput_mbps" if scope.is_one_of_many else None
    return [column for column in _COMPARED[choice.traffic] if column != skipped]


def compared_columns(choice: Recommendation, scope: Scope, is_normalised: bool) -> list[str]:
    """The columns in which gains and costs are said: the traffic's and the objective's."""
    own, columns = choice.objective.columns, []
    for column in _of_traffic(choice, scope):
        usual = NORMALISED_OF.get(column, column) if is_normalised else column
        columns += [each for each in own if _family(each) == _family(column)] or [usual]
    return list(dict.fromkeys([*columns, *own]))


def shown_columns(choice: Recommendation, scope: Scope, compared: list[str]) -> list[str]:
    """The columns of the table beside the answer."""
    return list(
        dict.fromkeys([*compared, *_of_traffic(choice, scope), *_ALSO_SHOWN[choice.traffic]])
    )


def named_means(
    scope: Scope, found: dict[str, Evidence], has_wire: bool
) -> dict[str, dict[str, float]]:
    """Each algorithm's mean in each column, under names that say what the columns hold."""
    names = {"completion_mean_s": "completion_at_least_s"} if scope.cut_short else {}
    if has_wire:
        names |= {column: column.replace("queue", "both_queues") for column in MEAN_DELAYS}
    return {names.get(column, column): Ranking(each).mean for column, each in found.items()}
