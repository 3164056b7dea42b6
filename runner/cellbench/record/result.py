"""Makes NAME.json, NAME.down and NAME.up from a recording's logs, and says what they show."""

from pathlib import Path

from cellbench.support.errors import BadInput, RunFailed
from cellbench.support.messages import log
from cellbench.support.terminal import results_console
from cellbench.traces.formats import saturatr
from cellbench.traces.formats.detect import read_trace
from cellbench.traces.model import Channel, Steps, Trace
from cellbench.traces.reading import Reading
from cellbench.traces.saving import save
from cellbench.traces.source import Source
from cellbench.traces.summary import describe, summarise


def _source(path: str) -> Source:
    return Source(path, Path(path))


def _export(rate_bps: Steps, path: Path) -> None:
    save(Trace(path.name, Channel(rate_bps)), path)
    log.warning(f"Wrote {path}, for mm-link.")


def write_traces(out: str) -> bool:
    """Writes the trace files, and returns whether each requested direction has its trace."""
    client = _source(f"{out}.client.log")
    settings = saturatr.settings_of(client)
    directions = settings["directions"]
    try:
        trace = read_trace(client, Reading())
    except BadInput as error:
        raise RunFailed(f"{error}\n{_what_is_left(out, directions)}".strip()) from None
    for note in trace.notes:
        log.warning(note)
    results_console.print("\n".join(describe(summarise(trace) | {"name": f"{out}.json"})))
    _export(trace.rate_bps, Path(f"{out}.up" if directions == "up" else f"{out}.down"))
    if trace.up.rate_bps:
        _export(trace.up.rate_bps, Path(f"{out}.up"))
    save(trace, Path(f"{out}.json"))
    log.warning(f"Wrote {out}.json, with the delay, the loss, the labels and these notes.")
    is_original = settings.get("protocol") == "original"
    return bool(trace.up.rate_bps) or directions in ("down", "up") or is_original


def _what_is_left(out: str, directions: str) -> str:
    server = _source(f"{out}.server.log")
    if directions in ("down", "up") or not server.path.exists():
        return ""
    try:
        read_trace(server, Reading())
    except BadInput as error:
        return str(error)
    return f"The uplink was measured. For its trace: cellbench trace convert {server.name} {out}.up"
