"""The sections and tables of a tuning's report."""

import math
from collections.abc import Iterator

from cellbench.analysis.intervals import Interval, mean_interval, within
from cellbench.analysis.normalised import absolute
from cellbench.analysis.paired import Evidence
from cellbench.analysis.ranking import Ranking
from cellbench.declarations.ranges import shown
from cellbench.experiment.plan import Plan
from cellbench.optimize.folder import HARM, TEST, TRIALS_CSV, TUNED_TOML
from cellbench.optimize.gain import Gain, Standing
from cellbench.optimize.tuning import Choice, Effect
from cellbench.optimize.tuning_task import CHANGED, TUNED, TuningTask
from cellbench.report.page import MOST_NOTES
from cellbench.report.page_parts.tables import Table
from cellbench.report.presented import Results
from cellbench.report.summary import Section, Summary, heading, text_table
from cellbench.report.wording import tuning as words
from cellbench.report.wording.objective import objective_sentence
from cellbench.report.wording.sentences import signed_percent, with_interval
from cellbench.report.words import counted, listed, number, title_of
from cellbench.results.report_files import PAGE

FRONT_FIGURE, PARAMETERS_FIGURE = "front", "parameters"
MOST_ANSWERS, MOST_NAMES = 12, 200


def _mean(column: str, evidence: Evidence, name: str) -> Interval:
    """An algorithm's mean. Its interval ends at 0, or at the best of a normalised metric."""
    interval = mean_interval(evidence.values[name])
    least = min(each.min() for each in evidence.values.values())
    most = max(each.max() for each in evidence.values.values())
    if column != absolute(column):
        return within(interval, 1 if least >= 1 else 0, 1 if most <= 1 else math.inf)
    return within(interval, 0) if least >= 0 else interval


def _means_table(standing: Standing) -> Table:
    def cell(column: str, name: str) -> str:
        if name not in (evidence := standing.evidence[column]).values:
            return "–"
        is_bounded = name in standing.bounded.get(column, ())
        return "≥ " * is_bounded + with_interval(_mean(column, evidence, name))

    names = dict.fromkeys(name for each in standing.evidence.values() for name in each.values)
    rows = [
        [title_of(name), *(cell(column, name) for column in standing.evidence)] for name in names
    ]
    headings = ["Algorithm", *map(heading, standing.evidence)]
    if standing.objective.conditions and standing.gain is not Gain.UNKNOWN:
        for row, name in zip(rows, names, strict=True):
            row.append("no" if standing.missed_by(name) else "yes")
        headings.append("Meets the\nconditions")
    return text_table(headings, rows)


def _test_section(standing: Standing, results: Results) -> Section:
    units = {each.unit for each in standing.evidence.values() if not each.is_one_sample}
    intervals = f" Brackets hold 95% intervals over the {listed(sorted(units))}." * bool(units)
    sentences = [f"Means over the test set, in which each recording counts once.{intervals}"]
    for answer in results.answers[:MOST_ANSWERS]:
        parts = [f"{answer.title}: {answer.headline}", answer.certainty, *answer.caveats]
        sentences.append(" ".join(filter(None, parts)))
    return Section("On the test set", sentences, _means_table(standing), link=f"{TEST}/{PAGE}")


def _change(ranking: Ranking) -> str:
    if min(ranking.mean[CHANGED], ranking.mean[TUNED]) <= 0:  # which leaves no ratio
        return f"{number(ranking.mean[TUNED])} → {number(ranking.mean[CHANGED])}"
    return with_interval(ranking.ratio(CHANGED, TUNED), signed_percent)


def _effects_section(task: TuningTask, choice: Choice) -> Section:
    def row(effect: Effect) -> list[str]:
        value = effect.value + " (the base's)" * effect.is_of_base
        changes = [_change(effect.rankings[k]) if effect.rankings else "no score" for k in columns]
        return [effect.parameter, shown(choice.trial.point[effect.parameter]), value, *changes]

    columns, effects = choice.objective.columns, choice.effects
    ordered = [
        each for name in words.by_size(effects) for each in effects if each.parameter == name
    ]
    headings = [
        f"{heading(each).splitlines()[0]}\n{'normalised, ' * (each != absolute(each))}change"
        for each in columns
    ]
    table = text_table(["Parameter", "Tuned", "Changed to", *headings], map(row, ordered), texts=3)
    method = (
        "Each row changes one parameter of the tuned variant, on the training set. That set "
        "chose the tuned values, so any change tends to look a little worse than it is."
    )
    sentences = [
        *words.mattered_sentences(effects, task.parameters.idle(choice.trial.point)),
        method,
    ]
    return Section("Which parameters mattered", sentences, table, PARAMETERS_FIGURE)


def _candidates_section(choice: Choice) -> Section:
    trials = choice.trials
    counts = f"Of {counted(len(trials), 'candidate')}, number {choice.trial.number} was chosen."
    if choice.objective.conditions:
        counts += f" {sum(each.score.counts for each in trials)} met the conditions."
    front = (
        "The line joins the candidates that no other beats in both throughput and delay, on the "
        "training set. The objective may weigh the recordings otherwise than these plain means, so "
        f"the chosen one need not be on it. {TRIALS_CSV} has them all."
    )
    return Section("The candidates", [counts, front], figure=FRONT_FIGURE, is_detail=True)


def _harm_section(harm: Evidence | None, sentences: list[str]) -> Section:
    def tenths(value: float) -> str:
        return f"{value:z.1f}".replace("-", "−")

    rows = (
        [title_of(name), with_interval(within(mean_interval(100 * values), -math.inf, 100), tenths)]
        for name, values in (harm.values if harm else {}).items()
    )
    table = text_table(["Beside", "CUBIC's goodput lost\n%"], rows)
    method = (
        "Each ran beside one CUBIC flow on the test set. On a link that CUBIC alone would fill, an "
        "equal share is a loss of 50%."
    )
    return Section("Harm to a CUBIC flow", [*sentences, method], table, link=f"{HARM}/{PAGE}")


def _basis_section(
    task: TuningTask, training: list[str], results: Results, notes: list[str]
) -> Section:
    sentences = [
        f"Training set: {listed(training, most=MOST_NAMES)}.",
        f"Test set: {listed(list(results.runs['trace'].unique()), most=MOST_NAMES)}.",
        "The test set was run after the choice. If you tune again because of what it shows, it is "
        "no longer unseen.",
        f"Varied: {'; '.join(f'{name} {span}' for name, span in task.parameters.spans.items())}.",
        " ".join(["On the test set:", *results.assumptions]),
        *notes,
    ]
    return Section("What this rests on", sentences, is_detail=True)


def _failures(choice: Choice, *folders: Results) -> Iterator[str]:
    if lacking := [each for each in choice.trials if each.score.error]:
        yield (
            f"Without a score: {len(lacking)} of {counted(len(choice.trials), 'candidate')}. The "
            f"first, number {lacking[0].number}: {lacking[0].score.error.rstrip('.')}."
        )
    for results in (each for each in folders if len(each.failures)):
        name, error = results.failures[["algorithm", "error"]].iloc[0]
        runs = counted(len(results.failures), "run")
        yield f"Failed in {results.folder.name}/: {runs}. The first, of {name}: {error}."


def tuning_summary(
    task: TuningTask,
    choice: Choice,
    test: Standing,
    harm: Evidence | None,
    folders: tuple[Results, Results],
    plan: Plan,
) -> Summary:
    """`folders` are the results of the test and of the harm, and `plan` is the training set's."""
    values = task.parameters.values(choice.trial.point).items()
    of_harm, greed = words.harm_sentences(harm, task.base)
    sentences = [
        f"The tuned variant is {title_of(task.base)} with "
        f"{listed([f'{name} = {shown(value)}' for name, value in values], most=MOST_NAMES)}. "
        f"{TUNED_TOML} runs it.",
        objective_sentence(choice.objective),
        *words.standing_sentences(choice.standing, "training"),
        *words.standing_sentences(test, "test"),
    ]
    cautions = [
        *greed,
        *words.standing_cautions(choice.standing, "training"),
        *words.standing_cautions(test, "test"),
        *_failures(choice, *folders),
    ]
    notes = list(dict.fromkeys([*plan.notes, *folders[0].index["notes"]]))[:MOST_NOTES]
    sections = [
        _test_section(test, folders[0]),
        _harm_section(harm, of_harm),
        _candidates_section(choice),
        _effects_section(task, choice),
        _basis_section(task, list(plan.traces), folders[0], notes),
    ]
    title = f"Tuning {title_of(task.base)}"
    return Summary(title, words.headline(choice.standing, test), sentences, cautions, sections)
