"""report.html: one file that needs nothing else; and the same answer for a notebook's cell."""

import base64
import io
import shlex
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from cellbench.analysis.columns import under_test
from cellbench.analysis.measured import Measured
from cellbench.declarations.column import Column
from cellbench.report import page_tables
from cellbench.report.answer import Answer, lead_counts
from cellbench.report.overviews import with_cautions
from cellbench.report.saved_figures import Saved
from cellbench.report.styles import styles_of
from cellbench.report.timelines import timelines
from cellbench.report.words import counted, listed, title_of
from cellbench.results.columns import STAGE_SETTINGS
from cellbench.support.round_robin import round_robin

TIMELINE_BYTES = 4_000_000  # the figures and tables have limits of their own, and stay under 5 MB
MOST_ANSWERS = 500
MOST_IN_A_CELL = 6
MOST_NOTES = 100
MOST_EXPERIMENT_LETTERS = 100_000
PICTURE_COLOURS = 96  # a third of the bytes, and the eye sees no difference


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("cellbench.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["counted"] = counted
    return templates


def _picture(saved: Saved) -> dict[str, Any]:
    packed = io.BytesIO()
    with Image.open(saved.png) as image:
        small = image.convert("RGB").quantize(PICTURE_COLOURS, Image.Quantize.FASTOCTREE)
    # Averaging leaves the background a shade off the page's white.
    small.putpalette([255 if level > 250 else level for level in small.getpalette() or ()])
    small.save(packed, "PNG")
    source = f"data:image/png;base64,{base64.b64encode(packed.getvalue()).decode()}"
    return {"source": source, "size": small.size, "name": saved.png.stem, "alt": saved.description}


def _groups(answers: list[Answer], most: int) -> list[dict[str, Any]]:
    """The answers of each case and group: one, or one for each setting of a sweep."""
    groups = defaultdict(list)
    for answer in answers:
        groups[answer.case, answer.group].append(answer)
    shown = {answer.comparison for answer in list(round_robin(groups.values()))[:most]}
    return [
        {
            "title": "; ".join(filter(None, (settings[0].case, settings[0].traces))),
            "count": len(settings),
            "lead_counts": lead_counts(settings),
            "is_one_sample": any(
                each.evidence.count == 1 for answer in settings for each in answer.rankings.values()
            ),
            "answers": [answer for answer in settings if answer.comparison in shown],
        }
        for settings in groups.values()
        if settings[0].comparison in shown
    ]


def _alerts(results: Measured) -> Iterator[tuple[str, str]]:
    """What must be seen before the answer, and the part of the page that says more."""
    if failed := len(results.failures):
        yield (
            "failures",
            f"Failed or not done, and so left out: {counted(failed, 'run')}.",
        )
    if apart := int((~results.cross_check["agree"]).sum()):
        yield "cross-check", f"The two engines disagree in {counted(apart, 'cross-check')}."
    if doubtful := len(with_cautions(results)):
        yield "cautions", f"With a caution: {counted(doubtful, 'run')}."
    expectations = results.expectations
    if missed := int((~expectations["held"]).sum()):
        yield "expectations", f"Not held: {missed} of {counted(len(expectations), 'expectation')}."
    if synthetic := results.runs["trace"][results.runs["synthetic"]].nunique():
        total = counted(results.runs["trace"].nunique(), "trace")
        yield "traces", f"SYNTHETIC stand-ins, drawn from a model: {synthetic} of {total}."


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
    command = shlex.join(["cellbench", "run", str(file), "--out", f"{folder.resolve().name}-again"])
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
        "seeds": listed([str(seed) for seed in runs["seed"].unique()], most=20),
        "parameters": page_tables.table_of(tuned[["algorithm", "parameters"]], "runs.csv"),
        "notes": index["notes"][:MOST_NOTES],
        "citations": {text: listed(names, most=4) for text, names in citations.items()},
        "experiments": [_experiment(folder) for folder in results.folders],
    }


def render_page(results: Measured, answers: list[Answer], figures: list[Saved], title: str) -> str:
    pictures, featured = defaultdict(list), {}
    titles = {answer.comparison: answer.title for answer in answers}
    for saved in figures:
        if saved.comparison:
            featured[saved.comparison] = {
                "id": saved.png.stem + "-figure",
                "title": titles[saved.comparison],
                "picture": _picture(saved),
                "table": page_tables.absolute(results, saved.comparison),
            }
        elif saved.kind != "timeline":  # the page draws its own
            pictures[saved.kind].append(_picture(saved))
    lines = timelines(results, TIMELINE_BYTES)
    lines["styles"] = [
        {"algorithm": name, "title": title_of(name), **style._asdict()}
        for name, style in styles_of(results.algorithms).items()
    ]
    scenes = list(enumerate(lines["scenes"]))
    return (
        _templates()
        .get_template("page.html")
        .render(
            title=title,
            overview=_overview(results),
            alerts=list(_alerts(results)),
            groups=_groups(answers, MOST_ANSWERS),
            comparisons=len(titles),
            featured=featured,
            scene_of={tuple(scene["comparison"]): number for number, scene in reversed(scenes)},
            timelines=lines,
            pictures=pictures,
            tables=page_tables.all_tables(results),
            **_provenance(results),
        )
    )


def render_cell(results: Measured, answers: list[Answer]) -> str:
    summary = results.summary[
        ["case", "setting", "group", "algorithm", *page_tables.BESIDE_THE_FIGURE, "trace_note"]
    ]
    return (
        _templates()
        .get_template("cell.html")
        .render(
            overview=_overview(results),
            alerts=list(_alerts(results)),
            groups=_groups(answers, MOST_IN_A_CELL),
            summary=page_tables.table_of(summary, "`summary`", most=5 * MOST_IN_A_CELL),
        )
    )
