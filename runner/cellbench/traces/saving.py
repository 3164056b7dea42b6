"""Writing a trace to a file, in cellbench's format, as CSV or in Mahimahi's."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from cellbench.support.atomic_writes import atomic_file
from cellbench.support.errors import BadInput
from cellbench.traces.formats import cellreplay, mahimahi, native, rates_csv
from cellbench.traces.model import Trace
from cellbench.traces.source import MAX_WHOLE_BYTES


@contextmanager
def new_file(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file for an atomic write.

    If its name ends in .gz it is compressed, without a date, so that the bytes are repeatable.
    """
    try:
        with atomic_file(path) as file:
            if path.suffix != ".gz":
                yield file
                return
            with gzip.GzipFile(path.name, "wb", fileobj=file, mtime=0) as packed:
                yield cast(IO[bytes], packed)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None


def refuse_to_replace(out: Path, sources: Iterable[Path]) -> None:
    if out.is_file() and any(map(out.samefile, sources)):
        raise BadInput(f"{out} would replace a file that it is made from. Give another name.")


def save(trace: Trace, path: Path) -> list[str]:
    """Saves a trace, and returns messages that say what was written and what was left out.

    A name ending in .json gets cellbench's format, one in .csv a table, and any other Mahimahi's.
    """
    refuse_to_replace(path, trace.files)
    if cellreplay.matches(path.name):
        raise BadInput(f"{path} would be read back as a file of CellReplay. Give another name.")
    ending = Path(path.name.removesuffix(".gz")).suffix.lower()
    columns: set[str] = set()
    with new_file(path) as file:
        if ending == ".json":
            native.write(trace, file)
            notes = [f"Wrote {path} in cellbench's format."]
        elif ending == ".csv":
            columns = rates_csv.write(trace, file)
            notes = [f"Wrote {path} as a table of times and rates."]
        else:
            notes = [f"Wrote {path} as a Mahimahi trace.", *mahimahi.write(trace.rate_bps, file)]
        if ending in (".json", ".csv") and file.tell() > MAX_WHOLE_BYTES:
            raise BadInput(f"{path} would be too large to read back. Save a --window of it.")
    if ending != ".json" and (lost := ", ".join(_left_out(trace, columns))):
        notes.append(f"Left out: {lost}. A name that ends in .json keeps everything.")
    return notes


def _left_out(trace: Trace, columns: set[str]) -> list[str]:
    """What is lost in a table with these columns or, if there are none, in a Mahimahi file."""
    down, up = trace.down, trace.up
    losses = {"loss_pct": down.loss_pct, "up_loss_pct": up.loss_pct}
    is_lost = {
        "CellReplay's light service": down.light,
        "the other direction": up.rate_bps and "up_rate_bps" not in columns,
        "the mark that its uplink is always used": trace.shapes_uplink and "up_rate_bps" in columns,
        "the delay": (down.delay_ms or up.delay_ms) and "delay_ms" not in columns,
        "the loss": any(steps and name not in columns for name, steps in losses.items()),
        f"the resolution of {trace.resolution}": trace.resolution[0].isdigit() and not columns,
        "the marks of where its RTT and loss are from": columns
        and (trace.rtt_origin or trace.loss_origin),
        "the mark that it reorders packets": trace.reorders,
        "the mark that it is synthetic": trace.synthetic,
    }
    return [what for what, holds in is_lost.items() if holds]
