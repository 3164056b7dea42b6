"""report.html: one file that needs nothing else; and the same answer for a notebook's cell."""

import base64
import io
import shlex
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from cellbench.analysis.columns import under_test
from cellbench.analysis.measured import Measured
from cellbench.analysis.metrics_of_answer import Key
from cellbench.analysis.objectives import Traffic
from cellbench.declarations.column import Column
from cellbench.report.answer import Answer, lead_counts, robustness_of
from cellbench.report.overviews import with_cautions
from cellbench.report.page_parts import tables as page_tables
from cellbench.report.page_parts.figure import FigureData
from cellbench.report.page_parts.packing import packed_json, plotly
from cellbench.report.page_parts.timelines import INTERNALS, LABELS, TOTALS, timelines
from cellbench.report.page_parts.trace_means import TraceMeans
from cellbench.report.page_parts.trace_table import LEGEND, trace_tables
from cellbench.report.presented import Results
from cellbench.report.robustness_grid import robustness_grid
from cellbench.report.saved_figures import CALL, HEADLINE, TAIL, Saved
from cellbench.report.styles import styles_of
from cellbench.report.wording.cross_check import NO_CROSS_CHECK
from cellbench.report.words import counted, listed, title_of
from cellbench.results.columns import STAGE_SETTINGS
from cellbench.results.index_format import LACKS_CROSS_CHECK
from cellbench.support.round_robin import round_robin

PAGE_BYTES, TIMELINE_BYTES = 9_900_000, 5_000_000
# The most answers, and cells of the trace tables. The first pair that fits the page is taken.
LIMITS = ((500, 5000), (100, 1000), (4, 100))
MOST_IN_FULL = 4  # answers on the first screen; more get a line each
MOST_IN_A_CELL = 12
MOST_WORST_REPEATS = 20
MOST_NOTES = 100
MOST_EXPERIMENT_LETTERS = 100_000
PICTURE_COLOURS = 96  # a third of the bytes, and the eye sees no difference


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cellbench.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "listed": listed, "title_of": title_of}
    environment.filters["table"] = page_tables.answer_table
    return environment


def picture_of(saved: Saved) -> dict[str, Any]:
    packed = io.BytesIO()
    with Image.open(saved.png) as image:
        small = image.convert("RGB").quantize(PICTURE_COLOURS, Image.Quantize.FASTOCTREE)
    # Averaging leaves the background a shade off the page's white.
    small.putpalette([255 if level > 250 else level for level in small.getpalette() or ()])
    small.save(packed, "PNG")
    source = f"data:image/png;base64,{base64.b64encode(packed.getvalue()).decode()}"
    return {"source": source, "size": small.size, "name": saved.png.stem, "alt": saved.description}


def _shared(texts: list[list[str]]) -> list[str]:
    """The texts that every one of the lists has."""
    return [text for text in texts[0] if text and all(text in others for others in texts)]


def _shown_answers(results: Results, answers: list[Answer], most: int) -> dict[str, Any]:
    """The answers that fit, and the same by case and group: one, or one for each setting."""
    groups = defaultdict(list)
    for answer in answers:
        groups[answer.case, answer.group].append(answer)
    kept = {answer.comparison for answer in list(round_robin(groups.values()))[:most]}
    shown = [answer for answer in answers if answer.comparison in kept]
    numbers = {answer.comparison: number for number, answer in enumerate(shown)}
    return {
        "answers": shown,
        "answers_left_out": len(answers) - len(shown),
        "setting_answers": results.setting_answers[:most],
        "has_rivals": any(len(answer.recommendation.algorithms) > 1 for answer in answers),
        "is_in_full": len(answers) <= MOST_IN_FULL,
        "objective": "".join(_shared([[answer.objective] for answer in answers])),
        "groups": [
            {
                "title": "; ".join(filter(None, (settings[0].case, settings[0].traces))),
                "counts": lead_counts(settings) if len(settings) > 1 else [],
                "caveats": _shared([answer.caveats for answer in settings]),
                "numbers": [
                    numbers[each.comparison] for each in settings if each.comparison in kept
                ],
            }
            for settings in groups.values()
            if settings[0].comparison in kept
        ],
    }


def _alerts(results: Measured) -> Iterator[tuple[str, str]]:
    """What must be seen before the answer, and the part of the page that says more."""
    if failed := len(results.failures):
        yield (
            "failures",
            f"Failed or not done, and so left out: {counted(failed, 'run')}.",
        )
    if failed := len(results.varied_failures):
        yield "failures", f"Failed or not done among the variations: {counted(failed, 'run')}."
    if apart := int((~results.cross_check["agree"]).sum()):
        yield "cross-check", f"The two engines disagree in {counted(apart, 'cross-check')}."
    if LACKS_CROSS_CHECK in results.index:
        yield "cross-check", "There was no cross-check of the engines: Mahimahi was unavailable."
    if doubtful := len(with_cautions(results)):
        yield "cautions", f"With a caution: {counted(doubtful, 'run')}."
    expectations = results.expectations
    if missed := int((~expectations["held"]).sum()):
        yield "expectations", f"Not held: {missed} of {counted(len(expectations), 'expectation')}."
    if synthetic := results.runs["trace"][results.runs["synthetic"]].nunique():
        total = counted(results.runs["trace"].nunique(), "trace")
        yield "sources", f"SYNTHETIC stand-ins, drawn from a model: {synthetic} of {total}."


def _shape_of(setting: Column) -> str:
    """A format like "policer {} Mbit/s" or "HARQ {}%"."""
    label = setting.label if setting.label[:2].isupper() else setting.label.lower()
    return f"{label} {{:,.10g}}{'' if setting.unit == '%' else ' '}{setting.unit}"


def _overview(results: Measured) -> str:
    runs = under_test(results.runs)
    counts = {"algorithm": runs["algorithm"].nunique(), "trace": runs["trace"].nunique()}
    counts |= {"setting": len(runs.drop_duplicates(["case", "setting"])), "run": len(runs)}
    parts = [counted(n, thing) for thing, n in counts.items() if thing != "setting" or n > 1]
    shared = {
        "duration_s": "{:g} s each",
        "rtt_ms": "RTT {:.4g} ms",
        "buffer_bytes": "buffer {:,.0f} bytes",
        "loss_pct": "loss {:.3g}%",
        **{each.name: _shape_of(each) for each in STAGE_SETTINGS},
        "engine": "{} engine",
    }
    for name, shape in shared.items():
        if results.runs[name].nunique() == 1 and results.runs[name].notna().all():
            parts.append(shape.format(runs[name].iloc[0]))
    return " · ".join(parts)


def _experiment(folder: Path) -> dict[str, str]:
    file = folder / "experiment.toml"
    text = file.read_text("utf-8", "replace") if file.is_file() else ""
    name = folder.resolve().name
    name = "./" * name.startswith("-") + name  # or it would be read as a flag
    command = shlex.join(["cellbench", "run", f"{name}/{file.name}", "--out", f"{name}-again"])
    return {"command": command, "text": text if len(text) < MOST_EXPERIMENT_LETTERS else ""}


def _provenance(results: Measured) -> dict[str, Any]:
    index, runs = results.index, results.runs
    citations = defaultdict(list)
    for name, trace in index["traces"].items():
        if trace["citation"]:
            citations[trace["citation"]].append(name)
    tuned = runs[runs["parameters"].fillna("") != ""].drop_duplicates(["algorithm", "parameters"])
    return {
        "version": index["cellbench"],
        "kernel": index["kernel"],
        "no_cross_check": NO_CROSS_CHECK * (LACKS_CROSS_CHECK in index),
        "seeds": listed([str(seed) for seed in runs["seed"].unique()], most=20),
        "parameters": page_tables.table_of(tuned[["algorithm", "parameters"]], "runs.csv"),
        "notes": index["notes"][:MOST_NOTES],
        "citations": {text: listed(names, most=4) for text, names in citations.items()},
        "experiments": [_experiment(folder) for folder in results.folders],
    }


def _static_figure(figures: list[Saved], answers: list[Answer]) -> dict[str, Any] | None:
    """The saved figure that stands in for the interactive one where scripts do not run."""
    is_of_arrivals = any(each.recommendation.traffic is Traffic.ARRIVALS for each in answers[:1])
    stems = (TAIL, f"{TAIL}-1") if is_of_arrivals else (HEADLINE,)
    if any(each.recommendation.has_call for each in answers[:1]):
        stems = (CALL, f"{CALL}-1")
    return next((picture_of(saved) for saved in figures if saved.png.stem in stems), None)


def _pictures(figures: list[Saved]) -> dict[str, list[dict[str, Any]]]:
    pictures = defaultdict(list)
    for saved in figures:
        if saved.kind not in (HEADLINE, "timeline"):  # the page draws its own
            pictures[saved.kind].append(picture_of(saved))
    return pictures


def _styles(results: Measured) -> list[dict[str, Any]]:
    return [
        {"algorithm": name, "title": title_of(name), **style._asdict()}
        for name, style in styles_of(results.algorithms).items()
    ]


def _worst_seeds(
    answers: list[Answer], rows: dict[Key, int], trace_means: TraceMeans
) -> dict[int, int]:
    """For the row of each worst trace, the repeat that shows best why."""
    seeds = {}
    for answer in [each for each in answers if each.worst][:MOST_WORST_REPEATS]:
        assert answer.worst
        place, name = (*answer.comparison, answer.worst.trace), answer.recommendation.recommended
        if (
            place in rows
            and (seed := trace_means.worst_seed(place, name, answer.worst)) is not None
        ):
            seeds[rows[place]] = seed
    return seeds


def render_page(results: Results, answers: list[Answer], figures: list[Saved], title: str) -> str:
    """The page. Its timelines take the room that all else leaves."""
    trace_means, render = TraceMeans(results), templates().get_template("page.html").render
    titles = {answer.comparison: answer.title for answer in answers}
    fixed = {
        "title": title,
        "overview": _overview(results),
        "alerts": list(_alerts(results)),
        "static_figure": _static_figure(figures, answers),
        "pictures": _pictures(figures),
        "tables": page_tables.all_tables(results),
        "grid": robustness_grid(robustness_of(answers), titles),
        "assumptions": results.assumptions,
        "legend": LEGEND,
        "plotly": plotly(),
        **_provenance(results),
    }
    for most_answers, most_cells in LIMITS:
        shown = _shown_answers(results, answers, most_answers)
        tables = trace_tables(results, answers, trace_means, most_cells)
        rows = [row for table in tables for row in table.rows]
        numbers = {row.place: row.number for row in rows}
        data = {
            "styles": _styles(results),
            "rows": [row.for_script() for row in rows],
            "tables": [table.for_script() for table in tables],
            "views": FigureData(results, trace_means, numbers).views(shown["answers"]),
            "labels": LABELS,
            "internals": INTERNALS,
            "totals": TOTALS,
        }
        render_with = partial(
            render, **fixed, **shown, trace_tables=tables, rows=numbers, data=packed_json(data)
        )
        if (room_bytes := PAGE_BYTES - len(render_with(timelines={}).encode())) > 0:
            break
    seeds = _worst_seeds(shown["answers"], numbers, trace_means)
    return render_with(timelines=timelines(results, rows, seeds, min(room_bytes, TIMELINE_BYTES)))


def render_cell(results: Results, answers: list[Answer]) -> str:
    """The recommendations and their reasons, with no script."""
    return (
        templates()
        .get_template("cell.html")
        .render(
            overview=_overview(results),
            alerts=list(_alerts(results)),
            **_shown_answers(results, answers, MOST_IN_A_CELL),
        )
    )
