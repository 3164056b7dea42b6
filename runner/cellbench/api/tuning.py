"""Tunes an algorithm. The command line is a thin caller of the same."""

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from cellbench.analysis.planned_objectives import checked_objectives
from cellbench.analysis.selections import plan_expectations
from cellbench.api.optimizing import Outcome, Where, read_for
from cellbench.experiment.changing import settings_of, with_algorithms, with_keys
from cellbench.experiment.plan import Plan
from cellbench.experiment.read import TUNE, Experiment, read_experiment
from cellbench.experiment.write import linked_toml
from cellbench.guest.choose import default_guest
from cellbench.guest.interface import Guest
from cellbench.optimize.folder import HARM, TEST, TRIALS_CSV, TUNED_TOML, folder_for, writing_to
from cellbench.optimize.gain import Standing
from cellbench.optimize.judging import Judge
from cellbench.optimize.loop import Trial, best_first, trials_table
from cellbench.optimize.runner import pooled
from cellbench.optimize.scores import Point
from cellbench.optimize.tuning import Choice, Tuner
from cellbench.optimize.tuning_task import TUNED, TuningTask, beside_cubic, read_tuning
from cellbench.report.drawing import report_style
from cellbench.report.figures.trials import draw_front, draw_parameters
from cellbench.report.presented import Results
from cellbench.report.summary import write_summary
from cellbench.report.tuning_summary import FRONT_FIGURE, PARAMETERS_FIGURE, tuning_summary
from cellbench.report.words import counted, number
from cellbench.results.tables import write_csv
from cellbench.scheduling.perform import check_scheduling, set_up
from cellbench.scheduling.planning import checked_plan
from cellbench.support.atomic_writes import write_atomically
from cellbench.support.errors import at
from cellbench.support.messages import log

_COMMENT = (
    "# The variant that `cellbench tune` chose, beside the other algorithms on the test set.\n"
)


@dataclass(frozen=True)
class Tuning(Outcome):
    parameters: Point  # of the tuned variant
    carries_over: bool  # it gains on the training set, and clearly on the test set
    harm: Results = field(repr=False)  # beside a CUBIC flow


def tune(
    file: str | PathLike[str] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **keys: object,
) -> Tuning:
    """Finds an algorithm's best parameters on some recordings, and tests them on others.

    The arguments are those of `run`, with the table `tune={"base": "bbr2", "beta": "0..128"}`.
    Its own keys, such as `budget`, can be arguments too.
    """
    where = Where(Path(out) if out else None, jobs, scheduler)
    return tune_experiment(read_for(TUNE, file, keys), where)


def _checked_plan(task: TuningTask, guest: Guest) -> Plan:
    """Plans the base on the training set. Checks the last runs too, to refuse them early."""
    plan = checked_plan(task.training, guest)
    checked_objectives(task.training, plan)
    untuned = replace(task.test, variants=task.test.variants | {TUNED: task.origin})
    test = with_algorithms(untuned, TUNED, *settings_of(untuned)["algorithms"].values)
    plan_expectations(test, checked_plan(test, guest))
    with at("The runs beside a CUBIC flow"):
        checked_plan(beside_cubic(test), guest)
    return plan


def _describe(task: TuningTask, plan: Plan) -> None:
    for note in plan.notes:
        log.warning(note)
    runs = [each for each in plan.runs if each.run.flows[0].label == task.base and not each.is_solo]
    recordings = counted(len({each.labels["recording"] for each in runs}), "recording")
    candidates = counted(task.keys["budget"].value, "candidate")
    log.info(f"{candidates}, each with {counted(len(runs), 'run')} on {recordings}.")


def _choose(tuner: Tuner, folder: Path) -> Choice:
    def on_batch(trials: list[Trial]) -> str:
        write_csv(trials_table(trials), folder / TRIALS_CSV)
        best = best_first(trials)[0].score
        return f"Best so far: {number(best.value)}" + " (misses a condition)" * bool(best.miss)

    log.info(f"The objective: {tuner.objective}")
    return tuner.choose(on_batch)


def tune_experiment(experiment: Experiment, where: Where) -> Tuning:
    folder, guest = folder_for(experiment.name, where.out), default_guest()
    task = read_tuning(experiment, guest)
    plan = _checked_plan(task, guest)
    check_scheduling(plan, where.jobs, where.scheduler)
    _describe(task, plan)
    set_up(plan, guest)
    with writing_to(folder) as store:
        with where.runner(experiment, guest, store) as runner:
            choice = _choose(Tuner(task, runner), folder)
        tuned = task.with_candidates(task.test, {TUNED: choice.trial.point})
        text = linked_toml(with_keys(tuned, objective=str(choice.objective)), folder)
        write_atomically(folder / TUNED_TOML, _COMMENT + text)
        log.info("The choice is made. Running it on the test set, and then beside CUBIC.")
        as_written = read_experiment(folder / TUNED_TOML, {})
        results = where.run(as_written, folder / TEST)
        harmed = where.run(beside_cubic(as_written), folder / HARM)
        of_test, of_harm = (Judge(pooled(each), choice.objective) for each in (results, harmed))
        test = Standing.of(of_test, "", choice.objective, task.base)
        harm = of_harm.evidence("", "harm_against").get("harm_against")
        summary = tuning_summary(task, choice, test, harm, (results, harmed), plan)
        with report_style():
            figures = {FRONT_FIGURE: draw_front(choice)}
            figures[PARAMETERS_FIGURE] = draw_parameters(choice, task.parameters.spans)
        write_summary(summary, figures, folder)
    parameters = task.parameters.values(choice.trial.point)
    carries_over = choice.standing.is_gain and test.is_clear
    return Tuning(
        folder, summary, trials_table(choice.trials), results, parameters, carries_over, harmed
    )
