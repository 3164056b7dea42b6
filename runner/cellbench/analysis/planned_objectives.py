"""Holds each objective against the planned runs, so that a mistake shows before any run."""

from cellbench.analysis.columns import OF_CALLS, OF_TRANSFERS, OF_VIDEO
from cellbench.analysis.expected_metrics import NEED_SOLO_RUNS
from cellbench.analysis.normalised import NORMALISED
from cellbench.analysis.objectives import refuse_unknown_columns
from cellbench.analysis.tails import DOUBLED_OF
from cellbench.analysis.workloads import IDLE
from cellbench.experiment.plan import Plan, Planned
from cellbench.experiment.read import Experiment
from cellbench.model.flow import Arrivals, Call, Transfers, Video
from cellbench.model.user_columns import METRICS_FILE, is_user_column
from cellbench.results.columns import MEASURED
from cellbench.support.errors import BadInput, at


def _need_of(column: str, runs: list[Planned]) -> str:
    """What must be set before these runs can measure the column, or nothing."""
    if column == IDLE or is_user_column(column):
        need = "a [workload.NAME]" + f" that writes $CELLBENCH_OUT/{METRICS_FILE}" * (
            column != IDLE
        )
        return need * (not any(each.run.program for each in runs))
    loads = {type(flow.load) for each in runs for flow in each.run.flows}
    if column in OF_CALLS and Call not in loads:
        return 'a call, such as flow.talk.call = "1.5Mbit/s"'
    if column in OF_VIDEO and Video not in loads:
        return 'a video, such as video = "1Mbit/s 3Mbit/s"'
    if column in (*DOUBLED_OF.values(), "offered_mbps") and Arrivals not in loads:
        return 'open-loop transfers, such as arrivals = "5/s"'
    if column in OF_TRANSFERS and not loads & {Arrivals, Transfers, Video}:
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
            refuse_unknown_columns(given.value, names, any(each.run.program for each in runs))
            for column in given.value.columns:
                if need := _need_of(column, runs):
                    raise BadInput(f"{column} needs {need}{f' in the case {case}' * bool(case)}.")
        objectives[case] = str(given.value)
    return objectives
