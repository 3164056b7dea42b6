"""The sections and tables of a search's report."""

from collections.abc import Iterator

import pandas as pd

from cellbench.analysis.columns import done_under_test, has_several_flows
from cellbench.declarations.ranges import OFF, shown
from cellbench.experiment.changing import settings_of
from cellbench.optimize.folder import CONFIRMATION, FAILED, TRIALS_CSV, WORST
from cellbench.optimize.loop import Trial
from cellbench.optimize.network_scores import with_unused
from cellbench.optimize.networks import Network
from cellbench.optimize.search_task import UNUSED, SearchTask
from cellbench.optimize.searching import Finding, Measurement
from cellbench.optimize.unused_capacity import parts_of_unused, with_path
from cellbench.report.presented import Results
from cellbench.report.summary import Section, Summary, heading, text_table
from cellbench.report.wording import finding as words
from cellbench.report.words import counted, listed, number, title_of
from cellbench.results.report_files import PAGE
from cellbench.support.units import format_ms

TIMELINE_FIGURE, PROGRESS_FIGURE = "timeline", "progress"
LEAST_UNUSED_EXPLAINED = 0.05
# With these, some of the cell's capacity is out of any algorithm's reach.
_WITHHOLDING = ("policer", "wired", "outage", "pacing_cap", "promotion", "uplink", "socket_buffers")


def typical_run(task: SearchTask, results: Results) -> "pd.Series[str]":
    """The row of the algorithm's run that has the median throughput."""
    runs = done_under_test(results.runs)
    own = runs[runs["tested"] == task.algorithm].sort_values("throughput_mbps", kind="stable")
    return own.iloc[len(own) // 2]


def _network_section(task: SearchTask, finding: Finding) -> Section:
    network = finding.network
    rows = []
    for knob in network.knobs:
        edges = [edge for edge in finding.edges if edge.knob == knob]
        limits = words.limits_of(task, network, knob, edges) if edges else ["fixed", ""]
        rows.append([words.knob_words(knob, network), shown(network.value(knob)), *limits])
    table = text_table(["Of the network", "Value", "Half the score or more", "Less at"], rows, 4)
    sentences = [
        f"It has {counted(len(network.steps), 'step')}, of the search's {task.space.step_count}. "
        f"The delay is each way. {WORST}.json is its trace, and {WORST}.toml an experiment that "
        "expects the finding.",
        "Each number was moved by itself towards the bounds, on two seeds, to see which the "
        "finding needs. Not every value between was tried.",
    ]
    return Section("The network", sentences, table)


def _explanation(task: SearchTask, network: Network, results: Results) -> Section:
    own = results.where(algorithm=task.algorithm)
    runs, samples = done_under_test(with_unused(own).runs), own.samples()
    counts = samples.groupby("run")[["drops", "timeouts"]].sum().mean()
    sentences: list[str] = []
    is_one_bulk_flow = not has_several_flows(own.runs) and (runs["kind"] == "bulk").all()
    if is_one_bulk_flow and runs[UNUSED].mean() >= LEAST_UNUSED_EXPLAINED:
        sentences += words.unused_sentences(parts_of_unused(with_path(samples, network.trace())))
    seed = typical_run(task, results)["seed"]
    sentences += [
        f"After its warm-up, a run had a mean of {counts['drops']:.1f} drops and "
        f"{counts['timeouts']:.1f} timeouts.",
        "This describes the sender's state, and does not prove a cause. The report's timeline is "
        f"of the run with the median throughput, whose seed is {seed}. Its throughput is "
        "in means of 100 ms.",
    ]
    return Section("What happens", sentences, figure=TIMELINE_FIGURE, link=f"{CONFIRMATION}/{PAGE}")


def _checks_section(task: SearchTask, finding: Finding) -> Section:
    def row(name: str, found: Measurement) -> list[str]:
        score = words.with_its_interval(task, found.interval) if found.interval else "none"
        return [name, score + ", but misses a condition" * bool(found.score.miss), str(found.seeds)]

    trial = finding.trial
    rows = [
        [f"Trial {trial.number}, in the search", words.score_text(task, trial.score.value), "1"],
        row("The same, on fresh seeds", finding.unshrunk),
        row("Shrunk, on fresh seeds: the finding", finding.confirmed),
        *([row("Shrunk, later in a longer run", finding.later)] if finding.later else []),
        row(f"Shrunk, on the {finding.other_engine} engine", finding.on_other_engine),
    ]
    sentences = [
        "Fresh seeds had no part in choosing or shrinking the network. Brackets hold 95% intervals "
        "over the seeds, and are left out if the seeds agree to the digits shown."
    ]
    if len({step.delay for step in finding.network.steps}) > 1 and finding.on_other_engine.interval:
        sentences.append(
            "mm-delay cannot vary its delay. So on the mahimahi engine, mm-link is the bottleneck "
            "and its queue, and cellbench's own stage adds the changing delay."
        )
    return Section("Checks", sentences, text_table(["Network", "Score", "Seeds"], rows))


def _controls_section(finding: Finding) -> Section:
    def cell(column: str, value: float) -> str:
        return number(100 * value if column == UNUSED else value)

    columns = list(next(iter(finding.controls.values())))
    headings = ["Unused capacity\n%" if each == UNUSED else heading(each) for each in columns]
    rows = (
        [title_of(name), *(cell(*each) for each in means.items())]
        for name, means in finding.controls.items()
    )
    sentences = [
        "Means over the fresh seeds. A dash is a failed run, or only a lower bound. "
        "The network was not chosen to break the others, so this is no ranking."
    ]
    table = text_table(["Algorithm", *headings], rows)
    return Section("Other algorithms on this network", sentences, table)


def _search_section(task: SearchTask, trials: list[Trial], results: Results) -> Section:
    duration, warm_up = (format_ms(task.setting(name)) for name in ("duration", "warm_up"))
    sentences = [
        f"The search tried {counted(len(trials), 'network')}, and {TRIALS_CSV} has them all. Each "
        f"ran for {duration}, with a warm-up of {warm_up} that does not count.",
        f"The bounds: {task.space}.",
        *filter(None, [task.space.origin]),
        "A search shows that such a network exists. It does not show that none is worse, or that "
        "a real network behaves so.",
        " ".join(["On the worst network:", *results.assumptions]),
        *results.index["notes"],
    ]
    return Section("The search", sentences, figure=PROGRESS_FIGURE, is_detail=True)


def _cautions(
    task: SearchTask, trials: list[Trial], network: Network, results: Results
) -> Iterator[str]:
    if failed := [each for each in trials if each.score.has_failed_run]:
        yield (
            f"A run failed on {len(failed)} of the {len(trials)} networks, which may be the graver "
            f"finding. {FAILED}.toml repeats the first, where {failed[0].score.error.rstrip('.')}."
        )
    if lacking := [each for each in trials if each.score.error and not each.score.has_failed_run]:
        yield (
            f"There is no score for {len(lacking)} of the {len(trials)} networks, so a worse one "
            "may have been passed over. "
            f"The first: {lacking[0].score.error.rstrip('.')}."
        )
    given = {k: v.written[0] for k, v in settings_of(task.experiment).items() if not v.is_default}
    values = given | dict(network.keys)
    limiting = [
        k for k in _WITHHOLDING if values.get(k, OFF) not in (OFF, "generated", "unlimited")
    ]
    if limiting and task.objective.column == UNUSED:
        yield (
            f"The score counts what {listed(limiting)} may keep from any algorithm. A reference "
            "would leave that out."
        )
    if not results.expectations["held"].all():
        yield f"An expectation of {WORST}.toml does not hold. See {CONFIRMATION}/{PAGE}."


def finding_summary(
    task: SearchTask, trials: list[Trial], finding: Finding, results: Results
) -> Summary:
    """`results` are those of worst.toml."""
    sentences, cautions = [words.score_words(task)], list[str]()
    sections = [_network_section(task, finding)]
    if interval := finding.confirmed.interval:
        score = words.with_its_interval(task, interval, "95% interval ")
        sentences.append(f"On {finding.confirmed.seeds} fresh seeds it is {score}.")
        of_checks, cautions = words.checks(task, finding)
        sentences += of_checks
        sections.append(_explanation(task, finding.network, results))
    cautions += _cautions(task, trials, finding.network, results)
    sections += [_checks_section(task, finding), _controls_section(finding)]
    sections.append(_search_section(task, trials, results))
    title = f"The worst network found for {title_of(task.algorithm)}"
    return Summary(title, words.headline(task, finding), sentences, cautions, sections)
