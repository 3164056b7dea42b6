"""What a search is asked to do, checked before any run."""

from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from cellbench.analysis.normalised import absolute
from cellbench.analysis.objectives import metric_and_flow
from cellbench.analysis.planned_objectives import checked_objectives
from cellbench.declarations.ranges import OFF
from cellbench.experiment.changing import (
    refuse_cases_and_workloads,
    settings_of,
    with_algorithms,
    with_keys,
)
from cellbench.experiment.command_keys import NOT_FOR_A_SEARCH, SEARCH_KEYS, VARIABLE, checked_keys
from cellbench.experiment.keys import KEYS
from cellbench.experiment.objective import Objective
from cellbench.experiment.plan import Plan
from cellbench.experiment.read import SEARCH, Experiment, Given, Settings
from cellbench.guest.interface import Guest
from cellbench.optimize.bounds import read_space
from cellbench.optimize.networks import Network, Space
from cellbench.scheduling.planning import checked_plan
from cellbench.support.digest import digest
from cellbench.support.errors import BadInput
from cellbench.support.own_files import Folder
from cellbench.support.scratch import temporary_folder
from cellbench.support.units import format_ms
from cellbench.traces.saving import save

DURATION, WARM_UP_SHARE = "30s", Fraction(1, 3)
UNUSED = "unused_share"  # of the capacity, by all flows that go the way of the one under test
MOST_UNUSED = Objective(UNUSED, lowest=False)
LATER_BY = 3  # durations, in the check for an effect of the start
# Words in the names of columns of which less, or more, is better.
_COSTS = {"delay", "rtt", "completion", "retransmit", "drops", "harm"}
_COSTS |= {"stall", "stalls", "startup", "late", "lost"}  # of a video or a call
_BENEFITS = {"throughput", "goodput", "utilisation", "jain", "quality"}


@dataclass(frozen=True)
class SearchTask:
    experiment: Experiment  # of the algorithm and any reference, without a trace
    keys: Settings  # those of SEARCH_KEYS
    space: Space
    controls: tuple[str, ...]  # the experiment's own `algorithms`, to be run on the finding
    is_bulk: bool = True  # for a transfer or a video, the start is part of what is measured
    must_last: bool = False  # whether an effect of the start is no finding
    objective: Objective = MOST_UNUSED
    labels: tuple[str, ...] = ()  # of the algorithm and any reference

    @property
    def algorithm(self) -> str:
        return self.labels[0]

    @property
    def reference(self) -> str:
        return "".join(self.labels[1:])

    def setting(self, name: str) -> int:
        return int(settings_of(self.experiment)[name].value)

    @property
    def later(self) -> dict[str, str]:
        """The keys that measure as long a time, later in a longer run."""
        added_ms = LATER_BY * self.setting("duration")
        return {name: format_ms(self.setting(name) + added_ms) for name in ("duration", "warm_up")}

    def on(self, network: Network, file: Path) -> Experiment:
        """The experiment on one network, whose trace is in this file."""
        traces = Given((file.name,), (file.name,), file.name, Folder(file.parent))
        experiment = with_keys(self.experiment, traces=traces, **dict(network.keys))
        # A key that needs one which is off in this network would be refused.
        settings, off = settings_of(experiment), [k for k, v in network.keys if v == OFF]
        values = dict.fromkeys(KEYS) | {name: given.value for name, given in settings.items()}
        needs = {name: KEYS[name].needs for name in settings.keys() & KEYS.keys() if off}
        idle = [name for name, need in needs.items() if need and not need.is_met(values)]
        return with_keys(experiment, **dict.fromkeys(idle))

    def saved_in(self, folder: Path, network: Network) -> Experiment:
        """The same, with the trace written to a temporary folder."""
        file = folder / f"network-{digest(repr(network.steps))}.json"
        if not file.exists():
            save(network.trace(), file)
        return self.on(network, file)


def _refuse_unused(experiment: Experiment) -> None:
    refuse_cases_and_workloads(experiment, SEARCH)
    settings = settings_of(experiment)
    for name, given in (settings | experiment.command_keys).items():
        if not given.is_default and name in NOT_FOR_A_SEARCH:
            raise BadInput(f"{given.place}: {NOT_FOR_A_SEARCH[name]}")
    for name, given in settings.items():
        if len(given.values) > 1 and name != "algorithms":
            fix = "Give one value" + ", or move it into [search]" * (name in VARIABLE)
            raise BadInput(f"{given.place}: a search sweeps nothing. {fix}.")
    if experiment.expectations:
        raise BadInput(f"{experiment.place_of('expect')}: {NOT_FOR_A_SEARCH['repeats']}")


def _without_start(task: SearchTask) -> SearchTask:
    """The task with a warm-up that leaves slow start out, and a finding that must last."""
    warm_up = format_ms(int(task.setting("duration") * WARM_UP_SHARE))
    return replace(task, experiment=with_keys(task.experiment, warm_up=warm_up), must_last=True)


def _looks_for_the_best(objective: Objective) -> bool:
    """Whether the objective asks for less of a cost, or more of a benefit."""
    metric, _ = metric_and_flow(objective.column)
    return not (_COSTS if objective.lowest else _BENEFITS).isdisjoint(metric.split("_"))


def _objective(task: SearchTask, plan: Plan) -> Objective:
    if not (given := settings_of(task.experiment).get("objective")):
        if not task.is_bulk:
            raise BadInput(
                "This traffic leaves capacity unused by design. Say what to look for, like "
                'objective = "max completion_mean_s".'
            )
        return Objective("throughput_mbps", lowest=True) if task.reference else task.objective
    checked_objectives(task.experiment, plan)
    objective: Objective = given.value
    if _looks_for_the_best(objective):
        opposite = "max" if objective.lowest else "min"
        raise BadInput(
            f"{given.place}: this would find the network on which the algorithm does best. A "
            f'search takes it as written, so give "{opposite} {objective.column}".'
        )
    relative = [each.column for each in objective.conditions if each.factor]
    relative += [each for each in objective.columns if each != absolute(each)]
    if relative and not task.reference:
        raise BadInput(f"{given.place}: {relative[0]} is compared with no other. Give a reference.")
    return objective


def _plan_at_bounds(task: SearchTask, guest: Guest, **keys: object) -> Plan:
    """Plans the network with the last value of every span."""
    last = Network.of({name: span.ends[-1] for name, span in task.space.spans.items()})
    with temporary_folder() as folder:
        return checked_plan(with_keys(task.saved_in(folder, last), **keys), guest)


def read_search(experiment: Experiment, guest: Guest) -> tuple[SearchTask, Plan]:
    """The task, and a plan that needs all that its runs will need."""
    _refuse_unused(experiment)
    keys = checked_keys(experiment.command_keys, SEARCH_KEYS)
    if "algorithm" not in keys:
        raise BadInput("Name the algorithm to break, like --algorithm bbr.")
    experiment, space = read_space(experiment, keys)
    settings = settings_of(experiment)
    if settings["duration"].is_default:
        experiment = with_keys(experiment, duration=DURATION)
    tested = [keys[name] for name in ("algorithm", "reference") if name in keys]
    controls = settings["algorithms"].values
    task = SearchTask(with_algorithms(experiment, *tested), keys, space, controls)
    plan = _plan_at_bounds(task, guest)
    labels = tuple(dict.fromkeys(each.run.flows[0].label for each in plan.runs if not each.is_solo))
    if len(labels) != len(tested):
        raise BadInput(
            f"{tested[-1].place}: this makes {' and '.join(labels)}. Give one algorithm, whose "
            "parameters are not swept, and another as any reference."
        )
    task = replace(task, labels=labels, is_bulk=not plan.runs[0].run.flows[0].load)
    if task.is_bulk and settings["warm_up"].is_default:
        task = _without_start(task)
    of_controls = _plan_at_bounds(task, guest, algorithms=controls)  # it checks the warm-up too
    task = replace(task, objective=_objective(task, plan))
    plan.runs += of_controls.runs
    return task, plan
