"""The metrics that an expectation can name, and what a run needs in order to have them."""

from collections.abc import Callable

from cellbench.analysis.columns import OF_CALLS
from cellbench.analysis.normalised import NORMALISED
from cellbench.analysis.verdicts import OF_ALL_FLOWS, OF_NAMED_FLOWS
from cellbench.declarations.column import Scope
from cellbench.experiment.expectation import Expectation, Metric
from cellbench.experiment.plan import Planned
from cellbench.model.columns import OF_SOLO_RUNS
from cellbench.model.flow import Call
from cellbench.model.user_columns import is_user_column
from cellbench.results.columns import MEASURED, names_of
from cellbench.support.errors import BadInput, suggest

OF_RUNS = (*MEASURED, *NORMALISED, *OF_ALL_FLOWS, *OF_NAMED_FLOWS, "rtt_ms", "buffer_bytes")
OF_SERIES = names_of(Scope.SERIES)
NEED_SOLO_RUNS = ("harm", "harm_lifetime", *(column.name for column in OF_SOLO_RUNS))


def refuse_unknown_columns(expectation: Expectation, place_of: Callable[[str], str]) -> None:
    for key, metric in (("column", expectation.metric), ("over", expectation.over_metric)):
        if not metric or metric.column in (known := OF_SERIES if metric.during else OF_RUNS):
            continue
        if is_user_column(metric.column) and not metric.during:
            continue  # only the runs can tell
        hint = suggest(metric.column, known)
        if metric.column in OF_SERIES:
            hint = 'For that of the time series, add a line like: during = "10s.."'
        raise BadInput(
            f"{place_of(f'expect.{expectation.name}.{key}')}: "
            f'{"a time series" if metric.during else "a run"} has no "{metric.column}". {hint}'
        )


def refuse_unmeasurable(metric: Metric, planned: Planned, repeats: int) -> None:
    run, column = planned.run, metric.column
    names = {flow.name or "tested" for flow in run.flows}
    if metric.flow and metric.flow not in names:
        raise BadInput(f'no flow is called "{metric.flow}". {suggest(metric.flow, names)}')
    if metric.flow and column in (*NORMALISED, *OF_ALL_FLOWS):
        raise BadInput(f"{column} is not measured for each flow. Remove `flow`.")
    if column in (*OF_ALL_FLOWS, *OF_NAMED_FLOWS) and len(run.flows) < 2:
        raise BadInput(f"{column} needs several flows. Set `against` or `flows`.")
    if is_user_column(column) and not run.program:
        raise BadInput(f"{column} needs a [workload.NAME] that writes it. Select only its runs.")
    if is_user_column(column) and metric.flow not in ("", None, run.flows[0].name or "tested"):
        raise BadInput(f"{column} belongs to the workload. Remove `flow`.")
    calls = {flow.name for flow in run.flows if isinstance(flow.load, Call)}
    if column in OF_CALLS and not calls:
        raise BadInput(f'{column} needs a call, such as flow.talk.call = "1.5Mbit/s".')
    if column in OF_CALLS and metric.flow and metric.flow not in calls:
        raise BadInput(f"{metric.flow} is no call, so it has no {column}. Remove `flow`.")
    if column in NEED_SOLO_RUNS and not planned.solos:
        raise BadInput(f"{column} needs solo runs. Set harm = true.")
    if metric.statistic == "variation" and repeats < 2:
        raise BadInput("one run has no variation. Set `repeats`.")
    if metric.during:
        first_ms, last_ms = metric.during
        if not planned.options.interval_ms:
            raise BadInput("`during` needs a time series. Set `interval`.")
        if (first_ms or 0) >= run.duration_ms or (last_ms or 0) > run.duration_ms:
            raise BadInput("`during` reaches past the run's end. Give earlier times.")
