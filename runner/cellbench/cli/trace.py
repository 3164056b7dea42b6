"""cellbench trace ...

Each command imports what it needs, so that --help does not wait for numpy.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from cellbench.cli.options import AsJson, print_json
from cellbench.support.errors import BadInput, at, suggest
from cellbench.support.messages import log
from cellbench.support.terminal import results_console
from cellbench.support.units import parse_ms

if TYPE_CHECKING:
    from cellbench.traces.model import Trace

app = typer.Typer(help="List, show, convert, fetch and model traces.", no_args_is_help=True)

_TRACE_HELP = "A file, folder, glob, library name, group, rate or steps, with any @options."
Name = Annotated[str, Argument(metavar="TRACE", help=_TRACE_HELP)]
Out = Annotated[
    Path,
    Argument(help="A .json gets cellbench's format, a .csv times and rates, any other Mahimahi's."),
]
RateUnit = Annotated[str | None, Option(help="For a file that names none, such as kbit/s.")]
TimeUnit = Annotated[str | None, Option(help="For a file that names none, such as ms.")]


def _find(text: str, rate_unit: str | None = None, time_unit: str | None = None) -> list["Trace"]:
    """Finds the traces, and logs each assumption about them once."""
    from cellbench.traces.caveats import path_caveats
    from cellbench.traces.checks import noted, notes_of
    from cellbench.traces.library import Lookup, find_traces

    traces = find_traces(text, Lookup(rate_unit=rate_unit, time_unit=time_unit))
    for note in notes_of(noted(each, *path_caveats(each)) for each in traces):
        log.warning(note)
    return traces


def _print(lines: Iterable[str]) -> None:
    results_console.print("\n".join(lines))


@app.command("list")
def list_library(
    name: Annotated[str | None, Argument(help="A group or a set, to see only its traces.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the library's groups, sets and recordings."""
    from cellbench.traces import listing

    if as_json:
        print_json(listing.rows(name))
    else:
        _print(listing.members(name) if name else listing.overview())


@app.command()
def show(
    name: Name,
    as_json: AsJson = False,
    picture: Annotated[Path | None, Option(help="Also draw it to a .png, .svg or .pdf.")] = None,
    rate_unit: RateUnit = None,
    time_unit: TimeUnit = None,
) -> None:
    """Summarise and plot a trace, with its outages and all that was assumed in reading it."""
    from cellbench.traces import plots, summary
    from cellbench.traces.formats import leocc

    try:
        traces = _find(name, rate_unit, time_unit)
        summaries = [summary.summarise(trace) for trace in traces]
    except leocc.DelayOnly as error:
        given = error.reading.time_unit
        if name not in (error.source.name, f"{error.source.name}@time-unit={given}") or picture:
            raise
        step_ms = leocc.line_ms(given)
        delays, note = leocc.read_delays(error.source, step_ms), leocc.note(step_ms)
        log.warning(f"{error}\n{note}")
        traces, summaries = [], [summary.summarise_delays(name, delays, note)]
    if picture:
        plots.save_picture(traces, picture)
    if as_json:
        print_json(summaries[0] if summaries[0]["name"] == name else summaries)
        return
    _print(line for each in summaries for line in summary.describe(each))
    if len(traces) == 1:
        unicode = results_console.encoding.startswith("utf")
        _print(["", *plots.terminal_plot(traces[0], results_console.width, unicode)])


@app.command()
def convert(
    name: Name,
    out: Out,
    window: Annotated[str | None, Option(help="Keep only this part, such as 30s..90s.")] = None,
    mean: Annotated[str | None, Option(help="Scale to this mean rate, such as 10Mbit/s.")] = None,
    sort: Annotated[bool, Option("--sort", help="Put the times in rising order.")] = False,
    uplink: Annotated[bool, Option("--uplink", help="Write the uplink's side.")] = False,
    rate_unit: RateUnit = None,
    time_unit: TimeUnit = None,
) -> None:
    """Write any trace in Mahimahi's format, in cellbench's or as CSV, sorted, cut or scaled."""
    from cellbench.traces.checks import checked
    from cellbench.traces.edits import reversed_directions
    from cellbench.traces.saving import save

    options = {"@sort": sort, f"@window={window}": window, f"@mean={mean}": mean}
    text = name + "".join(option for option, given in options.items() if given)
    trace, *others = _find(text, rate_unit, time_unit)
    if others:
        raise BadInput(f"{name} is {len(others) + 1} traces. Name one, such as {trace.name}.")
    log.warning("\n".join(save(checked(reversed_directions(trace)) if uplink else trace, out)))


@app.command()
def fetch(
    names: Annotated[list[str], Argument(metavar="SET...", help='Sets, groups, or "all".')],
) -> None:
    """Download sets into the cache, so that later runs need no network."""
    from cellbench.support.paths import cache_folder
    from cellbench.traces import origins

    for name in names:
        _print([f"{name}: {origins.fetch(name)} recordings, verified, in {cache_folder()}"])


@app.command()
def fit(
    names: Annotated[list[str], Argument(metavar="TRACE...", help=_TRACE_HELP)],
    out: Annotated[Path, Option(help="Where the model goes.")] = Path("model.json"),
    rate_unit: RateUnit = None,
    time_unit: TimeUnit = None,
) -> None:
    """Fit a small model to each recording among the traces."""
    from cellbench.traces.saving import new_file, refuse_to_replace
    from cellbench.traces.synthesis import fitting
    from cellbench.traces.synthesis.model import model_text

    traces = [trace for name in names for trace in _find(name, rate_unit, time_unit)]
    refuse_to_replace(out, (path for trace in traces for path in trace.files))
    with new_file(out) as file:
        file.write(model_text(fitting.fit(traces)).encode())
    log.warning(f"Wrote {out}. Draw from it with: cellbench trace generate {out} drawn.json")


@app.command()
def generate(
    model: Annotated[str, Argument(help='A file from "trace fit", or a name in the library.')],
    out: Out,
    seed: Annotated[int, Option(help="The same seed gives the same trace.")] = 1,
    duration: Annotated[str, Option(help="How long the trace is.")] = "120s",
    recording: Annotated[
        str | None, Option(help="Which to imitate. Otherwise seeds take them in turn.")
    ] = None,
) -> None:
    """Draw a synthetic trace from a model."""
    from cellbench.traces.checks import checked
    from cellbench.traces.saving import refuse_to_replace, save
    from cellbench.traces.stand_ins import find_model, taken_in_turn
    from cellbench.traces.synthesis.drawing import draw

    refuse_to_replace(out, filter(Path.is_file, [Path(model)]))
    parts = {part.recording: part for part in find_model(model)}
    recording = recording or taken_in_turn(model, list(parts), seed)
    if recording not in parts:
        raise BadInput(f'{model} has no recording "{recording}". {suggest(recording, parts)}')
    with at(f"--duration {duration}"):
        trace = checked(draw(parts[recording], parse_ms(duration), seed))
    log.warning(f"Synthetic: drawn with seed {seed} from the model of {recording}.")
    log.warning("\n".join(save(trace, out)))


@app.command()
def compare(
    name: Name,
    other: Annotated[str | None, Argument(help="By default, the first one's stand-ins.")] = None,
    as_json: AsJson = False,
) -> None:
    """Set two groups side by side: distribution of rates, autocorrelation and outages."""
    from cellbench.traces import closeness
    from cellbench.traces.model import STAND_IN_PREFIX

    other = other or STAND_IN_PREFIX + name
    first, second = _find(name), _find(other)
    left, right = closeness.statistics(first), closeness.statistics(second)
    distance = closeness.distribution_distance(first, second)
    if as_json:
        print_json({name: left, other: right, "ks_distance": distance})
        return
    width = max(len(name), len(other), 8)
    _print([f"{'':<20} {name:>{width}} {other:>{width}}"])
    for key in left | right:
        cells = (f"{side[key]:.3f}" if key in side else "-" for side in (left, right))
        _print(
            [f"{key:<20} " + " ".join(f"{cell.removesuffix('.000'):>{width}}" for cell in cells)]
        )
    _print([f"{'ks_distance':<20} {distance:>{2 * width + 1}.3f}"])
