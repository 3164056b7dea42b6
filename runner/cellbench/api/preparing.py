"""All that is read and checked before the first run, or in a dry run."""

from typing import NamedTuple

from cellbench.analysis.planned_objectives import checked_objectives
from cellbench.analysis.selections import plan_expectations
from cellbench.experiment.file_names import absolute_traces, with_short_names
from cellbench.experiment.inputs import Inputs, gather_inputs
from cellbench.experiment.plan import Plan
from cellbench.experiment.read import Experiment
from cellbench.experiment.workloads import INCOMPLETE_NOTE
from cellbench.guest.interface import Guest
from cellbench.results.copies import check_copies, notes_on_copies
from cellbench.results.store import Json
from cellbench.scheduling.planning import checked_plan
from cellbench.support.messages import log


class Prepared(NamedTuple):
    experiment: Experiment  # as the result folder will store it
    plan: Plan
    inputs: Inputs
    of_index: Json  # the expectations and the objectives


def prepare(experiment: Experiment, guest: Guest) -> Prepared:
    before = check_copies(experiment)
    plan = checked_plan(experiment, guest)
    expectations, experiment = plan_expectations(experiment, plan)
    of_index = {"expectations": expectations, "objectives": checked_objectives(experiment, plan)}
    # Users' programs look a trace up by the name that they gave it, so the tables keep that.
    if names := absolute_traces(experiment):
        log.info(
            f"The tables and the report will call a trace {names[0]}. To keep such a path out of "
            "a folder that you publish, name the trace by a relative one."
        )
    experiment = with_short_names(experiment)
    inputs = gather_inputs(experiment)
    notes = [*notes_on_copies(experiment, inputs, before)]
    notes += [INCOMPLETE_NOTE] * any(planned.run.program for planned in plan.runs)
    plan.put_notes_first(notes)
    return Prepared(experiment, plan, inputs, of_index)
