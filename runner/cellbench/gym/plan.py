"""From an environment's keys to the runs from which it draws its episodes."""

from collections.abc import Mapping
from dataclasses import replace

from cellbench.experiment.flows import UDP_KEYS
from cellbench.experiment.plan import Planned
from cellbench.experiment.read import read_experiment
from cellbench.guest.interface import Guest
from cellbench.model.algorithm import Algorithm
from cellbench.scheduling.perform import set_up
from cellbench.scheduling.planning import checked_plan
from cellbench.support.errors import BadInput
from cellbench.support.messages import log

# Its name is one that module_name() never gives, so no rival has it.
AGENT = Algorithm("the agent", "Agent", None)
DEFAULTS = {"traces": "12Mbit/s", "interval": "20ms"}
# The keys of an experiment that mean nothing here, and why.
REFUSED = {
    "algorithms": "the agent is the algorithm. Name a rival in `against`",
    "repeats": "each reset draws another repeat",
    "case": "an environment has one case. A list sweeps a key, and each reset draws from it",
    "workload": "the agent's flow is a bulk transfer",
    **dict.fromkeys(
        ("harm", "robustness", "cross_check", "objective", "expect", "pcap", "link_log"),
        "an environment stores and compares nothing. For that, run the policy as an algorithm",
    ),
}


def _with_agent(planned: Planned) -> Planned:
    own, *others = planned.run.flows
    if own.label != AGENT.label or own.load or any(each.label == AGENT.label for each in others):
        raise BadInput(
            "The agent controls one bulk flow, the first. Remove its flows, size, arrivals or "
            "video. Other flows may have those, each with an algorithm of its own."
        )
    flows = (replace(own, algorithm=AGENT), *others)
    return replace(planned, run=replace(planned.run, flows=flows))


def plan_episodes(keys: Mapping[str, object], guest: Guest) -> list[Planned]:
    """A run for each trace in each setting, with all that they need built."""
    for key in keys.keys() & REFUSED.keys():
        raise BadInput(f"{key}: remove it, since {REFUSED[key]}.")
    if not isinstance(variants := keys.get("variant", {}), Mapping):
        raise BadInput('variant: give a dict, like {"mine": {"base": "bbr2", "beta": "20%"}}.')
    if isinstance(flows := keys.get("flow"), Mapping) and flows:
        first = next(iter(flows.values()))
        if isinstance(first, Mapping) and first.keys() & {"algorithm", *UDP_KEYS}:
            raise BadInput('flow: the first is the agent\'s. Begin with one like "agent": {}.')
    # Reno holds the agent's place while the runs are planned.
    place = {"algorithms": AGENT.label, "variant": {**variants, AGENT.label: {"base": "reno"}}}
    plan = checked_plan(read_experiment(None, {**DEFAULTS, **keys, **place}), guest)
    plan.runs = [_with_agent(each) for each in plan.runs]
    if not plan.runs[0].options.interval_ms:
        raise BadInput('interval: it is the time from one step to the next. Give one, like "20ms".')
    for note in plan.notes:
        log.warning(note)
    set_up(plan, guest)
    return plan.runs
