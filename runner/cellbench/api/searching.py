"""Searches for the network that breaks an algorithm. The command line is a thin caller of this."""

import math
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from cellbench.analysis.columns import done_under_test, under_test
from cellbench.analysis.intervals import Interval
from cellbench.api.optimizing import Outcome, Where, read_for
from cellbench.experiment.changing import with_keys
from cellbench.experiment.read import SEARCH, Experiment, read_experiment
from cellbench.experiment.write import linked_toml
from cellbench.guest.choose import default_guest
from cellbench.optimize.folder import (
    CONFIRMATION,
    FAILED,
    TRIALS_CSV,
    WORST,
    folder_for,
    writing_to,
)
from cellbench.optimize.loop import Trial, best_first, trials_table
from cellbench.optimize.network_scores import NetworkScores
from cellbench.optimize.networks import Network
from cellbench.optimize.regression_test import expectations_of
from cellbench.optimize.scores import Point
from cellbench.optimize.search_task import SearchTask, read_search
from cellbench.optimize.searching import KEPT_SHARE, Finding, Seeds, confirm, try_networks
from cellbench.optimize.unused_capacity import with_path
from cellbench.report.drawing import report_style
from cellbench.report.figures.inside import draw_inside
from cellbench.report.figures.trials import draw_progress
from cellbench.report.finding_summary import (
    PROGRESS_FIGURE,
    TIMELINE_FIGURE,
    finding_summary,
    typical_run,
)
from cellbench.report.presented import Results
from cellbench.report.saved_figures import Drawn
from cellbench.report.summary import write_summary
from cellbench.report.wording.finding import claim, is_share, score_text, score_words
from cellbench.report.words import label_of, title_of
from cellbench.results.tables import write_csv
from cellbench.scheduling.perform import check_scheduling, set_up
from cellbench.support.atomic_writes import write_atomically
from cellbench.support.messages import log
from cellbench.support.scratch import temporary_folder
from cellbench.traces.saving import save

INTERVAL = "20ms"  # shows a PROBE_RTT, and a short step
_COMMENT = """\
# What `cellbench search` found. `cellbench run worst.toml --check` passes while the finding holds.
# Once it is fixed, turn the expectation's bound round, so that the check fails if it comes back.
"""


@dataclass(frozen=True)
class Search(Outcome):
    network: Point  # shrunk, with the names of the columns of trials.csv
    score: float  # on fresh seeds; NaN if their runs gave none
    low: float  # its 95% interval; NaN if all seeds agree
    high: float


def search(
    file: str | PathLike[str] | None = None,
    *,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **keys: object,
) -> Search:
    """Finds the network on which an algorithm does worst, and confirms, shrinks and explains it.

    Each flag of the command is an argument: `search(algorithm="bbr", loss="0%..2%", budget=100)`.
    """
    where = Where(Path(out) if out else None, jobs, scheduler)
    return search_experiment(read_for(SEARCH, file, keys), where)


def _with_trace_saved(task: SearchTask, network: Network, file: Path, seeds: range) -> Experiment:
    save(network.trace(), file)
    return with_keys(task.on(network, file), seed=list(seeds), interval=INTERVAL)


def _write_failed(task: SearchTask, trials: list[Trial], folder: Path) -> None:
    """Keeps the first network on which a run failed as an experiment."""
    if trial := next((each for each in trials if each.score.has_failed_run), None):
        seeds = Seeds.of(task.setting("seed")).trials[trial.number :][:1]
        failed = _with_trace_saved(task, Network.of(trial.point), folder / f"{FAILED}.json", seeds)
        write_atomically(folder / f"{FAILED}.toml", linked_toml(failed, folder))


def _write_worst(task: SearchTask, finding: Finding, has_several_flows: bool, folder: Path) -> Path:
    seeds, confirmed = Seeds.of(task.setting("seed")).fresh, finding.confirmed
    worst = _with_trace_saved(task, finding.network, folder / f"{WORST}.json", seeds)
    if not confirmed.score.error:
        words = f"{claim(task, confirmed).rstrip(',')} on this network"
        expected = expectations_of(task, confirmed.score, KEPT_SHARE, words, has_several_flows)
        worst = replace(worst, expectations=expected)
    # As the experiment's own, the search's objective would recommend the worst algorithm.
    text = linked_toml(with_keys(worst, objective=None), folder)
    write_atomically(file := folder / f"{WORST}.toml", _COMMENT + text)
    return file


def _figures(
    task: SearchTask, trials: list[Trial], finding: Finding, results: Results
) -> dict[str, Drawn]:
    label, scale = ("Score (%)", 100) if is_share(task) else (label_of(task.objective.column), 1)
    figures = {PROGRESS_FIGURE: draw_progress(trials, finding.trial.number, label, scale)}
    if finding.confirmed.score.error:
        return figures
    run, done = typical_run(task, results), done_under_test(results.runs)
    series = with_path(under_test(results.series(run["run"])), finding.network.trace())
    for other in done["run"][(done["tested"] == task.reference) & (done["seed"] == run["seed"])]:
        series["reference_mbps"] = under_test(results.series(other))["throughput_mbps"]
    title = f"{title_of(task.algorithm)} on the worst network, seed {run['seed']}"
    return figures | {TIMELINE_FIGURE: draw_inside(series, title, task.setting("warm_up") / 1000)}


def search_experiment(experiment: Experiment, where: Where) -> Search:
    folder, guest = folder_for(experiment.name, where.out), default_guest()
    task, plan = read_search(experiment, guest)
    check_scheduling(plan, where.jobs, where.scheduler)
    log.info(f"{score_words(task)}\nThe bounds: {task.space}. {task.space.origin}".strip())
    set_up(plan, guest)

    def on_batch(trials: list[Trial]) -> str:
        write_csv(trials_table(trials), folder / TRIALS_CSV)
        if not (folder / f"{FAILED}.toml").exists():
            _write_failed(task, trials, folder)
        best = best_first(trials)[0].score
        return f"Best score so far: {score_text(task, best.value) if best.counts else 'none'}"

    with writing_to(folder) as store:
        with where.runner(experiment, guest, store) as runner, temporary_folder() as scratch:
            scores = NetworkScores(task, runner, scratch)
            trials = try_networks(scores, on_batch)
            finding = confirm(trials, scores)
        file = _write_worst(task, finding, len(plan.runs[0].run.flows) > 1, folder)
        results = where.run(read_experiment(file, {}), folder / CONFIRMATION)
        summary = finding_summary(task, trials, finding, results)
        with report_style():
            write_summary(summary, _figures(task, trials, finding, results), folder)
    interval = finding.confirmed.interval or Interval(math.nan)
    return Search(folder, summary, trials_table(trials), results, finding.network.point, *interval)
