"""Plans and results on the console."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table

from cellbench.analysis.columns import COMPARISON
from cellbench.analysis.cross_check import agreement
from cellbench.experiment.plan import Plan
from cellbench.model.run_files import LOG
from cellbench.report.expectations import show_expectations
from cellbench.report.overviews import fairness_means, with_cautions
from cellbench.report.presented import Results
from cellbench.report.words import counted, listed, name_and_unit
from cellbench.support.messages import log
from cellbench.support.terminal import print_table, results_console

MAX_LISTED = 200
MAX_ANSWERS = 6
MAX_FAILURES_SHOWN = 10
TRACE_LINES = 40
_RAW_VALUES = re.compile(r"\] +(Stack:|R\w\w: 0{8}|[0-9a-f]{8} )")  # registers and the stack


def _number(value: object, decimals: int) -> str:
    assert isinstance(value, float)
    return "-" if math.isnan(value) else f"{value:.{decimals}f}"


def _table(title: str, headers: Sequence[str], rows: Iterable[Sequence[str]], texts: int) -> None:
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
    _table("Nothing was run. The plan:", (*headers, "time\ns", "runs"), shown, texts=4)
    if len(rows) > MAX_LISTED:
        results_console.print(f"... and {len(rows) - MAX_LISTED} more rows.")


def _show_summary(results: Results) -> None:
    columns = {
        "throughput\nnormalised": ("throughput_norm", 3),
        "mean delay\nnormalised": ("queue_delay_mean_norm", 2),
        "p95 delay\nnormalised": ("queue_delay_p95_norm", 2),
        "throughput\nMbit/s": ("throughput_mbps", 2),
        "mean delay\nms": ("queue_delay_mean_ms", 1),
        "p95 delay\nms": ("queue_delay_p95_ms", 0),
    }
    comparisons = list(results.summary.groupby(["case", "setting", "group"], sort=False))
    for names, rows in comparisons[:MAX_LISTED]:
        first = rows.iloc[0]
        about = [f"traces: {first['traces']}", f"resolution: {first['resolution']}"]
        about += [f"SYNTHETIC traces: {first['synthetic_traces']}"] if first["synthetic"] else []
        about += ["the flow under test only"] if first["against"] else []
        about += ["some looped"] if first["looped"] else []
        cells = [
            (
                row["algorithm"],
                *(_number(row[name], decimals) for name, decimals in columns.values()),
            )
            for row in rows.to_dict("records")
        ]
        title = f"{' '.join(filter(None, map(str, names)))} ({'; '.join(about)})"
        _table(title, ("algorithm", *columns), cells, texts=1)
        if first["trace_note"]:
            results_console.print(first["trace_note"])
        if silent := first["runs_without_delay"]:
            results_console.print(
                f"Delays leave out repeats in which nothing was delivered: {silent}."
            )
        if names_too_low := list(rows["algorithm"][rows["runs_understating_delay"] > 0]):
            results_console.print(
                f"Too low, since packets were still queued at the end: the delays of "
                f"{listed(names_too_low)}."
            )
    if len(comparisons) > MAX_LISTED:
        results_console.print(f"... and {len(comparisons) - MAX_LISTED} more in summary.csv.")


def _show_fairness(results: Results) -> None:
    table = fairness_means(results)
    metrics = [name for name in table.columns if name not in (*COMPARISON, "algorithm")]
    headers = ["\n".join(name_and_unit(name)) for name in metrics]
    comparisons = list(table.groupby(COMPARISON, sort=False))
    for names, rows in comparisons[:MAX_LISTED]:
        shown = [index for index, name in enumerate(metrics) if rows[name].notna().any()]
        cells = [
            (row["algorithm"], *(_number(row[metrics[index]], 3) for index in shown))
            for row in rows.to_dict("records")
        ]
        title = f"All flows together: {' '.join(filter(None, map(str, names)))}"
        _table(title, ("algorithm", *(headers[index] for index in shown)), cells, texts=1)
    if len(comparisons) > MAX_LISTED:
        results_console.print(f"... and {len(comparisons) - MAX_LISTED} more in fairness.csv.")


def _show_cross_check(results: Results) -> None:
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
        _table(title, ("algorithm", *columns, "agree"), cells, texts=1)
    if (table["agree"] == "unclear").any():
        results_console.print(
            "unclear: the engines are apart, but no more than the repeats vary. Add repeats."
        )


def _show_failures(results: Results) -> None:
    failures = results.failures
    log.warning(f"\nRuns that failed, and give no number: {len(failures)}.")
    for row in failures.head(MAX_FAILURES_SHOWN).to_dict("records"):
        log.warning(f"{row['algorithm']} on {row['trace']}: {row['error'] or 'not done'}")
        if (guest_log := results.run_folder(row["run"]) / LOG).exists():
            log.warning(f"  log: {guest_log}")
    guest_log = results.run_folder(failures["run"].iloc[0]) / LOG
    if guest_log.exists() and "Call Trace" in (text := guest_log.read_text()):
        trace = [line for line in text.splitlines() if not _RAW_VALUES.search(line)]
        log.warning("\n".join(["\nFrom the first one's log:", *trace[:TRACE_LINES]]))


def _show_cautions(results: Results) -> None:
    for name, rows in with_cautions(results).groupby("algorithm", sort=False):
        log.warning(f"\nRuns of {name} with a caution in runs.csv: {len(rows)}. The first:")
        log.warning(f"  {rows['caution'].iloc[0]}.")


def _show_answers(results: Results) -> None:
    for answer in results.answers[:MAX_ANSWERS]:
        results_console.print(f"\n{answer}")
    if len(results.answers) > MAX_ANSWERS:
        results_console.print(f"... and {len(results.answers) - MAX_ANSWERS} more in answer.txt.")


def show_results(results: Results) -> None:
    _show_summary(results)
    _show_fairness(results)
    _show_cross_check(results)
    _show_answers(results)
    show_expectations(results.expectations)
    _show_cautions(results)
    if len(results.failures):
        _show_failures(results)
