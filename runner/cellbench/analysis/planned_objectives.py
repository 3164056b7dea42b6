"""Holds each objective against the planned runs, so that a mistake shows before any run."""

from cellbench.analysis.columns import OF_TRANSFERS, OF_VIDEO
from cellbench.analysis.expected_metrics import NEED_SOLO_RUNS
from cellbench.analysis.normalised import NORMALISED
from cellbench.analysis.objectives import refuse_unknown_columns
from cellbench.experiment.plan import Plan, Planned
from cellbench.experiment.read import Experiment
from cellbench.model.flow import Transfers, Video
from cellbench.results.columns import MEASURED
from cellbench.support.errors import BadInput, at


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
