"""The figures that an expectation can name, and what a run needs in order to have them."""

from collections.abc import Callable

from cellbench.analysis.normalised import NORMALISED
from cellbench.analysis.verdicts import OF_ALL_FLOWS, OF_NAMED_FLOWS
from cellbench.experiment.expectation import Expectation, Figure
from cellbench.experiment.plan import Planned
from cellbench.results.tables import MEASURED
from cellbench.support.errors import BadInput, suggest

OF_RUNS = (*MEASURED, *NORMALISED, *OF_ALL_FLOWS, *OF_NAMED_FLOWS, "rtt_ms", "buffer_bytes")
OF_SERIES = (
    *("capacity_mbps", "throughput_mbps", "goodput_mbps", "queue_bytes", "queue_delay_ms"),
    *("rtt_ms", "cwnd", "pacing_rate_mbps", "in_flight", "retransmissions", "receiver_limited_ms"),
    *("bw_mbps", "max_bw_mbps", "min_rtt_ms", "pacing_gain", "cwnd_gain", "bw_lo_mbps"),
    *("inflight_lo", "inflight_hi", "extra_acked"),
)


def refuse_unknown_columns(expectation: Expectation, place_of: Callable[[str], str]) -> None:
    for key, figure in (("column", expectation.figure), ("over", expectation.over_figure)):
        if not figure or figure.column in (known := OF_SERIES if figure.during else OF_RUNS):
            continue
        hint = suggest(figure.column, known)
        if figure.column in OF_SERIES:
            hint = 'For that of the time series, add a line like: during = "10s.."'
        raise BadInput(
            f"{place_of(f'expect.{expectation.name}.{key}')}: "
            f'{"a time series" if figure.during else "a run"} has no "{figure.column}". {hint}'
        )


def refuse_unmeasurable(figure: Figure, planned: Planned, repeats: int) -> None:
    run, column = planned.run, figure.column
    names = {flow.name or "tested" for flow in run.flows}
    if figure.flow and figure.flow not in names:
        raise BadInput(f'no flow is called "{figure.flow}". {suggest(figure.flow, names)}')
    if figure.flow and column in (*NORMALISED, *OF_ALL_FLOWS):
        raise BadInput(f"{column} is not measured for each flow. Remove `flow`.")
    if column in (*OF_ALL_FLOWS, *OF_NAMED_FLOWS) and len(run.flows) < 2:
        raise BadInput(f"{column} needs several flows. Set `against` or `flows`.")
    if column in ("harm", "goodput_alone_mbps") and not planned.solos:
        raise BadInput(f"{column} needs solo runs. Set harm = true.")
    if figure.statistic == "variation" and repeats < 2:
        raise BadInput("one run has no variation. Set `repeats`.")
    if figure.during:
        first_ms, last_ms = figure.during
        if not planned.watch.interval_ms:
            raise BadInput("`during` needs a time series. Set `interval`.")
        if (first_ms or 0) >= run.duration_ms or (last_ms or 0) > run.duration_ms:
            raise BadInput("`during` reaches past the run's end. Give earlier times.")
