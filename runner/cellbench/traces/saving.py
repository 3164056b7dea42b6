"""Writing a trace to a file, in cellbench's format or in Mahimahi's."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from cellbench.support.atomic_writes import atomic_file
from cellbench.support.errors import BadInput
from cellbench.traces.formats import mahimahi, native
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

    A name ending in .json gets cellbench's format, and any other Mahimahi's.
    """
    refuse_to_replace(path, trace.files)
    with new_file(path) as file:
        if path.name.removesuffix(".gz").endswith(".json"):
            native.write(trace, file)
            if file.tell() > MAX_WHOLE_BYTES:
                raise BadInput(f"{path} would be too large to read back. Save a --window of it.")
            return [f"Wrote {path} in cellbench's format."]
        notes = mahimahi.write(trace.rate_bps, file)
    lost = [
        what
        for what, present in {
            "the other direction": trace.up.rate_bps,
            "the delay": trace.down.delay_ms or trace.up.delay_ms,
            "the loss": trace.down.loss_pct or trace.up.loss_pct,
            f"the resolution of {trace.resolution}": trace.resolution[0].isdigit(),
            "the mark that it is synthetic": trace.synthetic,
        }.items()
        if present
    ]
    if lost:
        notes.append(f"Left out: {', '.join(lost)}. A name that ends in .json keeps everything.")
    return [f"Wrote {path} as a Mahimahi trace.", *notes]
