"""Writing a trace to a file, in cellbench's form or in Mahimahi's."""

import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from cellbench.errors import BadInput
from cellbench.traces.formats import mahimahi, native
from cellbench.traces.model import Trace
from cellbench.traces.source import MAX_WHOLE_BYTES


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that appears whole or not at all, compressed if its name ends in .gz."""
    # A device or a pipe must be written to, not replaced.
    in_place = path.exists() and not path.is_file()
    partial = path if in_place else path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with gzip.open(partial, "wb") if path.suffix == ".gz" else partial.open("wb") as file:
            yield cast(IO[bytes], file)
        if not in_place:
            partial.replace(path)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if not in_place and partial.exists():
            partial.unlink()


def save(trace: Trace, path: Path) -> list[str]:
    """A name ending in .json gets cellbench's form, any other Mahimahi's. Says what is lost."""
    with whole_file(path) as file:
        if path.name.removesuffix(".gz").endswith(".json"):
            native.write(trace, file)
            if file.tell() > MAX_WHOLE_BYTES:
                raise BadInput(f"{path} would be too large to read back. Save a --window of it.")
            return [f"Wrote {path} in cellbench's form."]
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
