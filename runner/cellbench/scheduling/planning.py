"""Plans an experiment for a guest, and refuses the runs that their engine cannot do."""

from functools import partial

from cellbench.engines.execute import ENGINES
from cellbench.experiment.plan import Plan, plan_experiment
from cellbench.experiment.read import Experiment
from cellbench.guest.interface import Guest
from cellbench.guest.parameters import parameters_of
from cellbench.scheduling.variations import add_variations
from cellbench.support.errors import BadInput


def checked_plan(experiment: Experiment, guest: Guest) -> Plan:
    """Makes the plan. It boots the guest only if a variant sets the parameters of a module."""
    plan = plan_experiment(experiment, partial(parameters_of, guest))
    for planned in plan.runs:
        if reason := ENGINES[planned.run.engine].refusal(planned.run):
            fix = "Set cross_check to off" if planned.is_cross_check else "Use the fast engine"
            raise BadInput(
                f"The {planned.run.engine} engine cannot run {planned.labels['trace']} as asked: "
                f"{reason}. {fix}."
            )
    add_variations(plan)
    return plan
