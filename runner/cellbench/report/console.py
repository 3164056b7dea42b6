"""Plans and results on the console."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from rich import box
from rich.table import Table

from cellbench.analysis.columns import COMPARISON
from cellbench.analysis.cross_check import agreement
from cellbench.experiment.plan import Plan
from cellbench.model.run_files import LOG
from cellbench.report.answer import Answer, robustness_of
from cellbench.report.expectations import show_expectations
from cellbench.report.overviews import fairness_means, with_cautions
from cellbench.report.presented import Results
from cellbench.report.robustness_grid import robustness_grid
from cellbench.report.scope import key_of
from cellbench.report.wording.cross_check import NO_CROSS_CHECK
from cellbench.report.wording.robustness import planned_lines
from cellbench.report.words import counted, heading_of, name_and_unit, number
from cellbench.results.index_format import LACKS_CROSS_CHECK
from cellbench.results.report_files import ANSWER
from cellbench.support.messages import log
from cellbench.support.terminal import print_table, results_console

MAX_LISTED = 200
MAX_HEADLINES = 24
MAX_EXPLAINED = 6
MAX_FAILURES_SHOWN = 10
TRACE_LINES = 40
# Where the account of a fault begins, after whatever the algorithm has printed.
_KERNEL_FAULT = re.compile(r"\] (RIP: |WARNING: CPU|BUG: |Kernel panic)")
_PYTHON_FAULT = re.compile(r"(?m)^(Traceback|Current thread \w+) \(most recent call")
_RAW_VALUES = re.compile(r"\] +(Stack:|R\w\w: 0{8}|[0-9a-f]{8} )")  # registers and the stack


def _number(value: object, decimals: int) -> str:
    assert isinstance(value, float)
    return "-" if math.isnan(value) else f"{value:.{decimals}f}"


def show_table(
    title: str, headers: Sequence[str], rows: Iterable[Sequence[str]], texts: int
) -> None:
    """Prints a table. The first `texts` columns hold text, and the rest numbers."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, header in enumerate(headers):
        table.add_column(header, justify="left" if index < texts else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    results_console.print(f"\n{title}")
    print_table(table)


def describe_plan(plan: Plan) -> None:
    for note in plan.notes:
        log.warning(note)
    main = [planned.run for planned in plan.runs if not planned.is_cross_check]
    minutes = sum(run.duration_ms for run in main) / 60_000
    reruns = len(plan.runs) - len(main)
    extra = f", and {reruns} more for the cross-check" if reruns else ""
    log.info(f"{counted(len(main), 'run')}, {round(minutes, 2):g} emulated minutes{extra}.")
    for line in planned_lines(plan):
        log.info(line)


def list_plan(plan: Plan) -> None:
    rows = Counter(
        (
            planned.labels["trace"] + " (synthetic)" * planned.labels["synthetic"],
            " against ".join(flow.label for flow in planned.run.flows),
            planned.run.engine + " (cross-check)" * planned.is_cross_check,
            f"{planned.labels['case']} {planned.labels['setting']}".strip(),
            f"{planned.run.rtt_ms(planned.run.flows[0]):.4g}",
            str(planned.labels["buffer_bytes"] or "unlimited"),
            f"{planned.run.loss_pct(planned.run.flows[0]):.3g}",
            f"{planned.run.duration_ms / 1000:g}",
        )
        for planned in plan.runs
    )
    headers = ("trace", "algorithm", "engine", "setting", "RTT\nms", "buffer\nbytes", "loss\n%")
    shown = [(*row, str(count)) for row, count in rows.items()][:MAX_LISTED]
    show_table("Nothing was run. The plan:", (*headers, "time\ns", "runs"), shown, texts=4)
    if len(rows) > MAX_LISTED:
        results_console.print(f"... and {len(rows) - MAX_LISTED} more rows.")


def _say(*lines: str) -> None:
    for line in filter(None, lines):
        results_console.print(f"  {line}")


def _show_recommendations(answers: list[Answer]) -> None:
    objectives = {answer.objective for answer in answers}
    for answer in answers[:MAX_HEADLINES]:
        results_console.print(f"{answer.title}: {answer.headline}")
        own_objective = answer.objective * (len(objectives) > 1)
        _say(answer.certainty, answer.holds, *answer.caveats, own_objective)
    if len(answers) > MAX_HEADLINES:
        results_console.print(f"... and {len(answers) - MAX_HEADLINES} more in {ANSWER}.")
    if len(objectives) == 1:
        results_console.print(f"\n{objectives.pop()}")


def _show_settings(results: Results) -> None:
    for answer in results.setting_answers[:MAX_HEADLINES]:
        results_console.print(f"\n{answer}")
    if (more := len(results.setting_answers) - MAX_HEADLINES) > 0:
        results_console.print(f"... and {more} more in {ANSWER}.")


def _show_robustness(results: Results) -> None:
    titles = {answer.comparison: answer.title for answer in results.answers}
    grid = robustness_grid(robustness_of(results.answers), titles, most=MAX_HEADLINES)
    for table in grid.tables:
        title = "The choice with one assumption changed at a time"
        show_table(title, table.headers, table.text_rows, texts=len(table.headers))
    _say(*grid.notes)


def _show_metrics(
    title: str, table: pd.DataFrame, bounded: dict[str, list[str]] | None = None
) -> None:
    """Prints a table of means with a row for each algorithm, with ≥ before the `bounded` ones."""
    metrics = [str(name) for name in table.select_dtypes("number") if table[name].notna().any()]
    if not metrics:
        results_console.print(f"\n{title}: nothing was measured.")
        return
    headers = []
    for name in metrics:
        label, unit = name_and_unit(name)
        unit = "normalised" if name.endswith("_norm") else unit
        headers.append(f"{heading_of(label)}\n{unit}")
    rows = table.to_dict("records")
    digits = {name: 1 if (table[name].dropna() % 1 == 0).all() else 4 for name in metrics}

    def cell(row: dict[Any, Any], name: str) -> str:
        is_bound = row["algorithm"] in (bounded or {}).get(name, ())
        return "≥ " * is_bound + number(row[name], digits[name])

    cells = [(row["algorithm"], *(cell(row, name) for name in metrics)) for row in rows]
    show_table(title, ("algorithm", *headers), cells, texts=1)


def _show_reasons(results: Results, headline_count: int) -> None:
    """Prints each table. The first `headline_count` answers have had their caveats said."""
    summaries = {key_of(row): row for row in results.summary.to_dict("records")}
    answers = [answer for answer in results.answers if answer.comparison in summaries]
    for position, answer in enumerate(answers[:MAX_LISTED]):
        row = summaries[answer.comparison]
        about = [f"traces: {row['traces']}", f"resolution: {row['resolution']}"]
        about += [f"SYNTHETIC traces: {row['synthetic_traces']}"] if row["synthetic"] else []
        if answer.recommendation.has_call:
            about += ["frames of the call"]
            about += ["throughput of the flow under test"] * (answer.flows > 1)
        elif row["against"]:
            about += ["throughput and delay of the flow under test only"]
        about += ["some looped"] if row["looped"] else []
        _show_metrics(f"{answer.title} ({'; '.join(about)})", answer.table, answer.lower_bounds)
        if len(answers) <= MAX_EXPLAINED:
            _say(*answer.sentences, answer.basis)
        _say(*(answer.other_cautions if position < headline_count else answer.cautions))
    if len(answers) > MAX_LISTED:
        results_console.print(f"... and {len(answers) - MAX_LISTED} more in summary.csv.")


def _show_fairness(results: Results) -> None:
    comparisons = list(fairness_means(results).groupby(COMPARISON, sort=False))
    titles = {answer.comparison: answer.title for answer in results.answers}
    for names, rows in comparisons[:MAX_LISTED]:
        _show_metrics(f"All flows together: {titles[tuple(map(str, names))]}", rows)
    if len(comparisons) > MAX_LISTED:
        results_console.print(f"... and {len(comparisons) - MAX_LISTED} more in fairness.csv.")


def _show_cross_check(results: Results) -> None:
    if LACKS_CROSS_CHECK in results.index:
        results_console.print(f"\n{NO_CROSS_CHECK}")
    columns = {
        f"{name} {engine}\n{unit}": (f"{metric}_{engine}", decimals)
        for name, metric, unit, decimals in (
            ("goodput", "goodput_mbps", "Mbit/s", 2),
            ("delay", "queue_delay_mean_ms", "ms", 1),
        )
        for engine in ("fast", "mahimahi")
    }
    table = results.cross_check.assign(agree=agreement(results.cross_check))
    for (trace, duration_s), rows in table.groupby(["trace", "duration_s"], sort=False):
        cells = [
            (
                row["algorithm"],
                *(_number(row[name], decimals) for name, decimals in columns.values()),
                row["agree"],
            )
            for row in rows.to_dict("records")
        ]
        kind = "SYNTHETIC, " * bool(rows["synthetic"].any()) + rows["resolution"].iloc[0]
        title = f"Cross-check of the engines on {trace} ({kind}; {duration_s:g} s)"
        show_table(title, ("algorithm", *columns, "agree"), cells, texts=1)
    if (table["agree"] == "unclear").any():
        results_console.print(
            "unclear: the engines are apart, but no more than the repeats vary. Add repeats."
        )


def _show_failures(results: Results, failures: pd.DataFrame, kind: str) -> None:
    log.warning(f"\n{kind} that failed, and give no number: {len(failures)}.")
    for row in failures.head(MAX_FAILURES_SHOWN).to_dict("records"):
        where = row["trace"] + (f" ({row['variation']})" if "variation" in row else "")
        log.warning(f"{row['algorithm']} on {where}: {row['error'] or 'not done'}")
        if (guest_log := results.run_folder(row["run"]) / LOG).exists():
            log.warning(f"  log: {guest_log}")
    guest_log = results.run_folder(failures["run"].iloc[0]) / LOG
    text = guest_log.read_text() if guest_log.exists() else ""
    if fault := _PYTHON_FAULT.search(text) or _KERNEL_FAULT.search(text):
        lines = text[text.rfind("\n", 0, fault.start()) + 1 :].splitlines()
        trace = [line for line in lines if not _RAW_VALUES.search(line)]
        log.warning("\n".join(["\nFrom the first one's log:", *trace[:TRACE_LINES]]))


def _show_cautions(results: Results) -> None:
    for name, rows in with_cautions(results).groupby("algorithm", sort=False):
        log.warning(f"\nRuns of {name} with a caution in runs.csv: {len(rows)}. The first:")
        log.warning(f"  {rows['caution'].iloc[0]}.")


def show_results(results: Results) -> None:
    has_rivals = any(len(answer.recommendation.algorithms) > 1 for answer in results.answers)
    has_headlines = has_rivals or not results.setting_answers
    if has_headlines:
        _show_recommendations(results.answers)
    _show_settings(results)
    if has_rivals:
        _show_robustness(results)
    _show_reasons(results, MAX_HEADLINES if has_headlines else 0)
    _show_fairness(results)
    _show_cross_check(results)
    show_expectations(results.expectations)
    _show_cautions(results)
    if len(results.failures):
        _show_failures(results, results.failures, "Runs")
    if len(results.varied_failures):
        _show_failures(results, results.varied_failures, "Runs for robustness")
