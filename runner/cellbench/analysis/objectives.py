"""The default objective of each kind of traffic, and the checks of a user's own."""

from enum import Enum, auto

import pandas as pd

from cellbench.analysis.columns import OF_TRANSFERS, OF_VIDEO
from cellbench.analysis.expected_metrics import NEED_SOLO_RUNS
from cellbench.analysis.normalised import NORMALISED
from cellbench.analysis.verdicts import OF_ALL_FLOWS, OF_NAMED_FLOWS
from cellbench.experiment.objective import Objective, parse_objective
from cellbench.experiment.plan import Plan, Planned
from cellbench.experiment.read import Experiment
from cellbench.model.flow import Transfers, Video
from cellbench.results.columns import MEASURED
from cellbench.support.errors import BadInput, at, suggest


class Traffic(Enum):
    """What a comparison's runs carry. Where they carry several, the first of these counts."""

    VIDEO = auto()
    TRANSFERS = auto()
    COMPETING = auto()  # several TCP flows in one direction
    BULK = auto()


_DEFAULTS = {
    Traffic.VIDEO: "max video_mbps if video_stall_s <= best + 0.1",  # what a viewer notices
    Traffic.TRANSFERS: "min completion_mean_s",
    Traffic.COMPETING: "max jain if utilisation >= 0.9 * best",  # idle flows are equal too
    Traffic.BULK: "min queue_delay_mean_norm if throughput_norm >= 0.95 * best",
}
# On one trace this makes the same choice, and a best delay of 0 need not be divided by.
_BULK_ON_ONE_TRACE = "min queue_delay_mean_ms if throughput_mbps >= 0.95 * best"


def traffic_of(runs: pd.DataFrame) -> Traffic:
    """The traffic of one comparison's rows of `runs`."""
    if (runs["kind"] == "video").any() or runs["video_mbps"].notna().any():
        return Traffic.VIDEO
    if (runs["kind"] == "transfer").any() or runs["transfers_done"].notna().any():
        return Traffic.TRANSFERS
    is_tcp_beside = (runs["kind"] != "udp") & (runs["direction"] == runs["direction"].iloc[0])
    return Traffic.COMPETING if runs["flow"][is_tcp_beside].nunique() > 1 else Traffic.BULK


def default_objective(traffic: Traffic, trace_count: int) -> Objective:
    is_absolute = traffic is Traffic.BULK and trace_count == 1
    return parse_objective(_BULK_ON_ONE_TRACE if is_absolute else _DEFAULTS[traffic])


def refuse_unknown_columns(objective: Objective, flow_names: set[str]) -> None:
    of_names = [
        f"{metric}_{name}{ending}"
        for metric in ("share", "harm")
        for name in flow_names
        for ending in ("", "_lifetime")
    ]
    known = [*MEASURED, *NORMALISED, *OF_ALL_FLOWS, *of_names]
    for column in objective.columns:
        if column in OF_NAMED_FLOWS:
            metric = column.partition("_")[0]
            names = " or ".join(f"{metric}_{name}" for name in sorted(flow_names))
            raise BadInput(f"{column} is measured for each flow. Write {names}.")
        if column not in known:
            raise BadInput(f'there is no metric "{column}". {suggest(column, known)}')


def _need_of(column: str, runs: list[Planned]) -> str:
    """What must be set before these runs can measure the column, or nothing."""
    loads = {type(flow.load) for each in runs for flow in each.run.flows}
    if column in OF_VIDEO and Video not in loads:
        return 'a video, such as video = "1Mbit/s 3Mbit/s"'
    if column in OF_TRANSFERS and not loads & {Transfers, Video}:
        return 'transfers, such as size = "1MB"'
    if column not in (*MEASURED, *NORMALISED) and all(len(each.run.flows) < 2 for each in runs):
        return "several flows. Set `against` or `flows`"
    is_of_solos = column in NEED_SOLO_RUNS or column.startswith("harm_")
    return "harm = true" * (is_of_solos and not any(each.solos for each in runs))


def checked_objectives(experiment: Experiment, plan: Plan) -> dict[str, str]:
    """The objective of each case that sets one. One that its runs cannot measure is refused."""
    objectives = {}
    for case, settings in experiment.cases.items():
        if not (given := settings.get("objective")):
            continue
        runs = [each for each in plan.runs if each.labels["case"] == case]
        with at(given.place):
            names = {flow.name or "tested" for each in runs for flow in each.run.flows}
            refuse_unknown_columns(given.value, names)
            for column in given.value.columns:
                if need := _need_of(column, runs):
                    raise BadInput(f"{column} needs {need}{f' in the case {case}' * bool(case)}.")
        objectives[case] = str(given.value)
    return objectives
