"""Reads damaged traces, logs and experiments. Any error but BadInput, or a warning, is a fault.

python fuzz/readers.py ROUNDS SAMPLE...
"""

import random
import shutil
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

from cellbench.experiment.read import read_experiment
from cellbench.guest.choose import default_guest
from cellbench.scheduling.planning import checked_plan
from cellbench.support.errors import BadInput
from cellbench.traces.formats.detect import read_trace
from cellbench.traces.library import Lookup, find_traces
from cellbench.traces.reading import Reading
from cellbench.traces.source import Source


def damaged(content: bytes, draw: random.Random) -> bytes:
    data = bytearray(content)
    for _ in range(draw.randint(1, 4)):
        at = draw.randrange(min(len(data), draw.choice([200, len(data)])) + 1)
        size = draw.choice([1, 1, 1, 8, 24, 2400])
        match draw.randrange(6):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + size]
            case 2:
                data[at:at] = data[at : at + size]
            case 3:
                data[at : at + size] = draw.choice([b"\x00", b"\xff", b"\x7f", b"9"]) * size
            case _:
                data[at : at + 1] = draw.choice([draw.randbytes(1), b"%d" % draw.randrange(10)])
    return bytes(data)


def write_damaged(sample: Path, path: Path, draw: random.Random) -> None:
    """Of a sample that is a folder, one file is damaged."""
    if sample.is_dir():
        sample = path = draw.choice(sorted(Path(shutil.copytree(sample, path)).iterdir()))
    path.write_bytes(damaged(sample.read_bytes(), draw))


def read(path: Path) -> None:
    if path.suffix == ".toml":
        checked_plan(read_experiment(path, {}), default_guest())
    elif path.is_dir():
        find_traces(path.name, Lookup(path.parent))
    else:
        read_trace(Source(path.name, path), Reading())


def main(rounds: int, samples: list[Path]) -> None:
    warnings.simplefilter("error")
    outcomes, folder = Counter[str](), Path(tempfile.mkdtemp())
    for seed in range(rounds):
        sample = samples[seed % len(samples)]
        path = folder / f"{seed}{sample.suffix}"
        write_damaged(sample, path, random.Random(seed))
        try:
            read(path)
            outcomes["read"] += 1
        except BadInput:
            outcomes["refused"] += 1
        except Exception as error:
            print(f"{path}, from {sample.name}: {error!r}", flush=True)
            outcomes["FAULT"] += 1
            continue
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
    print(dict(outcomes))
    sys.exit("FAULT" in outcomes)


if __name__ == "__main__":
    main(int(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
